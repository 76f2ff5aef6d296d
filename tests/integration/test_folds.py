"""A cross-validation with a grid and an out-of-distribution set, and what follows it."""

import csv
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient

from orchestrator import InputError, load_results, load_sweep, plan_sweep, run_sweep
from orchestrator.cli import main

WORDS = {"good": ["good", "great", "fine"], "bad": ["bad", "awful", "dull"]}
ROWS = [(f"a {WORDS[label][row % 3]} film {row}", label, "xy"[row < 9]) for row in range(45) for label in WORDS]
ROWS[40] = (ROWS[40][0], "bad", "x")  # a wrong label
TRAIN = {"epochs": 2, "lr": 1e-3, "batch_size": 8}


def write(file, rows):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([("text", "label", "segment"), *rows])


def command(*arguments):
    ran = CliRunner().invoke(main, list(map(str, arguments)))
    assert ran.exit_code == 0, ran.output or ran.exception
    return " ".join(ran.output.split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("folds")


@pytest.fixture(scope="module")
def sweep(folder, sweep_of):
    write(folder / "all.csv", ROWS)
    write(folder / "other.csv", [(f"so {word}", label, "") for label, words in WORDS.items() for word in words])
    return sweep_of(
        folder,
        data={"source": "all.csv", "folds": 3, "groups": {"columns": "segment"}, "ood": {"other": "other.csv"}},
        train=TRAIN,
        methods={"erm": {}, "slow": {"method": "erm", "train": {"lr": [1e-7, 1e-5]}}},
        select={"checkpoint": "best"},
        predictions="selected",
    )


@pytest.fixture(scope="module")
def results(folder, sweep, without_ray):
    with without_ray():
        return run_sweep(sweep, folder / "runs", progress=False)


def pooled(results, method):
    (trial,) = (each for each in results["trials"] if each["selected"] and each["method"] == method)
    return trial


def chosen(results, method):
    return [each for each in results["trials"] if each.get("selected_in_fold") and each["method"] == method]


def predictions(folder, trial, split="test"):
    return pq.read_table(folder / "runs/study" / trial["predictions"][split]).to_pylist()


def test_the_plan_counts_every_fold(folder, sweep):
    plan = plan_sweep(sweep, folder / "empty")
    assert (plan.trials, plan.stages["prepare"]["new"], plan.stages["final"]["new"]) == (9, 3, 9)
    shown = command("plan", folder / "study.yaml", "--out", folder / "empty")
    assert "9 trials in 3 folds" in shown and "Test, all folds" in shown and "Roughly" in shown
    with pytest.raises(InputError, match="the folds have 12,000 trials, and the limit is 10,000"):
        plan_sweep(load_sweep(folder / "study.yaml", ["data.folds=20", f"seeds={[*range(200)]}"]), folder / "empty")


@pytest.mark.parametrize(("split", "rows"), [("test", 90), ("other", 6)])
def test_each_row_is_predicted_once_by_the_model_that_its_fold_chose(folder, results, split, rows):
    for method in ("erm", "slow"):
        whole = predictions(folder, trial := pooled(results, method), split)
        own = {(t["fold"], row["row"]): row for t in chosen(results, method) for row in predictions(folder, t, split)}
        assert [row["row"] for row in whole] == [*range(rows)]
        assert [own[row["fold"], row["row"]] | {"fold": row["fold"]} for row in whole] == whole
        assert trial["metrics"][split]["accuracy"] == np.mean([row["label"] == row["prediction"] for row in whole])


def test_each_fold_chooses_by_its_own_validation_rows(results):
    assert results["folds"]["count"] == 3
    for fold in results["folds"]["each"]:
        trials = [each for each in results["trials"] if each.get("fold") == fold["fold"] and each["method"] == "slow"]
        best = max(trials, key=lambda trial: trial["metrics"]["validation"]["worst_group_accuracy"])
        assert [trial["selected_in_fold"] for trial in trials] == [trial is best for trial in trials]
        assert fold["selected"]["slow"] == best["params"]
        assert sum(group["n"] for group in best["metrics"]["validation"]["groups"].values()) in (8, 9, 10)


def test_the_comparison_is_the_corrected_test_of_the_pooled_predictions(folder, results):
    ours, theirs = (predictions(folder, pooled(results, method)) for method in ("slow", "erm"))
    gains = np.array(
        [
            int(a["prediction"] == a["label"]) - int(b["prediction"] == b["label"])
            for a, b in zip(ours, theirs, strict=True)
        ]
    )
    by_fold = [gains[[row["fold"] == fold for row in ours]].mean() for fold in (1, 2, 3)]
    error = np.sqrt(1.5 * np.var(by_fold, ddof=1) / 3)
    row = next(row for row in results["comparisons"] if row["metric"] == "accuracy")
    assert row["difference"] == pytest.approx(gains.mean()) and gains.mean() < -0.1
    assert np.mean(row["interval"]) == pytest.approx(gains.mean())
    assert row["interval"][1] - gains.mean() > 0.95 * 1.96 * error > 0
    assert (row["seeds"], row["reason"], row["p_holm"]) == (1, None, row["p_value"])
    assert results["against_erm"] == results["comparisons"]
    assert [row["group"] for row in results["comparisons"] if row["metric"] == "ood_accuracy"] == ["other"]


def test_a_finished_sweep_computes_nothing_and_its_resolved_file_is_the_same_sweep(folder, sweep, results, monkeypatch):
    monkeypatch.setattr("orchestrator.execution.engine.attach", lambda *_: pytest.fail("Ray was asked for"))
    again = run_sweep(load_sweep(results["sweep"]), folder / "runs", progress=False)
    assert again["stages"]["computed"] == 0
    assert again | {"stages": None} == results | {"stages": None}


def test_mlflow_has_every_folds_trial_under_one_parent_and_can_be_rebuilt(folder, results, tmp_path):
    shutil.copytree(folder / "runs", tmp_path / "runs", ignore=shutil.ignore_patterns("mlflow.db", "*.safetensors"))
    assert "9 trials" in command("rebuild", tmp_path / "runs")
    rebuilt, mlflow = load_results(tmp_path / "runs/study"), MlflowClient(f"sqlite:///{tmp_path / 'runs/mlflow.db'}")
    for trial in rebuilt["trials"][:9]:
        run = mlflow.get_run(trial["mlflow_run_id"]).data
        assert (run.params["fold"], run.tags["mlflow.parentRunId"]) == (str(trial["fold"]), rebuilt["mlflow_run_id"])
        assert run.tags["selected"] == str(trial["selected_in_fold"]).lower()


def test_export_after_clean_gives_the_first_folds_model_without_training_it_again(folder, results, tmp_path):
    shutil.copytree(folder / "runs", tmp_path / "runs")
    command("clean", tmp_path / "runs", "--yes")
    kept = {file.parent.name for file in (tmp_path / "runs/store/train").glob("*/*.safetensors")}
    assert kept == {trial["training"] for method in ("erm", "slow") for trial in chosen(results, method)}
    shown, rows = (
        command("export", tmp_path / "runs/study", "-o", tmp_path / "model"),
        len(predictions(folder, chosen(results, "erm")[0])),
    )
    assert f"reproduces {rows} of the {rows} reported" in shown and "fold 1 of 3" in shown and "again" not in shown


def test_audit_judges_every_row_by_the_model_that_had_not_seen_it(folder, results, tmp_path):
    assert "most suspect of 90 rows" in command("audit", folder / "runs/study", "-o", tmp_path / "audit.csv")
    listed = list(csv.DictReader((tmp_path / "audit.csv").open(encoding="utf-8-sig")))
    chances = {row["row"]: row[f"p_{row['label']}"] for row in predictions(folder, pooled(results, "erm"))}
    assert {int(row["row"]): float(row["loss"]) for row in listed} == pytest.approx(
        {row: -np.log(p) for row, p in chances.items()}, abs=1e-3
    )
    assert (listed[0]["text"], listed[0]["file_row"]) == (ROWS[40][0], "42")


def test_compare_and_report_cover_all_the_rows(folder, results, tmp_path):
    (tmp_path / "theirs.csv").write_text("prediction\n" + "good\n" * 90)
    shown = command("compare", folder / "runs/study", tmp_path / "theirs.csv")
    assert " 90 " in shown and "predictions of 3 models" in shown
    command("report", folder / "runs/study", "-o", tmp_path / "report.md")
    assert "corrected resampled t-test" in (tmp_path / "report.md").read_text("utf-8")
    assert (folder / "runs/study/report.html").exists()


@pytest.mark.slow
def test_a_seed_that_fails_in_one_fold_is_left_out_and_the_next_run_adds_it(sweep_of, without_ray, tmp_path):
    write(tmp_path / "all.csv", ROWS[:40])
    data = {"source": "all.csv", "folds": 2, "label_noise": [0, 0.2]}
    select = {"metric": "macro_f1", "threshold": {"max_fpr": 0.2}}
    methods = {"erm": {}, "jtt": {"lambda_up": [2, 3]}}
    keys = {"seeds": [0, 1], "train": TRAIN | {"epochs": 1}, "search": {"prune": True}}
    sweep = sweep_of(tmp_path, data=data, methods=methods, select=select, **keys)
    plan = plan_sweep(sweep, tmp_path / "runs")
    doomed = plan.lineage(replace(sweep.trials[1], fold=2)).stages[-1].key  # of erm, without noise, on seed 1

    def train(stage, context):
        if stage.key == doomed:
            raise ValueError("no luck")
        stage.run(context)

    with without_ray(train):
        results = run_sweep(sweep, tmp_path / "runs", progress=False)
    assert {(trial["fold"], trial["seed"]) for trial in results["trials"] if trial["status"] == "failed"} == {(2, 1)}
    assert "erm label_noise=0, seed 1, is left out: it has no selected model in fold 2." in results["warnings"]
    seeds = {row["label_noise"]: row["seeds"] for row in results["comparisons"] if row["metric"] == "macro_f1"}
    assert seeds == {0: 1, 0.2: 2}
    assert Counter(trial["fold"] for trial in results["trials"] if trial["status"] == "pruned") == {1: 2, 2: 2}

    with without_ray():
        results = run_sweep(sweep, tmp_path / "runs", progress=False)
    assert {row["seeds"] for row in results["comparisons"]} == {2}
    for trial in (each for each in results["trials"] if each["selected"]):
        own = [
            t for t in chosen(results, trial["method"]) if (t["entry"], t["seed"]) == (trial["entry"], trial["seed"])
        ]
        thresholds = {each["fold"]: each["metrics"]["test"]["threshold"] for each in own}
        rows = predictions(tmp_path, trial)
        assert [row["prediction"] == "good" for row in rows] == [r["p_good"] >= thresholds[r["fold"]] for r in rows]


@pytest.mark.slow
def test_under_ray_tune_each_fold_has_its_own_optuna_search(sweep_of, tmp_path):
    write(tmp_path / "all.csv", ROWS[:40])
    sweep = sweep_of(
        tmp_path,
        data={"source": "all.csv", "folds": 2},
        train={"epochs": 2, "batch_size": 8},
        methods={"erm": {"train": {"lr": {"range": [1e-5, 1e-3], "log": True}}}},
        search={"algorithm": "optuna", "trials": 2},
        select={"checkpoint": "best"},
    )
    results = run_sweep(sweep, tmp_path / "runs", progress=False)
    assert [(trial.get("fold"), trial["status"]) for trial in results["trials"]] == [
        (fold, "finished") for fold in (1, 1, 2, 2, None)
    ]
    log = (tmp_path / "runs/study/ray.log").read_text("utf-8")
    assert [log.count(f'"trial.fold": {fold}') for fold in (1, 2)] == [2, 2]
    assert plan_sweep(sweep, tmp_path / "runs").new_steps() == []
