"""PyPremise and SliceLine on the planted slices. Run this file to compare their settings on the development cases.

Both get the words, phrases and traits by which the slices were planted, the columns' values, and binned numbers.
"""

import argparse
import hashlib
import json
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import normalize

from benchmarks.discovery_data import TRAITS, Table, overlap, term_rows, trait_values
from benchmarks.planting import DEVELOPMENT, ENOUGH_OVERLAP, KINDS, TOP, Case, best_overlap, plans, plant

VERSION = 1  # of the features and the calls, in the key of a stored result
WIDTHS = (0.0125, 0.025, 0.05, 0.1, 0.2, 0.4)  # of a number's bins, as shares of the rows
CACHE = Path("runs/discovery_peers")
FEW_CLASSES = 10  # with more, no class has room for a planted slice


class Features(NamedTuple):
    """Yes-or-no features, those most tied to the errors first."""

    rows: sparse.csc_matrix  # (rows, features)
    sources: np.ndarray  # (features,): the same number for those of one column or trait


def _bins(values: np.ndarray) -> np.ndarray:
    """(rows, bins): bins of each width, half a width apart, so that one fits any range fairly well."""
    shares = [(low, min(1, low + width)) for width in WIDTHS for low in np.arange(0, 1 - width / 2, width / 2)]
    ends = np.nanquantile(values, shares, method="nearest")
    past_lowest = [[np.nextafter(np.nanmin(values), np.inf), np.inf]]  # such as "has a digit"
    low, high = np.unique(np.concatenate([ends, past_lowest]), axis=0).T
    return np.asarray((low <= values[:, None]) & (values[:, None] <= high))


def _scopes(table: Table) -> list[np.ndarray]:
    """Masks of all rows, and of each class."""
    labels = range(len(table.classes)) if len(table.classes) <= FEW_CLASSES else ()
    return [np.ones(len(table.labels), dtype=bool), *(table.labels == label for label in labels)]


def features_of(table: Table, wrong: np.ndarray) -> Features:
    """Their order is that of the highest z-score, over all rows or within a class."""
    texts = [tuple(column) for column in table.texts.values()]
    numbers = [*table.numbers.values(), *(trait_values(column, trait) for column in texts for trait in TRAITS)]
    numbers += [overlap(*texts)] if len(texts) == 2 else []
    blocks = [term_rows(column)[1] for column in texts]
    blocks += [sparse.csc_matrix(values[:, None] == np.unique(values)) for values in table.categories.values()]
    blocks += [sparse.csc_matrix(_bins(values)) for values in numbers]
    rows = sparse.hstack(blocks, format="csc", dtype=np.int32)
    sources = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    scores = []
    for scope in _scopes(table):
        sizes, errors, rate = scope @ rows, (scope & wrong) @ rows, wrong[scope].mean()
        scores.append((errors - rate * sizes) / np.sqrt(1 + rate * (1 - rate) * sizes * (1 - sizes / scope.sum())))
    order = np.argsort(-np.max(scores, axis=0), kind="stable")
    return Features(rows[:, order], sources[order])


@dataclass(frozen=True)
class SliceLine:
    alpha: float
    level: int
    support: float
    features: int  # It numbers a conjunction by a float with a base-3 digit for each, so past about 30 it loses some.

    def slices(self, table: Table, wrong: np.ndarray, features: Features) -> Iterator[np.ndarray]:
        from sliceline.slicefinder import Slicefinder

        columns = np.column_stack([table.labels, features.rows[:, : self.features].toarray()])
        finder = Slicefinder(self.alpha, TOP, self.level, self.support, verbose=False).fit(columns, wrong.astype(float))
        if len(finder.top_slices_):
            yield from map(np.flatnonzero, finder.transform(columns).T)


