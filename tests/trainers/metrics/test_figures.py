import json
from dataclasses import replace

import numpy as np
import pytest
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from trainers.metrics.accuracy import measure
from trainers.metrics.figures import score
from trainers.metrics.names import METRICS
from trainers.metrics.truth import GroundTruth, Slicing

NAMES = ["ok", "toxic", "spam", "other"]


def truth_of(labels, ids, positive=1, **more):
    labels, ids = np.array(labels), np.array(ids)
    width = ids.max() + 1
    names = [f"{label}, {value}" for label in NAMES for value in "abcdef"[:width]]
    slices = (Slicing("team", list("abcdef"[:width]), ids),)
    return GroundTruth(
        labels, labels * width + ids, names, np.ones(len(names)), slices=slices, positive=positive, **more
    )


def drawn(seed, classes=2, rows=120):
    """Scores with many ties, and predictions that are not their argmax. Every slice has every label."""
    rng = np.random.default_rng(seed)
    labels, ids = rng.integers(classes, size=rows), rng.integers(3, size=rows)
    labels[: 3 * classes], ids[: 3 * classes] = np.divmod(np.arange(3 * classes), 3)
    weights = rng.integers(1, 5, (rows, classes)) + np.eye(classes)[labels] * rng.integers(4, size=(rows, 1))
    predictions = np.where(rng.random(rows) < 0.3, rng.integers(classes, size=rows), weights.argmax(axis=1))
    return truth_of(labels, ids), predictions, weights / weights.sum(axis=1, keepdims=True)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 4))
def test_overall_figures_equal_scikit_learns(seed, classes):
    truth, predictions, probabilities = drawn(seed, classes)
    result, labels = score(truth, predictions, probabilities, NAMES[:classes]), truth.labels
    expected = {
        "accuracy": sk.accuracy_score(labels, predictions),
        "macro_f1": sk.f1_score(labels, predictions, average="macro"),
        "auc": sk.roc_auc_score(labels, probabilities[:, 1] if classes == 2 else probabilities, multi_class="ovr"),
        "precision": sk.precision_score(labels == 1, predictions == 1),
        "recall": sk.recall_score(labels == 1, predictions == 1),
        "fpr": false_positive_rate(labels == 1, predictions == 1),
        "fnr": false_negative_rate(labels == 1, predictions == 1),
        "worst_class_accuracy": sk.recall_score(labels, predictions, average=None).min(),
    }
    assert {name: result["metrics"][name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert result["confusion"]["counts"] == sk.confusion_matrix(labels, predictions).tolist()
    accuracy, confidence = calibration_curve(probabilities.argmax(1) == labels, probabilities.max(1), n_bins=15)
    assert [each["accuracy"] for each in result["calibration"]] == pytest.approx(accuracy)
    assert [each["confidence"] for each in result["calibration"]] == pytest.approx(confidence)
    sizes = [each["n"] for each in result["calibration"]]
    assert result["metrics"]["ece"] == pytest.approx(np.average(abs(accuracy - confidence), weights=sizes))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 3), st.integers(0, 1))
def test_rates_by_slice_and_their_worst_values_and_gaps_equal_fairlearns(seed, classes, positive):
    truth, predictions, _ = drawn(seed, classes)
    result = score(replace(truth, positive=positive), predictions, None, NAMES[:classes])
    frame = MetricFrame(
        metrics={"fpr": false_positive_rate, "fnr": false_negative_rate},
        y_true=truth.labels == positive,
        y_pred=predictions == positive,
        sensitive_features=truth.slices[0].ids,
    )
    for rate in ("fpr", "fnr"):
        assert [each[rate] for each in result["slices"]] == pytest.approx(frame.by_group[rate].tolist())
        assert result["metrics"][f"worst_{rate}"] == pytest.approx(frame.group_max()[rate])
        assert result["metrics"][f"{rate}_gap"] == pytest.approx(frame.difference()[rate])
        assert result["worst"][f"worst_{rate}"] == f"team={'abc'[frame.by_group[rate].idxmax()]}"


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 3))
def test_borkans_aucs_equal_scikit_learns_on_the_rows_that_define_them(seed, classes):
    truth, predictions, probabilities = drawn(seed, classes)
    flag = np.arange(len(predictions)) % 4 < 2
    truth = replace(truth, slices=(*truth.slices, Slicing("quoted", ["yes"], flag - 1, overlapping=True)))
    result, toxic = score(truth, predictions, probabilities, NAMES[:classes]), truth.labels == 1
    for found, inside in zip(result["slices"], [*(truth.slices[0].ids == i for i in range(3)), flag], strict=True):
        for name, rows in {"auc": inside, "bpsn_auc": inside != toxic, "bnsp_auc": inside == toxic}.items():
            assert found[name] == pytest.approx(sk.roc_auc_score(toxic[rows], probabilities[rows, 1]), abs=1e-12)
        assert found["accuracy"] == pytest.approx(sk.accuracy_score(truth.labels[inside], predictions[inside]))
        assert (found["n"], found["positives"]) == (inside.sum(), toxic[inside].sum())
    for metric, name in {"subgroup": "auc", "bpsn": "bpsn_auc", "bnsp": "bnsp_auc"}.items():
        assert result["metrics"][f"worst_{metric}_auc"] == min(each[name] for each in result["slices"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=12), st.sampled_from([None, 0, 2]))
