"""Today's code opens a ROOT and an export that the release made, and computes nothing."""

import hashlib
import json
import re
import shutil

import pytest
from mlflow import MlflowClient

from orchestrator import load_results, load_sweep, plan_sweep, run_sweep

from .studies import command, read_csv

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("release")]


def stage_files(root):
    """With the time of writing, since a stage that is computed again has the same bytes."""
    return {
        str(file.relative_to(root)): (file.stat().st_mtime_ns, hashlib.sha256(file.read_bytes()).hexdigest())
        for file in (root / "store").rglob("*")
        if file.is_file() and not file.is_relative_to(root / "store/tracking")
    }


def mlflow_runs(root):
    client = MlflowClient(f"sqlite:///{root / 'mlflow.db'}")
    return {
        run.info.run_id: {
            "sweep": experiment.name,
            "name": run.info.run_name,
            "params": run.data.params,
            "metrics": run.data.metrics,
        }
        for experiment in client.search_experiments()
        for run in client.search_runs([experiment.experiment_id])
    }


@pytest.fixture(scope="module")
def old(released):
    results = json.loads((released / "untouched/shifted/results.json").read_text())
    assert {trial["status"] for trial in results["trials"]} == {"finished"}
    return results


@pytest.fixture
def copy(released, tmp_path):
    yield shutil.copytree(released / "untouched", tmp_path / "runs")
    shutil.rmtree(tmp_path / "runs")  # it holds hundreds of megabytes of weights


@pytest.fixture
def root(copy):
    """A copy of the release's ROOT, whose stages the test must leave as they are."""
    before = stage_files(copy)
    yield copy
    assert stage_files(copy) == before


def test_its_results_load(root, old, differences):
    assert differences(old, load_results(root / "shifted")) == []


def test_a_plan_finds_every_stage(released, root):
    stages = plan_sweep(load_sweep(released / "shifted.yaml"), root).stages
    assert {step: counts["new"] for step, counts in stages.items() if counts["new"]} == {}
    assert all(
        stages[step]["stored"] for step in ("prepare", "identify", "infer", "distances", "detect", "refit", "final")
    )
    command("plan", released / "shifted.yaml", "--out", root)


def test_a_run_of_a_copy_computes_nothing_and_keeps_the_results_the_mlflow_runs_and_the_original(
    released, root, old, differences, monkeypatch
):
    def original():
        return {file: file.stat().st_mtime_ns for file in (released / "runs").rglob("*")}

    before = original()
    files, runs = stage_files(root), mlflow_runs(root)
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    (root / "shifted/ray.log").unlink()

    results = run_sweep(load_sweep(released / "shifted.yaml"), root, progress=False)

    assert (results["stages"]["computed"], results["stages"]["trainings"]) == (0, 0)
    assert not (root / "shifted/ray.log").exists()
    assert stage_files(root) == files
    lasting = {key: value for key, value in old.items() if key not in ("stages", "versions", "warnings")}
    assert set(old["warnings"]) <= set(results["warnings"])
    assert differences(lasting, json.loads((root / "shifted/results.json").read_text())) == []
    assert {old["mlflow_run_id"], *(trial["mlflow_run_id"] for trial in old["trials"])} <= set(runs)
    assert set(now := mlflow_runs(root)) == set(runs)
    assert differences(runs, now) == []
    assert original() == before
    parent = MlflowClient(f"sqlite:///{root / 'mlflow.db'}").get_run(old["mlflow_run_id"])
    assert parent.info.artifact_uri.startswith(root.as_uri())


@pytest.mark.parametrize(("kind", "suffix"), [("html", "html"), ("markdown", "md"), ("latex", "tex")])
def test_a_report_shows_its_methods_and_figures(root, old, tmp_path, kind, suffix):
    command("report", root / "shifted", "--format", kind, "-o", tmp_path / f"report.{suffix}")
    text = (tmp_path / f"report.{suffix}").read_text("utf-8").replace("\\_", "_")
    assert "songs" in text
    for method in old["methods"]:
        trials = [trial for trial in old["trials"] if trial["method"] == method and trial["selected"]]
        accuracy = sum(trial["metrics"]["test"]["accuracy"] for trial in trials) / len(trials)
        assert method in text
        assert f"{100 * accuracy:.1f}" in text


@pytest.mark.parametrize("name", ["shifted", "plain"])
def test_an_audit_lists_the_same_rows_from_the_stored_judges(released, root, tmp_path, differences, name):
    command("audit", root / name, "-o", tmp_path / "audit.csv")
    assert len(expected := read_csv(released / f"audit-{name}.csv")) == 96
    assert differences(expected, read_csv(tmp_path / "audit.csv")) == []


def test_compare_prints_the_same_figures(released, root, monkeypatch):
    monkeypatch.chdir(released)
    printed = command("compare", root / "shifted", "data/test.csv", "--column=label")
    expected = re.findall(r"\d+\.\d+", (released / "compare.txt").read_text("utf-8"))
    assert re.findall(r"\d+\.\d+", printed) == expected != []


def read_predictions(file):
    return [{key: float(cell) if key.startswith("p_") else cell for key, cell in row.items()} for row in read_csv(file)]


@pytest.mark.parametrize("method", ["jttm", "dfr"])
def test_the_old_export_and_a_new_one_predict_as_the_release_did(released, root, tmp_path, differences, method):
    old_export, new_export = released / f"export-{method}", tmp_path / "export"
    command("export", root / "shifted", "--method", method, "-o", new_export)
    assert (new_export / "model.safetensors").read_bytes() == (old_export / "model.safetensors").read_bytes()
    for export in (old_export, new_export):
        command("predict", export, released / "data/test.csv", "-o", output := tmp_path / f"{export.name}.csv")
        expected, ours = map(read_predictions, (released / f"predictions-{method}.csv", output))
        assert differences(expected, ours, tolerance=1e-4) == []  # the last of six decimals is fp32's rounding


def test_mlflow_is_rebuilt_from_its_store(released, root, differences):
    (root / "mlflow.db").unlink()
    shutil.rmtree(root / "mlflow.artifacts")
    command("rebuild", root)
    # A new database gives new ids, so runs are matched by their sweep and name.
    expected, rebuilt = (
        sorted(mlflow_runs(each).values(), key=lambda run: (run["sweep"], run["name"]))
        for each in (released / "untouched", root)
    )
    assert differences(expected, rebuilt) == []


def test_a_dry_clean_would_free_and_keep_as_much_as_the_release(released, root):
    shown, expected = command("clean", root, "--dry-run"), (released / "clean.txt").read_text("utf-8")
    for pattern in (r"weights of \d+ selected models", r"would have freed [\d.]+ MB"):
        assert re.search(pattern, expected)[0] in shown


def test_adding_and_renaming_ood_sets_trains_nothing(released, copy, old, differences):
    sets = {"tunes": str(released / "songs.csv"), "meals": str(released / "meals.csv")}
    sweep = load_sweep(released / "shifted.yaml", [f"data.ood={json.dumps(sets)}"])
    assert plan_sweep(sweep, copy).stages["identify"]["new"] == 0
    results = run_sweep(sweep, copy, progress=False)
    assert results["stages"]["trainings"] == 0
    assert results["ood"] == {"tunes": 30, "meals": 20}
    for before, after in zip(old["trials"], results["trials"], strict=True):
        assert differences(before["metrics"]["songs"], after["metrics"]["tunes"]) == []
        assert differences(before["metrics"]["test"], after["metrics"]["test"]) == []
        assert 0 <= after["metrics"]["meals"]["accuracy"] <= 1
