"""One value of a column, or several."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from detection.slices.candidates.base import Candidate, Features
from detection.slices.rules import Values
from detection.slices.scope import Scope

LEAST_ROWS = 3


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
