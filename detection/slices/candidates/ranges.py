"""Ranges of a number: of a column, or of a trait of the text."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from detection.slices.candidates.base import Candidate, Features, Tally, best
from detection.slices.candidates.values import one_hot
from detection.slices.rules import Rule
from detection.slices.scope import Scope

MOST_BINS, ROWS_IN_BIN = 200, 10


class Binned(NamedTuple):
    edges: np.ndarray  # bin i has the values from edges[i - 1] to under edges[i]
    presence: sparse.csr_array  # (rows, bins)


def binned(values: np.ndarray, whole: bool = False) -> Binned:
    """Cuts at many quantiles, each moved to a round number nearby, unless the values are `whole`, as dates are."""
    known = np.sort(values[np.isfinite(values)])
    count = min(MOST_BINS, max(len(known) // ROWS_IN_BIN, 2))
    edges, slack = set(), len(known) / count / 2
    for place in (np.arange(1, count) * len(known) / count).astype(int) if len(known) else ():
        # A value that many rows share may be a bin of its own, so there is a cut on each side of it.
        for at in (np.searchsorted(known, known[place], side) for side in ("left", "right")):
            if 0 < at < len(known):
                low, high = known[max(int(at - slack), 0)], known[min(int(at + slack), len(known) - 1)]
                low, high = min(low, known[at - 1]), max(high, known[at])
                edges.add(float(known[at]) if whole else roundest(float(low), float(high)))
    cuts = np.array(sorted(edges))
    return Binned(
        cuts, one_hot(np.where(np.isfinite(values), np.searchsorted(cuts, values, "right"), -1), len(cuts) + 1)
    )


def roundest(below: float, above: float) -> float:
    """The number with the fewest digits that is more than `below`, and at most `above`."""
    if below < 0 <= above:
        return 0.0
    rounded = (float(f"{value:.{digits}e}") for digits in range(17) for value in (below / 2 + above / 2, above))
    return next(each for each in rounded if below < each <= above)


@cache
def _spans(bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first bin, the bin after the last, and the price of every range. Those with one end get half of the level."""
    starts, ends = np.triu_indices(bins + 1, 1)
    is_tail = (starts == 0) | (ends == bins)
    return starts, ends, np.log(2 * np.where(is_tail, is_tail.sum(), (~is_tail).sum()))


class RangeScreen:
    def __init__(self, rule: Callable[[float | None, float | None], Rule], bins: Binned, scope: Scope) -> None:
        self._rule, self.edges = rule, bins.edges
        self.features = Features(bins.presence, scope)

    def rule(self, start: int, end: int) -> Rule:
        ids, edges = self.features.ids, self.edges
        at_least = float(edges[ids[start] - 1]) if start else None
        return self._rule(at_least, float(edges[ids[end - 1]]) if end < len(ids) else None)

    def propose(self) -> Iterator[Candidate]:
        if len(self.features) < 2:
            return
        sums = np.pad(np.cumsum(self.features.tally().values, axis=1), [(0, 0), (1, 0)])
        starts, ends, prices = _spans(len(self.features))
        margins = Tally(sums[:, ends] - sums[:, starts]).margins(prices)
        margins[len(self.features) - 1] = -np.inf  # all the bins: the rows that are not blank
        for one in best(margins, 1):
            positions = self.features.positions(np.arange(starts[one], ends[one]))
            yield Candidate(partial(self.rule, starts[one], ends[one]), positions, prices[one], margins[one])
