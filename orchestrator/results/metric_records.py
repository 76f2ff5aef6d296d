"""A model's figures on one split, as typed objects. Fields are declared in the order of the file's keys."""

import math
from typing import Any

from pydantic import Field

from orchestrator.results.json_record import JsonRecord, Number, Pair


class GroupMetrics(JsonRecord):
    n: int
    accuracy: Number
    interval: Pair  # Wilson's, at 95%
    intervals: dict[str, Pair | None] = Field(default_factory=dict)  # as in `Metrics`


class SliceMetrics(JsonRecord):
    """The rows of every label that share one value of an attribute. A figure that is undefined is null."""

    column: str
    value: str
    n: int
    positives: int | None
    accuracy: Number | None
    fpr: Number | None
    fnr: Number | None
    auc: Number | None
    bpsn_auc: Number | None
    bnsp_auc: Number | None
    reasons: dict[str, str]
    intervals: dict[str, Pair | None] = Field(default_factory=dict)  # as in `Metrics`


class Unleaked(JsonRecord):
    """Scores on the rows whose text is in no earlier split. A score that those rows are too few for is null."""

    n: int
    accuracy: Number | None
    worst_group_accuracy: Number | None


class Metrics(JsonRecord):
    """One model's scores on one split.

    Each further name in `trainers.metrics.names.METRICS` is a key too, except in the results of earlier releases.
    """

    accuracy: Number
    worst_group_accuracy: Number
    worst_group: str
    worst_class_accuracy: Number
    train_weighted_accuracy: Number | None
    groups: dict[str, GroupMetrics]
    absent_groups: list[str]
    min_size: int = 1  # of a group or slice that can be the worst
    classes: list[dict[str, Number]] = Field(default_factory=list)  # `n` and `accuracy` of each that has rows
    ungrouped: dict[str, GroupMetrics] = Field(default_factory=dict)  # by class: rows in no overlapping group
    without_leaks: Unleaked | None = None  # if any row is a leak
    threshold: Number | None = None  # on the positive class's probability, with `select.threshold`
    reasons: dict[str, str] = Field(default_factory=dict)  # why a metric is null
    worst: dict[str, Any] = Field(default_factory=dict)  # by metric: the group, class or slice behind it
    slices: list[SliceMetrics] = Field(default_factory=list)
    # Only for a selected trial, on the test split and the out-of-distribution sets. These intervals respect clusters.
    intervals: dict[str, Pair | None] = Field(default_factory=dict)
    confusion: dict[str, Any] | None = None
    calibration: Any = None

    def score(self, metric: str) -> float:
        """The figure of this name, such as the one that `select.metric` names. NaN if there is none."""
        value = getattr(self, metric, None)
        return math.nan if value is None else float(value)
