"""A threshold is as good as the best that a search over every cut finds with scikit-learn's figures."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from orchestrator.config.selection import ThresholdRule
from orchestrator.stats.threshold import choose_threshold
from trainers.metrics.decision import Threshold, decide
from trainers.metrics.truth import GroundTruth, Slicing


def truth_of(labels, attribute, positive=1, min_size=1):
    labels, attribute = np.array(labels), np.array(attribute)
    groups = 2 * labels + attribute
    slices = (Slicing("side", ["a", "b"], attribute),)
    return GroundTruth(labels, groups, list("012345"), np.ones(6), min_size, slices=slices, positive=positive)


def two_classes(scores):
    return np.column_stack([1 - np.array(scores), scores])


def figures(predicted, truth):
    said, positive = predicted == truth.positive, truth.labels == truth.positive
    right, side = predicted == truth.labels, truth.slices[0].ids
    return {
        "recall": said[positive].mean(),
        "fpr": said[~positive].mean(),
        "worst_fpr": max(said[~positive & (side == each)].mean() for each in set(side[~positive])),
        "precision": positive[said].mean() if said.any() else 0,
        "accuracy": right.mean(),
        "worst_group_accuracy": min(right[truth.groups == each].mean() for each in set(truth.groups)),
    }


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(2, 3), st.sampled_from([0.1, 0.25, 0.5, 0.8]))
def test_no_other_cut_serves_a_rule_better(seed, classes, level):
    rng = np.random.default_rng(seed)
    truth = truth_of(np.arange(30) % classes, rng.integers(2, size=30), positive=int(rng.integers(classes)))
    counts = rng.integers(1, 4, (30, classes)) + np.eye(classes)[truth.labels]  # with many equal scores
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    cuts = [decide(probabilities, Threshold(truth.positive, v)) for v in {*probabilities[:, truth.positive], 2}]
    every = [figures(each, truth) for each in cuts]

    def predicted(**rule):
        return decide(probabilities, choose_threshold(probabilities, truth, ThresholdRule(**rule)))

    for cap in ("fpr", "worst_fpr"):
        own = figures(predicted(**{f"max_{cap}": level}), truth)
        assert own[cap] <= level
        assert own["recall"] == max(each["recall"] for each in every if each[cap] <= level)
    own = figures(predicted(min_recall=level), truth)
    assert own["recall"] >= level
    assert own["fpr"] == min(each["fpr"] for each in every if each["recall"] >= level)
    reachable = min(level, max(each["precision"] for each in every))
    own = figures(predicted(min_precision=level), truth)
    assert own["precision"] >= reachable
    assert own["recall"] == max(each["recall"] for each in every if each["precision"] >= reachable)
    for metric in ("accuracy", "worst_group_accuracy"):
        assert figures(predicted(best=metric), truth)[metric] == max(each[metric] for each in every)
    f1 = [f1_score(truth.labels, each, average="macro") for each in (predicted(best="macro_f1"), *cuts)]
    assert f1[0] == pytest.approx(max(f1[1:]))


def test_it_lies_halfway_between_the_scores_on_either_side():
    probabilities, truth = two_classes([0.1, 0.3, 0.6, 0.7, 0.9]), truth_of([0, 0, 1, 0, 1], [0] * 5)
    assert choose_threshold(probabilities, truth, ThresholdRule(max_fpr=0.1)).value == pytest.approx(0.8)
    assert choose_threshold(probabilities, truth, ThresholdRule(max_fpr=0.4)).value == pytest.approx(0.45)


def test_a_cap_holds_where_a_negative_row_has_a_probability_of_one():
    probabilities = two_classes([1.0, 1.0, 0.2])
    threshold = choose_threshold(probabilities, truth_of([0, 1, 0], [0] * 3), ThresholdRule(max_fpr=0.1))
    assert decide(probabilities, threshold).tolist() == [0, 0, 0]


def test_a_slice_below_the_least_size_does_not_set_the_threshold():
    probabilities, rule = two_classes([0.1] * 9 + [0.5, 0.9]), ThresholdRule(max_worst_fpr=0.2)
    for min_size, flagged in ((1, 0), (2, 2)):
        truth = truth_of([0] * 9 + [1, 0], [0] * 10 + [1], min_size=min_size)
        assert decide(probabilities, choose_threshold(probabilities, truth, rule)).sum() == flagged


def test_below_the_threshold_the_best_other_class_is_predicted():
    probabilities = np.array([[0.1, 0.6, 0.3], [0.2, 0.7, 0.1], [0.3, 0.65, 0.05]])
    assert decide(probabilities, Threshold(1, 0.7)).tolist() == [2, 1, 0]
