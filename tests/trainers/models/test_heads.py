import json

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from safetensors.torch import load_file

from trainers.errors import InputError
from trainers.models.check import load_checked
from trainers.models.exported import Description, save_model
from trainers.models.heads import StoredHead, match_head
from trainers.models.pretrained import ModelSettings

from ...tiny_models import located, write_model

SENTIMENT, NLI = ["NEGATIVE", "POSITIVE"], ["ENTAILMENT", "NEUTRAL", "CONTRADICTION"]
TWELVE = sorted(map(str, range(12)))  # "0", "1", "10", "11", "2", …
TWELVE_ROWS = [0, 1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9]


def unnamed(count):
    return [f"LABEL_{row}" for row in range(count)]


def matched(labels, classes, given=None, exclusive=True):
    return match_head(StoredHead(labels, scores_texts=True, exclusive=exclusive), classes, given)


@pytest.mark.parametrize(
    ("labels", "classes", "rows", "said"),
    [
        (SENTIMENT, ["negative", "Positive"], None, "kept, and matched to the classes by name"),
        (["ok", "abusive"], ["abusive", "ok"], [1, 0], "'abusive' is its 'abusive', 'ok' is its 'ok'"),
        (NLI, ["contradiction", "entailment", "neutral"], [2, 0, 1], "by name"),
        (["toxic", "non-toxic"], ["Non toxic", "toxic"], [1, 0], "by name"),
        (["1", "-1"], ["-1", "1"], [1, 0], "by name"),
        (SENTIMENT, ["0", "1"], None, "its own ids: '0' is its 'NEGATIVE', '1' is its 'POSITIVE'"),
        (SENTIMENT, ["0.0", "1.0"], None, "its own ids"),
        (["1", "0"], ["0", "1"], [1, 0], "by name"),
        (unnamed(12), TWELVE, TWELVE_ROWS, "its own ids"),
        (unnamed(12), sorted(unnamed(12)), TWELVE_ROWS, "and 6 more"),
        (TWELVE, TWELVE, None, "by name"),
        (SENTIMENT, ["abusive", "ok"], "new", "new head, since its own labels ('NEGATIVE', 'POSITIVE') are not"),
        (unnamed(2), ["1", "2"], "new", "in model.labels"),
        (SENTIMENT, ["other", "positive"], "new", "new head"),
        (["yes", "YES"], ["no", "Yes"], "new", "new head"),
        (NLI, ["contradiction", "entailment"], None, "new head"),
        (SENTIMENT, ["0", "1", "2"], None, "new head"),
        (unnamed(1), ["0", "1"], None, "new head, since its own gives one score"),
    ],
)
def test_a_head_is_matched_by_name_then_by_id_and_is_otherwise_new(labels, classes, rows, said):
    match = matched(labels, classes)
    assert match.rows == rows
    assert said in match.note


def test_the_outputs_of_a_multi_label_head_are_matched_by_name_but_are_not_ids():
    assert matched(["toxic", "obscene"], ["obscene", "toxic"], exclusive=False).rows == [1, 0]
    assert matched(["toxic", "obscene"], ["0", "1"], exclusive=False).rows == "new"


@given(st.lists(st.text("abcXYZ012", min_size=1), min_size=2, unique_by=str.casefold).flatmap(st.permutations))
def test_each_class_gets_the_row_with_its_name_in_any_order_and_case(labels):
    classes = sorted(label.swapcase() for label in labels)
    rows = matched(labels, classes).rows or range(len(labels))
    assert [labels[row].swapcase() for row in rows] == classes


@pytest.mark.parametrize(
    ("labels", "classes", "mapping", "rows"),
    [
        (SENTIMENT, ["abusive", "ok"], {"ok": "NEGATIVE", "abusive": "positive"}, [1, 0]),
        (SENTIMENT, ["abusive", "ok"], {"OK": "NEGATIVE"}, [1, 0]),
        (SENTIMENT, ["abusive", "ok"], {"ok": 1}, None),
        (SENTIMENT, ["0", "1"], {0: "POSITIVE"}, [1, 0]),
        (SENTIMENT, ["False", "True"], {True: "NEGATIVE"}, [1, 0]),
        (NLI, ["neutral", "no", "yes"], {"yes": "entailment"}, [1, 2, 0]),
        (NLI, ["no", "yes"], {"yes": "entailment", "no": "contradiction"}, [2, 0]),
        (NLI, ["a", "b"], {"a": "entailment", "b": "neutral"}, [0, 1]),
    ],
)
def test_model_labels_maps_the_files_labels_to_the_models(labels, classes, mapping, rows):
    match = matched(labels, classes, ModelSettings(name="any", labels=mapping).labels)
    assert match.rows == rows
    assert "by model.labels" in match.note


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({"ye": "NEUTRAL"}, "the data has no class 'ye'. Did you mean 'yes'"),
        ({"yes": "NEUTRL"}, "the model has no label 'NEUTRL'. Did you mean 'NEUTRAL'"),
        ({"yes": "NEUTRAL", "no": "1"}, "two classes are mapped to 'NEUTRAL'"),
        ({"yes": "NEUTRAL", "YES": "0"}, "'yes' is mapped twice"),
        ({"yes": "NEUTRAL"}, "no label of the model is given for 'no'"),
    ],
)
def test_model_labels_that_do_not_fit_are_refused(mapping, cause):
    with pytest.raises(InputError, match=cause):
        matched(NLI, ["no", "yes"], mapping)


