"""Each loss of `debias` against a hand calculation, and its settings."""

from math import log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.config.sweep import build_sweep
from trainers.errors import InputError
from trainers.methods import debias_losses
from trainers.methods.base import Evidence
from trainers.methods.debias import Debias, counter_examples
from trainers.training.batch import Batch, Training, weighted_loss

LABELS = np.array([0, 1])
BIAS = np.log([[0.8, 0.2], [0.8, 0.2]])  # right about the first row, and wrong about the second
MODEL = np.log([[0.5, 0.5], [0.25, 0.75]])


def objective_of(**settings):
    teacher = np.log([[0.9, 0.1], [0.5, 0.5]])
    return Debias(**settings).weigh(Evidence(LABELS, first_logits=[teacher], log_bias=BIAS)).objective


def loss_of(objective):
    training = Training(objective, None, LABELS, lambda request: (torch.tensor(MODEL).float(), None))
    return weighted_loss(Batch(np.arange(2), np.random.default_rng(0), training)).item()


def test_a_product_of_experts_multiplies_the_two_models_probabilities():
    # Row 1: 0.4 of 0.4 + 0.1. Row 2: 0.15 of 0.2 + 0.15.
    assert loss_of(objective_of(loss="poe")) == pytest.approx(-(log(0.8) + log(3 / 7)) / 2)
    # At half strength the bias is 2 to 1.
    assert loss_of(objective_of(loss="poe", strength=0.5)) == pytest.approx(-(log(2 / 3) + log(0.6)) / 2)


def test_reweighting_weights_a_row_by_the_bias_models_error():
    assert loss_of(objective_of(loss="reweight")) == pytest.approx(-0.2 * log(0.5) - 0.8 * log(0.75))


def test_the_focal_loss_raises_that_weight_to_gamma():
    assert loss_of(objective_of(loss="focal")) == pytest.approx(-(0.04 * log(0.5) + 0.64 * log(0.75)) / 0.68)
    assert objective_of(loss="focal", gamma=3).weights == pytest.approx([0.008, 0.512])


def test_resampling_draws_in_inverse_proportion_and_keeps_the_epoch():
    objective = objective_of(loss="resample")
    assert objective.copies == pytest.approx([0.4, 1.6])
    assert loss_of(objective) == pytest.approx(-(log(0.5) + log(0.75)) / 2)


def test_one_hopeless_row_cannot_fill_an_epoch():
    log_bias = np.log([[0.5, 0.5]] * 999 + [[1e-9, 1]])
    assert debias_losses.resampling(log_bias, np.zeros(1000, int), 1).copies[-1] == pytest.approx(1e5 / 1099)


def test_confidence_regularisation_flattens_the_teacher_where_the_bias_model_is_right():
    sure = 9**0.2 / (9**0.2 + 1)
    objective = objective_of(loss="confidence")
    assert objective.soft_labels == pytest.approx(np.array([[sure, 1 - sure], [0.5, 0.5]]))
    assert loss_of(objective) == pytest.approx(-(log(0.5) + (log(0.25) + log(0.75)) / 2) / 2)


def test_the_mixed_loss_draws_by_a_part_of_the_bias_and_offsets_the_rest():
    objective = debias_losses.mixed(BIAS, LABELS, strength=1, resampled=0.5)
    assert objective.copies == pytest.approx([2 / 3, 4 / 3])
    assert loss_of(objective) == pytest.approx(-(log(2 / 3) + log(0.6)) / 2)


@given(st.lists(st.integers(5, 40), min_size=6, max_size=6), st.floats(0, 1))
def test_under_any_mix_a_model_that_ignores_the_shortcut_has_no_gradient(counts, resampled):
    counts = np.array(counts).reshape(2, 3)
    cues, labels = (np.repeat(each.ravel(), counts.ravel()) for each in np.indices(counts.shape))
    objective = debias_losses.mixed(np.log(counts / counts.sum(1, keepdims=True))[cues], labels, 1, resampled)
    residuals = torch.tensor(objective.offsets).softmax(1).numpy() - np.eye(3)[labels]  # at logits of zero
    for cue in (0, 1):
        assert (objective.copies * (cues == cue)) @ residuals == pytest.approx(np.zeros(3), abs=1e-3)


def test_without_a_shortcut_the_objective_is_erms():
    assert Debias().weigh(Evidence(LABELS)).objective.fingerprint() is None


def test_losses_that_differ_only_in_their_offsets_or_soft_labels_have_different_keys():
    blocks = [{"loss": "poe"}, {"loss": "poe", "strength": 2}, {"loss": "confidence"}]
    assert len({None, *(objective_of(**block).fingerprint() for block in blocks)}) == 4


def test_a_counter_example_is_measured_against_its_classs_share():
    training, log_bias = np.array([0] * 9 + [1]), np.log([[0.9, 0.1], [0.96, 0.04], [0.4, 0.6]])
    assert counter_examples(log_bias, np.array([1, 1, 0]), training).tolist() == [False, True, True]


def test_every_row_is_unseen_by_one_shallow_model():
    first, second = Debias(bias="shallow", shallow_rows=10).shallow_samples(Evidence(np.arange(100) % 2))
    assert (first.sum(), second.sum(), (first & second).sum()) == (10, 10, 0)


def points_of(block):
    sweep = {"name": "x", "data": {"preset": "synthetic"}, "model": {"name": "x"}, "methods": {"debias": block}}
    return build_sweep(sweep).points


def test_a_list_of_words_is_one_value_and_a_list_of_losses_is_an_axis():
    points = points_of({"strike": ["not", 1984, "not"], "add": "no way", "loss": ["POE", "focal"]})
    assert [(each.method.strike, each.method.add) for each in points] == [(["not", "1984"], ["no way"])] * 2
    assert [each.params["loss"] for each in points] == ["poe", "focal"]
    assert [each.method.strike for each in points_of({"strike": [[], ["not"]]})] == [[], ["not"]]
    assert points_of({"strike": []})[0].method.strike == []


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"bias": "partial", "strike": ["not"]}, "strike: has no effect with bias: partial"),
        ({"gamma": 3}, "gamma: has no effect with loss: mixed"),
        ({"groups": "xrm"}, "groups: has no effect with bias: words"),
        ({"add": ["Not"], "strike": ["not"]}, "'not' is in `strike` too"),
        ({"add": [" "]}, "blank word"),
        ({"loss": "po"}, "debias.loss: should be 'mixed', 'poe'"),
        ({"loss_name": "poe"}, "loss_name: unknown key"),
        ({"budget": 4}, "budget: should be less than or equal to 1"),
    ],
)
def test_bad_settings_are_named(block, message):
    with pytest.raises(InputError, match=message):
        points_of(block)
