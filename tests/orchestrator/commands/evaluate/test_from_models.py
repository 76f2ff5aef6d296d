"""`evaluate --model`, for Hugging Face classifiers and exports."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn import metrics

from orchestrator.commands.evaluate import evaluate
from tests.tiny_models import FAMILIES, WORDS, Family, located, write_model
from trainers.models.building import build_classifier, load_tokenizer
from trainers.models.exported import Description, save_model

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        **{
            name: [" ".join(RANDOM.choice(WORDS.split()[4:], RANDOM.integers(1, 12))) for _ in range(40)]
            for name in "ab"
        },
        "label": RANDOM.choice(["ham", "spam"], 40),
        "kind": ["x", "y"] * 20,
    }
).rename(columns={"a": "text", "b": "reply"})
ROWS.loc[3, "text"] = "a </s> film"
SPAM = ROWS.label == "spam"


def one_by_one(folder, columns=("text",), **options):
    """The logits that transformers gives each row by itself."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    inputs = (tokenizer(*row, return_tensors="pt", **options) for row in ROWS[list(columns)].to_numpy())
    with torch.no_grad():
        return torch.cat([model(**each).logits for each in inputs])


def assert_scored_as(found, spam):
    assert found["metrics"]["auc"] == pytest.approx(metrics.roc_auc_score(SPAM, spam))
    assert found["confusion"]["counts"] == metrics.confusion_matrix(SPAM, spam > 0.5).tolist()
    confidence = sum(each["n"] * each["confidence"] for each in found["calibration"]) / len(ROWS)
    assert confidence == pytest.approx(torch.maximum(spam, 1 - spam).mean().item(), abs=1e-5)


@pytest.mark.parametrize(
    ("family", "columns"),
    [("bert", ["text", "reply"]), ("xlnet", ["text"]), ("llama, padding on the left", ["text"])],
)
def test_a_classifier_is_scored_as_transformers_scores_each_row(tmp_path, family, columns):
    folder = write_model(tmp_path, family, ["SPAM", "HAM"])
    found = evaluate(ROWS, text=columns, model=folder, progress=False)
    assert_scored_as(found, one_by_one(folder, columns).softmax(dim=1)[:, 0])


def test_an_encoder_decoder_is_scored_also_where_a_text_holds_its_end_token(tmp_path, monkeypatch):
    sizes = {"d_kv": 8, "d_ff": 16, "eos_token_id": 2, "decoder_start_token_id": 1}
    monkeypatch.setitem(FAMILIES, "t5", Family("t5", "$A </s>", sizes, {}))
    folder = write_model(tmp_path, "t5", ["ham", "spam"])
    assert ROWS.text.str.contains("</s>").any()
    assert_scored_as(evaluate(ROWS, model=folder, progress=False), one_by_one(folder).softmax(dim=1)[:, 1])


def test_long_texts_are_cut_to_the_model_s_limit_and_counted(command):
    write_model("model", "roberta", ["ham", "spam"], max_position_embeddings=10)  # of which RoBERTa uses 8
    result = command(ROWS, "--model", "model", "-o", "out")
    assert_scored_as(result.json, one_by_one("model", truncation=True, max_length=8).softmax(dim=1)[:, 1])
    assert f"{(ROWS.text.str.split().map(len) > 6).sum()} of 40 texts were cut to the 8 tokens" in result.stderr
    assert "Scoring 40 rows with model" in result.stderr


def test_other_names_are_never_guessed_and_each_model_takes_its_own_map(command):
    write_model("model", labels=["LABEL_0", "LABEL_1"])
    write_model("other", labels=["bad", "good"])
    refusal = command(ROWS, "--model", "model", status=2).stderr
    assert "--map ham=LABEL_0 --map spam=LABEL_1, or else --map ham=LABEL_1 --map spam=LABEL_0" in refusal
    pairs = ("--map", "ham=LABEL_0", "spam=LABEL_1")
    assert "other has no label" in command(ROWS, "--model", "model", "--against", "other", *pairs, status=2).stderr
    found = command(ROWS, "--model", "model", "--against", "other", *pairs, "ham=good", "spam=bad", "-o", "out").json
    assert_scored_as(found, one_by_one("model").softmax(dim=1)[:, 1])
    assert found["against"]["metrics"]["auc"]["against"] == pytest.approx(1 - found["metrics"]["auc"])


