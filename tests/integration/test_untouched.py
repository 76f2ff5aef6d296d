"""A deployed model in the table as it is, and the repairs that start from it."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from orchestrator import InputError, evaluate, plan_sweep, run_sweep
from orchestrator.report.notes import notes
from orchestrator.report.verdict import verdict
from orchestrator.results.study import Study
from tests.integration.test_tuning_modes import HEADER, command
from tests.integration.test_tuning_modes import ROWS as SHORT_ROWS
from tests.tiny_models import give_prototypes, located, write_model
from trainers.models.check import load_checked
from trainers.models.exported import Description, save_model
from trainers.training.predictor import Predictor, Scorer

ROWS = [(f"{text} {text}", *rest) for text, *rest in SHORT_ROWS]  # of up to 14 tokens
TEST = pd.DataFrame(ROWS[80:], columns=HEADER)
TEXTS, LABELS = TEST.text.tolist(), {"a": "POSITIVE", "b": "NEGATIVE"}
REFITS = {"self": {"steps": 50}, "dpe": {"heads": 2, "steps": 20}, "dfr": {"c": 1, "repeats": 2}, "afr": {"steps": 20}}


@pytest.fixture(scope="module")
def sweep(sweep_of, write_splits):
    def sweep(folder, model, methods=None, data=(), **keys):
        write_splits(folder / "data", ROWS[:40], ROWS[40:80], ROWS[80:], header=HEADER)
        data, model = {"groups": {"columns": "segment"}, **dict(data)}, model | {"name": str(model["name"])}
        return sweep_of(folder, data, model=model, methods=methods or {"untouched": {}}, reference=False, **keys)

    return sweep


@pytest.fixture(scope="module")
def run(sweep, without_ray):
    def run(folder, *arguments, **keys):
        with without_ray():
            run_sweep(sweep(folder, *arguments, **keys), folder / "runs", progress=False)
        study = Study.at(folder / "runs" / "study")
        assert [trial.error for trial in study.results.trials if trial.error] == []
        return study

    return run


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("deployed"), labels=["NEGATIVE", "POSITIVE"])


@pytest.fixture(scope="module")
def study(run, deployed, tmp_path_factory):
    methods = {name: block | {"start": "untouched"} for name, block in REFITS.items()} | {"erm": {}, "untouched": {}}
    model = {"name": deployed, "labels": LABELS, "max_length": 16, "tune": {"lora": 2}}
    ood = {"ood": {"again": {"source": "data/train.csv"}}}
    return run(tmp_path_factory.mktemp("study"), model, methods, ood, train={"epochs": 1, "lr": 1e-9}, seeds=[0, 1])


def test_its_predictions_are_those_of_transformers_and_of_evaluate(study, deployed):
    answers = transformers.pipeline("text-classification", deployed, top_k=None)(TEXTS)
    expected = [[next(e["score"] for e in row if e["label"] == LABELS[name]) for name in "ab"] for row in answers]
    assert np.ptp(expected, axis=0).min() > 0.05
    np.testing.assert_allclose(study.test_probabilities(trial := study.model("untouched")), expected, atol=1e-5)
    evaluated = evaluate(TEST.assign(label=TEST.label.map(LABELS)), model=deployed, text="text", label="label")
    assert evaluated["metrics"]["accuracy"] == pytest.approx(trial.test.accuracy)


def test_all_seeds_share_one_result_and_only_erm_trains(study):
    assert len({trial.training for trial in study.trials_of("untouched")}) == 1
    assert len({trial.training for trial in study.trials_of("self")}) == 2
    assert (
        study.results.stages.trainings == len(list(study.folder.local.parent.glob("store/train/*/*.safetensors"))) == 2
    )
    assert not [key for key in study.model("untouched").settings if key.startswith("train.")]


def test_a_training_starts_from_its_head(study):
    barely_trained, given = (study.test_probabilities(study.model(name)) for name in ("erm", "untouched"))
    np.testing.assert_allclose(barely_trained, given, atol=0.02)


def test_it_is_the_baseline_and_the_report_says_that_its_seeds_are_one_model(study):
    assert study.results.baseline == "untouched"
    assert {row.method for row in study.results.comparisons} == {*REFITS, "erm"}
    assert verdict(study.results).headline.startswith("The given model (untouched) ")
    lines = " ".join(notes(study.results))
    assert "Its one result stands for every seed" in lines
    assert "The same training" not in lines


@pytest.mark.parametrize("method", ["untouched", *REFITS])
def test_an_export_has_the_given_encoder_and_the_reported_probabilities(study, deployed, method, tmp_path):
    command("export", study.folder.local, "--method", method, "-o", folder := tmp_path / "model")
    reported, given = (study.test_probabilities(study.model(name)) for name in (method, "untouched"))
    np.testing.assert_allclose(Predictor(folder).probabilities([TEXTS]), reported, atol=1e-3)
    assert (np.abs(reported - given).max() > 1e-3) == (method != "untouched")
    ours, theirs = (load_file(next(each.rglob("model.safetensors"))) for each in (folder, deployed))
    assert {name.split(".")[0] for name in theirs if not torch.equal(ours[name], theirs[name])} == {"classifier"}
    card = (folder / "README.md").read_text("utf-8")
    assert ("with no training" if method == "untouched" else "the given model's last layer was fitted") in card
    assert "train.lr" not in card


def test_audit_can_ask_it_or_train_judges_from_it(study, run, deployed, tmp_path):
    command("audit", study.folder.local, "--method", "untouched", "-o", tmp_path / "own.csv")
    alone = run(tmp_path, {"name": deployed, "labels": LABELS, "max_length": 8})
    assert "test rows reach model.max_length (8)" in str(alone.results.warnings)
    assert "Training judge 3" in command("audit", alone.folder.local, "-o", tmp_path / "judged.csv").stderr
    assert len(pd.read_csv(tmp_path / "own.csv")) == len(pd.read_csv(tmp_path / "judged.csv")) == 40


def test_a_sweep_that_trains_nothing_discovers_groups_in_its_errors(run, deployed, tmp_path):
    methods = {"untouched": {}, "dpe": REFITS["dpe"] | {"start": "untouched", "groups": "discovered"}}
    results = run(tmp_path, {"name": deployed, "labels": LABELS}, methods).results
    assert (results.stages.trainings, [found.source for found in results.found_groups]) == (0, ["discovered"])
    assert "Add the method erm" not in str(verdict(results))


def export_of(folder, family="bert", ensemble=0, settings=(), **about):
    """An export that reads 8 tokens, with its classes in another order than the data's."""
    pretrained = located(write_model(folder / "base", family), **dict(settings))
    model, tokenizer = load_checked(pretrained, classes=2)
    for weight in model.trained_state().values():
        weight += 0.1 * torch.randn_like(weight)
    if ensemble:
        give_prototypes(model, ensemble, classes=2)
    about = Description(["b", "a"], ["text"], pretrained.settings.head, 8, about.pop("normalize", "none"), **about)
    (export := folder / "export").mkdir()
    save_model(export, model, tokenizer, about)
    return export


