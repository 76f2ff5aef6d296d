"""The rows within which slices are searched: all of them, or one class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from detection.slices.significance import stratified_surprise

LEAST_ODDS_RATIO = 1.5  # of an error in a slice. With enough rows, any difference is significant.

# A cluster that is both in a slice and outside it is its own control, so its other rows may count for more than one.
# The variance allows for up to 1 + 2 * (units outside) / (units inside).
_MOST_CONTROLS = 3


class Tested(NamedTuple):
    """A slice against the scope's other rows of the same strata. All is counted in units."""

    surprise: float
    units: float
    error_rate: float
    rest_error_rate: float

    @property
    def matters(self) -> bool:
        own, rest = self.error_rate, self.rest_error_rate
        return own > rest and own * (1 - rest) >= LEAST_ODDS_RATIO * rest * (1 - own)


class Scope:
    """Rows, their errors, and what is already known about those.

    A stratum is the rows of one class that lie in the same earlier findings, and a slice is only compared within
    strata. Rows of one cluster count as one unit together. Positions are among `rows`, which are sorted by cluster.
    """

    def __init__(
        self, label: int | None, labels: np.ndarray, wrong: np.ndarray, clusterings: Sequence[np.ndarray]
    ) -> None:
        """`clusterings` each have an id for every row. The first has the largest clusters."""
        rows = np.arange(len(labels)) if label is None else np.flatnonzero(labels == label)
        self.label = label
        self.rows = rows[np.argsort(clusterings[0][rows], kind="stable")]
        self.labels = labels[self.rows]
        self.wrong = wrong[self.rows].astype(np.float32)
        self.clusterings = [pd.factorize(each[self.rows])[0] for each in clusterings]
        self._sizes = [np.bincount(each) for each in self.clusterings]
        self.weights = self.weights_within(np.arange(len(rows))).astype(np.float32)
        self.units = float(self.weights.sum(dtype=np.float64))
        self.stratify(labels)

    def __len__(self) -> int:
        return len(self.rows)

    def stratify(self, strata: np.ndarray) -> None:
        """`strata` has an id for each of all the rows."""
        self.strata = pd.factorize(strata[self.rows])[0]
        rates = np.bincount(self.strata, self.weights * self.wrong) / np.bincount(self.strata, self.weights)
        self.expected = rates[self.strata].astype(np.float32)

    def rates_without(self, inside: np.ndarray) -> np.ndarray:
        """For each row, the error rate of its stratum without the rows of a mask. It is never 0 or 1."""
        outside = self.weights * ~inside
        rates = (np.bincount(self.strata, outside * self.wrong) + 0.5) / (np.bincount(self.strata, outside) + 1)
        return np.asarray(rates[self.strata])

    def weights_within(self, positions: np.ndarray) -> np.ndarray:
        """For each of these rows, its share of the one unit that its cluster makes among them."""
        sizes = [np.bincount(each[positions])[each[positions]] for each in self.clusterings]
        return np.asarray(1 / np.max(sizes, axis=0))

    def test(self, positions: np.ndarray) -> Tested:
        inside, outside = self.weights_within(positions), np.ones(len(self))
        for ids, sizes in zip(self.clusterings, self._sizes, strict=True):
            within = np.bincount(ids[positions], minlength=len(sizes))
            others = sizes - within
            most = min(_MOST_CONTROLS, 1 + 2 * int(np.count_nonzero(others)) / max(int(np.count_nonzero(within)), 1))
            units = np.where(within > 0, np.clip(others / np.maximum(within, 1), 1, most), 1)
            outside = np.minimum(outside, (units / np.maximum(others, 1))[ids])
        outside[positions] = 0

        rest, rest_errors = np.bincount(self.strata, outside), np.bincount(self.strata, outside * self.wrong)
        size = np.bincount(self.strata[positions], inside, len(rest))
        errors = np.bincount(self.strata[positions], inside * self.wrong[positions], len(rest))
        if not (compared := (rest > 0) & (size > 0)).any():
            return Tested(0.0, float(size.sum()), 0.0, 0.0)
        own, theirs = size[compared], rest_errors[compared] / rest[compared]
        return Tested(
            stratified_surprise(size, errors, rest, rest_errors),
            float(size.sum()),
            float(errors[compared].sum() / own.sum()),
            float(own @ theirs / own.sum()),
        )

    def _cells(self) -> np.ndarray:
        """An id for the rows of one cluster and stratum."""
        return np.asarray(pd.factorize(self.clusterings[0] * (self.strata.max() + 1) + self.strata)[0])

    def cluster_rates(self) -> np.ndarray:
        """For each row, the error rate among the rows of its cluster and stratum."""
        cells = self._cells()
        return np.asarray((np.bincount(cells, self.wrong) / np.bincount(cells))[cells])

    def matched_surprise(self, positions: np.ndarray) -> float:
        """The Cochran-Mantel-Haenszel test within clusters, with the variance over clusters if that is larger."""
        cells = self._cells()
        rows, own = np.bincount(cells), np.bincount(cells[positions], minlength=cells.max() + 1)
        rates = np.bincount(cells, self.wrong) / rows
        by_chance = (own * (rows - own) * rates * (1 - rates) / np.maximum(rows - 1, 1)).sum()
        excess = (self.wrong - rates[cells])[positions]
        seen = max((np.bincount(each[positions], excess) ** 2).sum() for each in self.clusterings)
        return float(-log_ndtr(-max(excess.sum() - 0.5, 0) / np.sqrt(max(by_chance, seen, 1e-9))))
