"""The area under the ROC curve: the share of pairs of a positive and a negative that are ranked rightly.

A tie counts as half a pair.
"""

import numpy as np


def below(ordered: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each score, how many of the sorted ones are lower, with ties as halves."""
    return np.asarray(np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / 2


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The AUC of one class, given as a mask, against the rest. Both sides must have rows."""
    negatives = np.sort(scores[~positive])
    return float(below(negatives, np.sort(scores[positive])).mean() / len(negatives))


def ranked_classes(labels: np.ndarray, classes: int, positive: int | None) -> list[int]:
    """The classes whose AUCs against the rest are averaged: one of two, or else all that have rows."""
    if classes == 2:
        return [1 if positive is None else positive]
    return np.flatnonzero(np.bincount(labels)).tolist()


class Ranking:
    """The rows in the order of their scores for the positive class."""

    def __init__(self, scores: np.ndarray, positive: np.ndarray) -> None:
        distinct, self._ranks = np.unique(scores, return_inverse=True)
        self._positive, self._levels = positive, len(distinct)
        positives, negatives = (
            np.bincount(self._ranks[side], minlength=len(distinct)) for side in (positive, ~positive)
        )
        lower, higher = negatives.cumsum() - negatives / 2, positives[::-1].cumsum()[::-1] - positives / 2
        self._right = np.where(positive, lower[self._ranks], higher[self._ranks])  # each row's rightly ranked pairs

    def slice_aucs(self, rows: np.ndarray, ids: np.ndarray, count: int) -> dict[str, np.ndarray]:
        """The subgroup, BPSN and BNSP AUCs (Borkan et al., 2019) of slices that share no row; NaN without pairs.

        `ids` has the slice of each of `rows`. A slice's background is every row outside it.
        """
        positive, right = self._positive[rows], self._right[rows]
        positives, negatives = (np.bincount(ids[side], minlength=count) for side in (positive, ~positive))
        keys = ids * self._levels + self._ranks[rows]  # in order of slice, then of score
        ordered = np.sort(keys[positive])
        inside = np.bincount(ordered // self._levels, below(np.sort(keys[~positive]), ordered), count)
        inside = inside - positives * (negatives.cumsum() - negatives)  # less the negatives of earlier slices
        of_positives, of_negatives = (np.bincount(ids[side], right[side], count) for side in (positive, ~positive))
        all_positives = int(self._positive.sum())
        all_negatives = len(self._positive) - all_positives
        with np.errstate(invalid="ignore"):
            return {
                "auc": inside / (positives * negatives),
                "bpsn_auc": (of_negatives - inside) / (negatives * (all_positives - positives)),
                "bnsp_auc": (of_positives - inside) / (positives * (all_negatives - negatives)),
            }
