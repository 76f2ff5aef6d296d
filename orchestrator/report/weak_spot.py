"""The group or slice on which a method does worst."""

import statistics
from typing import NamedTuple

from orchestrator.results.metric_records import Metrics, SliceMetrics
from orchestrator.results.records import Results
from trainers.metrics.slices import AUCS, GAPS, WORST

# A slice's figures, by key, as they stand inside a sentence.
SLICE_FIGURES = {
    "fpr": "false-positive rate",
    "fnr": "false-negative rate",
    "accuracy": "accuracy",
    "auc": "subgroup AUC",
    "bpsn_auc": "BPSN AUC",
    "bnsp_auc": "BNSP AUC",
}
_BY_SLICE = WORST | GAPS  # the metrics that slices decide, and the slices' figure behind each


class WeakSpot(NamedTuple):
    name: str
    figure: str | None  # a key of SLICE_FIGURES, or None for a group's accuracy

    @property
    def title(self) -> str:
        return SLICE_FIGURES[self.figure or "accuracy"]

    def score(self, test: Metrics) -> float:
        return float(getattr(self._slice(test), self.figure)) if self.figure else test.groups[self.name].accuracy

    def rows(self, test: Metrics) -> int:
        """How many test rows its figure rests on."""
        return rows_behind(self._slice(test), self.figure) if self.figure else test.groups[self.name].n

    def _slice(self, test: Metrics) -> SliceMetrics:
        return next(each for each in test.slices if slice_name(each) == self.name)


def slice_name(each: SliceMetrics) -> str:
    return f"{each.column}={each.value}"


def rows_behind(own: SliceMetrics, figure: str) -> int:
    """How many of a slice's rows a figure rests on. For its subgroup AUC, those of the rarer side."""
    positives = own.positives or 0
    negatives = own.n - positives
    rows = {"accuracy": own.n, "fpr": negatives, "bpsn_auc": negatives, "auc": min(positives, negatives)}
    return rows.get(figure, positives)


def rests_on_one_spot(metric: str) -> bool:
    return metric == "worst_group_accuracy" or metric in _BY_SLICE


def weak_spot(tests: list[Metrics], metric: str) -> WeakSpot:
    """Of the seeds' worst slices for this metric, or else of their worst groups, the worst over all seeds."""
    figure = _BY_SLICE.get(metric)
    source = next((name for name in WORST if WORST[name] == figure), None)
    spots = [WeakSpot(test.worst[source] if source else test.worst_group, figure) for test in tests]
    worst = min if figure is None or figure in AUCS else max
    return worst(spots, key=lambda spot: statistics.fmean(map(spot.score, tests)))


def only_classes(results: Results) -> bool:
    return set(results.groups) <= set(results.classes)
