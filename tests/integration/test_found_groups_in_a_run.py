"""A run takes a groups file, and all that follows the run works once the file is gone."""

import json

import pytest
from click.testing import CliRunner

from orchestrator import run_sweep
from orchestrator.cli import main
from orchestrator.commands.evaluate import evaluate
from orchestrator.planning.plan import plan_sweep
from trainers.data.searched import SEARCHED_TEST, Searched

pytestmark = pytest.mark.slow

ROWS = [
    (f"a {'-LRB- not -RRB- ' * (i % 5 < (1, 3)[i % 2])}{('good', 'bad')[i % 2]} film {i}", ("ok", "toxic")[i % 2])
    for i in range(200)
]
NAME = "ok <b>| with a bracket"
SWEEP = {"train": {"epochs": 1, "lr": 1e-3, "precision": "fp32"}, "seeds": [0]}


def test_findings_reuse_erm_and_stay_with_the_results_and_the_export(without_ray, sweep_of, write_splits, tmp_path):
    test = write_splits(tmp_path / "data", ROWS, test=[(f"{text} too", label) for text, label in ROWS]) / "test.csv"
    file, root = tmp_path / "groups.yaml", tmp_path / "runs"
    searched = Searched.of({"text": [f"{ROWS[0][0]} too"]}).model_dump()

    def with_finding(**changes):
        finding = {"name": NAME, "label": "ok", "column": "text", "words": ["("]} | changes
        file.write_text(json.dumps({"format": 1, "findings": [finding], "searched": searched}))
        data = {"normalize": "fever", "groups": {"file": file.name}}
        return sweep_of(tmp_path, data=data, methods={"erm": {}, "group_dro": {}}, **SWEEP)

    def new_trainings(sweep):
        return sum(step.name == "final" for step in plan_sweep(sweep, root).new_steps())

    with without_ray():
        run_sweep(sweep_of(tmp_path, data={"normalize": "fever"}, methods={"erm": {}}, **SWEEP), root, progress=False)
        results = run_sweep(with_finding(), root, progress=False)
    assert results["stages"]["trainings"] == 1
    assert results["groups"][NAME] == {"train": 20, "validation": 20, "test": 20}
    assert [new_trainings(with_finding(**edit)) for edit in ({"name": "other"}, {"words": ["good"]})] == [0, 1]

    file.unlink()
    run, export = root / "study", tmp_path / "model"
    for arguments in (["report", run], ["export", run, "--method", "group_dro", "-o", export]):
        assert CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    card, page = (export / "README.md").read_text("utf-8"), (run / "report.html").read_text("utf-8")
    warning = f"{SEARCHED_TEST}: discover saw 1 of the 200 test rows"
    assert all(warning in text for text in (card, page, " ".join(results["warnings"])))
    assert "with a bracket | 20 | 20 |" in card and NAME not in page

    reported = results["trials"][1]["metrics"]["test"]["groups"]
    scored = evaluate(test, model=export, progress=False)["groups"]
    assert {name: each["n"] for name, each in scored.items()} == {name: each["n"] for name, each in reported.items()}
    assert scored[NAME]["accuracy"] == pytest.approx(reported[NAME]["accuracy"])
