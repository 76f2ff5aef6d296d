"""What the kinds of candidate share.

Every slice that could be proposed has a price, fixed before any error is seen: minus the log of its share of the
significance level. The shares add up to at most one, so a slice whose surprise passes its price and the level's is
significant however the search came to it (a weighted Bonferroni correction).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from detection.slices.rules import Rule
from detection.slices.scope import Scope
from detection.slices.significance import rough_surprise

LARGEST_SHARE = 0.75  # of its scope. Of a larger slice, the story is that the other rows are easy.
FINALISTS = 2  # that one screen proposes for the exact test
_MOST_MEMBERS, _SHORTLIST, _PATIENCE = 60, 400, 8


class Candidate(NamedTuple):
    rule: Callable[[], Rule]  # most are never needed
    positions: np.ndarray  # in its scope
    price: float  # among the slices of its screen
    margin: float  # its rough surprise, less that price
    is_matched: bool = False  # whether it is tested within clusters, as the margin was


class Screen(Protocol):
    """One kind of slice, of one column, in one scope."""

    def propose(self) -> Iterator[Candidate]:
        """The most promising slices, given the scope's strata as they are now."""


@dataclass(frozen=True)
class Tally:
    """For each of some slices: its units, their errors, the errors that its strata predict, and its share."""

    values: np.ndarray  # (4, slices), or (4,)

    def margins(self, prices: np.ndarray | float) -> np.ndarray:
        size, errors, expected, share = self.values.reshape(4, -1)
        prices = np.broadcast_to(prices, size.shape)
        # Chi-squared bounds the log-likelihood ratio, and is far cheaper. A slice far below its price is not tested.
        variance = expected * (1 - expected / np.maximum(size, 1e-9)) * (1 - share)
        hopeful = (errors - 0.5 > expected) & ((errors - expected) ** 2 > variance * prices / 3)
        own = np.flatnonzero(hopeful & (share <= LARGEST_SHARE))
        margins = -prices.astype(np.float64)
        margins[own] += rough_surprise(size[own], errors[own], expected[own], share[own])
        return margins


class Features:
    """Sets of rows that slices are built from, such as the rows with each word, within one scope."""

    def __init__(self, presence: sparse.csr_array, scope: Scope, least_rows: int = 1, in_scope: bool = False) -> None:
        """`presence` has all the rows or, if `in_scope`, those of the scope in its order."""
        own = presence if in_scope else presence[scope.rows]
        self.scope = scope
        self.ids = np.flatnonzero(np.bincount(own.indices, minlength=own.shape[1]) >= least_rows)  # in `presence`
        self.matrix = (own if len(self.ids) == own.shape[1] else own[:, self.ids]).tocsc()  # (positions, features)
        del own
        self.rows = np.diff(self.matrix.indptr)
        self._shares = scope.weights @ self.matrix / scope.units
        self.matrix.data = _unit_shares(self.matrix, scope.clusterings[0])
        self._counts = [np.ones(len(scope), dtype=np.float32) @ self.matrix, scope.wrong @ self.matrix]

    def __len__(self) -> int:
        return len(self.ids)

    def tally(self) -> Tally:
        return Tally(np.array([*self._counts, self.scope.expected @ self.matrix, self._shares], dtype=np.float64))

    def positions(self, features: np.ndarray | list[int]) -> np.ndarray:
        """The rows that have any of these features."""
        has, starts = np.zeros(len(self.scope), dtype=bool), self.matrix.indptr
        for feature in features:
            has[self.matrix.indices[starts[feature] : starts[feature + 1]]] = True
        return np.flatnonzero(has)

    def by_errors(self, features: np.ndarray) -> np.ndarray:
        """The features, first those with the most errors above the scope's rate."""
        size, errors = self._counts[0][features], self._counts[1][features]
        return features[np.argsort(size * self.scope.wrong.mean() - errors, kind="stable")]

    def grow(self, prices: np.ndarray, promise: np.ndarray) -> tuple[np.ndarray, float, float]:
        """The best union that adding one feature at a time reaches, with its price and its margin.

        `prices` are those of the single features, and infinite for one that may not join. Those of the most `promise`
        are tried.
        """
        shortlist = best(np.where(np.isfinite(prices), promise, -np.inf), _SHORTLIST)
        scope, matrix, own_prices = self.scope, self.matrix[:, shortlist], prices[shortlist]
        by_row = matrix.tocsr()
        columns = np.column_stack([np.ones(len(scope)), scope.wrong, scope.expected, scope.weights / scope.units])
        left = self.tally().values[:, shortlist]  # of each feature's rows that are not yet in the union
        covered, total = np.zeros(len(scope), dtype=bool), np.zeros((4, 1))

        def cover(positions: np.ndarray) -> None:
            new = positions[~covered[positions]]
            covered[new], block = True, by_row[new]
            left[:3] -= (block.T @ columns[new, :3]).T
            left[3] -= (block != 0).T @ columns[new, 3]
            inside = np.flatnonzero(covered)
            total[:, 0] = [*(scope.weights_within(inside) @ columns[inside, :3]), columns[inside, 3].sum()]

        members, paid, kept = list[int](), 0.0, (0, size_price(1), -np.inf)
        while len(members) < min(len(shortlist), _MOST_MEMBERS, kept[0] + _PATIENCE):
            next_prices = paid + own_prices + size_price(len(members) + 1)
            options = Tally(total + np.maximum(left, 0)).margins(next_prices)
            options[members] = -np.inf
            members.append(pick := int(options.argmax()))
            paid += own_prices[pick]
            cover(matrix.indices[matrix.indptr[pick] : matrix.indptr[pick + 1]])
            if (margin := float(Tally(total).margins(next_prices[pick])[0])) > kept[2]:
                kept = (len(members), float(next_prices[pick]), margin)
        return shortlist[members[: kept[0]]], kept[1], kept[2]


def size_price(count: int) -> float:
    """What a set costs beside its members. Sets of this size get 1 / (count (count + 1)) of the level, in any order."""
    return float(np.log(count * (count + 1)) - np.log(np.arange(1, count + 1)).sum())


def rank_prices(scores: np.ndarray) -> np.ndarray:
    """Half of the level is shared equally, and half as 1 / rank, with the highest score first."""
    ranks = np.empty(len(scores))
    ranks[np.argsort(-scores, kind="stable")] = np.arange(1, len(scores) + 1)
    return np.asarray(-np.log(0.5 / max(len(scores), 1) + 0.5 / ranks / (1 / ranks).sum()))


def best(margins: np.ndarray, count: int = FINALISTS) -> np.ndarray:
    """The positions of the highest finite margins, in order."""
    top = np.argpartition(-margins, count)[:count] if len(margins) > count else np.arange(len(margins))
    top = np.sort(top[np.isfinite(margins[top])])
    return np.asarray(top[np.argsort(-margins[top], kind="stable")])


def _unit_shares(matrix: sparse.csc_array, clusters: np.ndarray) -> np.ndarray:
    """For each entry, one over the entries of its column and cluster. Those are adjacent, as rows are sorted so."""
    own = clusters.astype(np.int32)[matrix.indices]
    begins = np.ones(len(own) + 1, dtype=bool)
    begins[1:-1] = own[1:] != own[:-1]
    begins[matrix.indptr] = True
    lengths = np.diff(np.flatnonzero(begins))
    return np.repeat((1 / lengths).astype(np.float32), lengths)
