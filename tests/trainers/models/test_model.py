import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from trainers.data.tokens import tokenize
from trainers.errors import InputError
from trainers.models.building import build_classifier, load_tokenizer
from trainers.models.check import load_checked
from trainers.models.pretrained import ModelSettings, locate
from trainers.training.distributed import ProcessGroup
from trainers.training.inference import infer, model_inputs, predict
from trainers.training.recipe import Recipe


def folder_model(folder, **settings):
    return locate(ModelSettings(name=str(folder), **{"max_length": 32, **settings}))


def test_the_papers_head_is_a_relu_layer_on_the_first_token(tiny):
    model = build_classifier(folder_model(tiny.folder, head="paper"), 3, seed=0).eval()
    inputs = dict(load_tokenizer(tiny)(["a claim"], ["its evidence"], return_tensors="pt"))
    logits, embeddings = model(inputs)

    first_token = transformers.AutoModel.from_pretrained(tiny.folder)(**inputs).last_hidden_state[:, 0]
    torch.testing.assert_close(embeddings, (first_token @ model.hidden.weight.T).clamp(min=0))
    torch.testing.assert_close(logits, embeddings @ model.output.weight.T)
    assert model.hidden.weight.std().item() == pytest.approx(0.02, rel=0.05)


def test_under_bf16_the_predictions_are_those_of_fp32(tiny):
    model, rows = build_classifier(tiny, 2, seed=0), np.arange(200)
    tokens = tokenize(load_tokenizer(tiny), [[f"ticket number {row}" for row in rows]], 32)
    exact = infer(model, tokens, rows, Recipe(precision="fp32"), ProcessGroup())[0]
    with torch.no_grad():  # makes every row a close call
        model.last_layer.bias -= torch.tensor(exact.mean(axis=0))
    exact, rounded = (
        infer(model, tokens, rows, Recipe(precision=each), ProcessGroup())[0] for each in ("fp32", "bf16")
    )
    assert not np.allclose(rounded, exact, atol=1e-5)
    np.testing.assert_allclose(predict(model, tokens, Recipe(precision="bf16"), ProcessGroup()), exact, atol=1e-5)


def test_a_batch_is_what_the_tokenizer_would_pad_and_cut(tiny):
    tokenizer = load_tokenizer(tiny)
    claims, evidence = ["short", "word " * 40, ""], ["word " * 900, "short", "x"]
    expected = tokenizer(claims[::-1], evidence[::-1], padding=True, truncation=True, max_length=16)
    batch = model_inputs(tokenize(tokenizer, [claims, evidence], 16), np.array([2, 1, 0]), torch.device("cpu"))
    assert {name: tensor.tolist() for name, tensor in batch.items()} == dict(expected)


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny.folder, tmp_path / "model")


def test_a_folder_is_named_by_its_content_and_not_its_path(tiny, copy):
    assert folder_model(copy).fingerprint == folder_model(tiny.folder).fingerprint
    (copy / "vocab.txt").write_text("[PAD]\n")
    assert folder_model(copy).fingerprint != folder_model(tiny.folder).fingerprint


def test_a_folder_without_a_tokenizer_is_refused(copy):
    (copy / "vocab.txt").unlink()
    with pytest.raises(InputError, match="has no tokenizer"):
        folder_model(copy)


def test_truncated_weights_are_refused(copy):
    (copy / "model.safetensors").write_bytes(b"\0" * 100)
    with pytest.raises(InputError, match="does not load"):
        load_checked(folder_model(copy), 2)


def test_layers_that_the_weights_lack_are_refused_and_not_drawn_at_random(copy):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(InputError, match="do not fit"):
        load_checked(folder_model(copy), 2)


def test_more_tokens_than_the_model_has_positions_are_refused(tiny):
    with pytest.raises(InputError, match="at most 512 tokens"):
        load_checked(folder_model(tiny.folder, max_length=513), 2)
