"""Confidence bounds for figures between 0 and 1, and for their differences.

A percentile interval has no width when a small group is all right, and is too narrow with few clusters. So the
resamples give only variances and correlations. The bounds are Clopper and Pearson's, at the number of independent
rows that would have that variance (Korn and Graubard, 1998).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

TAIL = 0.025  # on each side of a 95% interval
# Every variance counts one more large cluster, all right or all wrong at even odds. Without it, clusters that happen
# to agree would pass for many independent rows.
_COIN_VARIANCE = 0.25


class Estimates(NamedTuple):
    """Some figures, and how they vary between resamples."""

    values: np.ndarray  # (figures,); NaN is undefined
    errors: np.ndarray  # (figures, resamples): the figure in a resample, less its value
    clusters: np.ndarray  # (figures,): how many equal clusters its rows are worth (Kish's effective number)
    large: np.ndarray  # (figures,): the share of its rows that a large cluster has
    most: np.ndarray  # (figures,): the most independent rows that it could be worth

    @classmethod
    def joined(cls, parts: Sequence["Estimates"]) -> "Estimates":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, figures: np.ndarray) -> "Estimates":
        return Estimates(*(field[figures] for field in self))

    def complement(self) -> "Estimates":
        return self._replace(values=1 - self.values, errors=-self.errors)

    def sizes(self) -> np.ndarray:
        """The effective number of rows. For a share of rows without clusters, it is their number."""
        spread = self.values * (1 - self.values) + _COIN_VARIANCE * self.large
        variance = self.errors.var(axis=1) + _COIN_VARIANCE * self.large**2
        return np.asarray(np.clip(spread / variance, self.clusters, self.most))

    def bounds(self, tail: float = TAIL) -> "Bounds":
        """Bounds that each miss with a probability of `tail`."""
        values, sizes = self.values, self.sizes()
        down, up = (
            np.where(share <= 0, 0, share - special.betaincinv(share * sizes, (1 - share) * sizes + 1, tail))
            for share in (values, 1 - values)
        )
        return Bounds(values, down, up, self.errors, _COIN_VARIANCE * self.large**2)


class Bounds(NamedTuple):
    """Figures with their margins. Those of a difference are recovered from its terms' (Zou and Donner, 2008)."""

    values: np.ndarray
    down: np.ndarray
    up: np.ndarray
    errors: np.ndarray
    unseen: np.ndarray  # variance that the resamples do not show, and that is shared with no other figure

    @property
    def low(self) -> np.ndarray:
        return np.asarray(self.values - self.down)

    @property
    def high(self) -> np.ndarray:
        return np.asarray(self.values + self.up)

    def minus(self, other: "Bounds") -> "Bounds":
        """Each figure less the other's in the same position."""
        correlation = (self._standardised() * other._standardised()).sum(axis=1)
        return Bounds(
            self.values - other.values,
            _combined(self.down, other.up, correlation),
            _combined(self.up, other.down, correlation),
            self.errors - other.errors,
            self.unseen + other.unseen,
        )

    def least_leads(self, other: "Bounds") -> np.ndarray:
        """Lower bounds, (figures, the other's figures), of each figure less each of the other's."""
        correlation = self._standardised() @ other._standardised().T
        return np.asarray(self.values[:, None] - other.values - _combined(self.down[:, None], other.up, correlation))

    def _standardised(self) -> np.ndarray:
        scale = np.sqrt((self.errors.var(axis=1) + self.unseen) * self.errors.shape[1])
        return np.asarray((self.errors - self.errors.mean(axis=1, keepdims=True)) / scale[:, None])


def _combined(first: np.ndarray, second: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.maximum(first**2 + second**2 - 2 * correlation * first * second, 0)))


def around(value: float | None, low: float, high: float, least: float = 0.0) -> list[float] | None:
    """An interval for JSON: within the figure's range, and holding its value in spite of rounding."""
    if value is None:
        return None
    return [min(max(float(low), least), value), max(min(float(high), 1.0), value)]
