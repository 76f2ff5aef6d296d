import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from transformers import AutoModel

from tests.tiny_models import FAMILIES, located, write_model
from trainers.data.states import StatesFile, with_states
from trainers.data.tokens import Tokens, tokenize
from trainers.errors import InputError
from trainers.models.check import load_checked
from trainers.models.pretrained import ModelSettings
from trainers.training import encoding
from trainers.training.batch import Pass
from trainers.training.distributed import ProcessGroup
from trainers.training.encoding import encoded_in
from trainers.training.forward import Forward
from trainers.training.inference import model_inputs
from trainers.training.loop import TrainingTask, learning_rate, train
from trainers.training.objective import Objective
from trainers.training.recipe import Recipe

CPU = torch.device("cpu")
TEXTS = [
    "a good film",
    "very dull",
    "a bad film is not what we would like to see",
    "good",
    "no no",
    "a good one to see",
]
LABELS, ROWS = np.array([1, 0, 0, 1, 0, 1]), np.arange(6)
TUNES = {"head": "head", "top": {"top": 1}, "lora": {"lora": 2}}


def loaded(folder, **settings):
    model, tokenizer = load_checked(located(folder, **settings), classes=2)
    return model, tokenize(tokenizer, [TEXTS], 16)


def sentence_transformer(folder, config):
    modules = [{"path": "", "type": "x.models.Transformer"}, {"path": "1_Pooling", "type": "x.models.Pooling"}]
    (write_model(folder) / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize("mode", ["head", "top"])
@pytest.mark.parametrize("family", FAMILIES)
def test_stored_states_give_the_logits_and_gradients_of_the_whole_model(tmp_path, monkeypatch, family, mode):
    folder = write_model(tmp_path / "model", family)
    if mode == "top" and (cause := {"convbert": "padding", "xlnet": "two parts"}.get(family)):
        with pytest.raises(InputError, match=rf"model.tune: .top: 1. does not work .* {cause}"):
            loaded(folder, tune=TUNES[mode])
        return
    model, tokens = loaded(folder, tune=TUNES[mode])
    monkeypatch.setattr(encoding, "FILE_VECTORS", 4)
    stored, rows = encoded_in(tmp_path, model, tokens, CPU), np.array([4, 2, 0, 5, 2])
    assert len(stored.files) > 1

    def outputs(source):
        logits = model(model_inputs(source, rows, CPU))[0]
        trained = [each for each in model.parameters() if each.requires_grad]
        return logits, torch.autograd.grad(logits.square().sum(), trained, materialize_grads=True)

    torch.testing.assert_close(outputs(stored), outputs(tokens), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("mode", ["head", "top"])
@pytest.mark.parametrize("family", ["bert", "deberta-v3", "llama, padding on the left"])
def test_frozen_layers_are_not_read_when_their_states_are_given(tmp_path, family, mode):
    model, tokens = loaded(write_model(tmp_path / "model", family), tune=TUNES[mode])
    inputs = model_inputs(encoded_in(tmp_path, model, tokens, CPU), ROWS, CPU)
    before = model(inputs)[0]
    model.network.get_input_embeddings().weight.data.normal_()
    assert torch.equal(model(inputs)[0], before)
    assert not torch.allclose(model(model_inputs(tokens, ROWS, CPU))[0], before)


@pytest.mark.parametrize("mode", TUNES)
@pytest.mark.parametrize("family", ["bert", "distilbert", "gpt-2, with no pad token"])
def test_a_training_changes_only_the_state_that_is_stored(tmp_path, family, mode):
    folder = write_model(tmp_path / "model", family)
    model, tokens = loaded(folder, tune=TUNES[mode])
    before = {name: each.clone() for name, each in model.state_dict().items()}
    source = encoded_in(tmp_path, model, tokens, CPU) if model.tune.stores_states else tokens
    recipe = Recipe(epochs=20, lr=0.01, precision="fp32")
    task = TrainingTask(tokens=source, labels=LABELS, objective=Objective.uniform(6), recipe=recipe, seed=0)
    losses = [report.loss for report in train(model, task, ProcessGroup())]
    assert losses[-1] < 0.9 * losses[0]

    changed = {name for name, each in model.state_dict().items() if not torch.equal(each, before[name])}
    assert changed <= model.trained_state().keys() < before.keys()
    lowest = [name for name in changed if ".0." in name]
    assert all("lora_" in name for name in lowest)
    assert bool(lowest) == (mode == "lora")
    assert any(".1." in name for name in changed) == (mode != "head")
    (other := loaded(folder, tune=TUNES[mode])[0]).load_trained(model.trained_state())
    inputs = model_inputs(tokens, ROWS, CPU)
    assert torch.equal(other(inputs)[0], model.eval()(inputs)[0])


@pytest.mark.parametrize("mode", ["head", "top"])
@pytest.mark.parametrize("family", ["bert", "llama, padding on the left"])
def test_mixup_of_states_runs_from_one_row_to_the_other(tmp_path, family, mode):
    model, tokens = loaded(write_model(tmp_path / "model", family), tune=TUNES[mode])
    forward = Forward([model], encoded_in(tmp_path, model, tokens, CPU), ProcessGroup(), bf16=False)
    rows, partners = np.array([1]), np.array([4])  # of one length
    ends = [forward(Pass(each))[0] for each in (rows, partners)]
    mixtures = [forward(Pass(rows, partners=partners, shares=np.array([share])))[0] for share in (1.0, 0.0, 0.5)]
    torch.testing.assert_close(mixtures[:2], ends)
    assert not any(torch.allclose(mixtures[2], end) for end in ends)
    assert forward(Pass(ROWS, partners=ROWS[::-1], shares=np.full(6, 0.3)))[0].isfinite().all()


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, lambda states: states.mean(dim=0)),
        ({"pooling_mode_cls_token": True}, lambda states: states[0]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.amax(dim=0)),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_pooling_follows_a_sentence_transformers_own_files(tmp_path, config, pool):
    folder = sentence_transformer(tmp_path, config)
    (model, tokens), stock = loaded(folder, tune="head"), AutoModel.from_pretrained(folder)
    alone = torch.stack([pool(stock(**model_inputs(tokens, row, CPU)).last_hidden_state[0]) for row in ROWS[:, None]])
    expected = alone / alone.square().mean(dim=1, keepdim=True).sqrt()
    torch.testing.assert_close(model(model_inputs(tokens, ROWS, CPU))[1], expected, atol=1e-4, rtol=1e-4)


def test_a_whole_model_keeps_its_stock_head_and_its_key_unless_pooling_is_set(tmp_path):
    folder = sentence_transformer(tmp_path, {"pooling_mode_mean_tokens": True})
    assert located(folder, dropout=None).for_training() == {"head": "stock", "dropout": None}
    assert located(folder, pooling="Mean").for_training()["pooling"] == "mean"
    assert located(folder, tune="head", pooling="stock").has_stock_head


def test_a_fine_tuned_head_is_kept_and_a_family_without_a_separate_head_gets_the_mean(tmp_path):
    assert located(write_model(tmp_path / "a", labels=["no", "yes"]), tune="head").has_stock_head
    assert located(write_model(tmp_path / "b", "modernbert"), tune="head").pooling == "mean"
    with pytest.raises(InputError, match="cannot be trained apart"):
        located(tmp_path / "b", tune="head", pooling="stock")


def test_a_pooling_that_is_not_built_is_refused(tmp_path):
    folder = sentence_transformer(tmp_path, {"pooling_mode_weightedmean_tokens": True})
    with pytest.raises(InputError, match=r"model.pooling: .* pools by weightedmean"):
        located(folder, tune="head")
    assert located(folder, tune="head", pooling="mean").pooling == "mean"


def test_more_top_layers_than_the_model_has_are_refused(tmp_path):
    assert loaded(write_model(tmp_path), tune={"top": 2})[0].tune.size == 2
    with pytest.raises(InputError, match="has only 2 layers"):
        loaded(tmp_path, tune={"top": 3})


@pytest.mark.parametrize("tune", ["top", "lora", 2, {"top": 0}, {"lora": 1.5}, {"top": True}, {"top": 1, "lora": 1}])
def test_any_other_form_of_tune_is_refused(tune):
    with pytest.raises(ValidationError, match=r"must be all, head|whole number"):
        ModelSettings(name="x", tune=tune)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=4), min_size=1, max_size=4), st.booleans(), st.data())
