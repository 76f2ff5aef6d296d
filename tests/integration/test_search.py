"""An Optuna search under real Ray Tune, and what follows from running it again."""

import json
import random
import re
import shutil

import pytest
from click.testing import CliRunner

from orchestrator import load_results, load_sweep, plan_sweep, run_sweep
from orchestrator.cli import main
from trainers.data.synthetic import generate

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("search")]

POINTS = 8


def rows_of(split, count):
    claims, evidence, labels = (column[:count] for column in generate(split).columns.values())
    return [(f"{claim} {proof}", label) for claim, proof, label in zip(claims, evidence, labels, strict=True)]


SPLITS = {"train": rows_of("train", 160), "validation": rows_of("validation", 90), "test": rows_of("test", 60)}


@pytest.fixture(scope="module")
def folder(cluster, sweep_of, write_splits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    write_splits(folder / "data", **SPLITS)
    sweep = sweep_of(
        folder,
        train={"epochs": 1, "lr": 1e-3, "batch_size": 16},
        methods={"erm": {}, "jtt": {"lambda_up": {"range": [1, 4], "log": True}, "upweight_by": "loss"}},
        search={"algorithm": "optuna", "trials": POINTS, "parallel": 2},
        select={"metric": "accuracy"},
    )
    run_sweep(sweep, folder / "runs")
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return load_results(folder / "runs/study")


@pytest.fixture
def again(folder, tmp_path):
    """Runs the sweep on a copy of its store."""
    shutil.copytree(folder / "runs/store", tmp_path / "runs/store")
    return lambda *overrides: run_sweep(load_sweep(folder / "study.yaml", overrides), tmp_path / "runs")


def points(results):
    return [trial["params"]["lambda_up"] for trial in results["trials"] if trial["method"] == "jtt"]


def test_tune_proposes_each_trial_and_hears_its_validation_metric_and_nothing_else(folder, results):
    log = re.findall(r"Tune (proposes|hears) (\w+): (.*)", (folder / "runs/study/ray.log").read_text("utf-8"))
    proposed, heard = (
        {trial: json.loads(text) for verb, trial, text in log if verb == v} for v in ("proposes", "hears")
    )
    assert {
        (config["method"], config.get("lambda_up"), config["seed"]): heard[t] for t, config in proposed.items()
    } == {
        (trial["method"], trial["params"].get("lambda_up"), 0): {
            "validation_accuracy": trial["metrics"]["validation"]["accuracy"],
            "validation_selection_score": trial["metrics"]["validation"]["accuracy"],
            "failed": False,
        }
        for trial in results["trials"]
    }
    # With two points open, the third is proposed only after the first has been heard, and so on.
    order = [(verb, proposed[trial].get("lambda_up")) for verb, trial, _ in log]
    for earlier, later in zip(points(results), points(results)[2:], strict=False):
        assert order.index(("hears", earlier)) < order.index(("proposes", later))


def test_the_best_point_on_validation_is_selected_and_the_report_gives_the_budget(folder, results):
    trials = [trial for trial in results["trials"] if trial["method"] == "jtt"]
    assert len(set(points(results))) == POINTS == results["methods"]["jtt"]["grid_points"]
    assert all(1 <= value <= 4 for value in points(results))
    assert results["selected"]["jtt"] == max(trials, key=lambda t: t["metrics"]["validation"]["accuracy"])["params"]
    assert re.search(rf"Search budget: [^<]*{POINTS} points", (folder / "runs/study/report.html").read_text("utf-8"))


def test_a_finished_search_is_replayed_from_the_store_without_ray(results, again, monkeypatch):
    monkeypatch.setattr("orchestrator.execution.engine.attach", lambda *_: pytest.fail("Ray was asked for"))
    second = again()
    assert (points(second), second["stages"]["computed"]) == (points(results), 0)


def test_a_search_that_was_cut_short_goes_on_with_the_same_points(folder, results, again, without_ray, tmp_path):
    for trial in results["trials"][-3:]:
        shutil.rmtree(tmp_path / "runs/store/train" / trial["training"])
    assert plan_sweep(load_sweep(folder / "study.yaml"), tmp_path / "runs").stages["final"]["new"] == 3
    with without_ray():
        resumed = again()
    assert (points(resumed), resumed["stages"]["trainings"]) == (points(results), 3)


def test_other_test_labels_change_no_proposal(results, again, write_splits, tmp_path):
    texts, labels = zip(*SPLITS["test"], strict=True)
    test = zip(texts, random.Random(0).sample(labels, len(labels)), strict=True)
    permuted = again(f"data.source={write_splits(tmp_path / 'data', **SPLITS | {'test': test})}")
    assert (points(permuted), permuted["selected"]) == (points(results), results["selected"])
    assert [t["metrics"]["test"] for t in permuted["trials"]] != [t["metrics"]["test"] for t in results["trials"]]


def test_the_chosen_point_is_exported(folder, tmp_path):
    done = CliRunner().invoke(main, ["export", str(folder / "runs/study"), "--method=jtt", f"-o{tmp_path}/model"])
    assert "reproduces 60 of the 60" in done.stdout
