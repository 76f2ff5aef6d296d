"""A run fits the TF-IDF reference once, shows it, and warns of models that are below it or badly trained."""

import csv
import shutil

import numpy as np
import pytest
from sklearn.metrics import f1_score

from orchestrator import load_sweep, plan_sweep, run_sweep
from orchestrator.commands.reference import fitting, keeping
from orchestrator.report.publishing import report
from orchestrator.results.study import Study
from trainers.errors import TrainingError

FILLER = ["cat", "road", "blue", "table", "rain", "door"]
HEADER = ("text", "label", "channel")


def rows(count, seed, mislabelled=0):
    """One word gives the label away, except in the first rows that are `mislabelled`."""
    random, made = np.random.default_rng(seed), []
    for i in range(count):
        word = ("great", "awful")[(i + (i < mislabelled)) % 2]
        text = " ".join(random.permutation([word, *random.choice(FILLER, 5)]))
        made.append((text, ("happy", "sad")[i % 2], ("web", "mail")[i // 2 % 2]))
    return made


def write(path, made):
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([HEADER, *made])


@pytest.fixture(scope="module")
def finished(tmp_path_factory, write_splits, sweep_of, without_ray):
    """At this rate, the model learns nothing."""
    folder = tmp_path_factory.mktemp("reference")
    write_splits(folder / "data", rows(96, 0), rows(80, 1), rows(80, 2, mislabelled=6), HEADER)
    data = {"groups": {"columns": ["channel"]}}
    sweep = sweep_of(folder, data, methods={"erm": {}}, train={"epochs": 1, "lr": 1e-9, "batch_size": 16})
    with without_ray():
        return folder, run_sweep(sweep, folder / "runs", progress=False)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


@pytest.fixture
def rerun(copy, without_ray):
    def run(*overrides):
        with without_ray():
            return run_sweep(load_sweep(copy / "study.yaml", overrides), copy / "runs", progress=False)

    return run


def forbid_fitting(patch):
    def fail(_):
        raise MemoryError("no room")

    patch.setattr(fitting, "fit", fail)


def about(results, words):
    return [warning for warning in results["warnings"] if words in warning]


def test_it_is_scored_like_a_trial_and_is_none(finished):
    folder, results = finished
    (reference,), (trial,) = results["reference"], results["trials"]
    test, labels = reference["metrics"]["test"], np.arange(80) % 2
    assert test["accuracy"] == 74 / 80
    assert test["worst_group_accuracy"] == 18 / 20
    assert test["macro_f1"] == pytest.approx(f1_score(labels, labels ^ (np.arange(80) < 6), average="macro"))
    gap = next(gap for gap in reference["gaps"] if gap["metric"] == "accuracy")
    assert gap["difference"] == pytest.approx(trial["metrics"]["test"]["accuracy"] - 74 / 80)
    assert (list(results["methods"]), results["stages"]["trainings"], results["comparisons"]) == (["erm"], 1, [])
    assert len(list((folder / "runs/store/tracking").glob("*/*"))) == 2  # the sweep's MLflow run, and the trial's


@pytest.mark.parametrize("kind", ["html", "markdown", "latex"])
def test_a_report_has_its_figures_and_the_warnings(finished, kind):
    text = report(Study.pooled(finished[0] / "runs/study"), kind).replace("{}", "")
    for words in ("(TF-IDF)", "92.5", "does better", "is below the TF-IDF reference", "the training stalled"):
        assert words in text


def test_a_rerun_fits_nothing_and_false_leaves_it_out(finished, copy, rerun, monkeypatch):
    forbid_fitting(monkeypatch)
    assert rerun()["reference"] == finished[1]["reference"]
    shutil.rmtree(copy / "runs/study/reference")
    without = rerun("reference=false")
    assert ("reference" in without, about(without, "TF-IDF"), without["stages"]["computed"]) == (False, [], 0)
    assert "TF-IDF" not in (copy / "runs/study/report.html").read_text("utf-8")


def test_a_damaged_one_is_fitted_again_and_a_failure_loses_nothing(finished, copy, rerun, monkeypatch):
    (file,) = (copy / "runs/study/reference").iterdir()
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    with monkeypatch.context() as patch:
        forbid_fitting(patch)
        failed = rerun()
    assert "reference" not in failed
    assert about(failed, "could not be fitted: no room")
    assert failed["trials"][0]["metrics"] == finished[1]["trials"][0]["metrics"]
    assert rerun()["reference"] == finished[1]["reference"]


def test_a_process_of_its_own_fits_the_same_and_ends_with_the_run(finished, copy, rerun, monkeypatch):
    shutil.rmtree(copy / "runs/study/reference")
    forbid_fitting(monkeypatch)  # in this process
    monkeypatch.setattr(keeping, "LITTLE_WORK", 0)
    plan = plan_sweep(load_sweep(copy / "study.yaml"), copy / "runs")
    with keeping.References(plan) as interrupted:
        assert interrupted.pending
    assert interrupted._process.returncode == -9
    with keeping.References(plan) as killed, pytest.raises(TrainingError, match="ended with status -9"):
        killed._process.kill()
        killed.fitted()
    ours, theirs = (each["reference"][0]["metrics"]["test"] for each in (rerun(), finished[1]))
    assert (ours["accuracy"], ours["ece"]) == pytest.approx((theirs["accuracy"], theirs["ece"]), abs=1e-4)


def test_it_follows_the_threshold_the_sets_and_the_label_noise(copy, rerun):
    write(copy / "shifted.csv", rows(40, 3, mislabelled=20))
    results = rerun(
        f"data.ood={{shifted: {copy / 'shifted.csv'}}}",
        "data.label_noise=[0, 0.3]",
        "data.positive=sad",
        "select.threshold={min_recall: 0.5}",
    )
    clean, noisy = (each["metrics"] for each in results["reference"])
    assert [each["label_noise"] for each in results["reference"]] == [0, 0.3]
    assert clean["shifted"]["groups"]["sad"]["n"] == 20
    assert clean["shifted"]["auc"] < 0.8 < clean["test"]["auc"]
    assert noisy["test"]["threshold"] < clean["test"]["threshold"]  # flipped labels make it less sure
    assert (clean["validation"]["fpr"], clean["validation"]["recall"] >= 0.5) == (0, True)
    assert "(TF-IDF)" in (copy / "runs/study/report.html").read_text("utf-8")


def test_folds_pool_its_answers_and_share_the_warnings(copy, rerun):
    write(copy / "all.csv", rows(120, 4, mislabelled=4))
    results = rerun(f"data.source={copy / 'all.csv'}", "data.folds=3")
    (reference,) = results["reference"]
    assert 110 / 120 < reference["metrics"]["test"]["accuracy"] <= 116 / 120
    assert len(reference["rows"]) == 3
    assert len(about(results, "below the TF-IDF reference")) == 1
    assert 1 <= len(about(results, "stalled.")) <= 2  # one for each way of stalling
    assert all(trial["fault"] for trial in results["trials"] if trial.get("fold"))


def test_a_good_training_has_no_warning_and_a_stall_that_was_passed_over_has_a_note(copy, rerun):
    results = rerun("train={epochs: 8, lr: [1e-9, 1e-3], batch_size: 16}")
    assert [bool(trial["fault"]) for trial in results["trials"]] == [True, False]
    assert about(results, "TF-IDF") == about(results, "stalled") == about(results, "converged") == []
    assert "stalled in 1 trial that selection passed over" in (copy / "runs/study/report.html").read_text("utf-8")


def test_trainings_that_were_cut_short_share_one_warning(rerun):
    results = rerun(
        "train={epochs: 2, lr: 2e-4, batch_size: 16, schedule: constant}", "methods={erm: {}, twin: {method: erm}}"
    )
    (warning,) = about(results, "had not converged.")
    assert warning.startswith("erm and twin, on 2 of 2 trials")
    assert f"to {results['trials'][0]['metrics']['validation']['accuracy']:.1%} after epoch 2" in warning
