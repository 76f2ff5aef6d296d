import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import first_run, gpu_check
from benchmarks.discovery_data import terms
from benchmarks.discovery_real import gap_interval
from benchmarks.planting import DEVELOPMENT, FINAL, best_overlap, plans, plant
from benchmarks.training import GROUPED, HEAP, OURS, Work
from orchestrator.cluster import connection

MISSING = ("ray", "mlflow", "datasets", "pydantic", "pyarrow")
SCRIPT = """
import sys, threading
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import pytest
from transformers import DistilBertConfig
from benchmarks.training import GROUPED, MODELS, OURS, Model, Work, timed
MODELS["small"] = Model("", DistilBertConfig(n_layers=1, dim=24, hidden_dim=24), 1, lora_rank=2)
for model in ("tiny", "small"):
    for setup in (OURS, GROUPED):
        started, ended = timed(setup, Work(model, 1, 1), 1, threading.Barrier(1))
        print(setup, "was timed:", 0 < started < ended)
print("tests loaded:", int(pytest.main(["--noconftest", "--collect-only", "-qq", "tests/cuda/test_bare.py"])))
"""


def test_the_training_benchmark_and_the_cuda_tests_run_on_a_bare_machine(tmp_path):
    environment = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", SCRIPT, *MISSING]
    ran = subprocess.run(command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True)
    assert re.findall(r"was timed: (\w+)", ran.stdout) == ["True"] * 4, ran.stderr
    assert "tests loaded: 0" in ran.stdout, ran.stdout


def test_every_set_up_is_timed_on_the_same_rows_and_the_grouped_one_has_little_padding():
    work = Work("base", 2, 8)
    lengths = work.rows()[0].lengths
    ours, grouped = (lengths[work.order(setup)][2 * 32 :].reshape(8, 32) for setup in (OURS, GROUPED))
    assert sorted(ours.ravel()) == sorted(grouped.ravel())
    assert ours.mean() == pytest.approx(66, abs=2)
    assert grouped.max(axis=1).mean() < 1.03 * ours.mean() < 0.6 * ours.max(axis=1).mean()


def test_the_training_benchmark_has_the_heap_of_a_worker():
    assert {f"glibc.malloc.{name}": value for name, value in HEAP.items()} == connection.HEAP


def test_the_gpu_check_fails_without_a_gpu(monkeypatch):
    monkeypatch.setattr("sys.argv", ["gpu_check"])
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(SystemExit, match="There is no GPU"):
        gpu_check.main()


def test_a_step_of_the_gpu_check_passes_fails_or_is_stopped():
    assert gpu_check.outcome(["platform"], 60) == "passed"
    assert gpu_check.outcome(["no_such_module"], 60) == "failed"
    assert gpu_check.outcome(["timeit", "import time; time.sleep(60)"], 0.2) == "ran out of time"


def test_overlap_is_the_best_jaccard_of_the_first_five_slices():
    planted, apart = np.arange(10) < 4, np.array([8, 9])
    assert best_overlap(planted, [apart, np.array([1, 2, 3, 4, 5])]) == 3 / 6
    assert best_overlap(planted, [apart] * 4 + [np.arange(4)]) == 1
    assert best_overlap(planted, [apart] * 5 + [np.arange(4)]) == 0
    assert best_overlap(planted, []) == 0


def test_punctuation_cuts_a_phrase():
    assert sorted(terms("No, it isn't so")) == ["isn't", "isn't so", "it", "it isn't", "it isn't so", "no", "so"]


@pytest.mark.parametrize("seed", [DEVELOPMENT, FINAL])
def test_each_kind_is_planted_once_at_each_rate_size_and_scope(seed):
    cells = [(plan.kind, plan.rate, plan.size, plan.within_class) for plan in plans(seed)]
    assert len(set(cells)) == len(cells) == 7 * 3 * 3 * 2


def test_a_planted_word_has_its_rows_and_its_error_rate(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    shares = np.linspace(0.05, 0.25, 20)
    texts = [" ".join(f"w{i}" for i in np.flatnonzero(row)) for row in rng.random((4000, 20)) < shares]
    frame = pd.DataFrame({"comment_text": texts, "label": rng.integers(2, size=len(texts))})
    (tmp_path / "hatexplain").mkdir()
    frame.to_json(tmp_path / "hatexplain/train.jsonl.gz", orient="records", lines=True)
    monkeypatch.setattr("benchmarks.planting.DATA_SETS", ("HateXplain",))
    plan = plans(DEVELOPMENT)[0]._replace(rate=0.8, size=(0.07, 0.1), within_class=True)

    case = plant(tmp_path, plan)

    label, word = re.fullmatch(r"(\d): “(\w+)” in comment_text", case.name).groups()
    assert (case.planted == (frame.label == int(label)) & frame.comment_text.str.contains(rf"\b{word}\b")).all()
    assert 0.07 <= case.planted.mean() <= 0.1
    wrong = case.predictions != frame.label
    assert wrong[case.planted].mean() == pytest.approx(0.8, abs=0.07)
    assert wrong[~case.planted].mean() == pytest.approx(0.1, abs=0.015)
    assert (plant(tmp_path, plan).predictions == case.predictions).all()


def test_copies_of_a_row_do_not_narrow_the_interval_of_a_gap():
    rows = np.repeat(np.arange(400), 5)
    inside = rows < 100
    right = np.where(inside, rows % 2 == 0, rows % 10 > 0)  # 50% of 100 clusters, and 90% of 300
    margin = 1.96 * np.sqrt(0.5 * 0.5 / 100 + 0.9 * 0.1 / 300)
    assert gap_interval(right, inside, ~inside, rows) == pytest.approx([0.4 - margin, 0.4 + margin], abs=0.01)


def test_a_first_run_is_that_of_the_named_commit_with_empty_caches(tmp_path, monkeypatch):
    def commit(recipe):
        (source / "Makefile").write_text(f"demo:\n\t@echo installing\n\t: {first_run.COMMAND}\n\t@{recipe}\n")
        subprocess.run([*git, "add", "Makefile"], check=True)
        subprocess.run([*git, "commit", "--quiet", "--no-gpg-sign", "-m", recipe], check=True)
        return first_run.full_hash("HEAD")

    source = tmp_path / "source"
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", "init", "--quiet", source], check=True)
    monkeypatch.setattr(first_run, "REPOSITORY", source)
    working, broken = commit("echo $$HF_HOME"), commit("false")
    assert first_run.first_run(working, tmp_path / "a", "python3").printed == f"{tmp_path / 'a/hf_home'}\n"
    with pytest.raises(SystemExit, match="failed at"):
        first_run.first_run(broken, tmp_path / "b", "python3")
