"""Intervals for worst values and gaps, and for their differences between two models.

The lowest of several noisy figures is biased downwards, and no bootstrap of it is right when they are tied. So these
come from bounds on the single figures. One end needs only the bound of the figure that truly is the worst. The other
needs bounds that hold at once (Bonferroni's), for those figures that could be the worst.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trainers.metrics.bounds import TAIL, Estimates


@dataclass(frozen=True)
class Lowest:
    """The lowest of some figures. Of one figure, it is that figure."""

    figures: Estimates

    @property
    def value(self) -> float:
        return float(self.figures.values.min())

    def errors(self) -> np.ndarray:
        return np.asarray((self.figures.values[:, None] + self.figures.errors).min(axis=0) - self.value)

    @cached_property
    def _contenders(self) -> Estimates:
        at_once = self.figures.bounds(TAIL / len(self.figures.values))
        return self.figures.only(at_once.low <= at_once.high.min())

    def interval(self) -> tuple[float, float]:
        tail = TAIL / len(self._contenders.values)
        return self.figures.bounds().low.min(), self._contenders.bounds(tail).high.min()

    def least_lead(self, other: "Lowest") -> float:
        """A lower bound of this less the other: whichever of ours is the lowest, its largest lead over theirs."""
        tail = TAIL / len(other._contenders.values)
        leads = self._contenders.bounds(tail).least_leads(other._contenders.bounds(tail))
        return float(leads.max(axis=1).min())


@dataclass(frozen=True)
class Highest:
    """The highest of some figures."""

    complement: Lowest

    def errors(self) -> np.ndarray:
        return -self.complement.errors()

    def interval(self) -> tuple[float, float]:
        low, high = self.complement.interval()
        return 1 - high, 1 - low

    def least_lead(self, other: "Highest") -> float:
        return other.complement.least_lead(self.complement)


@dataclass(frozen=True)
class Gap:
    """The largest difference between two figures of one family."""

    figures: Estimates
    families: np.ndarray

    @property
    def value(self) -> float:
        return float(self._widest(self.figures.values))

    def errors(self) -> np.ndarray:
        return np.asarray(self._widest(self.figures.values[:, None] + self.figures.errors) - self.value)

    def _widest(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(np.max([np.ptp(values[self.families == f], axis=0) for f in set(self.families)], axis=0))

    def _least_leads(self, tail: float) -> np.ndarray:
        bounds = self.figures.bounds(tail)
        return bounds.least_leads(bounds)

    @cached_property
    def _contenders(self) -> np.ndarray:
        """A mask of the pairs, (higher, lower), that could be the furthest apart."""
        pairs = (self.families[:, None] == self.families) & ~np.eye(len(self.families), dtype=bool)
        low = self._least_leads(TAIL / pairs.sum())
        high = -low.T
        return np.asarray(pairs & (high >= max(low[pairs].max(), 0)))

    def interval(self) -> tuple[float, float]:
        pairs = self._contenders
        return max(self._least_leads(TAIL / pairs.sum())[pairs].max(), 0), -self._least_leads(TAIL).T[pairs].min()

    def least_lead(self, other: "Gap") -> float:
        """Our gap is at least our difference in their widest pair, and at least its own lower bound."""
        changes = self.figures.bounds().minus(other.figures.bounds())
        in_their_pair = changes.least_leads(changes)[other._contenders].min()
        return float(max(in_their_pair, self.interval()[0] - other.interval()[1]))
