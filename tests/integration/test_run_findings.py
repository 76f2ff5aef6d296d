"""A run without groups searches its validation rows, once, and loses nothing if that fails."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from orchestrator import load_sweep, run_sweep
from orchestrator.commands.discovery.in_run import searched_trial
from orchestrator.results.records import Folds

from ..synthetic_results import synthetic_results

WORDS = [f"{a}{b}" for a in ("cat", "road", "blue", "table", "rain", "door") for b in ("", "s", "ed", "ing", "er")]
HEADER = ("text", "label", "channel")


def rows(seed, cue):
    """The first word gives the label away, except in 40 happy rows that have the cue."""
    random, made = np.random.default_rng(seed), []
    for i in range(400):
        label, is_odd = ("happy", "sad")[i % 2], bool(cue) and i % 10 == 0
        words = ["awful" if is_odd or label == "sad" else "great", *random.choice(WORDS, 6), *[cue] * is_odd]
        made.append((" ".join(words), label, random.choice(["web", "mail"])))
    return made


@pytest.fixture(scope="module")
def finished(tmp_path_factory, write_splits, sweep_of, without_ray):
    folder = tmp_path_factory.mktemp("ungrouped")
    write_splits(folder / "data", rows(0, None), rows(1, "honestly"), rows(2, "frankly"), HEADER)
    sweep = sweep_of(folder, methods={"erm": {}}, seeds=[0], train={"epochs": 2, "lr": 1e-3, "batch_size": 32})
    with without_ray():
        return folder, run_sweep(sweep, folder / "runs", progress=False)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def rerun(folder, *overrides):
    return run_sweep(load_sweep(folder / "study.yaml", overrides), folder / "runs", progress=False)


def break_the_search(patch):
    def fail(*_):
        raise MemoryError("no room")

    patch.setattr("orchestrator.commands.run_findings.findings_of_run", fail)


def test_the_findings_are_of_validation_rows_and_are_in_the_results_and_the_report(finished):
    folder, results = finished
    found = results["discovery"]
    first = found["findings"][0]
    assert (found["method"], first["label"], first["n"], first["accuracy"]) == ("erm", "happy", 40, 0)
    assert "rows" not in first
    assert "honestly" in json.dumps(found)
    assert [each for each in ("frankly", str(folder)) if each in json.dumps(found)] == []
    assert first["name"] in (folder / "runs/study/report.html").read_text("utf-8")


@pytest.mark.slow
def test_a_rerun_elsewhere_searches_nothing_and_imports_no_torch(finished, copy):
    code = (
        "import sys, orchestrator as o; r = o.run_sweep(o.load_sweep('study.yaml'), progress=False); "
        "print(r['stages']['computed'], r['discovery']['key'], {'torch', 'detection.slices.search'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=copy, capture_output=True, text=True)
    assert done.stdout.strip() == f"0 {finished[1]['discovery']['key']} set()", done.stderr


def test_a_changed_column_is_searched_again_and_a_failed_search_loses_nothing(finished, copy, monkeypatch):
    changed = [(text, label, "fax" if "honestly" in text else channel) for text, label, channel in rows(1, "honestly")]
    with (copy / "data/validation.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([HEADER, *changed[:-1], (*changed[-1][:2], "fax")])
    with monkeypatch.context() as patch:
        break_the_search(patch)
        failed = rerun(copy)
    assert "discovery" not in failed
    assert failed["warnings"][-1].endswith("no room")
    assert failed["trials"][0]["metrics"] == finished[1]["trials"][0]["metrics"]
    assert "no room" in (copy / "runs/study/report.html").read_text("utf-8")

    again = rerun(copy)
    assert (again["stages"]["computed"], again["warnings"]) == (0, finished[1]["warnings"])
    assert again["discovery"]["key"] != finished[1]["discovery"]["key"]


def test_a_sweep_with_groups_is_not_searched(copy):
    assert "discovery" not in rerun(copy, "data.groups.columns=[channel]")


def test_ordinary_training_is_searched_at_the_least_noise_or_else_the_best_method_and_no_fold_is():
    results = synthetic_results({"erm": 3, "jtt": 2, "jttm": 0}, rows=30, seeds=1, levels=[0.1, 0])
    failed = [each.replace(status="failed") if each.method == "erm" else each for each in results.trials]
    chosen = [searched_trial(each) for each in (results, results.replace(trials=failed))]
    assert [(each.method, each.label_noise) for each in chosen] == [("erm", 0), ("jttm", 0)]
    assert searched_trial(results.replace(folds=Folds(count=2, each=[]))) is None