@pytest.mark.parametrize(
    ("family", "ensemble", "settings"),
    [
        ("llama, padding on the left", 0, {}),
        ("bert", 0, {"pooling": "mean"}),
        ("roberta", 0, {"head": "paper"}),
        ("bert", 3, {}),
    ],
    ids=["decoder", "pooled", "paper", "dpe"],
)
def test_an_export_reads_its_texts_as_predict_does_and_can_be_exported_again(run, tmp_path, family, ensemble, settings):
    export = export_of(tmp_path, family, ensemble, settings)
    expected = Predictor(export).probabilities([TEXTS])[:, ::-1]
    assert np.ptp(expected, axis=0).min() > 1e-3
    repair = {} if ensemble else {"self": REFITS["self"] | {"start": "untouched"}}
    study = run(tmp_path, {"name": export, "tune": "head"}, {"untouched": {}} | repair)
    np.testing.assert_allclose(study.test_probabilities(study.model("untouched")), expected, atol=1e-5)
    assert "is not used" not in str(study.results.warnings)
    for method in ("untouched", *repair):
        command("export", study.folder.local, "--method", method, "-o", again := tmp_path / method)
        reported = study.test_probabilities(study.model(method))
        np.testing.assert_allclose(Predictor(again).probabilities([TEXTS]), reported, atol=1e-4)


