"""Exports of models that pool, or of which a part was trained."""

import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from orchestrator.commands.export import head_section
from orchestrator.commands.scoring.models import find_model
from tests.model_cards import classify_of
from tests.tiny_models import FAMILIES, give_prototypes, located, write_model
from trainers.errors import InputError
from trainers.models.check import load_checked
from trainers.models.exported import Description, read_description, save_model
from trainers.training.predictor import Predictor, Scorer

TEXTS = ["a very dull film is not what we would like", "a good film to see", "no not one to see", "dull " * 30]
CLASSES = ["a", 'b "é"', "c"]


def exported(folder, family="bert", columns=1, ensemble=0, **settings):
    """Gives the folder, the card's part on its head, and the probabilities of the model before it was written."""
    pretrained = located(write_model(folder / "base", family), **settings)
    model, tokenizer = load_checked(pretrained, classes=3)
    for weight in model.trained_state().values():  # as a training would. LoRA starts with no effect.
        weight += 0.1 * torch.randn_like(weight)
    if ensemble:
        give_prototypes(model, ensemble)
    about = Description(CLASSES, ["text", "reply"][:columns], pretrained.settings.head, 16, "none")
    expected = Scorer(model, tokenizer, about).probabilities([TEXTS, TEXTS[::-1]][:columns])
    assert np.ptp(expected, axis=0).max() > 1e-3
    (export := folder / "model").mkdir()
    return export, head_section(save_model(export, model, tokenizer, about), model), expected


@pytest.mark.parametrize(
    ("family", "head", "pooling", "columns"),
    [
        *(("bert", "stock", pooling, 1) for pooling in ("mean", "max", "first", "last")),
        ("bert, told to pad on the left", "stock", "mean", 2),
        ("bert", "paper", None, 2),
        ("roberta", "paper", "mean", 1),
        ("xlnet", "stock", "last", 1),
        ("convbert", "stock", "mean", 1),
        ("gpt-2, with no pad token", "stock", "mean", 1),
        ("llama, padding on the left", "paper", None, 1),
        ("llama, ending in its pad token", "stock", "last", 1),
        ("opt", "paper", "max", 1),
    ],
)
def test_predict_and_the_cards_code_give_the_models_probabilities(tmp_path, family, head, pooling, columns):
    folder, card, expected = exported(tmp_path, family, columns, head=head, pooling=pooling, tune={"lora": 2})
    texts, classify = [TEXTS, TEXTS[::-1]][:columns], classify_of(card, folder)
    np.testing.assert_allclose(Predictor(folder).probabilities(texts), expected, atol=2e-5)
    assert ("one row at a time" in card) == (family == "convbert")
    rows = [classify([text])[0] for text in TEXTS] if family == "convbert" else classify(*texts)
    np.testing.assert_allclose([[row[name] for name in CLASSES] for row in rows], expected, atol=2e-5)


@pytest.mark.parametrize(
    ("family", "head", "pooling"),
    [*((family, "stock", None) for family in FAMILIES), ("bert", "stock", "mean"), ("opt", "paper", None)],
)
def test_an_ensemble_of_prototypes_is_loaded_by_predict_and_by_the_cards_code(tmp_path, family, head, pooling):
    folder, card, expected = exported(tmp_path, family, ensemble=4, head=head, pooling=pooling)
    np.testing.assert_allclose(Predictor(folder).probabilities([TEXTS]), expected, atol=2e-5)
    classify = classify_of(card, folder)
    rows = [classify([text])[0] for text in TEXTS] if family == "convbert" else classify(TEXTS)
    np.testing.assert_allclose([[row[name] for name in CLASSES] for row in rows], expected, atol=2e-5)
    fields = json.loads((folder / "robust_sweep.json").read_bytes())
    assert (fields["format"], fields["ensemble"]) == (4, 4)
    assert not (folder / "config.json").exists()  # so `pipeline` refuses it


