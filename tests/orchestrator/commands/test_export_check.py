"""The check of an export tells a last layer's rounding from damage."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from orchestrator.commands.export import LEAST_REPRODUCED, reproduced
from trainers.metrics.decision import Threshold

FEATURES = np.column_stack([np.ones(400), np.linspace(-2, 2, 400)]).astype(np.float32)  # the first is saturated
REPORTED = (FEATURES[:, 1] > 0).astype(int)


def shares(weight, bias):
    """Of the reported classes, the share that a layer predicts, and the share that the check accepts."""
    layer = torch.nn.Linear(2, 2, bias=bias is not None).requires_grad_(False)
    layer.weight.copy_(torch.tensor([[0, 0], weight]))
    if bias is not None:
        layer.bias.copy_(torch.tensor([0, bias]))
    logits = (torch.from_numpy(FEATURES) @ layer.weight.T).numpy() + (0 if bias is None else layer.bias.numpy())
    probabilities = softmax(logits.astype(np.float64), axis=1)
    return (probabilities.argmax(axis=1) == REPORTED).mean(), reproduced(probabilities, REPORTED, layer)


def test_close_calls_under_a_weight_and_a_bias_that_cancel_are_not_damage():
    same, accepted = shares([6e6, 1], -6e6)
    assert same < LEAST_REPRODUCED
    assert accepted == 1


def test_such_a_layer_still_fails_where_it_changes_clear_calls():
    assert shares([6e6, -1], -6e6)[1] < LEAST_REPRODUCED


@pytest.mark.parametrize(("weight", "bias"), [([1e30, 1], 0.1), ([0, 1], 1e30), ([0, 0], 0), ([6e6, 1], None)])
def test_one_huge_number_or_a_zeroed_layer_excuses_nothing(weight, bias):
    assert shares(weight, bias) == (0.5, 0.5)


def test_rounding_at_a_threshold_is_not_damage_and_a_forgotten_threshold_is():
    logits, layer = np.column_stack([np.zeros(400), FEATURES[:, 1]]), torch.nn.Linear(2, 2)
    probabilities, threshold = softmax(logits, axis=1), Threshold(1, 1 / (1 + np.exp(-1)))
    assert reproduced(probabilities, (logits[:, 1] > 1.1).astype(int), layer, threshold) == 1
    assert reproduced(probabilities, REPORTED, layer, threshold) == pytest.approx(0.8, abs=0.01)
