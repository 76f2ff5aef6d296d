"""Logistic regression on the presence of a few words, fitted on the distinct patterns of them."""

import numpy as np
from scipy import optimize
from scipy.special import log_softmax

RIDGE = 1.0  # on the words' weights, so that a word with no counter-example still leaves other classes a chance


def fit(present: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """The weights, (1 + words, classes), of which the first row is the intercept. `present` is (rows, words)."""
    patterns, ids = distinct_rows(present)
    counts = np.zeros((len(patterns), classes))
    np.add.at(counts, (ids, labels), 1)
    counts[counts.sum(axis=1).argmax()] += 1 / classes  # keeps the intercept of an absent class finite
    features, totals = np.column_stack([np.ones(len(patterns)), patterns]), counts.sum(axis=1, keepdims=True)
    ridge = np.r_[0, np.full(present.shape[1], RIDGE)][:, None]
    scale = 1 / np.sqrt(features.T @ totals + ridge)  # rare and common words then converge together

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled.reshape(-1, classes) * scale
        log_p = log_softmax(features @ weights, axis=1)
        gradient = features.T @ (totals * np.exp(log_p) - counts) + ridge * weights
        return float((ridge * weights**2).sum() / 2 - (counts * log_p).sum()), (gradient * scale).ravel()

    found = optimize.minimize(loss, np.zeros(len(scale) * classes), jac=True, method="L-BFGS-B")
    return np.asarray(found.x.reshape(-1, classes) * scale)


def log_probabilities(weights: np.ndarray, present: np.ndarray) -> np.ndarray:
    return np.asarray(log_softmax(weights[0] + present @ weights[1:], axis=1))


def log_likelihood(present: np.ndarray, labels: np.ndarray, classes: int) -> float:
    """Of the labels, under the model that is fitted on them."""
    return float(log_probabilities(fit(present, labels, classes), present)[np.arange(len(labels)), labels].sum())


def out_of_fold(present: np.ndarray, labels: np.ndarray, classes: int, folds: np.ndarray) -> np.ndarray:
    """Each row's log-probabilities, from a model that was fitted on the other folds."""
    scored = np.empty((len(labels), classes))
    for held in (folds == fold for fold in np.unique(folds)):
        scored[held] = log_probabilities(fit(present[~held], labels[~held], classes), present[held])
    return scored


def best_scale(logits: np.ndarray, labels: np.ndarray) -> float:
    """The factor, from 0 to 1, under which these logits give the labels the highest likelihood."""

    def loss(scale: float) -> float:
        return float(-log_softmax(scale * logits, axis=1)[np.arange(len(labels)), labels].mean())

    return float(optimize.minimize_scalar(loss, bounds=(0, 1), method="bounded").x)


def distinct_rows(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of a mask, and the place of each row among them."""
    packed = np.ascontiguousarray(np.packbits(np.column_stack([present, np.ones(len(present), bool)]), axis=1))
    _, first, ids = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return present[first], ids
