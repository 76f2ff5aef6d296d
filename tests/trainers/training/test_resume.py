"""Snapshots, resuming from them, and gradient accumulation."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.checkpointers import AtStep
from trainers.data.tokens import tokenize
from trainers.methods import METHODS
from trainers.models.building import build_classifier, load_tokenizer
from trainers.training.distributed import ProcessGroup
from trainers.training.loop import TrainingTask, train
from trainers.training.objective import Objective
from trainers.training.recipe import Recipe
from trainers.training.snapshot import pack, unpack

CPU = torch.device("cpu")
LABELS = np.arange(20) % 2
WITH_A_LOSS = ["erm", *(name for name, kind in METHODS.items() if "loss" in vars(kind))]

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
numeric = arrays(
    st.sampled_from(["float32", "float64", "int64", "bool"]), st.lists(st.integers(0, 3), max_size=2).map(tuple)
)
states = st.recursive(
    scalars | numeric | numeric.map(torch.from_numpy) | st.floats().map(np.float64),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(st.integers() | st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(states)
def test_a_snapshot_gives_back_values_and_types(state):
    assert repr(unpack(b"".join(pack(state, CPU)), CPU)) == repr(state)


@given(st.floats(0, 1, exclude_max=True))
def test_a_cut_snapshot_is_refused(share):
    content = b"".join(pack({"weights": torch.ones(50)}, CPU))
    with pytest.raises(ValueError, match="not a whole snapshot"):
        unpack(content[: int(share * len(content))], CPU)


def test_a_snapshot_copies_no_weight_and_keeps_views_and_half_precision():
    weight = torch.arange(12.0).reshape(3, 4)
    state = [weight, weight, weight.T, weight[1:], weight[:1, 2], weight.bfloat16(), torch.tensor(True)]
    pieces = pack(state, CPU)
    assert repr(unpack(b"".join(pieces), CPU)) == repr(state)
    assert np.shares_memory(np.asarray(pieces[1]), weight.numpy())


def test_a_snapshot_holds_no_object():
    with pytest.raises(TypeError, match="Linear cannot be saved"):
        pack({"layer": torch.nn.Linear(1, 1)}, CPU)


@pytest.fixture(scope="module")
def fit(tiny):
    tokens = tokenize(
        load_tokenizer(tiny), [[f"{'so ' * (i % 4)}{'good' if i % 3 else 'bad'} {i}" for i in range(20)]], 32
    )

    def fit(name, dropout, checkpointer=None, parts=1, watch=None, **recipe):
        pretrained = type(tiny)(tiny.settings.model_copy(update={"dropout": dropout}), tiny.folder, tiny.fingerprint)
        model, method = build_classifier(pretrained, 2, 0), METHODS[name]()
        recipe, objective = Recipe(batch_size=8, **recipe), Objective.balanced(np.arange(20) % 3)
        if watch:
            model.register_forward_pre_hook(watch)
        task = TrainingTask(
            tokens=tokens, labels=LABELS, objective=objective, recipe=recipe, seed=0, loss=method.loss, twin=method.twin
        )
        reports = list(train(model, task, ProcessGroup(parts=parts), checkpointer))
        return torch.nn.utils.parameters_to_vector(model.parameters()), reports

    return fit


@pytest.mark.parametrize("name", WITH_A_LOSS)
def test_a_training_resumed_within_its_second_epoch_ends_with_the_same_bits(fit, name):
    checkpointer = AtStep(4, CPU)
    (unbroken, reports), (resumed, later) = (fit(name, 0.2, checkpointer, lr=1e-3) for _ in range(2))
    assert later == reports[4:] != []
    assert torch.equal(resumed, unbroken)


@pytest.mark.parametrize("name", WITH_A_LOSS)
def test_accumulation_gives_the_steps_of_whole_batches(fit, name):
    recipe = {"optimizer": "sgd", "lr": 0.01, "epochs": 1, "precision": "fp32"}
    torch.testing.assert_close(fit(name, 0, parts=3, **recipe)[0], fit(name, 0, **recipe)[0], atol=1e-6, rtol=0)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_accumulation_keeps_one_parts_activations(fit, precision):
    def kept(parts):
        sizes, rows = [], []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            watch = lambda _, given: rows.append(len(given[0]["input_ids"]))  # noqa: E731
            fit("erm", 0.1, parts=parts, watch=watch, epochs=0.3, precision=precision)
        weights = (128 * 128, 3 * 128 * 128, 128 * 512)  # queries, keys and values share one
        return sum(size for size in sizes if size not in weights), max(rows)

    (whole, rows), (quarter, part_rows) = kept(1), kept(4)
    assert (rows, part_rows) == (8, 2)
    assert quarter < whole / 3
