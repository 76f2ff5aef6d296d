"""Through the command: a diverging grid point, no training errors, one seed and a group of three rows."""

import pytest
from click.testing import CliRunner
from mlflow import MlflowClient

from orchestrator import load_results
from orchestrator.cli import main

ROWS = [(f"a {word} film {row}", word) for row in range(20) for word in ("good", "bad")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("odd")


@pytest.fixture(scope="module")
def ran(cluster, folder, sweep_of, write_splits):
    write_splits(folder / "data", ROWS, test=[("so good", "good")] * 30 + [("so bad", "bad")] * 3)
    sweep_of(
        folder,
        train={"epochs": 4, "lr": 1e-3, "batch_size": 8},
        methods={
            "erm": {"train": {"lr": [1e30, 1e-3]}},
            "jtt": {},
            "doomed": {"method": "jtt", "identify": {"lr": 1e30}},
        },
    )
    return CliRunner().invoke(main, ["run", str(folder / "study.yaml"), "--out", str(folder / "runs")])


@pytest.fixture(scope="module")
def results(ran, folder):
    return load_results(folder / "runs/study")


def test_a_nan_loss_fails_its_trial_with_the_cause_and_no_other(ran, results, folder):
    assert ran.exit_code == 1
    assert [trial["status"] for trial in results["trials"]] == ["failed", "finished", "finished", "failed"]
    assert results["selected"]["erm"] == {"train.lr": 1e-3}
    assert "1 of 2 failed" in ran.stdout
    assert "Failed: erm train.lr=1e+30, seed 0: the loss became NaN" in ran.stdout
    assert "seed 0: first model: the loss became NaN" in ran.stdout
    assert "Traceback" not in ran.output
    run = MlflowClient(f"sqlite:///{folder / 'runs/mlflow.db'}").get_run(results["trials"][0]["mlflow_run_id"])
    assert (run.info.status, "NaN" in run.data.tags["error"]) == ("FAILED", True)


def test_no_training_errors_give_a_warning_and_erms_result(ran, results):
    _, erm, jtt, _ = results["trials"]
    assert (jtt["detection"]["error_set"]["n"], jtt["predictions"]) == (0, erm["predictions"])
    assert "makes no training errors" in ran.stdout
    assert "The same training, on 1 seed: erm train.lr=0.001; jtt." in ran.stdout


def test_a_three_row_group_on_one_seed_shows_its_size_a_wide_interval_and_no_win(ran, results):
    assert {(row["p_value"], row["p_holm"]) for row in results["comparisons"]} == {(None, None)}
    lines = [" ".join(line.split()) for line in ran.stdout.splitlines()]
    (place,) = (i for i, line in enumerate(lines) if line.startswith("bad 3 100.0 100.0 "))  # and the reference's
    assert lines[place + 1].startswith("[44, 100] [44, 100] [")
    assert "too small to tell methods apart" in ran.stdout
    assert "Not enough data to tell the two apart" in ran.stdout
    assert "No p-value for erm: a t-test needs two or more seeds." in lines
    assert [line for line in lines if "*" in line and not line.startswith("* differs")] == []
