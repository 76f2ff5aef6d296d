"""A sweep with the manual's plug-in, a refit, label noise and an out-of-distribution set, under Ray Tune."""

import csv
import math
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient

from orchestrator import load_results, load_sweep, plan_sweep
from orchestrator.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("study")]

EXAMPLE = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/plugins.md").read_text("utf-8"), re.S)[1]
BROKEN = """from orchestrator import Method
class BadLoss(Method):
    name = "bad_loss"
    def loss(self, batch): return batch.nothing
class BadWeights(Method):
    name = "bad_weights"
    def weigh(self, evidence): return 1 / 0
"""
ROWS = [(f"a {word} film {row}", word, "xy"[row % 2]) for row in range(24) for word in ("good", "bad", "dull")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def ran(cluster, folder, sweep_of, write_splits):
    write_splits(folder / "data", ROWS, header=("text", "label", "segment"))
    (folder / "other.csv").write_text("text,label\nso good,good\nso bad,poor\nso dull,poor\n")
    (folder / "focal_jtt.py").write_text(EXAMPLE, "utf-8")
    (folder / "broken.py").write_text(BROKEN)
    other = {"source": "other.csv", "labels": {"poor": ["bad", "dull"]}}
    sweep_of(
        folder,
        data={"groups": {"columns": "segment"}, "label_noise": [0, 0.25], "ood": {"other": other}},
        train={"epochs": 3, "lr": 1e-3, "batch_size": 8},
        plugins=["focal_jtt.py", "broken.py"],
        methods={"erm": {}, "focal_jtt": {"gamma": [0.5, 2]}, "dfr": {"c": 1}, "bad_weights": {}, "bad_loss": {}},
    )
    return CliRunner().invoke(main, ["run", str(folder / "study.yaml"), "--out", str(folder / "runs")])


@pytest.fixture(scope="module")
def results(ran, folder):
    return load_results(folder / "runs/study")


def test_the_manuals_plug_in_reaches_the_workers_and_is_compared(results, folder):
    trials = [trial for trial in results["trials"] if trial["method"] == "focal_jtt"]
    assert [trial["status"] for trial in trials] == ["finished"] * 4
    assert len({trial["training"] for trial in trials}) == 4
    assert "focal_jtt" in {row["method"] for row in results["comparisons"]}

    mlflow = MlflowClient(f"sqlite:///{folder / 'runs/mlflow.db'}")
    for trial in trials:
        curve = {
            point.step: point.value for point in mlflow.get_metric_history(trial["mlflow_run_id"], "training/loss")
        }
        # Its `weigh`: 3 epochs in batches of 8, with 4 copies of each error.
        assert max(curve) == 3 * math.ceil((len(ROWS) + 3 * trial["detection"]["error_set"]["n"]) / 8)
        # Its `loss`: a new head gives each class about p = 1/3, so the first loss is near (1 - p)^γ × -ln p.
        assert curve[min(curve)] == pytest.approx((2 / 3) ** trial["params"]["gamma"] * math.log(3), abs=0.1)


def test_an_edit_to_a_plug_in_runs_only_its_trials_again(ran, folder):
    def to_train():
        plan = plan_sweep(
            load_sweep(folder / "study.yaml", ["methods.bad_loss=null", "methods.bad_weights=null"]), folder / "runs"
        )
        return [step.name for step in plan.new_steps()], {
            trial.point.label for trial in plan.sweep.trials if plan.missing(trial)
        }

    assert to_train() == ([], set())
    (folder / "focal_jtt.py").write_text(EXAMPLE.replace(".mean()", ".sum()"), "utf-8")
    assert to_train() == (["detect"] * 4 + ["final"] * 4, {"focal_jtt"})


def test_a_fault_in_a_plug_in_fails_its_own_trials_and_names_the_line(ran, results):
    assert ran.exit_code == 1
    assert {trial["method"]: trial["error"] for trial in results["trials"] if trial["error"]} == {
        "bad_loss": "AttributeError: 'Batch' object has no attribute 'nothing' (broken.py, line 4)",
        "bad_weights": "ZeroDivisionError: division by zero (broken.py, line 7)",
    }


def test_each_level_of_label_noise_is_selected_and_compared_by_itself(ran, results):
    assert {"focal_jtt label_noise=0", "focal_jtt label_noise=0.25"} <= set(results["selected"])
    errors = {t["label_noise"]: t["detection"]["error_set"]["n"] for t in results["trials"] if t["detection"]}
    assert errors[0] == 0 < errors[0.25]
    assert [row["label_noise"] for row in results["comparisons"] if row["metric"] == "accuracy"] == [0, 0, 0.25, 0.25]
    assert "Worst-group accuracy by label noise" in ran.stdout


@pytest.mark.parametrize("method", ["erm", "dfr"])
def test_an_out_of_distribution_set_has_metrics_and_predictions_in_its_own_labels(ran, results, folder, method):
    trial = next(trial for trial in results["trials"] if trial["method"] == method)
    table = pq.read_table(folder / "runs/study" / trial["predictions"]["other"]).to_pandas()
    assert table.label.tolist() == ["good", "poor", "poor"]
    assert table.prediction.tolist() == [
        "good" if p == "p_good" else "poor" for p in table.filter(like="p_").idxmax(axis=1)
    ]
    assert trial["metrics"]["other"]["accuracy"] == (table.label == table.prediction).mean() > 0.5
    assert "Out of distribution" in ran.stdout


def test_the_report_has_each_level_of_noise_the_grid_the_failures_and_the_other_set(ran, folder):
    page = (folder / "runs/study/report.html").read_text("utf-8")
    assert page.count('<section class="verdict') == 2
    for part in ("<h2>Label noise", "focal_jtt, mean ± sd", "Out of distribution", "ZeroDivisionError", "t-SNE of 72"):
        assert part in page


def test_the_audit_of_a_noisy_level_lists_the_labels_that_were_trained_on(ran, folder):
    arguments = [str(folder / "runs/study"), "--method=focal_jtt label_noise=0.25", f"-o{folder}/a.csv"]
    assert CliRunner().invoke(main, ["audit", *arguments]).exit_code == 0
    listed = list(csv.DictReader((folder / "a.csv").read_text("utf-8-sig").splitlines()))
    assert sum(row["label"] != ROWS[int(row["row"])][1] for row in listed) == 0.25 * len(ROWS)


def test_a_refitted_last_layer_is_exported(ran, folder):
    done = CliRunner().invoke(main, ["export", str(folder / "runs/study"), "--method=dfr", f"-o{folder}/dfr"])
    assert "reproduces 72 of the 72" in done.stdout