def test_a_batch_holds_each_rows_own_states(tmp_path_factory, runs, per_token, data):
    folder, lengths = tmp_path_factory.mktemp("states"), np.concatenate(runs)
    own = [np.full((max(1, length) if per_token else 1, 3), row + 1, np.float32) for row, length in enumerate(lengths)]
    files, start = [], 0
    for number, run in enumerate(runs):
        np.save(folder / f"{number}.npy", np.concatenate(own[start : (start := start + len(run))]))
        files.append(StatesFile.at(folder / f"{number}.npy", len(run)))
    once = with_states(Tokens(np.ones(lengths.sum(), int), np.empty(0), lengths, 0), files, per_token)
    rows = np.array(data.draw(st.lists(st.integers(0, 2 * len(own) - 1), min_size=1, max_size=6)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trainers.data.states.HELD_BYTES", data.draw(st.sampled_from([0, 10**6])))
        batch, inputs = once.followed_by(once).batch(rows), once.followed_by(once).inputs(rows)
    assert np.array_equal(inputs["states"], batch["states"])
    expected = (rows % len(own) + 1)[:, None] * (batch["attention_mask"] if per_token else 1)
    assert (batch["states"].reshape(len(rows), -1, 3) == expected[..., None]).all()


@pytest.mark.parametrize(("limit", "read_again"), [(48, False), (47, True)])
def test_a_heads_states_stay_in_memory_up_to_a_limit(tmp_path, monkeypatch, limit, read_again):
    monkeypatch.setattr("trainers.data.states.HELD_BYTES", limit)
    np.save(path := tmp_path / "0.npy", np.zeros((4, 3), np.float32))
    tokens = with_states(Tokens(np.ones(4, int), np.empty(0), np.ones(4, int), 0), [StatesFile.at(path, 4)], False)
    tokens.inputs(np.arange(4))["states"][:] = 2  # which must not reach those that are held
    np.save(path, np.ones((4, 3), np.float32))
    assert (tokens.inputs(np.arange(4))["states"] == read_again).all()


def test_the_rate_rises_through_the_warm_up_and_then_falls():
    def rates(**settings):
        return [learning_rate(Recipe(lr=1, **settings), step, 6) for step in range(1, 7)]

    assert rates(warmup=0.34) == pytest.approx([1 / 3, 2 / 3, 1, 3 / 4, 2 / 4, 1 / 4])
    assert rates(warmup=0.34, schedule="constant") == pytest.approx([1 / 3, 2 / 3, 1, 1, 1, 1])
    assert rates() == pytest.approx([1, 5 / 6, 4 / 6, 3 / 6, 2 / 6, 1 / 6])
    assert "warmup" not in Recipe().keyed()
