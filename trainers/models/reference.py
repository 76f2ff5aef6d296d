"""The reference that a model has to beat: logistic regression on the TF-IDF of words and word pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from detection.slices.text import TokenizedColumn
from trainers.models.logistic import Logistic
from trainers.models.tfidf import LinearModel, fit_linear, term_features

Texts = Sequence[Sequence[str]]  # one list for each text column

C_VALUES = (1.0, 5.0, 25.0)  # the inverse of the penalty, as in scikit-learn
# These bound time and memory. Beyond them, it is fitted on a sample of the rows.
MAX_ROWS = 200_000
MAX_CHARACTERS = 25_000_000  # counted in bytes, since a Chinese character is a word and takes as long
MAX_WORK = 500_000_000  # characters times classes
MAX_CELLS = 20_000_000  # rows times classes
MAX_TEXT = 10_000  # characters that are read of one text
FIT_BUDGET = 8e9  # multiplications for each penalty, which take about ten seconds
FEW_ROWS = 2_000  # up to which a word of a single row is worth a weight


@dataclass(frozen=True)
class Reference:
    """A fitted reference."""

    model: LinearModel
    c: float
    rows: int  # that it was fitted on

    def probabilities(self, texts: Texts) -> np.ndarray:
        """(rows, classes)."""
        # In parts, so that memory does not grow with the text.
        ends = np.flatnonzero(np.diff(np.cumsum(_lengths(texts)) // (MAX_CHARACTERS // 10))) + 1
        parts = np.split(np.arange(len(texts[0])), ends)
        return np.concatenate([self.model.probabilities(_features(texts, rows)) for rows in parts])


def fit_reference(
    texts: Texts, labels: np.ndarray, classes: int, validation_texts: Texts, validation_labels: np.ndarray
) -> Reference:
    """Fits on the training rows. The penalty is weakened for as long as validation accuracy does not fall."""
    rows, checked = _sample(texts, classes), _sample(validation_texts, classes)
    features, validation = _features(texts, rows), _features(validation_texts, checked)
    fitted: list[Reference] = []
    best, weights = 0.0, None
    for c in C_VALUES:
        estimator = Logistic(c, FIT_BUDGET, weights)
        model = fit_linear(features, labels[rows], classes, estimator, min_rows=1 if len(rows) <= FEW_ROWS else 2)
        right = np.sum(model.probabilities(validation).argmax(axis=1) == validation_labels[checked])
        if right < best:
            break
        fitted, best, weights = [Reference(model, c, len(rows))], right, estimator.weights
    return fitted[0]


def _sample(texts: Texts, classes: int) -> np.ndarray:
    order = np.random.RandomState(0).permutation(len(texts[0]))[: min(MAX_ROWS, MAX_CELLS // classes)]
    fitting = np.cumsum(_lengths(texts)[order]) <= min(MAX_CHARACTERS, MAX_WORK // classes)
    return np.sort(order[: max(1, fitting.sum())])


def _lengths(texts: Texts) -> np.ndarray:
    return np.asarray(
        np.sum([[len(text[:MAX_TEXT].encode(errors="replace")) for text in each] for each in texts], axis=0)
    )


def _features(texts: Texts, rows: np.ndarray) -> sparse.csr_array:
    return term_features([TokenizedColumn([column[row][:MAX_TEXT] for row in rows.tolist()]) for column in texts])
