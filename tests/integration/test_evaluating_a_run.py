"""A run, its export and their predictions all give `evaluate` the figures that the run reported."""

import pytest
from click.testing import CliRunner

from orchestrator import run_sweep
from orchestrator.cli import main
from orchestrator.commands.evaluate import evaluate

ROWS = [
    (f"a {('good', 'bad')[i % 2]} film {i}", ("ok", "toxic")[(i % 2) ^ (i % 7 == 0)], ("big", "small")[i % 3 == 0])
    for i in range(60)
]


def test_every_way_to_name_the_model_gives_the_figures_of_its_run(without_ray, sweep_of, write_splits, tmp_path):
    test = write_splits(tmp_path / "data", ROWS, header=("text", "gold", "segment")) / "test.csv"
    sweep = sweep_of(
        tmp_path,
        data={"label": "gold", "groups": {"columns": "segment"}},
        train={"epochs": 2, "lr": 1e-3, "precision": "fp32"},
        select={"threshold": {"max_fpr": 0.1}},
        methods={"erm": {}},
        seeds=[0],
    )
    with without_ray():
        (trial,) = run_sweep(sweep, tmp_path / "runs", progress=False)["trials"]
    run, export, predicted = tmp_path / "runs" / "study", tmp_path / "model", tmp_path / "predicted.csv"
    for arguments in (["export", run, "-o", export], ["predict", export, test, "-o", predicted]):
        assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0

    for found in (
        evaluate(test, model=run, progress=False),
        evaluate(test, model=export, progress=False),
        evaluate(predicted, label="gold", predictions="prediction", group="segment", progress=False),
        evaluate(run / trial["predictions"]["test"], predictions="prediction", group="group", progress=False),
    ):
        reported = trial["metrics"]["test"]
        assert found["metrics"] == pytest.approx({name: reported[name] for name in found["metrics"]}, abs=2e-3)
        assert found["groups"].keys() == reported["groups"].keys()
