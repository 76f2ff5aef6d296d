"""One model's figures under the bootstrap, each computed when it is first asked for."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from trainers.metrics.auc import below, ranked_classes
from trainers.metrics.biased import CalibrationError, MacroF1, average_of_classes
from trainers.metrics.bounds import Estimates
from trainers.metrics.calibration import TopLabel
from trainers.metrics.extremes import Gap, Highest, Lowest
from trainers.metrics.resampling import Resamples
from trainers.metrics.slices import AUCS, GAPS, WORST, Slices, rate_terms
from trainers.metrics.truth import GroundTruth


class Answers(NamedTuple):
    """What a model says of each row, among the truth's labels."""

    predictions: np.ndarray
    probabilities: np.ndarray | None = None


class ResampledMetric(Protocol):
    """A metric of one model, with what its intervals are made from."""

    def errors(self) -> np.ndarray:
        """The metric in each resample, less its value."""

    def interval(self) -> tuple[float, float]:
        """The 95% interval."""

    def least_lead(self, other: Self) -> float:
        """The lower end of the 95% interval of this less another model's."""


class ResampledModel:
    """A model's answers with the resamples. Ask only for figures that `score` defines."""

    def __init__(
        self,
        truth: GroundTruth,
        answers: Answers,
        classes: int,
        resamples: Resamples,
        on_slice: Callable[[], None] = lambda: None,  # called as each slice's AUCs, which take longest, are done
    ) -> None:
        self._truth, self._answers, self._classes, self._resamples = truth, answers, classes, resamples
        self._on_slice = on_slice
        self._slices = Slices(truth)
        self.terms = rate_terms(truth, answers.predictions)

    def metric(self, name: str) -> ResampledMetric:
        """One of `METRICS`."""
        truth, resamples = self._truth, self._resamples
        if name in self.terms:
            among, hits = self.terms[name]
            return Lowest(resamples.mean(np.flatnonzero(among), hits[among]))
        if name in WORST:
            figures = self.by_slice(WORST[name])
            figures = figures.only(self._slices.candidates(WORST[name], figures.values))
            return Lowest(figures) if WORST[name] in AUCS else Highest(Lowest(figures.complement()))
        if name in GAPS:
            figures = self.by_slice(GAPS[name])
            compared = np.concatenate(self._slices.comparable(GAPS[name], figures.values))
            return Gap(figures.only(compared), self._slices.families[compared])
        if name == "worst_group_accuracy":
            return Lowest(self.by_group.only(truth.sizes >= max(truth.min_size, 1)))
        if name == "worst_class_accuracy":
            right = self.terms["accuracy"][1]
            by_class = resamples.means(np.arange(len(right)), truth.labels, self._classes, right)
            return Lowest(by_class.only(np.unique(truth.labels)))
        if name == "macro_f1":
            return MacroF1(resamples, truth.labels, self._answers.predictions, self._classes)
        if name == "ece":
            return CalibrationError(resamples, TopLabel.of(self._probabilities, truth.labels))
        ranked = ranked_classes(truth.labels, self._classes, truth.positive)
        each = Estimates.joined([self._auc(*self._in_order(c), c) for c in ranked])
        value, errors = each.values.mean(), each.errors.mean(axis=0)
        return Lowest(average_of_classes(resamples, value, errors, each.clusters, each.large))

    @cached_property
    def by_group(self) -> Estimates:
        """The accuracy of each of the truth's groups."""
        rows, groups = group_members(self._truth)
        return self._resamples.means(rows, groups, len(self._truth.group_names), self.terms["accuracy"][1][rows])

    def by_slice(self, figure: str) -> Estimates:
        """One of `SLICE_FIGURES`, for each slice that has rows."""
        if figure in AUCS:
            return self._slice_aucs[figure]
        among, hits = self.terms[figure]
        columns = []
        for rows, ids, count in self._slices.by_column():
            kept = among[rows]
            columns.append(self._resamples.means(rows[kept], ids[kept], count, hits[rows[kept]]))
        return Estimates.joined(columns)

    def confusions(self, label: int) -> Estimates:
        """The share of a label's rows that is predicted as each class."""
        rows = np.flatnonzero(self._truth.labels == label)
        predicted, cells, counts = np.unique(self._answers.predictions[rows], return_inverse=True, return_counts=True)
        shares, errors = np.zeros(self._classes), np.zeros((self._classes, self._resamples.count))
        shares[predicted] = counts / len(rows)
        drawn = self._resamples.totals(rows, cells, len(predicted))
        errors[predicted] = (drawn - shares[predicted, None] * drawn.sum(axis=0)) / np.maximum(drawn.sum(axis=0), 1)
        clustering = self._resamples.clustering(rows, np.zeros_like(rows), 1)
        return Estimates(shares, errors, *(np.repeat(each, self._classes) for each in (*clustering, len(rows))))

    @property
    def _probabilities(self) -> np.ndarray:
        assert self._answers.probabilities is not None
        return self._answers.probabilities

    def _in_order(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a label, and the others, by their scores for it."""
        order = np.argsort(self._probabilities[:, label])
        positive = self._truth.labels[order] == label
        return order[positive], order[~positive]

    def _auc(self, positives: np.ndarray, negatives: np.ndarray, label: int) -> Estimates:
        """An AUC is the mean, over either side, of each row's share of rightly ranked pairs (DeLong et al., 1988).

        To first order, its error in a resample is the sum of the errors of those two means.
        """
        if not len(positives) or not len(negatives):
            return Estimates(np.array([np.nan]), np.zeros((1, self._resamples.count)), *np.ones((3, 1)))
        high, low = self._probabilities[positives, label], self._probabilities[negatives, label]
        first = self._resamples.mean(positives, below(low, high) / len(low))
        second = self._resamples.mean(negatives, 1 - below(high, low) / len(high))
        clusters, large = np.minimum(first.clusters, second.clusters), np.maximum(first.large, second.large)
        return Estimates(first.values, first.errors + second.errors, clusters, large, first.most * second.most)

    @cached_property
    def _slice_aucs(self) -> dict[str, Estimates]:
        label = self._truth.positive
        assert label is not None
        positives, negatives = self._in_order(label)
        found = []
        for rows, ids, count in self._slices.by_column():
            slice_of = np.full(len(self._truth.labels), -1)
            slice_of[rows] = ids
            of_positives, of_negatives = slice_of[positives], slice_of[negatives]
            for i in range(count):
                own_positives, own_negatives = positives[of_positives == i], negatives[of_negatives == i]
                subgroup = self._auc(own_positives, own_negatives, label)
                bpsn = self._auc(positives[of_positives != i], own_negatives, label)
                bnsp = self._auc(own_positives, negatives[of_negatives != i], label)
                found.append((subgroup, bpsn, bnsp))
                self._on_slice()
        return dict(zip(AUCS, map(Estimates.joined, zip(*found, strict=True)), strict=True))


def group_members(truth: GroundTruth) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their scored groups. A row that is in several groups is repeated."""
    if truth.overlapping is None:
        return np.arange(len(truth.groups)), truth.groups
    rows, groups = np.nonzero(truth.overlapping)
    return rows, groups