@dataclass(frozen=True)
class PyPremise:
    """It runs over all rows and within each class, since it seldom joins a class to a word by itself."""

    features: int
    neighbours: int  # how many like features it may join by "or", for which it needs vectors
    min_overlap: float = 1.0  # at its default of 0.3, a word is often lost in a conjunction with one of its phrases
    rank: str = "p-value"  # or "gain"

    def slices(self, table: Table, wrong: np.ndarray, features: Features) -> Iterator[np.ndarray]:
        from pypremise.core import Direction, Premise, PremiseInstance

        logging.getLogger("pypremise").setLevel(logging.ERROR)  # it warns when it finds nothing
        kept = features.rows[:, : self.features]
        # It fails on a row without features, so those get one of their own.
        kept = sparse.hstack([kept, sparse.csc_matrix(kept.getnnz(axis=1)[:, None] == 0)], format="csc")
        premise = plain = Premise(min_overlap=self.min_overlap)
        if self.neighbours:  # like features are of the same column, and occur in like rows
            meanings = normalize(TruncatedSVD(8, random_state=0).fit_transform(normalize(kept.T)))
            sources = np.append(features.sources[: self.features], -1)
            vectors = np.column_stack([meanings, sources[:, None] == np.unique(sources)])
            by_feature = dict(enumerate(vectors))
            premise = Premise(None, by_feature, vectors.shape[1], self.neighbours, min_overlap=self.min_overlap)
        lists, found = kept.tolil().rows, []
        for scope in _scopes(table):
            instances = [PremiseInstance(lists[row], Direction(int(not wrong[row]))) for row in np.flatnonzero(scope)]
            try:
                patterns = premise.find_patterns(instances)
            except Exception:  # the library's only kind
                print("PyPremise stopped at an assertion of its own. It is run again without vectors.", flush=True)
                patterns = plain.find_patterns(instances)
            for each in patterns:
                if each.direction == Direction.GROUP_0:  # towards the wrong rows
                    # The library swaps these two. For both, the lowest is the best.
                    order = each.mdl_gain if self.rank == "p-value" else each.fisher_value
                    found.append((order, each.pattern.clauses, scope))
        for _, clauses, scope in sorted(found, key=lambda each: each[0]):
            yield np.flatnonzero(np.all([scope, *(kept[:, clause].getnnz(axis=1) for clause in clauses)], axis=0))


Peer = SliceLine | PyPremise
TUNED: dict[str, Peer] = {"PyPremise": PyPremise(8, 5), "SliceLine": SliceLine(0.98, 2, 0.005, 12)}
TRIED: list[Peer] = [
    *(SliceLine(alpha, 2, 0.005, 12) for alpha in (0.6, 0.9, 0.95, 0.98, 0.99, 0.995)),
    SliceLine(0.99, 2, 0.01, 12),
    SliceLine(0.99, 1, 0.005, 28),
    SliceLine(0.99, 3, 0.005, 8),
    PyPremise(16, 0),
    PyPremise(8, 5),
]


def peer_overlaps(case: Case, peers: list[Peer], cache: Path) -> list[float]:
    """Each one's best overlap. It is stored under a hash of the case and the settings."""
    wrong, features, overlaps = case.predictions != case.table.labels, None, []
    for peer in peers:
        key = hashlib.sha256(f"{VERSION} {peer} {case.name}".encode() + wrong.tobytes() + case.planted.tobytes())
        if not (path := cache / f"{key.hexdigest()[:20]}.json").exists():
            features = features or features_of(case.table, wrong)
            started = time.monotonic()
            best = best_overlap(case.planted, peer.slices(case.table, wrong, features))
            record = {"peer": repr(peer), "case": case.plan, "overlap": best, "seconds": time.monotonic() - started}
            cache.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(record))
        overlaps.append(json.loads(path.read_text())["overlap"])
    return overlaps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--cache", type=Path, default=CACHE, help="where each case's result is kept")
    given, chosen = parser.parse_args(), plans(DEVELOPMENT)
    found = np.array([peer_overlaps(plant(given.data, plan), TRIED, given.cache) for plan in chosen]) >= ENOUGH_OVERLAP
    kinds = np.array([plan.kind for plan in chosen])
    print(f"| Slices found | {' | '.join(KINDS)} | All {len(chosen)} |\n| --- |{' ---: |' * (len(KINDS) + 1)}")
    for peer, hits in zip(TRIED, found.T, strict=True):
        print(f"| `{peer}` | {' | '.join(str(hits[kinds == kind].sum()) for kind in KINDS)} | {hits.sum()} |")


if __name__ == "__main__":
    main()