def test_an_exports_threshold_holds(run, tmp_path):
    export = export_of(tmp_path, positive="b")
    chances = np.unique(Predictor(export).probabilities([TEXTS])[:, 0].round(4))
    threshold, file = float(chances[2:4].mean()), export / "robust_sweep.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"threshold": threshold}))
    study = run(tmp_path, {"name": export}, data={"positive": "b"})
    probabilities = study.test_probabilities(trial := study.model())
    assert study.test_predictions(trial).tolist() == (probabilities[:, 1] >= threshold).tolist()
    assert study.test_predictions(trial).tolist() != probabilities.argmax(axis=1).tolist()
    assert evaluate(TEST, model=export)["metrics"]["accuracy"] == pytest.approx(trial.test.accuracy)
    command("export", study.folder.local, "-o", tmp_path / "again")
    assert Predictor(tmp_path / "again").description.threshold == threshold


def test_with_labels_a_training_keeps_a_pooled_exports_head_and_is_keyed_by_it(tmp_path):
    export = export_of(tmp_path, settings={"pooling": "mean"})

    def start():
        return located(export, labels={"a": "a"}, tune="head").for_classes(["a", "b"])

    model, tokenizer = load_checked(before := start(), 2)
    found = Scorer(model, tokenizer, Predictor(export).description).probabilities([TEXTS])
    np.testing.assert_allclose(found, Predictor(export).probabilities([TEXTS])[:, ::-1], atol=1e-5)
    save_file(
        {name: -each for name, each in load_file(export / "head.safetensors").items()}, export / "head.safetensors"
    )
    assert start().for_training() != before.for_training()


def lost_head(folder):
    (export_of(folder, settings={"pooling": "mean"}) / "head.safetensors").unlink()
    return folder / "export"


@pytest.mark.parametrize(
    ("make", "methods", "cause"),
    [
        (write_model, None, "methods.untouched: .* has no trained head"),
        (write_model, {"dfr": {"start": "untouched"}}, "methods.dfr: .* has no trained head"),
        (lambda at: write_model(at, labels=["x", "y"]), None, "Map each of the data's .* in model.labels"),
        (lambda at: write_model(at, labels=["a", "b", "c"]), None, "has the classes 'a', 'b'.* 'c'"),
        (lambda at: write_model(at, labels="ab", problem_type="multi_label_classification"), None, "scores or tags"),
        (lost_head, None, "has lost head.safetensors"),
        (lambda at: export_of(at, normalize="fever"), None, "data.normalize: fever"),
        (lambda at: export_of(at, positive="a", threshold=0.3), None, "predicts 'a' from a threshold"),
        (lambda at: export_of(at, ensemble=2), {"self": {"start": "untouched"}}, "no last layer to refit"),
        (write_model, {"self": {"start": "untouched", "against": "early"}}, "methods.self.against"),
        (write_model, {"untouched": {"train": {"lr": 1}}}, "untouched.train: has no effect"),
    ],
)
def test_what_cannot_be_used_untouched_is_refused_by_the_plan(sweep, tmp_path, make, methods, cause):
    model = {"name": make(tmp_path / "model")}
    with pytest.raises(InputError, match=cause):
        plan_sweep(sweep(tmp_path, model, methods), tmp_path / "runs")
