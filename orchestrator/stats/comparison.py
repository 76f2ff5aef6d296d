"""Each method's selected point against the baseline's, on the test split."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from orchestrator.stats.significance import holm, paired_bootstrap, paired_t_test
from trainers.metrics.accuracy import measure
from trainers.metrics.truth import GroundTruth

HEADLINE = ("accuracy", "worst_group_accuracy")
GROUP_METRIC = "group_accuracy"
OOD_METRIC = "ood_accuracy"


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
    predictions: Mapping[str, Mapping[int, np.ndarray]], baseline: str, truth: GroundTruth, ood: str | None = None
) -> list[Comparison]:
    """Compares each method with the baseline, on the seeds that both have.

    `predictions` holds class ids by method and seed. On an out-of-distribution set, named by `ood`, only average
    accuracy is compared.
    """
    comparisons = []
    for method, own in predictions.items():
        seeds = [seed for seed in own if seed in predictions.get(baseline, {})]
        if method != baseline and seeds:
            sides = [np.array([predictions[name][seed] for seed in seeds]) for name in (method, baseline)]
            rows = _pair(method, baseline, sides, truth)
            comparisons += [rows[0].model_copy(update={"metric": OOD_METRIC, "group": ood})] if ood else rows
    return comparisons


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

    headline = [row(metric, None, getattr(intervals, metric)) for metric in HEADLINE]
    return headline + [row(GROUP_METRIC, truth.group_names[i], ends) for i, ends in intervals.groups.items()]
