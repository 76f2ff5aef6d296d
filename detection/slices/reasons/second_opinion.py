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
MOST_ROWS = 3000  # that are judged, of each kind
OWN_ERROR, OTHER_ERROR, OTHER_RIGHT = range(3)  # the kinds: the slice's errors, and rows without the cue
# A clear case of a class has a margin that this share of its right rows reach. Nor has it more words for its label than
# the share UNMIXED of them, as a text would that quotes one class and is of another.
CLEAR, UNMIXED = 0.5, 0.75
LEAST_OF_CLASS = 15  # right rows, for a class to have its own bar for a clear case
LEAST_ERRORS = 30  # without the cue, to compare with
LOWER = 0.75  # times the share of the other errors
LEAST_GAP = 0.2  # between the clear cases among right and wrong rows elsewhere, for the opinion to count


@dataclass(frozen=True)
class Opinion:
    with_model: Share  # of the slice's errors
    with_label: Share
    other_with_label: Share  # of the errors without the cue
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
        usual = (
            self.other_errors
            if self.other_errors.n >= LEAST_ERRORS
            else Share(self.other_errors.hits + 5, LEAST_ERRORS)
        )
        return self.is_informed and self.clear.rate >= middle and self.clear.exceeds(usual)

    @property
    def fails_without_cue(self) -> bool:
        """Whether, with the cue hidden, it still sides with these labels less than with those of the other errors."""
        is_lower = self.with_label.rate < LOWER * self.other_with_label.rate
        return self.is_informed and self.other_with_label.n >= LEAST_ERRORS and is_lower

    def as_json(self, part: Slice) -> dict[str, Any]:
        summary = (
            f"A second model, which counts words{' but is denied the cue' if part.is_tokens else ''}, sides with the "
            f"label on {self.with_label} wrong rows, and with the model on {self.with_model.hits:,}."
        )
        if not self.is_informed:
            summary += " It is too weak on this data to judge labels."
        return {
            "n": self.clear.n,
            "with_model": self.with_model.figure,
            "with_label": self.with_label.figure,
            "with_label_in_other_errors": self.other_with_label.figure,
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
        searched, (rows, kinds) = self.searched, self._judged(part)
        if not len(self.kept) or not len(part.errors) or (kinds == OTHER_RIGHT).sum() < LEAST_OF_CLASS:
            return None
        labels, answers = searched.labels[rows], searched.predictions[rows]
        allowed = ~self.counts.mask(part)[self.kept]
        presence, folds = self.counts.searched[rows][:, self.kept[allowed]], self.folds[rows]
        cued = self._totals(part.cued, slice(0) if part.cued_in_training is None else part.cued_in_training)
        # Without the cue's rows, it cannot learn their shortcut by other words. With them, it learns what their labels
        # have in common, such as a quotation that makes abuse harmless. A clear case is one for both.
        weights = [_weights(totals, allowed) for totals in (self.totals - cued, self.totals)]
        outside, inside = (_scores(presence, folds, each) for each in weights)
        margins = np.minimum(_margins(outside, answers), _margins(inside, answers))
        bars = _bars(margins, answers, kinds == OTHER_RIGHT, 1 - CLEAR)

        # A right row is held against a class that the wrong rows have as their label, or else against their answer.
        drawn = np.resize(part.errors, len(rows))
        stand_ins = np.where(searched.labels[drawn] == answers, searched.predictions[drawn], searched.labels[drawn])
        support = _support(presence, folds, weights[0], np.where(labels == answers, stand_ins, labels), answers)
        clear = (margins > np.maximum(bars, 0)) & (support <= _bars(support, answers, kinds == OTHER_RIGHT, UNMIXED))
        votes = outside.argmax(axis=1)
        return Opinion(
            with_model=Share.of((votes == answers)[kinds == OWN_ERROR]),
            with_label=Share.of((votes == labels)[kinds == OWN_ERROR]),
            other_with_label=Share.of((votes == labels)[kinds == OTHER_ERROR]),
            clear=Share.of(clear[kinds == OWN_ERROR]),
            other_errors=Share.of(clear[kinds == OTHER_ERROR]),
            other_right=Share.of(clear[kinds == OTHER_RIGHT]),
        )

    def _judged(self, part: Slice) -> tuple[np.ndarray, np.ndarray]:
        """The rows to judge, and the kind of each."""
        searched, order = self.searched, self.order
        cued, right = part.cued[order], searched.right[order]
        # Errors towards one class can be clearer than those towards another, so like is compared with like.
        wrong = order[~cued & ~right]
        alike = wrong[np.isin(searched.predictions[wrong], searched.predictions[part.errors])]
        sets = {
            OWN_ERROR: part.errors,
            OTHER_ERROR: alike if len(alike) >= LEAST_ERRORS else wrong,
            OTHER_RIGHT: order[~cued & right],
        }
        rows = [each[:MOST_ROWS] for each in sets.values()]
        return np.concatenate(rows), np.repeat(list(sets), list(map(len, rows)))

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


def _weights(totals: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """(folds, allowed words, classes). Counts are drawn towards the classes' sizes, so an unseen word favours none."""
    sizes = totals.sum(axis=1, keepdims=True) + 1
    return np.asarray(np.log(totals[:, allowed] / sizes + SMOOTHING / sizes.sum(axis=2, keepdims=True)))


def _scores(presence: sparse.csr_array, folds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(rows, classes): log likelihoods per word. A short text counts as one of middling length, as it says less."""
    scores, lengths = np.zeros((len(folds), weights.shape[2]), dtype=np.float32), np.diff(presence.indptr)
    for fold, own in enumerate(weights):
        scores[folds == fold] = presence[folds == fold] @ own
    return np.asarray(scores / np.maximum(lengths, max(np.median(lengths), 1))[:, None])


def _support(
    presence: sparse.csr_array, folds: np.ndarray, weights: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> np.ndarray:
    """(rows,): the weight of those words of a row that speak for its label against the answer."""
    rows, words = presence.tocoo().coords
    lean = weights[folds[rows], words, labels[rows]] - weights[folds[rows], words, answers[rows]]
    return np.bincount(rows, np.maximum(lean, 0), minlength=len(folds))


def _margins(scores: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """(rows,): by how much the answer's score is above the best of the other classes'."""
    is_answer = np.arange(scores.shape[1]) == answers[:, None]
    return np.asarray(scores[is_answer] - np.where(is_answer, -np.inf, scores).max(axis=1))


def _bars(values: np.ndarray, answers: np.ndarray, among: np.ndarray, quantile: float) -> np.ndarray:
    """(rows,): a quantile among some rows with the same answer or, if those are few, with any."""
    bars = np.full(len(values), np.quantile(values[among], quantile))
    for answer in np.flatnonzero(np.bincount(answers[among]) >= LEAST_OF_CLASS):
        bars[answers == answer] = np.quantile(values[among & (answers == answer)], quantile)
    return bars