def test_a_class_that_the_file_lacks_is_a_wrong_answer_unless_it_is_mapped(tmp_path):
    folder = write_model(tmp_path, labels=["ham", "spam", "scam"])
    probabilities = one_by_one(folder).softmax(dim=1)
    found = evaluate(ROWS, model=folder, progress=False)
    assert (found["confusion"]["labels"], found["positive"]) == (["ham", "spam", "scam"], "spam")
    assert found["metrics"]["accuracy"] == (probabilities.argmax(dim=1).numpy() == SPAM).mean()
    merged = evaluate(ROWS, model=folder, map={"spam": "scam"}, progress=False)
    assert merged["metrics"]["auc"] == pytest.approx(metrics.roc_auc_score(SPAM, probabilities[:, 1:].sum(dim=1)))


@pytest.mark.parametrize(
    ("labels", "problem", "pairs"),
    [(["LABEL_0"], None, {"spam": "LABEL_0"}), (["rude", "spam"], "multi_label_classification", {})],
)
def test_one_yes_or_no_output_is_read_by_its_sigmoid(tmp_path, labels, problem, pairs):
    folder = write_model(tmp_path, labels=labels, problem_type=problem)
    assert_scored_as(evaluate(ROWS, model=folder, map=pairs, progress=False), one_by_one(folder)[:, -1].sigmoid())


@pytest.mark.parametrize(
    ("settings", "changed", "cause"),
    [
        ({}, {}, "has no trained head"),
        ({}, {"architectures": ["BertForSequenceClassification"], "id2label": {0: "ham", 1: "spam"}}, "weights lack"),
        ({"labels": ["ham", "spam"], "kind": transformers.AutoModelForTokenClassification}, {}, "saved as"),
        ({"labels": ["spam"], "problem_type": "regression"}, {}, "is a regression model"),
        ({"labels": ["LABEL_0"]}, {}, "--map FILE_LABEL=LABEL_0"),
        ({"labels": ["rude", "odd"], "problem_type": "multi_label_classification"}, {}, "--map FILE_LABEL=OUTPUT"),
        ({"labels": ["ham", "spam"]}, {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "never run"),
    ],
    ids=["encoder", "lost head", "tagger", "regression", "one logit", "multi-label", "own code"],
)
def test_a_model_that_cannot_be_read_without_a_guess_is_refused(command, settings, changed, cause):
    config = write_model(Path("model"), **settings) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changed))
    assert cause in command(ROWS, "--model", "model", status=2).stderr


def test_an_export_brings_its_threshold_and_its_columns(command):
    pretrained = located(write_model(Path("tuned").resolve(), labels=["ham", "spam"]))
    spam = one_by_one("tuned").softmax(dim=1)[:, 1].numpy()
    threshold = float(np.unique(spam)[8:10].mean())
    plain = Description(["ham", "spam"], ["body"], "stock", 16, "none")
    about = replace(plain, label="gold", groups={"columns": ["kind", "region"]}, positive="spam", threshold=threshold)
    save_model(Path("model"), build_classifier(pretrained, 2, 0), load_tokenizer(pretrained), about)
    found = command(ROWS.rename(columns={"text": "body", "label": "gold"}), "--model", "model", "-o", "out").json
    assert found["confusion"]["counts"] == metrics.confusion_matrix(SPAM, spam >= threshold).tolist()
    assert (found["threshold"], [each["value"] for each in found["slices"]]) == (threshold, ["x", "y"])
    assert "groups by 'region', which the file lacks" in found["warnings"][0]
    assert "reads 1 of the columns" in command(ROWS, "--model", "model", "--text", "text", "reply", status=2).stderr

    first_format = {
        "classes": ["ham", "spam"],
        "text": ["body"],
        "head": "stock",
        "max_length": 16,
        "normalize": "none",
    }
    Path("model/robust_sweep.json").write_text(json.dumps({"format": 1} | first_format))
    ROWS.rename(columns={"text": "body"}).to_json("rows.jsonl", orient="records", lines=True)
    found = command("rows.jsonl", "--model", "model", "-o", "out").json
    assert (found["confusion"]["counts"], found["slices"]) == (metrics.confusion_matrix(SPAM, spam > 0.5).tolist(), [])
