import numpy as np
import pytest

from orchestrator.stats.learning import Rise, final_rise, gives_one_class, loss_never_fell
from trainers.metrics.truth import GroundTruth


def truth_of(labels, clusters=None):
    labels = np.asarray(labels)
    return GroundTruth(labels, labels, ["a", "b"], np.bincount(labels), clusters=clusters)


TRUTH = truth_of(np.arange(1000) % 2)


def answers(*accuracies, truth=TRUTH):
    """Each epoch's predictions, right on the first rows."""
    rows = np.arange(len(truth.labels))
    return np.array([np.where(rows < round(share * len(rows)), truth.labels, 1 - truth.labels) for share in accuracies])


def test_one_class_is_a_fault_only_where_the_rows_have_several():
    assert gives_one_class(np.zeros(1000, int), TRUTH)
    assert not gives_one_class(np.eye(1000, dtype=int)[0], TRUTH)
    assert not gives_one_class(np.zeros(3, int), truth_of([0, 0, 0]))


@pytest.mark.parametrize(
    ("losses", "accuracy", "stalled"),
    [
        ([0.70, 0.69, 0.71, 0.70, 0.69], 0.51, True),
        ([0.7, 2.0, 1.5, 1.2, 1.1], 0.5, True),
        ([0.70, 0.69, 0.71, 0.70, 0.69], 0.9, False),  # it started well, or its method's loss does not fall
        ([0.7, 0.6, 0.5, 0.4, 0.3], 0.5, False),  # it memorised
        ([-1.0, -1.0, -1.0, -1.0, -1.01], 0.5, True),
        ([0.7], 0.5, False),
    ],
)
def test_a_flat_loss_counts_in_a_model_that_guesses(losses, accuracy, stalled):
    assert loss_never_fell(losses, answers(accuracy)[0], TRUTH) is stalled


def test_luck_on_few_rows_does_not_pass_for_skill():
    few = truth_of(np.arange(12) % 2)  # a coin gets within 50% ± 28 points
    assert [loss_never_fell([0.7] * 5, each, few) for each in answers(9 / 12, 10 / 12, truth=few)] == [True, False]


def test_the_common_class_does_not_pass_for_skill():
    rare = truth_of(np.arange(1000) < 50)
    assert loss_never_fell([0.2] * 5, np.arange(1000) == 999, rare)


@pytest.mark.parametrize(
    ("accuracies", "rise"),
    [
        ((0.4, 0.6), Rise(1, 0.4, 2, 0.6)),
        ((0.1, 0.2, 0.3, 0.4, 0.5, 0.55, 0.58, 0.59), Rise(6, 0.55, 8, 0.59)),
        ((0.4,), None),
        ((0.84, 0.855), None),  # significant, and too little to matter
        ((0.4, 0.8, 0.81), None),
        ((0.8, 0.6, 0.81), None),  # back where it was
        ((0.1, 0.2, 0.3, 0.4, 0.5, 0.55, 0.62, 0.59), None),  # past its peak
    ],
)
def test_a_rise_is_large_and_ends_at_the_peak(accuracies, rise):
    assert final_rise(answers(*accuracies), TRUTH) == rise


def test_few_rows_or_few_clusters_cannot_show_a_rise():
    few, clustered = truth_of(np.arange(20) % 2), truth_of(TRUTH.labels, np.arange(1000) // 100)
    assert final_rise(answers(0.5, 0.75, truth=few), few) is None  # five rows: p = 2 / 32
    assert final_rise(answers(0.5, 0.8, truth=few), few)  # six: p = 2 / 64
    assert final_rise(answers(0.4, 0.6), clustered) is None
