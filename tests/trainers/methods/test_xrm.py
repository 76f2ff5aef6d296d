"""XRM's loss, flips and groups, against hand calculations."""

import math

import numpy as np
import pytest
import torch

from trainers.methods.xrm import TwinLoss, flip_chances, held_in_by_first, twins_classes, xrm_grouping
from trainers.training.batch import Batch, Training
from trainers.training.objective import Objective


def step(first, second, labels, by_first, state=None):
    """One step on all rows. `first` and `second` are each twin's probabilities."""
    logits = [torch.tensor(each, dtype=torch.float32).log().requires_grad_() for each in (first, second)]
    training = Training(Objective.uniform(len(labels)), None, np.array(labels), lambda p: (logits[p.twin], None))
    training.state.update(state or {})
    loss = TwinLoss(np.array(by_first))(Batch(np.arange(len(labels)), np.random.default_rng(0), training))
    loss.backward()
    return loss.item(), training, [each.grad.abs().sum(dim=1).bool().tolist() for each in logits]


FIRST, SECOND = [[0.5, 0.5], [0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.25, 0.75], [0.3, 0.7]]


def test_the_loss_is_the_sum_of_the_classes_mean_losses_under_the_twin_that_holds_each_row_in():
    loss, _, learnt = step(FIRST, SECOND, [0, 0, 1], [True, False, True])
    assert loss == pytest.approx(-(math.log(0.5) + math.log(0.25)) / 2 - math.log(0.8))
    assert learnt == [[True, False, True], [False, True, False]]


def test_the_loss_reads_the_labels_as_earlier_steps_flipped_them():
    loss, _, _ = step(FIRST, SECOND, [0, 0, 1], [True, False, True], {"labels": np.array([0, 1, 1])})
    assert loss == pytest.approx(-math.log(0.5) - (math.log(0.75) + math.log(0.8)) / 2)


def test_the_chance_of_a_flip_runs_from_a_guess_to_certainty():
    probabilities = np.array([[1 / 3] * 3, [0.2, 0.6, 0.2], [0, 0, 1]])
    assert flip_chances(probabilities) == pytest.approx([0, 0.4, 1])


def test_labels_flip_to_the_held_out_twins_class_as_often_as_it_is_sure_and_the_originals_stay():
    rows, sure_of_0, unsure_of_1 = 4000, [0.999999, 0.000001], [0.35, 0.65]
    by_first = [True, False] * (rows // 2)
    _, training, _ = step([sure_of_0] * rows, [unsure_of_1] * rows, [0, 1] * (rows // 2), by_first)
    working = training.state["labels"]
    assert working[::2].mean() == pytest.approx(0.3, abs=0.03)  # (0.65 - 1/2) · 2
    assert not working[1::2].any()
    assert training.labels.tolist() == [0, 1] * (rows // 2)


def test_each_twin_holds_in_about_half_and_the_seed_decides_which():
    assert held_in_by_first(2000, 0).mean() == pytest.approx(0.5, abs=0.04)
    assert np.array_equal(held_in_by_first(50, 0), held_in_by_first(50, 0))
    assert not np.array_equal(held_in_by_first(50, 0), held_in_by_first(50, 1))


def test_a_row_is_in_its_classs_second_group_if_either_twin_is_wrong_and_shows_the_surest_wrong_class():
    first = [[9, 0, 0], [9, 0, 0], [0, 0, 1], [2, 0, 0], [0, 0, 5]]
    second = [[1, 0, 0], [0, 1, 0], [0, 9, 0], [0, 0, 3], [0, 0, 5]]
    logits, labels = np.array([first, second], dtype=float), np.array([0, 0, 1, 1, 2])
    assert twins_classes(logits, labels).tolist() == [0, 1, 2, 2, 2]
    found = xrm_grouping(logits, labels, ["a", "b", "7"], training_rows=3)
    assert [found.names[group] for group in found.groups] == [
        "a, both twins right",
        "a, a twin wrong",
        "b, a twin wrong",
        "b, a twin wrong",
        "Class 7, both twins right",
    ]
    assert (found.sizes("train").tolist(), found.sizes("validation").tolist()) == (
        [1, 1, 0, 1, 0, 0],
        [0, 0, 0, 1, 1, 0],
    )
