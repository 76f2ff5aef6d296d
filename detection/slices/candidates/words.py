"""Single words, short phrases, and sets of rare words."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from detection.slices.candidates.base import Candidate, Features, best, rank_prices, size_price
from detection.slices.candidates.cues import Cues
from detection.slices.rules import Words
from detection.slices.scope import Scope
from detection.slices.text import TokenizedColumn, phrase, presence_matrix

LEAST_ROWS = 3  # with a word
LONGEST_PHRASE = 3
LEAST_PHRASE_ROWS, LEAST_PHRASE_SHARE = 8, 0.0005
RARE = 0.025  # a word that more of the rows have is tested alone
TELLING_ROWS = 30


class WordScreen:
    def __init__(self, column: str, text: TokenizedColumn, cues: Sequence[Cues], scope: Scope) -> None:
        self.column, self.text, self.cues = column, text, cues
        self.features = Features(text.presence, scope, LEAST_ROWS)
        self.prices = rank_prices(self.features.rows) + size_price(1)
        # In a set, a word of a few rows can hardly pay any price, so it gets little of the level.
        is_rare = text.row_counts[self.features.ids] <= max(RARE * len(text), 20)
        shares = np.minimum(self.features.rows, TELLING_ROWS) ** 2.0
        self.member_prices = np.where(is_rare, np.log(max(shares[is_rare].sum(), 1) / shares), np.inf)

    def features_of(self, words: Sequence[str]) -> np.ndarray:
        """Of those words that enough rows of the scope have."""
        return np.flatnonzero(np.isin(self.features.ids, [self.text.index.get(word, -1) for word in words]))

    def rule(self, features: np.ndarray, more: Sequence[str] = ()) -> Words:
        ids = self.features.ids[self.features.by_errors(features)]
        return Words(self.column, (*(self.text.vocabulary[i] for i in ids), *more))

    def propose(self) -> Iterator[Candidate]:
        tally = self.features.tally()
        margins = tally.margins(self.prices)
        for one in best(margins)[:, None]:
            yield Candidate(partial(self.rule, one), self.features.positions(one), self.prices[one[0]], margins[one[0]])
        surprises = tally.margins(0.0)
        if (is_hopeful := surprises > np.maximum(self.member_prices - 4, 2)).sum() > 1:
            members, price, margin = self.features.grow(np.where(is_hopeful, self.member_prices, np.inf), surprises)
            if len(members) > 1:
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