def test_the_network_under_an_ensemble_is_no_classifier(tmp_path):
    with pytest.raises(InputError, match="part of an export"):
        find_model(str(exported(tmp_path, ensemble=2)[0] / "encoder"), "--model", print)


@pytest.mark.parametrize("family", FAMILIES)
def test_lora_is_merged_into_a_folder_that_pipeline_loads(tmp_path, family):
    folder, _, expected = exported(tmp_path, family, tune={"lora": 2})
    assert not list(folder.glob("adapter*"))
    assert not [name for name in load_file(folder / "model.safetensors") if "lora" in name or "base_layer" in name]
    answers = transformers.pipeline("text-classification", folder, truncation=True, top_k=None)(TEXTS)
    scores = [{each["label"]: each["score"] for each in row} for row in answers]
    np.testing.assert_allclose([[row[name] for name in CLASSES] for row in scores], expected, atol=2e-5)


@pytest.mark.parametrize(
    ("settings", "number"),
    [({"tune": "head"}, 2), ({"head": "paper"}, 2), ({"pooling": "mean"}, 3), ({"head": "paper", "pooling": "max"}, 3)],
)
def test_only_a_folder_that_pools_has_the_new_format(tmp_path, settings, number):
    fields = json.loads((exported(tmp_path, **settings)[0] / "robust_sweep.json").read_bytes())
    assert (fields["format"], "pooling" in fields) == (number, number == 3)


@pytest.fixture
def pooled(tmp_path):
    return exported(tmp_path, pooling="max", tune="head")[0]


def test_a_pooled_export_is_a_whole_automodel_that_does_not_pass_for_a_classifier(pooled):
    network, report = transformers.AutoModel.from_pretrained(pooled, output_loading_info=True)
    assert not any(report.values())
    assert network.config.architectures == ["BertModel"]
    assert not set(network.config.id2label.values()) & set(CLASSES)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.unlink(), "has lost head.safetensors"),
        (lambda file: file.write_bytes(file.read_bytes()[:90]), "head.safetensors is damaged"),
        (lambda file: save_file({"output.bias": torch.zeros(3)}, file), "head.safetensors is another model's"),
    ],
)
def test_a_head_file_that_is_gone_or_wrong_is_named(pooled, damage, cause):
    damage(pooled / "head.safetensors")
    with pytest.raises(InputError, match=cause):
        Predictor(pooled)


@pytest.mark.parametrize("pooling", [None, "median"])
def test_a_linear_head_without_a_known_pooling_is_refused(pooled, pooling):
    file = pooled / "robust_sweep.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"pooling": pooling}))
    with pytest.raises(InputError, match="no readable"):
        read_description(pooled)


@pytest.mark.parametrize("tune", ["all", "head", {"top": 1}, {"lora": 2}])
def test_a_pooled_export_keeps_its_pooling_as_the_start_of_a_training(pooled, tune):
    pretrained = located(pooled, tune=tune, max_length=24).for_classes(CLASSES)
    assert load_checked(pretrained, classes=3)[0].pooling == pretrained.for_training()["pooling"] == "max"
    assert pretrained.notes == [
        "The export's trained head is not used in training. Its other weights go on under a new head, with max pooling."
        " To keep it, map the classes in model.labels."
    ]


def test_the_sweep_file_overrules_an_exports_pooling_and_maps_its_labels(pooled):
    assert located(pooled, pooling="mean").pooling == "mean"
    assert "without its pooling" in located(pooled, pooling="stock").for_classes(CLASSES).notes[0]
    assert located(pooled, labels={"c": "a"}).for_classes(CLASSES).head.rows == [2, 1, 0]


def test_the_encoder_under_the_papers_head_keeps_its_pooling_and_is_no_classifier(tmp_path):
    encoder = exported(tmp_path, head="paper", pooling="mean")[0] / "encoder"
    assert located(encoder).pooling == "mean"
    with pytest.raises(InputError, match="part of an export"):
        find_model(str(encoder), "--model", print)
