"""Every method in every mode of `model.tune`, through the stages, and the commands that then read the store."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from orchestrator import discover, evaluate, run_sweep
from orchestrator.cli import main
from tests.model_cards import classify_of
from tests.tiny_models import WORDS, write_model
from trainers.methods import METHODS
from trainers.training.predictor import Predictor

RANDOM = np.random.default_rng(0)
FILLERS = [word for word in WORDS.split()[4:] if word not in ("good", "bad")]
# One label in seven is wrong, so that a first model has errors.
ROWS = [
    (
        " ".join([*RANDOM.choice(FILLERS, 2 + i % 4), "good" if i % 3 else "bad"]),
        "ab"[(i % 3 > 0) ^ (i % 7 == 0)],
        "xy"[i % 5 < 2],
        i % 2,
    )
    for i in range(120)
]
HEADER = ("text", "label", "segment", "genre")
TEST = pd.DataFrame(ROWS[80:], columns=HEADER)
TRAINED = [name for name in METHODS if name != "untouched"]
# Each kind of head, and each kind of model, is among them.
MODES = {
    "head": ("bert", {"tune": "head", "pooling": "mean"}),
    "top": ("roberta", {"tune": {"top": 1}}),
    "lora": ("llama, padding on the left", {"tune": {"lora": 2}}),
}
# Settings under which every part of a method has work to do in a few steps.
SETTINGS = {
    "jttm": {"rule": "quantile", "alpha": 0.3},
    "group_dro": {"step_size": 1},
    "eiil": {"step_size": 1},
    "ssa": {"step_size": 1, "threshold": 0.5, "folds": 2},
    "q_diversity": {"step_size": 1, "minority_share": 0.5},
    "dfr": {"c": 1, "repeats": 2},
    "afr": {"steps": 20},
    "debias": {"add": FILLERS[:3], "budget": 1},
    "self": {"against": "early", "steps": 20},
    "dpe": {"heads": 2, "steps": 20},
}


def command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


class Ran:
    def __init__(self, root, results):
        self.root, self.study, self.results = root, root / "study", results

    def reported(self, method):
        """The test rows' probabilities."""
        (trial,) = [each for each in self.results["trials"] if each["method"] == method]
        return pd.read_parquet(self.study / trial["predictions"]["test"])[["p_a", "p_b"]].to_numpy()

    def export(self, method, folder):
        """Exports a model, and checks it against the run."""
        done = command("export", self.study, "--method", method, "-o", folder)
        found = Predictor(folder).probabilities([TEST.text.tolist()])
        np.testing.assert_allclose(found, self.reported(method), atol=1e-3)
        return done


@pytest.fixture(scope="module")
def run(without_ray, sweep_of, write_splits, tmp_path_factory):
    def run(model, methods, rows=ROWS, **train):
        folder, every = tmp_path_factory.mktemp("modes"), methods is TRAINED
        write_splits(folder / "data", rows[:40], rows[40:80], rows[80:], header=HEADER)
        sweep = sweep_of(
            folder,
            data={"groups": {"columns": "segment"}} | ({"environment": "genre"} if every else {}),
            model={"max_length": 16, "dropout": 0} | model,
            train={"epochs": 2, "batch_size": 8, "precision": "fp32"} | train,
            methods={name: SETTINGS.get(name, {}) for name in methods},
            reference=False,
            **({"identify": {"epochs": 1}} if every else {}),
        )
        with without_ray():
            return Ran(folder / "runs", run_sweep(sweep, folder / "runs"))

    return run


@pytest.fixture(scope="module", params=MODES)
def ran(request, run, tmp_path_factory):
    family, settings = MODES[request.param]
    return run({"name": str(write_model(tmp_path_factory.mktemp("model"), family)), **settings}, TRAINED, lr=0.01)


@pytest.mark.parametrize("method", TRAINED)
def test_a_method_trains_a_model_of_its_own(ran, method):
    assert np.ptp(ran.reported(method)[:, 0]) > 0.01
    assert method == "erm" or np.abs(ran.reported(method) - ran.reported("erm")).max() > 1e-4


