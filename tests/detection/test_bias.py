"""The bias models' maths, on synthetic rows, against hand counts and scikit-learn."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from detection.bias import calibration, linear, logistic
from detection.bias.screen import Rows, are_outliers, is_unstable, screened
from detection.bias.words import predictive_words
from detection.slices.text import TokenizedColumn


@given(st.integers(0, 10**6), st.integers(1, 10))
def test_the_logistic_regression_is_scikit_learns(seed, words):
    rng = np.random.default_rng(seed)
    present = rng.random((600, words)) < 0.3
    labels = (present @ rng.normal(size=(words, 3)) + rng.gumbel(size=(600, 3))).argmax(axis=1)
    theirs = LogisticRegression(C=1, tol=1e-8, max_iter=1000).fit(present, labels).predict_proba(present)
    ours = np.exp(logistic.log_probabilities(logistic.fit(present, labels, 3), present))
    assert ours == pytest.approx(theirs, abs=0.015)  # it adds one smoothing row


def test_a_rows_own_label_never_reaches_its_score():
    rng = np.random.default_rng(0)
    present, labels, folds = rng.random((60, 3)) < 0.5, rng.integers(2, size=60), np.arange(60) % 5
    flipped = np.where(np.arange(60) == 0, 1 - labels, labels)
    for score in (
        lambda y: logistic.out_of_fold(present, y, 2, folds),
        lambda y: linear.by_all_words(sparse.csr_array(present * 1.0), y, 2, folds),
        lambda y: linear.by_attribute(np.zeros(60, int), y, 2),
    ):
        before, after = score(labels), score(flipped)
        assert before[0] == pytest.approx(after[0])
        assert before[1] != pytest.approx(after[1])


def test_an_attributes_counts_leave_the_row_out_and_add_one():
    scored = np.exp(linear.by_attribute(np.array([7, 7, 7, 9]), np.array([0, 0, 1, 1]), 2))
    assert scored == pytest.approx(np.array([[2 / 4, 2 / 4], [2 / 4, 2 / 4], [3 / 4, 1 / 4], [1 / 2, 1 / 2]]))


def test_a_class_that_a_fold_lacks_keeps_a_finite_score():
    present, labels, folds = np.eye(6, 2, dtype=bool), np.array([0, 0, 0, 0, 0, 2]), np.arange(6) % 2
    assert np.isfinite(logistic.out_of_fold(present, labels, 3, folds)).all()
    assert np.isfinite(linear.by_all_words(sparse.csr_array(present * 1.0), labels, 3, folds)).all()


def test_overconfident_logits_are_scaled_to_their_accuracy():
    logits, labels = np.array([[10.0, 0.0]] * 4), np.array([0, 0, 0, 1])
    assert 10 * logistic.best_scale(logits, labels) == pytest.approx(np.log(3), abs=1e-3)


def reviews(count, seed, hint=0.5):
    """Each class has eight cues of its own, and "zebra" is in `hint` of class 1 and in the rest of class 0."""
    rng, texts = random.Random(seed), []
    for row in range(count):
        label = row % 2
        cue = f"cue{label if rng.random() < 0.9 else 1 - label}x{rng.randrange(8)}"
        texts.append(f"{cue} filler{rng.randrange(30)}" + " zebra" * (rng.random() < (hint if label else 1 - hint)))
    return Rows([TokenizedColumn(texts)], np.arange(count) % 2)


def statuses(train, validation):
    words = screened(list(predictive_words(*train, 2)), train, validation, 2)
    return {word.text: word.status for word in words if word.status != "true_cue"}, len(words)


def test_random_labels_give_no_word():
    columns = reviews(2000, 0).columns
    assert not any(
        list(predictive_words(columns, np.random.default_rng(i).integers(2, size=2000), 2)) for i in range(5)
    )


def test_a_word_that_only_repeats_another_is_not_chosen():
    texts = ["alpha beta" if row % 2 and row % 10 > 2 else "gamma" if row % 3 else "delta" for row in range(400)]
    ((word, *_),) = predictive_words([TokenizedColumn(texts)], np.arange(400) % 2, 2)
    assert word[:5] == (0, "alpha", 1, 160, 1.0)


def test_natural_cues_are_left_alone():
    shortcuts, words = statuses(reviews(2000, 0), reviews(1000, 1))
    assert (shortcuts, words > 5) == ({}, True)


def test_a_word_far_above_the_rest_is_a_shortcut():
    assert statuses(reviews(2000, 0, hint=0.85), reviews(1000, 1, hint=0.85))[0] == {"zebra": "outlier"}


def test_a_word_whose_link_fails_on_validation_rows_is_a_shortcut():
    assert statuses(reviews(4000, 0, hint=0.8), reviews(2000, 1))[0] == {"zebra": "unstable"}


def pairs(seed, compared):
    """The label is whether both texts name the same thing, or else it is told by a cue. "not" hints at class 0."""
    rng, first, second = random.Random(seed), [], []
    for row in range(2000):
        label, thing = row % 2, rng.randrange(200)
        other = thing if (label if compared else rng.random() < 0.5) else 200 + rng.randrange(200)
        cue = "" if compared else f" cue{label if rng.random() < 0.8 else 1 - label}x{rng.randrange(4)}"
        first.append(f"thing{thing}" + " not" * (rng.random() < (0.05 if label else 0.25)) + cue)
        second.append(f"thing{other}")
    return Rows([TokenizedColumn(first), TokenizedColumn(second)], np.arange(2000) % 2)


def test_a_word_of_one_text_is_a_shortcut_only_where_the_texts_are_compared():
    assert statuses(pairs(0, True), pairs(1, True))[0] == {"not": "one_sided"}
    assert statuses(pairs(0, False), pairs(1, False))[0] == {}


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([90, 30, 25], [0]), ([89, 30, 25], []), ([20, 100, 90, 19], [1, 2]), ([50, 40, 30, 5], []), ([7], []), ([], [])],
)
def test_outliers_are_the_few_above_a_gap(scores, expected):
    assert np.flatnonzero(are_outliers(np.array(scores))).tolist() == expected


def test_few_validation_rows_show_no_instability():
    train = np.array([[900, 100], [100, 900]])
    assert is_unstable(train, np.array([[100, 100], [100, 100]]))
    assert not is_unstable(train, np.array([[3, 3], [3, 3]]))
    assert not is_unstable(train, np.array([[500, 500], [0, 0]]))


def test_the_calibrations_objective_by_hand():
    # Each row is right with a chance of 3/4 or 1/2, and is a cell of its own.
    logits, ids = np.array([[np.log(3), 0], [0, 0]]) * calibration.TEMPERATURE, np.arange(2)
    soft = calibration.SOFT_MINIMUM
    weakest = 0.5 + calibration.DOUBT - soft * np.log(1 + np.exp(-0.25 / soft))
    assert calibration.objective(logits, np.array([0, 1]), ids, 3)[0] == pytest.approx(3 * 0.625 + weakest)


@given(st.integers(0, 10**6))
def test_its_gradient_is_the_numerical_one(seed):
    rng = np.random.default_rng(seed)
    logits, labels, ids = rng.normal(size=(12, 3)) / 2, rng.integers(3, size=12), np.arange(12) % 4
    numerical = approx_fprime(
        logits.ravel(), lambda z: calibration.objective(z.reshape(12, 3), labels, ids, 3)[0], 1e-7
    )
    assert calibration.objective(logits, labels, ids, 3)[1].ravel() == pytest.approx(numerical, abs=1e-4)


def test_calibration_removes_what_is_left_of_a_shortcut_and_of_a_lean_to_one_class():
    rng = np.random.default_rng(0)
    labels, cue = rng.integers(2, size=(2, 20_000))
    log_bias = np.log(np.where(cue[:, None], [0.1, 0.9], [0.9, 0.1]))
    embeddings = np.column_stack([2 * labels - 1 + rng.normal(size=20_000), cue])
    weight, bias = calibration.shortcut_layer(embeddings, log_bias)
    logits = np.outer(embeddings[:, 0], [-0.5, 0.5]) + 0.3 * (log_bias - log_bias.mean(axis=0)) + [0.4, 0]
    ids = calibration.cells(log_bias, np.array([0.5, 0.5]), labels)
    amount, shifts = calibration.adjustments(logits, embeddings @ weight.T + bias, labels, ids, 3)
    assert (len(set(ids)), amount, shifts[1] - shifts[0]) == pytest.approx((4, 0.3, 0.4), abs=0.04)
