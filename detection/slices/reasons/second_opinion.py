"""Whether a slice's wrong rows read like the class that the model answers, judged without the cue.

The model's own confidence cannot say: it is as sure under a shortcut as under a wrong label. Nor is it enough that a
second model agrees, since two models share most of their errors. But a row with a wrong label is an ordinary row of
another class, so a second model finds it as clear a case of that class as the rows that really have it. A row that is
only hard lies near the border, and one that a shortcut misled is on its label's side once the cue is hidden.

The second model is naive Bayes, whose counts let rows and words be left out at no cost.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from detection.slices.reasons.inputs import Searched, Slice
from detection.slices.reasons.shares import Share
from detection.slices.reasons.word_counts import WordCounts, rows_with_each

FOLDS = 3
SMOOTHING = 1.0  # rows added to each word's count, shared among the classes
MOST_WEIGHTS = 1_000_000  # words times classes
MOST_ROWS = 3000  # that are judged: of the slice's errors, of the other errors, and of the other right rows
CLEAR = 0.5  # the share of the right rows that count as clear cases of their class
LEAST_OF_CLASS = 15  # right rows, for a class to have its own bar for a clear case
LEAST_GAP = 0.2  # between the clear cases among right and wrong rows elsewhere, for the opinion to count


@dataclass(frozen=True)
class Opinion:
    with_model: Share  # of the slice's errors
    with_label: Share
    clear: Share  # the slice's errors that are clear cases of the model's answer
    other_errors: Share  # the same, among the rows without the cue
    other_right: Share

    @property
    def is_informed(self) -> bool:
        """Whether it can tell the model's right answers from its errors at all."""
        return self.other_right.rate - self.other_errors.rate >= LEAST_GAP

    @property
    def doubts_labels(self) -> bool:
        """Whether the slice's errors are more like right answers than like the other errors."""
        middle = (self.other_right.rate + self.other_errors.rate) / 2
        # Where the model has next to no other errors, the slice is held against the least that such errors show.
        usual = self.other_errors if self.other_errors.n >= 30 else Share(self.other_errors.hits + 5, 30)
        return self.is_informed and self.clear.rate >= middle and self.clear.exceeds(usual)

    def as_json(self) -> dict[str, Any]:
        summary = (
            f"A word-count model that is denied the cue sides with the label on {self.with_label} wrong rows, and "
            f"with the model on {self.with_model.hits:,}."
        )
        if not self.is_informed:
            summary += " It is too weak on this data to judge labels."
        return {
            "n": self.clear.n,
            "with_model": self.with_model.figure,
            "with_label": self.with_label.figure,
            "clear": self.clear.figure,
            "clear_in_other_errors": self.other_errors.figure,
            "clear_in_right_rows": self.other_right.figure,
            "informed": self.is_informed,
            "summary": summary,
        }


class SecondModel:
    """Learns from the training rows and, out of fold, from the searched rows."""

    def __init__(self, searched: Searched, counts: WordCounts, random: np.random.Generator) -> None:
        self.searched, self.counts = searched, counts
        seen = rows_with_each(counts.searched) + (0 if counts.training is None else rows_with_each(counts.training))
        self.kept = np.argsort(-seen, kind="stable")[: min(MOST_WEIGHTS // len(searched.classes), (seen > 1).sum())]
        self.folds = (random.permutation(searched.clusters.max() + 1) % FOLDS)[searched.clusters]
        self.order = searched.one_per_cluster(np.arange(len(searched.labels)), random)
        self.totals = self._totals(np.ones(len(self.folds), dtype=bool), slice(None))

    def opinion(self, part: Slice) -> Opinion | None:
        """None if there is nothing to compare the slice's errors with."""
        searched, others = self.searched, self.order[~part.cued[self.order]]
        is_right = searched.right[others]
        sets = [each[:MOST_ROWS] for each in (part.errors, others[~is_right], others[is_right])]
        if not len(self.kept) or not len(sets[0]) or len(sets[2]) < LEAST_OF_CLASS:
            return None
        rows, kinds = np.concatenate(sets), np.repeat([0, 1, 2], [len(each) for each in sets])
        answers, allowed = searched.predictions[rows], ~self.counts.mask(part.words)[self.kept]
        cued = self._totals(part.cued, slice(0) if part.cued_in_training is None else part.cued_in_training)
        # Without the cue's rows, it cannot learn their shortcut by other words. With them, it learns what their labels
        # have in common, such as a quotation that makes abuse harmless. A clear case is one for both.
        outside, inside = (self._scores(rows, totals, allowed) for totals in (self.totals - cued, self.totals))
        margins = np.minimum(_margins(outside, answers), _margins(inside, answers))
        clear = margins > _bars(margins, answers, kinds == 2)
        votes, own = outside[kinds == 0].argmax(axis=1), sets[0]
        return Opinion(
            Share.of(votes == searched.predictions[own]),
            Share.of(votes == searched.labels[own]),
            *(Share.of(clear[kinds == kind]) for kind in range(3)),
        )

    def _totals(self, rows: np.ndarray, training_rows: np.ndarray | slice) -> np.ndarray:
        """(folds, words, classes): how many of these rows have each word, outside each fold."""
        searched, classes = self.searched, len(self.searched.classes)
        cells = (self.folds * classes + searched.labels)[rows]
        by_fold = self._by_class(self.counts.searched, np.flatnonzero(rows), cells, FOLDS * classes)
        by_fold = by_fold.reshape(FOLDS, classes, -1)
        totals = by_fold.sum(axis=0) - by_fold
        if searched.training and self.counts.training is not None:
            chosen = np.arange(len(searched.training.labels))[training_rows]
            totals += self._by_class(self.counts.training, chosen, searched.training.labels[chosen], classes)
        return np.asarray(totals.transpose(0, 2, 1))

    def _by_class(self, presence: sparse.csr_array, rows: np.ndarray, cells: np.ndarray, size: int) -> np.ndarray:
        members = sparse.csr_array((np.ones(len(rows), dtype=np.float32), (cells, rows)), (size, presence.shape[0]))
        return np.asarray((members @ presence)[:, self.kept].toarray())

    def _scores(self, rows: np.ndarray, totals: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """(rows, classes): log likelihoods over the root of the number of words, so that length is no evidence."""
        presence = self.counts.searched[rows][:, self.kept]
        scores = np.zeros((len(rows), totals.shape[2]), dtype=np.float32)
        for fold, counts in enumerate(totals):
            sizes = counts.sum(axis=0) + 1
            # A word's counts are drawn towards the classes' sizes, so that one never seen favours no class.
            weights = np.log(counts / sizes + SMOOTHING / sizes.sum()) * allowed[:, None]
            own = self.folds[rows] == fold
            scores[own] = presence[own] @ weights
        return np.asarray(scores / np.sqrt(np.maximum(presence @ allowed.astype(np.float32), 1))[:, None])


def _margins(scores: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """(rows,): by how much the answer's score is above the best of the other classes'."""
    is_answer = np.arange(scores.shape[1]) == answers[:, None]
    return np.asarray(scores[is_answer] - np.where(is_answer, -np.inf, scores).max(axis=1))


def _bars(margins: np.ndarray, answers: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """(rows,): the margin above which a row is a clear case of its answer."""
    bars = np.full(len(margins), np.quantile(margins[is_right], 1 - CLEAR))
    for answer in np.flatnonzero(np.bincount(answers[is_right]) >= LEAST_OF_CLASS):
        bars[answers == answer] = np.quantile(margins[is_right & (answers == answer)], 1 - CLEAR)
    return np.asarray(np.maximum(bars, 0))
