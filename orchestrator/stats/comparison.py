"""Each method's selected point against another's, on the test split."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from orchestrator.stats.scores import Predicted
from orchestrator.stats.significance import paired_bootstrap, paired_t_test
from trainers.metrics.accuracy import measure
from trainers.metrics.paired import Answers, compare_seeds
from trainers.metrics.significance import holm
from trainers.metrics.truth import GroundTruth

T = TypeVar("T")

HEADLINE = ("accuracy", "worst_group_accuracy")
GROUP_METRIC = "group_accuracy"
OOD_METRIC = "ood_accuracy"
OOD_GROUP_METRIC = "ood_worst_group_accuracy"


class Comparison(BaseModel):
    """One method against the baseline, on one metric."""

    model_config = ConfigDict(frozen=True)

    method: str
    baseline: str
    metric: str
    group: str | None  # or the out-of-distribution set
    seeds: int  # that both finished
    difference: int | float
    p_value: int | float | None
    p_holm: int | float | None
    interval: list[int | float] = Field(min_length=2, max_length=2)
    reason: str | None  # why there is no p-value


def compare(
    predictions: Mapping[str, Mapping[int, np.ndarray]],
    baseline: str,
    truth: GroundTruth,
    ood: str | None = None,
    ood_groups: bool = False,
) -> list[Comparison]:
    """Compares each method with the baseline, on the seeds that both have.

    `predictions` holds class ids by method and seed. On an out-of-distribution set, named by `ood`, only average
    accuracy is compared, and worst-group accuracy if the set has groups of its own.
    """
    comparisons = []
    for method, sides in _pairs(predictions, baseline):
        rows = _pair(method, baseline, [np.array(side) for side in sides], truth)
        if ood:
            names = (OOD_METRIC, OOD_GROUP_METRIC) if ood_groups else (OOD_METRIC,)
            rows = [
                row.model_copy(update={"metric": name, "group": ood}) for name, row in zip(names, rows, strict=False)
            ]
        comparisons += rows
    return comparisons


def compare_on(
    metric: str, answers: Mapping[str, Mapping[int, Predicted]], baseline: str, truth: GroundTruth, labels: list[str]
) -> list[Comparison]:
    """The same for any one metric. A method is left out if that is undefined for a seed of either side."""
    comparisons = []
    for method, sides in _pairs(answers, baseline):
        ours, theirs = ([Answers(*seed) for seed in side] for side in sides)
        if found := compare_seeds(truth, ours, theirs, labels, metric):
            comparisons.append(_comparison(method, baseline, metric, None, found.ours, found.theirs, found.interval))
    return comparisons


def _pairs(by_method: Mapping[str, Mapping[int, T]], baseline: str) -> Iterator[tuple[str, list[list[T]]]]:
    """Each other method, with its values and the baseline's for the seeds that both have."""
    for method, own in by_method.items():
        seeds = [seed for seed in own if seed in by_method.get(baseline, {})]
        if method != baseline and seeds:
            yield method, [[by_method[name][seed] for seed in seeds] for name in (method, baseline)]


def corrected(comparisons: list[Comparison]) -> list[Comparison]:
    """The comparisons with Holm's p-values. A family is a metric: all methods on all groups, for example."""
    adjusted: dict[int, float | None] = {}
    for metric in {row.metric for row in comparisons}:
        family = {i: row.p_value for i, row in enumerate(comparisons) if row.metric == metric}
        adjusted.update(zip(family, holm(list(family.values())), strict=True))
    return [row.model_copy(update={"p_holm": adjusted[i]}) for i, row in enumerate(comparisons)]


def _pair(method: str, baseline: str, sides: list[np.ndarray], truth: GroundTruth) -> list[Comparison]:
    intervals = paired_bootstrap(truth.right(sides[0]), truth.right(sides[1]), truth)
    metrics = [[measure(seed, truth) for seed in side] for side in sides]

    def row(metric: str, group: str | None, interval: list[float]) -> Comparison:
        ours, theirs = (
            np.array([m[metric] if group is None else m["groups"][group]["accuracy"] for m in side]) for side in metrics
        )
        return _comparison(method, baseline, metric, group, ours, theirs, interval)

    headline = [row(metric, None, getattr(intervals, metric)) for metric in HEADLINE]
    return headline + [row(GROUP_METRIC, truth.group_names[i], ends) for i, ends in intervals.groups.items()]


def _comparison(
    method: str,
    baseline: str,
    metric: str,
    group: str | None,
    ours: np.ndarray,
    theirs: np.ndarray,
    interval: list[float],
) -> Comparison:
    test = paired_t_test(ours, theirs)
    return Comparison(
        method=method,
        baseline=baseline,
        metric=metric,
        group=group,
        seeds=len(ours),
        difference=float((ours - theirs).mean()),
        p_value=test.p_value,
        p_holm=None,
        interval=interval,
        reason=test.reason,
    )
