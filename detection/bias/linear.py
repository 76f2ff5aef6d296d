"""Bias models that need no network: counts by attribute, and logistic regression on all the words of a text."""

import warnings

import numpy as np
from scipy import sparse

MAX_WEIGHTS = 1_000_000  # words times classes
FLOOR = 1e-4  # of a probability, so that a class that one fold lacks has a finite logarithm


def by_attribute(attributes: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """log P(class | attribute) for each row, from the counts of the other rows, plus 1. The last may have no label."""
    ids, rows = np.unique(attributes, return_inverse=True)[1], len(labels)
    counts = np.ones((ids.max() + 1, classes))
    np.add.at(counts, (ids[:rows], labels), 1)
    others = counts[ids]
    others[np.arange(rows), labels] -= 1
    return np.asarray(np.log(others / others.sum(axis=1, keepdims=True)))


def by_all_words(
    presence: sparse.csr_array,
    labels: np.ndarray,
    classes: int,
    folds: np.ndarray,
    more: sparse.csr_array | None = None,
) -> np.ndarray:
    """Each row's log-probabilities, from a model of the other folds. Rows of `more` follow, under the folds' mean."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.linear_model import LogisticRegression

    counts = np.bincount(presence.indices, minlength=presence.shape[1])
    used = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts > 1), MAX_WEIGHTS // classes)]
    rows = presence if more is None else sparse.csr_array(sparse.vstack([presence, more], format="csr"))
    features = TfidfTransformer().fit(presence[:, used]).transform(rows[:, used]) if len(used) else None
    scored, extra = np.zeros((rows.shape[0], classes)), np.arange(len(labels), rows.shape[0])
    for fold in (numbers := np.unique(folds)):
        seen, held = np.flatnonzero(folds != fold), np.r_[np.flatnonzero(folds == fold), extra]
        if features is None or len(np.unique(labels[seen])) < 2:
            scored[held] += (np.bincount(labels[seen], minlength=classes) + 1) / (len(seen) + classes)
            continue
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(max_iter=50, tol=1e-3).fit(features[seen], labels[seen])
        scored[np.ix_(held, model.classes_)] += model.predict_proba(features[held])
    scored[extra] /= len(numbers)
    return np.asarray(np.log((scored + FLOOR) / (1 + classes * FLOOR)))
