"""One value of a column, or several."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import log, perm

import numpy as np
from scipy import sparse

from detection.slices.candidates.base import Candidate, Features, size_price
from detection.slices.rules import Values
from detection.slices.scope import Scope

LEAST_ROWS = 3
MOST_MATCHED = 50  # values of a column that is compared within clusters


def one_hot(ids: np.ndarray, width: int) -> sparse.csr_array:
    """(rows, width). A row whose id is negative stays empty."""
    rows = np.flatnonzero(ids >= 0).astype(np.int32)
    return sparse.csr_array(
        (np.ones(len(rows), dtype=np.float32), (rows, ids[rows].astype(np.int32))), (len(ids), width)
    )


class ValueScreen:
    def __init__(self, column: str, values: Sequence[str], presence: sparse.csr_array, scope: Scope) -> None:
        self.column, self.values = column, values
        self.features = Features(presence, scope, LEAST_ROWS)

    def rule(self, features: np.ndarray) -> Values:
        return Values(self.column, tuple(self.values[i] for i in self.features.ids[self.features.by_errors(features)]))

    def propose(self) -> Iterator[Candidate]:
        if len(self.features):
            prices = np.full(len(self.features), np.log(len(self.features)))
            members, price, margin = self.features.grow(prices, self.features.tally().margins(prices))
            yield Candidate(partial(self.rule, members), self.features.positions(members), price, margin)


class MatchedValueScreen:
    """Values that differ within clusters, as the languages of one sentence do, or the identities of one template.

    Compared there, the rest of a cluster is the control, and how hard each cluster is drops out.
    """

    def __init__(self, column: str, values: Sequence[str], ids: np.ndarray, scope: Scope) -> None:
        self.column, self.values, self.ids, self.scope = column, values, ids[scope.rows], scope
        clusters = scope.clusterings[0]
        mixed = np.bincount(clusters, self.ids != self.ids[np.searchsorted(clusters, clusters)]) > 0
        self.applies = 1 < len(values) <= MOST_MATCHED and mixed[clusters].mean() >= 0.5

    def propose(self) -> Iterator[Candidate]:
        present = np.unique(self.ids)
        excess = np.bincount(self.ids, self.scope.wrong - self.scope.cluster_rates())[present]
        order = np.argsort(-excess / np.bincount(self.ids)[present], kind="stable")
        options = []
        for count in range(1, np.count_nonzero(excess > 0) + 1):
            chosen, price = present[order[:count]], log(perm(len(present), count)) + size_price(count)
            positions = np.flatnonzero(np.isin(self.ids, chosen))
            rule = partial(Values, self.column, tuple(self.values[i] for i in chosen))
            options.append(Candidate(rule, positions, price, self.scope.matched_surprise(positions) - price, True))
        yield from sorted(options, key=lambda each: -each.margin)[:1]
