"""Linear models on the TF-IDF of words and word pairs, for one text or two, in any script."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils import murmurhash3_32

from detection.slices.text import TokenizedColumn, presence_matrix

MAX_WEIGHTS = 5_000_000  # features times classes
BUCKETS = 2**20  # that words and pairs are hashed into
OVERLAP_BINS = 10


def term_features(columns: Sequence[TokenizedColumn]) -> sparse.csr_array:
    """Each text's own words and word pairs. Of two texts, also how far each covers the other."""
    blocks = [_terms(column) for column in columns]
    if len(blocks) == 2:
        shared = blocks[0].multiply(blocks[1]).tocsr()
        sizes = [np.maximum(np.diff(each.indptr), 1) for each in blocks]
        # A sentence's length of weight, or one feature would count for nothing beside the words.
        blocks += [_in_bins(np.diff(shared.indptr) / size) * 8 for size in sizes]
    return sparse.csr_array(sparse.hstack(blocks, format="csr", dtype=np.float32))


@dataclass(frozen=True)
class LinearModel:
    """A classifier of `term_features`. With nothing to learn from, it answers with the classes' shares."""

    shares: np.ndarray  # (classes,): of the training rows
    used: np.ndarray  # the features that it reads
    weighting: TfidfTransformer | None = None
    estimator: Any = None

    def probabilities(self, features: sparse.csr_array) -> np.ndarray:
        """(rows, classes). A class that no training row has gets 0."""
        if self.weighting is None or not features.shape[0]:
            return np.tile(self.shares, (features.shape[0], 1))
        probabilities = np.zeros((features.shape[0], len(self.shares)))
        weighted = self.weighting.transform(features[:, self.used])
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(weighted)
        return probabilities


def fit_linear(
    features: sparse.csr_array, labels: np.ndarray, classes: int, estimator: Any, min_rows: int = 2
) -> LinearModel:
    """Fits a scikit-learn classifier on the commonest of the features that `min_rows` rows have."""
    counts = np.bincount(features.indices, minlength=features.shape[1])
    used = np.flatnonzero(counts >= min_rows)
    used = np.sort(used[np.argsort(-counts[used], kind="stable")[: MAX_WEIGHTS // classes]])
    shares = np.bincount(labels, minlength=classes) / len(labels)
    if not len(used) or np.count_nonzero(shares) < 2:
        return LinearModel(shares, used)
    weighting = TfidfTransformer()
    return LinearModel(shares, used, weighting, estimator.fit(weighting.fit_transform(features[:, used]), labels))


def _terms(column: TokenizedColumn) -> sparse.csr_array:
    hashes = np.array([murmurhash3_32(token.encode(errors="replace"), positive=True) for token in column.vocabulary])
    words = hashes.astype(np.int64)[column.ids]
    before = np.roll(words, 1)
    before[column.starts[:-1][np.diff(column.starts) > 0]] = 0  # a text's first word pairs with its start
    terms = np.column_stack([words, before * 1_000_003 + words + 1]).ravel() % BUCKETS
    return presence_matrix(terms, column.starts * 2, BUCKETS)


def _in_bins(shares: np.ndarray) -> sparse.csr_array:
    return presence_matrix((shares * OVERLAP_BINS).astype(np.int64), np.arange(len(shares) + 1), OVERLAP_BINS + 1)
