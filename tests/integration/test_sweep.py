"""One sweep of ERM, JTT and JTT-m on real Ray and MLflow, and what follows from running it again."""

import csv
import os
import random
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient
from scipy import stats
from sklearn.covariance import EmpiricalCovariance

from detection.fan_out import sharded_distances
from orchestrator import load_results, load_sweep, plan_sweep, run_sweep
from trainers.data.synthetic import generate

SEGMENTS = ("[a=b]", "(a,b)", "a b")  # MLflow refuses the first two, and all three clean up to one name
HEADER = ("text", "label", "segment")


def rows_of(split, count):
    claims, evidence, labels = (column[:count] for column in generate(split).columns.values())
    return [(f"{claims[i]} {evidence[i]}", labels[i], SEGMENTS[i // 3 % 3]) for i in range(count)]


SPLITS = {"train": rows_of("train", 450), "validation": rows_of("validation", 180), "test": rows_of("test", 270)}


@pytest.fixture(scope="module")
def study(cluster, sweep_of, write_splits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_splits(folder / "data", **SPLITS, header=HEADER)
    sweep = sweep_of(
        folder,
        data={"groups": {"columns": "segment"}},
        train={"epochs": 2, "lr": 1e-3, "batch_size": 16},
        identify={"epochs": 1},
        seeds=[0, 1],
        methods={
            "erm": {},
            "jtt": {"lambda_up": [1, 2, 3]},
            "jttm": {"lambda_up": 2, "rule": "quantile", "alpha": 0.1},
        },
    )
    run_sweep(sweep, folder / "runs")
    return folder


@pytest.fixture(scope="module")
def results(study):
    return load_results(study / "runs/study")


@pytest.fixture
def again(study, tmp_path):
    """Runs the sweep on a copy of its ROOT."""
    shutil.copytree(study / "runs", tmp_path / "runs")
    return lambda *overrides: run_sweep(load_sweep(study / "study.yaml", overrides), tmp_path / "runs")


def client(folder):
    return MlflowClient(f"sqlite:///{folder / 'runs/mlflow.db'}")


def mlflow_runs(folder):
    mlflow = client(folder)
    return {run.info.run_id: run for run in mlflow.search_runs([mlflow.get_experiment_by_name("study").experiment_id])}


def chosen(results, method):
    return [t for t in results["trials"] if t["method"] == method and t["params"] == results["selected"][method]]


def test_trials_with_the_same_row_weights_share_a_training(results):
    assert [trial["status"] for trial in results["trials"]] == ["finished"] * 10
    erm, jtt_once = results["trials"][0], results["trials"][2]
    assert (jtt_once["params"], jtt_once["training"]) == ({"lambda_up": 1}, erm["training"])
    assert results["stages"]["trainings"] == 2 * (1 + 4)  # for each seed, one to identify and four final ones


def test_metrics_are_those_of_the_predictions_files(study, results):
    for trial in results["trials"]:
        for split in ("validation", "test"):
            table = pq.read_table(study / "runs/study" / trial["predictions"][split]).to_pandas()
            assert table.label.tolist() == [SPLITS[split][row][1] for row in table.row]
            assert (table.filter(like="p_").idxmax(axis=1) == "p_" + table.prediction).all()
            right = table.label == table.prediction
            groups = right.groupby([table.label, np.array([SPLITS[split][row][2] for row in table.row])])
            metrics = trial["metrics"][split]
            assert metrics["accuracy"] == pytest.approx(right.mean())
            assert metrics["worst_group_accuracy"] == pytest.approx(groups.mean().min())
    assert min(trial["metrics"]["test"]["accuracy"] for trial in chosen(results, "erm")) > 0.5  # chance is a third


def test_the_best_validation_mean_is_selected_and_tested_against_jtt(results):
    def mean(lambda_up):
        trials = [t for t in results["trials"] if (t["method"], t["params"]) == ("jtt", {"lambda_up": lambda_up})]
        return np.mean([trial["metrics"]["validation"]["worst_group_accuracy"] for trial in trials])

    assert mean(results["selected"]["jtt"]["lambda_up"]) == pytest.approx(max(map(mean, (1, 2, 3))))
    row = next(row for row in results["comparisons"] if (row["method"], row["metric"]) == ("jttm", "accuracy"))
    jttm, jtt = ([t["metrics"]["test"]["accuracy"] for t in chosen(results, method)] for method in ("jttm", "jtt"))
    assert (row["baseline"], row["p_value"]) == ("jtt", pytest.approx(stats.ttest_rel(jttm, jtt).pvalue))


def test_mlflow_has_a_child_run_for_each_trial_with_its_curves_and_no_groups_merged(study, results):
    runs = mlflow_runs(study)
    assert set(runs) == {results["mlflow_run_id"], *(trial["mlflow_run_id"] for trial in results["trials"])}
    assert len(runs) == 11
    for trial in results["trials"]:
        run, test = runs[trial["mlflow_run_id"]], trial["metrics"]["test"]
        assert (run.info.status, run.data.tags["mlflow.parentRunId"]) == ("FINISHED", results["mlflow_run_id"])
        assert run.data.metrics["test/worst_group_accuracy"] == test["worst_group_accuracy"]
        by_group = [value for name, value in run.data.metrics.items() if name.startswith("test_by_group/")]
        assert len(by_group) == 9
        assert sorted(by_group) == sorted(group["accuracy"] for group in test["groups"].values())
    run = runs[results["trials"][5]["mlflow_run_id"]]
    assert (run.info.run_name, run.data.params["lambda_up"]) == ("jtt lambda_up=2 seed=1", "2")
    assert len(client(study).get_metric_history(run.info.run_id, "training/validation_accuracy")) == 2


def test_the_parent_run_holds_the_tables_the_exact_p_values_and_a_sweep_file_that_loads(study, results, tmp_path):
    artifacts = Path(client(study).download_artifacts(results["mlflow_run_id"], "", str(tmp_path)))
    assert "mean ± sd over 2 seeds" in (artifacts / "tables.txt").read_text(encoding="utf-8")
    tests = csv.DictReader((artifacts / "significance.csv").read_text(encoding="utf-8").splitlines())
    assert [float(row["p_value"]) if row["p_value"] else None for row in tests] == [
        row["p_value"] for row in results["comparisons"]
    ]
    assert not plan_sweep(load_sweep(artifacts / "sweep.yaml"), study / "runs").new_steps()
    assert (artifacts / "report.html").read_bytes() == (study / "runs/study/report.html").read_bytes()
    assert results["versions"]["torch"] in (artifacts / "versions.json").read_text()


def test_a_second_run_computes_nothing_and_adds_nothing_to_mlflow(study, results, again, tmp_path):
    second = again()
    assert second == results | {"stages": {"computed": 0, "reused": results["stages"]["computed"], "trainings": 0}}
    run_id = results["trials"][0]["mlflow_run_id"]
    assert set(mlflow_runs(tmp_path)) == set(mlflow_runs(study))
    before, after = (len(client(folder).get_metric_history(run_id, "training/loss")) for folder in (study, tmp_path))
    assert before == after > 10


def test_one_more_seed_computes_only_that_seed(results, again, without_ray, tmp_path):
    with without_ray():
        grown, first = again("seeds=[0, 1, 2]"), results["stages"]
    assert grown["stages"] == {"computed": (first["computed"] - 1) // 2, "reused": first["computed"], "trainings": 5}
    assert [t["metrics"] for t in grown["trials"] if t["seed"] < 2] == [t["metrics"] for t in results["trials"]]
    assert len(mlflow_runs(tmp_path)) == 16


def test_pruning_runs_only_the_best_point_on_later_seeds_and_marks_the_rest(results, again, tmp_path):
    pruned = again("search.prune=true", "seeds=[2, 0]", "methods.erm=null", "methods.jttm=null")
    first, second = ([trial for trial in pruned["trials"] if trial["seed"] == seed] for seed in (2, 0))
    best = int(np.argmax([trial["metrics"]["validation"]["worst_group_accuracy"] for trial in first]))
    assert pruned["selected"] == {"jtt": first[best]["params"]}
    assert [trial["status"] for trial in second] == ["finished" if i == best else "pruned" for i in range(3)]
    assert [trial["pruned"] for trial in first] == [i != best for i in range(3)]
    assert second[best]["metrics"] in [trial["metrics"] for trial in results["trials"]]

    client = MlflowClient(f"sqlite:///{tmp_path}/runs/mlflow.db")
    assert [client.get_run(trial["mlflow_run_id"]).data.tags["pruned"] == "true" for trial in first] == [
        i != best for i in range(3)
    ]
    assert [trial["mlflow_run_id"] is None for trial in second] == [i != best for i in range(3)]


def test_pruning_trains_nothing_for_the_points_that_it_drops(again, without_ray):
    grid = ("methods={jtt: {lambda_up: [2, 3, 4]}}", "train.epochs=0.3", "identify.epochs=0.2", "search.prune=true")
    with without_ray():
        assert again(*grid)["stages"]["trainings"] == 2 + 3 + 1  # two first models, and the two rungs


def test_permuted_test_labels_change_the_test_groups_and_no_selection(study, results, again, write_splits, tmp_path):
    texts, labels, segments = zip(*SPLITS["test"], strict=True)
    test = list(zip(texts, random.Random(0).sample(labels, len(labels)), segments, strict=True))
    permuted = again(f"data.source={write_splits(tmp_path / 'data', **SPLITS | {'test': test}, header=HEADER)}")
    assert permuted["selected"] == results["selected"]
    assert max(trial["metrics"]["test"]["accuracy"] for trial in permuted["trials"]) < 0.45

    shown = {"[a=b]": "[a=b]", "(a,b)": '"(a,b)"', "a b": "a b"}  # a value with a comma is quoted
    for before, after in zip(results["trials"], permuted["trials"], strict=True):
        assert after["metrics"]["validation"] == before["metrics"]["validation"]
        # No model has seen a test label, so the first run's predictions give the new groups' accuracies.
        predictions = pq.read_table(study / "runs/study" / before["predictions"]["test"])["prediction"].to_pylist()
        right = defaultdict(list)
        for (_, label, segment), prediction in zip(test, predictions, strict=True):
            right[f"{label}, segment={shown[segment]}"].append(prediction == label)
        metrics = after["metrics"]["test"]
        assert {name: (group["n"], group["accuracy"]) for name, group in metrics["groups"].items()} == {
            name: (len(rows), pytest.approx(np.mean(rows))) for name, rows in right.items()
        }
        worst = pytest.approx(min(map(np.mean, right.values())))
        assert metrics["worst_group_accuracy"] == np.mean(right[metrics["worst_group"]]) == worst


def test_another_selection_rule_and_baseline_train_nothing(results, again):
    changed = again("select={metric: accuracy, checkpoint: best}", "baseline=erm")
    assert changed["stages"]["computed"] == 0
    assert {row["baseline"] for row in changed["comparisons"]} == {"erm"}
    for best, last in zip(changed["trials"], results["trials"], strict=True):
        assert best["metrics"]["validation"]["accuracy"] >= last["metrics"]["validation"]["accuracy"]


def test_distances_from_ray_tasks_equal_scikit_learns(cluster):
    from orchestrator.cluster.tasks import ray_map

    rng = np.random.default_rng(0)
    embeddings, labels = rng.normal(size=(900, 16)), rng.integers(2, size=900)
    parts = zip(np.split(embeddings, 9), np.split(labels, 9), strict=True)
    squared = sharded_distances([lambda part=part: part for part in parts], ray_map).squared
    for label in (0, 1):
        rows = embeddings[labels == label]
        np.testing.assert_allclose(squared[labels == label], EmpiricalCovariance().fit(rows).mahalanobis(rows))


def test_a_local_worker_starts_with_the_heaps_settings_and_few_collections(cluster):
    import ray

    @ray.remote
    def state():
        return os.environ["GLIBC_TUNABLES"].split(":"), "orchestrator.cluster.worker_start" in sys.modules

    tunables, preloaded = ray.get(state.remote())
    assert "glibc.malloc.tcache_count=0" in tunables
    assert preloaded
    assert "tcache_count" not in os.environ.get("GLIBC_TUNABLES", "")
