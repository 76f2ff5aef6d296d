"""Sets of words that point to one class, in the rows of another.

Most such words are too rare to be tested alone. The labels say which to pool, and the errors are not asked, so a whole
pool has the price of one slice.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from detection.slices.candidates.base import Candidate, Features, best
from detection.slices.rules import Words
from detection.slices.scope import Scope
from detection.slices.text import TokenizedColumn

MOST_CUES = 64  # of a class
LEAST_Z, LEANING_Z = 4.0, 1.5
# How far a cue moves its class's share towards all rows, at the lower end of its interval.
STRENGTHS = (0.08, 0.15, 0.25, 0.4, 0.6)
SIZES = (2, 4, 8, 16, 32, MOST_CUES)
MOST_RIVALS = 3  # a class is tried with the cues of the classes that it shares most rows with


class Cues(NamedTuple):
    """The words that point to one class, with the best-attested first."""

    label: int
    words: list[str]
    strengths: np.ndarray
    leaning: list[str]  # these, and all that go with the class more weakly

    def pools(self) -> Iterator[tuple[str, ...]]:
        """The first few words of each strength."""
        for least in STRENGTHS:
            strong = tuple(word for word, strength in zip(self.words, self.strengths, strict=True) if strength >= least)
            yield from (strong[:size] for size in SIZES if strong)


def find_cues(text: TokenizedColumn, labels: np.ndarray, passages: np.ndarray) -> list[Cues]:
    """A word counts once for each passage and class, so that the names in one passage are no cues."""
    classes = int(labels.max()) + 1
    rows = np.unique(passages * classes + labels, return_inverse=True)[1]
    ones = np.ones(len(labels), dtype=np.float32)
    in_cell = sparse.csr_array((ones, (rows, np.arange(len(rows))))) @ text.presence
    repeats = text.row_counts / np.maximum(np.bincount(in_cell.indices, minlength=in_cell.shape[1]), 1)
    counts = sparse.csr_array((ones, (labels, np.arange(len(labels))))) @ text.presence
    found = []
    for label, prior in enumerate(np.bincount(labels) / len(labels)):
        if 0 < prior < 1:
            words, own = (row := counts[[label]]).indices, row.data
            share, units = own / text.row_counts[words], text.row_counts[words] / repeats[words]
            z = (share - prior) * np.sqrt(units / (prior * (1 - prior)))
            lowest = (share * units + 2) / (units + 4) - 2 * np.sqrt((share * (1 - share) + 1 / units) / (units + 4))
            strengths = (lowest - prior) / (1 - prior)
            top = best(np.where((z >= LEAST_Z) & (strengths >= STRENGTHS[0]), z, -np.inf), MOST_CUES)
            if len(top):
                strong, leaning = ([text.vocabulary[i] for i in words[each]] for each in (top, z >= LEANING_Z))
                found.append(Cues(label, strong, strengths[top], leaning))
    return found


class CueScreen:
    def __init__(self, column: str, text: TokenizedColumn, cues: list[Cues], scope: Scope) -> None:
        self.column, self.text, self.scope = column, text, scope
        own = text.presence[scope.rows]
        present = np.bincount(own.indices, minlength=own.shape[1])
        rivals = [each for each in cues if each.label != scope.label]
        rivals.sort(key=lambda each: -sum(present[text.index[word]] for word in each.words if word in text.index))
        self.pools = list(dict.fromkeys(pool for each in rivals[:MOST_RIVALS] for pool in each.pools()))
        entries = [(text.index[w], i) for i, pool in enumerate(self.pools) for w in pool if w in text.index]
        places = tuple(np.array(entries, dtype=np.int32).reshape(-1, 2).T)
        members = sparse.csr_array((np.ones(len(entries), dtype=np.float32), places), (own.shape[1], len(self.pools)))
        self.features = Features((own @ members).sign(), scope, in_scope=True)

    def rule(self, feature: int) -> Words:
        pool, scope, index = self.pools[self.features.ids[feature]], self.scope, self.text.index
        excess = (scope.wrong - scope.wrong.mean()) @ self.text.presence[scope.rows]
        return Words(self.column, tuple(sorted(pool, key=lambda w: -excess[index[w]] if w in index else 0)))

    def propose(self) -> Iterator[Candidate]:
        price = float(np.log(max(len(self.features), 1)))
        margins = self.features.tally().margins(price)
        for one in best(margins):
            yield Candidate(partial(self.rule, one), self.features.positions([one]), price, margins[one])
