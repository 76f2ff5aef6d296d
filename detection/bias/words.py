"""The few words that predict the label, by forward selection."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy import sparse, stats

from detection.bias import logistic
from detection.slices.text import TokenizedColumn

MIN_ROWS = 20  # with a word, and without it
LEVEL = 0.01  # the chance of taking any word when none predicts the label
LEAST_SCORE = 0.02  # of the first word's
WEAK_ODDS, STRONG_ODDS = 1.5, 4.0  # the factors on a class's odds from which a cue points to it, and does so firmly

# Why a word is treated as a shortcut, or why it is left alone. screen.py explains those that it gives.
Shortcut = Literal["one_sided", "unstable", "outlier", "unscreened", "added"]
Status = Shortcut | Literal["true_cue", "weak", "struck"]


class Word(NamedTuple):
    """A word or a phrase in one text column, and the class that it points to."""

    column: int
    text: str
    label: int
    rows: int  # that have it
    share: float  # of those, that are of that class
    status: Status

    @property
    def is_shortcut(self) -> bool:
        return self.status in get_args(Shortcut)


class Scored(NamedTuple):
    word: Word
    score: float  # of the score test, given the words before it
    alone: float  # the same, given no other word
    needed: float  # the score at which any word is significant


def described(column: int, text: str, has: np.ndarray, labels: np.ndarray, status: Status) -> Word:
    """`has` is a mask of the rows with the word, of which there must be one."""
    everywhere = np.bincount(labels) / len(labels)
    shares = np.bincount(labels[has], minlength=len(everywhere)) / has.sum()
    label = int((shares - everywhere).argmax())
    return Word(column, text, label, int(has.sum()), float(shares[label]), status)


def odds_ratio(chances: np.ndarray | float, usual: np.ndarray | float) -> np.ndarray:
    """The factor by which the odds of these chances exceed the usual ones. It is 0 for a class that never occurs."""
    return np.asarray(chances * (1 - usual) / np.maximum((1 - chances) * usual, 1e-12) * (usual > 0))


def presence(columns: Sequence[TokenizedColumn], words: Sequence[Word]) -> np.ndarray:
    """(rows, words): whether the row has the word."""
    masks = [columns[word.column].has([word.text]) for word in words]
    return np.array(masks, dtype=bool).reshape(len(words), len(columns[0])).T


def leading(found: Sequence[Scored]) -> list[Word]:
    """The words up to the first that adds little beside the best."""
    return [each.word for each in takewhile(lambda each: each.score >= LEAST_SCORE * found[0].score, found)]


def predictive_words(columns: Sequence[TokenizedColumn], labels: np.ndarray, classes: int) -> Iterator[Scored]:
    """Each next word is the one that adds most, by the score test, to a logistic regression on those before it."""
    names = [(place, text) for place, column in enumerate(columns) for text in column.vocabulary]
    counts = np.concatenate([column.row_counts for column in columns])
    common = np.flatnonzero((counts >= MIN_ROWS) & (counts <= len(labels) - MIN_ROWS))
    if not len(common) or classes < 2:
        return
    by_word = sparse.csr_array(sparse.hstack([column.presence for column in columns], format="csc")[:, common].T)
    observed = by_word @ np.eye(classes, dtype=np.float32)[labels]
    least, chosen = stats.chi2.isf(LEVEL / len(common), classes - 1), list[int]()
    alone = np.zeros(len(common))
    while True:
        present = by_word[chosen].toarray().T > 0
        expected = by_word @ np.exp(logistic.log_probabilities(logistic.fit(present, labels, classes), present))
        # Pearson's statistic. The 1 keeps a class that expects almost no such row from deciding it.
        scores = ((observed - expected) ** 2 / (expected + 1)).sum(axis=1) / (1 - counts[common] / len(labels))
        scores[chosen] = 0
        if scores[best := int(scores.argmax())] < least:
            return
        alone = alone if chosen else scores
        chosen.append(best)
        has = by_word[[best]].toarray()[0] > 0
        place, text = names[int(common[best])]
        yield Scored(
            described(place, text, has, labels, "unscreened"), float(scores[best]), float(alone[best]), float(least)
        )
