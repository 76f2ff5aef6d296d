"""Single words, short phrases, and sets of rare words."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from detection.slices.candidates.base import Candidate, Features, best, rank_prices, set_price
from detection.slices.rules import Words
from detection.slices.scope import Scope
from detection.slices.text import TokenizedColumn, phrase, presence_matrix

LEAST_ROWS = 3  # with a word
LONGEST_PHRASE = 3
LEAST_PHRASE_ROWS, LEAST_PHRASE_SHARE = 8, 0.0005
RARE = 0.025  # a word that more of the rows have stands alone, unless it is a cue


class WordScreen:
    def __init__(self, column: str, text: TokenizedColumn, scope: Scope) -> None:
        self.column, self.vocabulary = column, text.vocabulary
        self.features = Features(text.presence, scope, LEAST_ROWS)
        self.prices = rank_prices(self.features.rows)
        self.is_rare = text.row_counts[self.features.ids] <= max(RARE * len(text), 20)

    def rule(self, features: np.ndarray) -> Words:
        return Words(
            self.column, tuple(self.vocabulary[i] for i in self.features.ids[self.features.by_errors(features)])
        )

    def propose(self) -> Iterator[Candidate]:
        prices = set_price(self.prices, 1)
        margins = self.features.tally().margins(prices)
        for one in best(margins)[:, None]:
            yield Candidate(partial(self.rule, one), self.features.positions(one), prices[one[0]], margins[one[0]])
        hopeful = self.is_rare & (margins > -6)
        if hopeful.sum() > 1:
            members, price, margin = self.features.grow(np.where(hopeful, self.prices, np.inf), margins)
            yield Candidate(partial(self.rule, members), self.features.positions(members), price, margin)


class Phrases(NamedTuple):
    presence: sparse.csr_array  # (rows, phrases)
    tokens: np.ndarray  # (phrases, LONGEST_PHRASE): ids in the vocabulary, and then -1


def common_phrases(text: TokenizedColumn) -> Phrases:
    """The runs of two or more tokens that occur often enough to be tested."""
    least, width = max(LEAST_PHRASE_ROWS, LEAST_PHRASE_SHARE * len(text)), max(len(text.vocabulary), 1)
    is_common = np.append((np.bincount(text.ids, minlength=width) >= least)[text.ids], False)
    continues = is_common.copy()
    continues[text.starts] = False  # no phrase runs on into the next row
    ends = np.flatnonzero(is_common).astype(np.int32)  # where each run ends, and which phrase it is
    runs, known = text.ids[ends], np.arange(width)[:, None]
    matrices, tokens = [], []
    for size in range(2, LONGEST_PHRASE + 1):
        longer = continues[ends + 1]
        ends = ends[longer] + 1
        runs, keys = pd.factorize(runs[longer].astype(np.int64) * width + text.ids[ends])
        kept = np.bincount(runs, minlength=len(keys)) >= least
        ends, runs = ends[kept[runs]], (np.cumsum(kept) - 1).astype(np.int32)[runs[kept[runs]]]
        known = np.column_stack([known[keys[kept] // width], keys[kept] % width])
        matrices.append(presence_matrix(runs, np.searchsorted(ends, text.starts), len(known)))
        tokens.append(np.pad(known, [(0, 0), (0, LONGEST_PHRASE - size)], constant_values=-1))
    return Phrases(sparse.hstack(matrices, format="csr"), np.concatenate(tokens))


class PhraseScreen:
    def __init__(self, column: str, vocabulary: Sequence[str], phrases: Phrases, scope: Scope) -> None:
        self.column, self.vocabulary, self.tokens = column, vocabulary, phrases.tokens
        self.features = Features(phrases.presence, scope, LEAST_PHRASE_ROWS)
        self.prices = rank_prices(self.features.rows)

    def rule(self, feature: int) -> Words:
        ids = self.tokens[self.features.ids[feature]]
        return Words(self.column, (phrase([self.vocabulary[i] for i in ids if i >= 0]),))

    def propose(self) -> Iterator[Candidate]:
        margins = self.features.tally().margins(self.prices)
        for one in best(margins):
            yield Candidate(partial(self.rule, one), self.features.positions([one]), self.prices[one], margins[one])
