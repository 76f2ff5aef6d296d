"""`discover` with the quick model, a given model, and an encoder."""

import numpy as np
import pytest
import torch
import transformers

from detection.slices.fields import Fields
from orchestrator import discover
from orchestrator.commands.discovery import quick
from orchestrator.commands.discovery.embedding import Encoder
from tests.failing_rows import WORDS, failing_rows, planted
from tests.tiny_models import write_model


def accuracy(texts, labels, clusters=None):
    return (quick.out_of_fold(Fields(texts), labels, 2, clusters, lambda share: None).ids == labels).mean()


def test_the_quick_model_learns_the_shortcut_says_so_and_is_the_same_each_time(command, rows):
    result = command(rows := rows.drop(columns="answer"))
    assert "a quick model of our own" in result.stdout
    assert result.json["model"]["kind"] == "quick"
    assert planted(rows) in [each["rows"] for each in result.json["findings"]]
    assert discover("rows.csv", progress=False)["findings"] == result.json["findings"]


def test_with_training_rows_the_quick_model_learns_from_them_unless_they_are_the_searched_rows(rows):
    found = discover(rows, train=failing_rows(seed=1), skip="answer", progress=False)
    (own,) = [each for each in found["findings"] if each["rows"] == planted(rows)]
    assert own["reason"]["flips"]["removed"]["rate"] > 0.5
    assert discover(rows, train=rows, progress=False)["training"] is None


def test_the_quick_model_has_seen_no_row_of_a_passage_or_a_cluster():
    random = np.random.default_rng(0)
    units, labels = np.arange(600) // 4, random.integers(2, size=150).repeat(4)
    copies = [" ".join(words) for words in random.choice(WORDS, (150, 9)).repeat(4, axis=0)]
    assert accuracy({"text": copies}, labels) < 0.65
    named = [f"name{unit} {word}" for unit, word in zip(units, random.choice(WORDS, 600), strict=True)]
    assert accuracy({"text": named}, labels, units) < 0.65 < 0.9 < accuracy({"text": named}, labels)


def test_the_quick_model_reads_text_without_spaces_and_the_overlap_of_a_pair():
    random = np.random.default_rng(0)
    labels, letters = random.integers(2, size=400), random.integers(0x4E00, 0x4F00, (400, 2, 8))
    first, second = (["".join(map(chr, row)) for row in letters[:, side]] for side in (0, 1))
    assert accuracy({"text": [text + "坏好"[label] for text, label in zip(first, labels, strict=True)]}, labels) > 0.9
    claims = [(a if label else b)[:4] for a, b, label in zip(first, second, labels, strict=True)]
    assert accuracy({"claim": claims, "evidence": first}, labels) > 0.9


def test_a_given_model_is_searched_in_the_labels_of_the_file(tmp_path, rows):
    folder, rows = write_model(tmp_path, "bert", ["B", "A"]), rows[:60]
    answers = transformers.pipeline("text-classification", folder)(rows.text.tolist())
    right = np.mean([{"A": "ham", "B": "spam"}[a["label"]] == b for a, b in zip(answers, rows.label, strict=True)])
    found = discover(rows, model=folder, map={"ham": "A", "spam": "B"}, progress=False)
    assert (found["model"]["kind"], found["accuracy"]) == ("model", pytest.approx(right))


def test_a_vector_is_the_mean_of_the_encoders_states(tiny):
    texts = ["a short text", "a rather longer text, which pads the others", "", "a short text"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.folder)
    model = transformers.AutoModel.from_pretrained(tiny.folder)
    with torch.no_grad():
        means = torch.cat([model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts])
    vectors = Encoder(tiny.settings.name).vectors(texts, lambda share: None)
    np.testing.assert_allclose(vectors, means / means.norm(dim=1, keepdim=True), atol=1e-5)


def test_a_search_with_an_encoder_names_it_and_keeps_its_findings(rows, tiny):
    found = discover(rows, predictions="answer", embed=tiny.folder, progress=False)
    assert (found["embed"], found["findings"][0]["rows"]) == (str(tiny.folder), planted(rows))
