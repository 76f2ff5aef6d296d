import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, recall_score

from detection.wilson import wilson_interval
from trainers.metrics.accuracy import measure
from trainers.metrics.truth import GroundTruth


def truth(groups, train_sizes, min_size=1):
    names = list("abcdef"[: len(train_sizes)])
    return GroundTruth(np.zeros(len(groups), int), np.array(groups), names, np.array(train_sizes), min_size)


def test_accuracy_is_over_the_splits_own_rows_and_the_training_mix_has_another_name():
    metrics = measure(np.array([0, 0, 0, 1]), truth([0, 0, 1, 1], train_sizes=[90, 10]))
    assert metrics["accuracy"] == 0.75
    assert metrics["train_weighted_accuracy"] == pytest.approx(0.95)
    assert (metrics["worst_group"], metrics["worst_group_accuracy"]) == ("b", 0.5)


def test_a_group_without_rows_is_absent_and_not_zero():
    metrics = measure(np.array([0, 0, 0, 1]), truth([0, 0, 2, 2], train_sizes=[5, 5, 5]))
    assert metrics["absent_groups"] == ["b"]
    assert list(metrics["groups"]) == ["a", "c"]
    assert metrics["worst_group_accuracy"] == 0.5
    assert metrics["train_weighted_accuracy"] is None


def test_a_group_below_min_size_is_shown_but_does_not_decide():
    metrics = measure(np.array([0, 0, 0, 1]), truth([0, 0, 0, 1], train_sizes=[5, 5], min_size=2))
    assert metrics["groups"]["b"]["accuracy"] == 0
    assert metrics["worst_group_accuracy"] == 1


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.integers(0, 2)), min_size=1, max_size=60))
def test_metrics_equal_scikit_learns(rows):
    labels, attribute, predictions = np.array(rows).T
    groups = 2 * labels + attribute
    metrics = measure(predictions, GroundTruth(labels, groups, list("abcdef"), np.ones(6)))
    assert metrics["accuracy"] == pytest.approx(accuracy_score(labels, predictions))
    by_group = [accuracy_score(labels[groups == g], predictions[groups == g]) for g in set(groups)]
    assert metrics["worst_group_accuracy"] == pytest.approx(min(by_group))
    recalls = recall_score(labels, predictions, labels=np.unique(labels), average=None)
    assert metrics["worst_class_accuracy"] == pytest.approx(recalls.min())


@given(right=st.integers(0, 500), wrong=st.integers(1, 500))
def test_the_wilson_interval_equals_scipys(right, wrong):
    expected = binomtest(right, right + wrong).proportion_ci(method="wilson")
    assert wilson_interval(right / (right + wrong), right + wrong) == pytest.approx(list(expected), abs=1e-12)