def test_any_rows_give_the_released_accuracies_and_a_reason_for_each_null(rows, positive):
    labels, ids, predictions = np.array(rows).T
    truth = truth_of(labels, ids, positive)
    result, released = score(truth, predictions, np.eye(3)[predictions], NAMES[:3]), measure(predictions, truth)
    for name in ("accuracy", "worst_group_accuracy", "worst_class_accuracy"):
        assert result["metrics"][name] == released[name]
    assert result["worst"]["worst_group_accuracy"] == released["worst_group"]
    assert result["metrics"]["macro_f1"] == pytest.approx(sk.f1_score(labels, predictions, average="macro"))
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert list(result["metrics"]) == list(METRICS)
    assert set(result["reasons"]) == {name for name, value in result["metrics"].items() if value is None}
    for each in result["slices"]:
        assert set(each["reasons"]) == {name for name, value in each.items() if value is None} - {"positives"}


def test_a_small_slice_is_shown_but_is_never_the_worst():
    truth = truth_of([0] * 9, [0, 0, 0, 0, 1, 1, 1, 1, 2], min_size=2)
    result = score(truth, np.array([0, 0, 0, 1, 0, 0, 1, 1, 1]), None, NAMES[:2])
    assert [(each["fpr"], each["small"]) for each in result["slices"]] == [(0.25, False), (0.5, False), (1, True)]
    assert [result["metrics"][name] for name in ("worst_fpr", "fpr_gap", "worst_group_accuracy")] == [0.5, 0.25, 0.5]
    assert result["worst"]["fpr_gap"] == "team=b against team=a"
    reasons = score(replace(truth, min_size=5), np.zeros(9, int), None, NAMES[:2])["reasons"]
    assert reasons["worst_group_accuracy"] == "no group has 5 rows or more"
    assert reasons["worst_fpr"] == "no slice has at least 5 negative rows"


def test_a_large_slice_with_few_rows_of_one_label_does_not_decide_what_rests_on_them():
    truth = truth_of([0, 0, 1, 1, 0, 1, 1, 1], [0, 0, 0, 0, 1, 1, 1, 1], min_size=2)
    scores = np.array([0.1, 0.2, 0.8, 0.9, 0.95, 0.3, 0.4, 0.7])
    result = score(truth, (scores > 0.5).astype(int), np.column_stack([1 - scores, scores]), NAMES[:2])
    assert [each["too_small_for"] for each in result["slices"]] == [[], ["fpr", "auc", "bpsn_auc"]]
    expected = {"worst_fpr": 0, "worst_subgroup_auc": 1, "worst_bpsn_auc": 1, "worst_fnr": 2 / 3, "fpr_gap": None}
    assert {name: result["metrics"][name] for name in expected} == expected


def test_a_gap_is_within_one_column_and_overlapping_columns_are_one_family():
    truth, predictions = truth_of([0] * 4, [0, 0, 1, 1]), np.array([1, 0, 0, 0])
    first = Slicing("first", ["yes"], np.array([0, -1, -1, -1]), overlapping=True)
    last = Slicing("last", ["yes"], np.array([-1, -1, -1, 0]), overlapping=True)
    gaps = [
        score(replace(truth, slices=(*truth.slices, *more)), predictions, None, NAMES[:2])["metrics"]["fpr_gap"]
        for more in ([first], [first, last])
    ]
    assert gaps == [0.5, 1]


def test_undefined_figures_say_why():
    truth, predictions, halves = truth_of([0, 0], [0, 1]), np.array([0, 0]), np.full((2, 2), 0.5)
    result = score(truth, predictions, halves, NAMES[:2])
    assert result["reasons"]["auc"] == "every row has the label 'ok'"
    assert result["reasons"]["recall"] == "no row has the label 'toxic'"
    assert result["reasons"]["precision"] == "no row is predicted as 'toxic'"
    assert result["reasons"]["fnr_gap"] == "no column has two slices with positive rows"
    assert result["slices"][0]["reasons"]["fnr"] == "the slice has no positive rows"
    assert result["slices"][0]["reasons"]["bpsn_auc"] == "there are no positive rows outside the slice"
    for changed, probabilities, name, reason in [
        (truth, None, "ece", "the model gives no probabilities"),
        (truth, halves * np.nan, "ece", "some probabilities are not numbers"),
        (replace(truth, positive=None), halves, "fpr", "no class is named as the positive one"),
        (replace(truth, slices=()), halves, "worst_fpr", "the rows are not divided into slices"),
    ]:
        assert score(changed, predictions, probabilities, NAMES[:2])["reasons"][name] == reason


def test_a_class_without_rows_is_left_out_of_the_auc_and_counts_in_macro_f1_once_predicted():
    probabilities = np.array([[0.6, 0.1, 0.3], [0.2, 0.3, 0.5], [0.3, 0.6, 0.1], [0.1, 0.8, 0.1]])
    metrics = score(truth_of([0, 0, 1, 1], [0] * 4), probabilities.argmax(1), probabilities, NAMES[:3])["metrics"]
    assert metrics["auc"] == (0.75 + 1) / 2
    assert metrics["macro_f1"] == pytest.approx((2 / 3 + 1 + 0) / 3)