@pytest.mark.parametrize("method", ["erm", "dfr", "afr", "self", "dpe", "debias", "lff"])
def test_an_export_gives_the_reported_probabilities(ran, method, tmp_path):
    assert "reproduces 40 of the 40" in ran.export(method, tmp_path / "model").stdout


def test_export_and_audit_work_after_clean(ran, tmp_path):
    copy = Ran(shutil.copytree(ran.root, tmp_path / "runs"), ran.results)
    command("audit", copy.study, "--method", "group_dro", "-o", tmp_path / "before.csv")
    shutil.rmtree(copy.root)
    shutil.copytree(ran.root, copy.root)
    is_lora = "lora" in ran.results["sweep"]["model"]["tune"]
    assert any(copy.root.glob("store/encode/*/*.npy")) != is_lora
    command("clean", copy.root, "--yes")
    assert not list(copy.root.glob("store/encode/*/*.npy"))
    assert "trained again" not in copy.export("jtt", tmp_path / "kept").stderr

    for weights in list(copy.root.glob("store/train/*/*.safetensors")):  # as `clean` does where another point wins
        weights.unlink()
    for method in ("jtt", "dfr", "debias"):
        assert "trained again" in copy.export(method, tmp_path / method).stderr
    assert "trained again" in command("audit", copy.study, "--method", "group_dro", "-o", tmp_path / "after.csv").stderr
    assert (tmp_path / "after.csv").read_bytes() == (tmp_path / "before.csv").read_bytes()


def test_a_pooled_export_serves_every_command_and_starts_a_new_sweep(run, tmp_path):
    first = run({"name": str(write_model(tmp_path / "base")), "tune": {"top": 1}, "pooling": "max"}, ["erm"], lr=0.01)
    folder = tmp_path / "model"
    assert "`pipeline` cannot load it" in first.export("erm", folder).stdout
    card, reported = (folder / "README.md").read_text("utf-8"), first.reported("erm")
    assert "Only the head and the top 1 layer" in card
    answers = classify_of(card, folder)(TEST.text.tolist())
    np.testing.assert_allclose([[row["a"], row["b"]] for row in answers], reported, atol=1e-4)

    TEST.to_csv(tmp_path / "test.csv", index=False)
    command("predict", folder, tmp_path / "test.csv", "-o", tmp_path / "out.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")[["p_a", "p_b"]], reported, atol=1e-4)
    accuracy = np.mean(np.array(["a", "b"])[reported.argmax(axis=1)] == TEST.label)
    for model in (folder, first.study):
        assert evaluate(TEST, model=model, progress=False)["metrics"]["accuracy"] == pytest.approx(accuracy)
        assert discover(TEST, model=model, progress=False)["accuracy"] == pytest.approx(accuracy)

    shutil.rmtree(first.root / "store" / "encode")
    assert "Training judge 1" in command("audit", first.study, "-o", tmp_path / "audit.csv").stderr
    assert len(pd.read_csv(tmp_path / "audit.csv")) == 40

    second = run({"name": str(folder)}, ["erm"], lr=0.001)
    assert "under a new head, with max pooling" in str(second.results["warnings"])
    second.export("erm", tmp_path / "again")
    assert json.loads((tmp_path / "again/robust_sweep.json").read_bytes())["pooling"] == "max"


@pytest.mark.parametrize("tune", ["head", {"lora": 4}], ids=["head", "lora"])
def test_a_real_decoder_learns_and_its_export_loads_with_pipeline(run, tune, tmp_path):
    rows = [(text, "ab"[text.endswith("good")], *rest) for text, _, *rest in ROWS]
    ran = run({"name": "distilbert/distilgpt2", "tune": tune}, ["erm"], rows, epochs=3)
    reported = ran.reported("erm")
    assert np.mean((reported[:, 1] > 0.5) == TEST.text.str.endswith("good")) > 0.8  # two thirds end in "good"

    command("export", ran.study, "-o", folder := tmp_path / "model")
    answers = classify_of((folder / "README.md").read_text("utf-8"), folder)(TEST.text.tolist(), batch_size=20)
    assert [row["label"] for row in answers] == ["ab"[each] for each in reported.argmax(axis=1)]
    np.testing.assert_allclose([row["score"] for row in answers], reported.max(axis=1), atol=1e-3)