def test_model_labels_are_refused_where_no_head_could_be_kept():
    with pytest.raises(InputError, match="has no fine-tuned head"):
        match_head(None, ["a", "b"], {"a": "LABEL_0"})
    with pytest.raises(ValidationError, match="no effect with `head: paper`"):
        ModelSettings(name="any", head="paper", labels={"a": "LABEL_0"})


INPUTS = {"input_ids": torch.tensor([[0, 4, 5, 7, 2]]), "attention_mask": torch.ones(1, 5, dtype=torch.long)}


def logits_of(pretrained, classes):
    return load_checked(pretrained.for_classes(classes), len(classes))[0](INPUTS)[0][0].tolist()


def stock_logits(folder):
    network = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    return dict(zip(network.config.id2label.values(), network(**INPUTS).logits[0].tolist(), strict=True))


@pytest.mark.parametrize("family", ["distilbert", "xlm-r", "xlnet", "llama, padding on the left"])
def test_each_class_starts_with_the_logit_that_the_model_gave_its_name(tmp_path, family):
    own = stock_logits(write_model(tmp_path, family, NLI))
    assert logits_of(located(tmp_path), sorted(NLI)) == pytest.approx([own[name] for name in sorted(NLI)], abs=1e-5)


@pytest.fixture(scope="module")
def nli(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("nli"), labels=NLI)


def test_a_new_head_owes_nothing_to_the_stored_one(nli):
    layer = load_checked(located(nli).for_classes(["a", "b", "c"]), 3)[0].last_layer
    assert layer.weight.std().item() == pytest.approx(0.02, rel=0.3)  # the stored one's is 0.3


def test_the_papers_head_is_new_and_says_so_under_the_released_key(nli):
    pretrained = located(nli, head="paper").for_classes(sorted(NLI))
    assert "`head: paper` is always new" in pretrained.notes[0]
    assert pretrained.for_training() == {"head": "paper", "dropout": 0}


def test_an_export_of_some_of_a_heads_rows_can_be_trained_further_on_longer_rows(nli, tmp_path):
    own, first = stock_logits(nli), located(nli, labels={"no": "CONTRADICTION", "yes": "ENTAILMENT"})
    model, tokenizer = load_checked(first.for_classes(["no", "yes"]), 2)
    save_model(tmp_path, model, tokenizer, Description(["no", "yes"], ["text"], "stock", 16, "none"))
    assert stock_logits(tmp_path) == pytest.approx({"no": own["CONTRADICTION"], "yes": own["ENTAILMENT"]})
    again = located(tmp_path, max_length=64)
    assert again.for_classes(["no", "yes"]).for_training() == {"head": "stock", "dropout": 0}
    assert logits_of(again, ["no", "yes"]) == pytest.approx([own["CONTRADICTION"], own["ENTAILMENT"]], abs=1e-5)


def test_an_export_with_the_papers_head_starts_a_training_from_its_encoder(nli, tmp_path):
    model, tokenizer = load_checked(located(nli, head="paper"), 2)
    save_model(tmp_path, model, tokenizer, Description(["no", "yes"], ["text"], "paper", 16, "none"))
    assert located(tmp_path).folder == tmp_path / "encoder"
    assert "under a new head" in located(tmp_path).for_classes(["no", "yes"]).notes[0]
    assert len(logits_of(located(tmp_path / "encoder", max_length=64), ["no", "yes"])) == 2


def test_labels_left_in_a_language_models_config_are_no_head(tmp_path):
    write_model(tmp_path, labels=["b", "a"], kind=transformers.AutoModelForMaskedLM)
    pretrained = located(tmp_path).for_classes(["a", "b"])
    assert (pretrained.notes, pretrained.for_training()) == ([], {"head": "stock", "dropout": 0})


def test_a_head_for_tokens_is_not_kept(tmp_path):
    write_model(tmp_path, labels=["a", "b"], kind=transformers.AutoModelForTokenClassification)
    assert located(tmp_path).for_classes(["a", "b"]).head.rows == "new"


@pytest.mark.parametrize("zipped", [True, False])
def test_the_head_is_found_in_a_pickle_and_its_names_in_label2id(tmp_path, zipped):
    own = stock_logits(write_model(tmp_path, labels=["b", "a"]))
    weights = load_file(tmp_path / "model.safetensors")
    torch.save(weights, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    (tmp_path / "model.safetensors").unlink()
    config = json.loads((tmp_path / "config.json").read_text()) | {"label2id": {"a": 1, "b": 0}}
    del config["id2label"], config["architectures"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert logits_of(located(tmp_path), ["a", "b"]) == pytest.approx([own["a"], own["b"]], abs=1e-5)
