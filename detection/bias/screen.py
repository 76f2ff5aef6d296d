"""Tells shortcuts from true cues. Counts alone cannot, so a word is a shortcut only on further evidence.

- `one_sided`: the label is a relation between two texts, which no word of one text can settle.
- `unstable`: the word's link to its class is much weaker on validation rows than on training rows.
- `outlier`: it predicts the label far better than any other word, where natural cues tail off smoothly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from detection.bias import logistic
from detection.bias.words import LEVEL, STRONG_ODDS, WEAK_ODDS, Scored, Status, Word, leading, odds_ratio, presence
from detection.slices.text import TokenizedColumn, presence_matrix

MAJOR = 0.2  # of the first word's score. Below it, only a firm cue is worth the accuracy that its removal costs.
OVERLAP_BINS = 5
OVERLAP_SHARE = 0.1  # of what the words explain, that the overlap of two texts must explain for them to be compared
STANDARD_ERRORS = 5  # for an unstable link. Related rows, such as translations, make fewer too easy to reach.
GAP = 3.0  # between the scores of the outliers and those of all later words


class Rows(NamedTuple):
    columns: Sequence[TokenizedColumn]
    labels: np.ndarray


def screened(found: list[Scored], train: Rows, validation: Rows, classes: int, whole: bool = True) -> list[Word]:
    """The words, each with the evidence that it is a shortcut, if any. With `whole`, no other is significant."""
    words = leading(found)
    present, elsewhere = presence(train.columns, words), presence(validation.columns, words)
    scores = [each.alone for each in found]
    if whole and len(found) <= classes:  # in few rows, a strong shortcut hides all other cues
        scores += [each.needed for each in found]
    compared, outliers = is_comparison(train, present, classes), are_outliers(np.array(scores))

    def status(place: int, word: Word) -> Status:
        tables = [
            _table(has[:, place], rows.labels == word.label)
            for has, rows in ((present, train), (elsewhere, validation))
        ]
        if is_unstable(*tables):
            return "unstable"
        if compared:
            least = WEAK_ODDS if found[place].score >= MAJOR * found[0].score else STRONG_ODDS
            return "one_sided" if odds_ratio(word.share, (train.labels == word.label).mean()) >= least else "weak"
        return "outlier" if outliers[place] else "true_cue"

    return [word._replace(status=status(place, word)) for place, word in enumerate(words)]


def are_outliers(scores: np.ndarray) -> np.ndarray:
    """A mask of the scores above the highest gap. They must be few, or they are the task itself."""
    ordered = np.sort(scores)[::-1]
    gaps = np.flatnonzero(ordered[:-1] >= GAP * ordered[1:])
    above = scores >= (ordered[gaps[0]] if len(gaps) else np.inf)
    return np.asarray(above & (2 * above.sum() <= len(scores)))


def is_unstable(train: np.ndarray, validation: np.ndarray) -> bool:
    """Whether the log odds ratio of a 2 × 2 table is, by Woolf's test, less than half as large on validation rows."""
    if not (validation.sum(axis=0).all() and validation.sum(axis=1).all()):
        return False
    (own, own_variance), (other, variance) = (
        (np.log((table + 0.5).diagonal()).sum() * 2 - np.log(table + 0.5).sum(), (1 / (table + 0.5)).sum())
        for table in (train, validation)
    )
    # Without counter-examples, the ratio shows only how many rows there are.
    has_counter_examples = validation[1, 0] > 0
    return bool(has_counter_examples and own / 2 - other > STANDARD_ERRORS * np.sqrt(own_variance / 4 + variance))


def is_comparison(train: Rows, present: np.ndarray, classes: int) -> bool:
    """Whether the label depends on how two texts relate, as shown by the words that they share."""
    if len(train.columns) != 2 or not present.shape[1]:
        return False
    overlap = _overlap(*train.columns)
    edges = np.quantile(overlap, np.arange(1, OVERLAP_BINS) / OVERLAP_BINS)
    bins = np.eye(OVERLAP_BINS, dtype=bool)[np.searchsorted(edges, overlap)]
    nothing, words, both = (
        logistic.log_likelihood(each, train.labels, classes)
        for each in (present[:, :0], present, np.hstack([present, bins]))
    )
    significant = 2 * (both - words) > stats.chi2.isf(LEVEL, (OVERLAP_BINS - 1) * (classes - 1))
    return bool(significant and both - words >= OVERLAP_SHARE * (words - nothing))


def _overlap(first: TokenizedColumn, second: TokenizedColumn) -> np.ndarray:
    """For each row, the share of the shorter text's distinct words that the other has."""
    width = len(first.vocabulary)
    places = np.array([first.index.get(word, width) for word in second.vocabulary], dtype=np.int32)
    same_ids = sparse.csr_array(presence_matrix(places[second.ids], second.starts, width + 1)[:, :width])
    sizes = np.minimum(np.diff(first.presence.indptr), np.diff(second.presence.indptr))
    return np.asarray(first.presence.multiply(same_ids).sum(axis=1) / np.maximum(sizes, 1))


def _table(has_word: np.ndarray, has_label: np.ndarray) -> np.ndarray:
    return np.bincount(2 * has_word + has_label, minlength=4).reshape(2, 2)
