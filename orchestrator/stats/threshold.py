"""Chooses a decision threshold. It is handed validation rows and nothing else."""

import numpy as np

from orchestrator.config.selection import ThresholdRule
from trainers.metrics.decision import Threshold, decide
from trainers.metrics.truth import GroundTruth

_ROUNDING = 1e-12  # so that 3 of 30 is within a cap of 0.1


class _Cuts:
    """Every way to call the highest scores positive, from no row to all rows. Equal scores stay together."""

    def __init__(self, scores: np.ndarray) -> None:
        self._order = np.argsort(-scores, kind="stable")
        self._scores = scores[self._order]
        self.flagged = np.r_[0, np.flatnonzero(np.diff(self._scores)) + 1, len(scores)]

    def count(self, rows: np.ndarray) -> np.ndarray:
        """For each cut, how many of the masked rows it calls positive."""
        return np.asarray(np.r_[0, np.cumsum(rows[self._order])][self.flagged])

    def share(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.count(rows) / rows.sum())

    def value(self, cut: int) -> float:
        """Halfway between the scores on either side, where rounding is least likely to move a row across."""
        flagged = self.flagged[cut]
        if flagged == len(self._scores):
            return 0.0
        below, above = self._scores[flagged], self._scores[flagged - 1] if flagged else 1.0
        return float(max((below + above) / 2, np.nextafter(below, 2)))


def choose_threshold(probabilities: np.ndarray, truth: GroundTruth, rule: ThresholdRule) -> Threshold:
    """The threshold that serves `rule` best. The rows must have both positive and negative labels."""
    assert truth.positive is not None
    cuts, positives = _Cuts(probabilities[:, truth.positive]), truth.labels == truth.positive
    recall, fpr = cuts.share(positives), cuts.share(~positives)
    precision = cuts.count(positives) / np.maximum(cuts.flagged, 1)
    # Each merit breaks the ties of those before it.
    if rule.max_fpr is not None:
        merits = [fpr <= rule.max_fpr + _ROUNDING, recall, -fpr]
    elif rule.max_worst_fpr is not None:
        worst = np.max([fpr, *(cuts.share(rows) for rows in _negatives_by_slice(truth))], axis=0)
        merits = [worst <= rule.max_worst_fpr + _ROUNDING, recall, -fpr]
    elif rule.min_recall is not None:
        merits = [recall >= rule.min_recall - _ROUNDING, -fpr, recall]
    elif rule.min_precision is not None:
        merits = [np.minimum(precision, rule.min_precision - _ROUNDING), recall, -fpr]
    else:
        merits = [each.round(12) for each in _scores(cuts, probabilities, truth, str(rule.best))]
    return Threshold(truth.positive, cuts.value(np.lexsort(merits[::-1])[-1]))


def _negatives_by_slice(truth: GroundTruth) -> list[np.ndarray]:
    """Masks of the negative rows of each slice that can be the worst."""
    slices = (each.ids == value for each in truth.slices for value in range(len(each.values)))
    negatives = (rows & (truth.labels != truth.positive) for rows in slices)
    return [rows for rows in negatives if rows.sum() >= truth.min_size]


def _scores(cuts: _Cuts, probabilities: np.ndarray, truth: GroundTruth, metric: str) -> list[np.ndarray]:
    """For each cut, the metric and then average accuracy."""
    assert truth.positive is not None
    otherwise = decide(probabilities, Threshold(truth.positive, np.inf))

    def either(if_flagged: np.ndarray, if_not: np.ndarray) -> np.ndarray:
        return np.asarray(cuts.count(if_flagged) + if_not.sum() - cuts.count(if_not))

    def right(rows: np.ndarray) -> np.ndarray:
        return either(rows & (truth.labels == truth.positive), rows & (truth.labels == otherwise))

    def f1(label: int) -> np.ndarray:
        rows = truth.labels == label
        predicted = either(np.full(len(rows), label == truth.positive), otherwise == label)
        with np.errstate(invalid="ignore"):  # a class that is neither true nor predicted does not count
            return np.asarray(2 * right(rows) / (rows.sum() + predicted))

    accuracy = right(np.ones(len(otherwise), bool)) / len(otherwise)
    if metric == "macro_f1":
        return [np.nanmean([f1(label) for label in range(probabilities.shape[1])], axis=0), accuracy]
    if metric == "worst_group_accuracy":
        worst = np.ones_like(accuracy)
        for rows in map(truth.members, truth.deciding):
            worst = np.minimum(worst, right(rows) / rows.sum())
        return [worst, accuracy]
    return [accuracy]
