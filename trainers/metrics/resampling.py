"""The bootstrap: seeded resamples of whole clusters, as weights."""

import numpy as np

from trainers.metrics.bounds import Estimates
from trainers.metrics.truth import GroundTruth

RESAMPLES = 1000
# More clusters than this are put at random into this many bundles, which are as independent as the clusters are.
# The cost of a resample then no longer grows with the rows.
BUNDLES = 2048


class Resamples:
    """The same resamples for every figure and every model. Without clusters, each row is one.

    The methods take some `rows`, and in `cells` which of `count` figures each counts towards. A row may be repeated.
    """

    def __init__(self, truth: GroundTruth, count: int) -> None:
        rng = np.random.default_rng(0)
        self.count = count
        self.clustered = truth.clusters is not None
        self.cluster_of = np.arange(len(truth.labels))
        if truth.clusters is not None:
            self.cluster_of = np.unique(truth.clusters, return_inverse=True)[1]
        self.clusters = int(self.cluster_of.max()) + 1
        bundles = min(self.clusters, BUNDLES)
        self._bundle_of = (rng.permutation(self.clusters) % bundles)[self.cluster_of]
        draws = rng.integers(bundles, size=(count, bundles)) + bundles * np.arange(count)[:, None]
        times = np.bincount(draws.ravel(), minlength=draws.size)  # that each resample draws each bundle
        self._weights = times.reshape(count, bundles).astype(np.float32)

    def totals(self, rows: np.ndarray, cells: np.ndarray, count: int, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of each cell's values, or the number of its rows, in each resample: (count, resamples)."""
        bundles = self._weights.shape[1]
        sums = np.bincount(cells.astype(np.int64) * bundles + self._bundle_of[rows], values, count * bundles)
        return np.asarray(sums.reshape(count, bundles).astype(np.float32) @ self._weights.T, dtype=np.float64)

    def clustering(self, rows: np.ndarray, cells: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, how many equal clusters its rows are worth, and the share of them in a large cluster.

        That is the largest, up to twice one of the equal ones: a single giant should not swamp many small clusters.
        """
        sizes = np.maximum(np.bincount(cells, minlength=count), 1).astype(float)
        if not self.clustered:
            return sizes, 1 / sizes
        keys, parts = np.unique(cells.astype(np.int64) * self.clusters + self.cluster_of[rows], return_counts=True)
        worth = sizes**2 / np.maximum(np.bincount(keys // self.clusters, parts**2, count), 1)
        largest = np.ones(count, np.int64)
        np.maximum.at(largest, keys // self.clusters, parts)
        return worth, np.minimum(largest / sizes, 2 / worth)

    def means(self, rows: np.ndarray, cells: np.ndarray, count: int, values: np.ndarray) -> Estimates:
        """The mean of each cell's values, which lie between 0 and 1."""
        sizes = np.bincount(cells, minlength=count)
        with np.errstate(invalid="ignore"):
            means = np.bincount(cells, values, count) / sizes
        # A resample without any of a cell's rows has no error in it.
        errors = self.totals(rows, cells, count, values - means[cells]) / np.maximum(self.totals(rows, cells, count), 1)
        return Estimates(means, errors, *self.clustering(rows, cells, count), np.maximum(sizes, 1))

    def mean(self, rows: np.ndarray, values: np.ndarray) -> Estimates:
        return self.means(rows, np.zeros(len(rows), np.int64), 1, values)
