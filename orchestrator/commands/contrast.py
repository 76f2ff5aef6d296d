"""One model against another, on the same test rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orchestrator.stats.significance import mcnemar, paired_bootstrap
from trainers.metrics.accuracy import measure, ungrouped_rows
from trainers.metrics.significance import holm
from trainers.metrics.truth import GroundTruth


class Line(NamedTuple):
    name: str
    rows: int | None
    theirs: float
    ours: float
    interval: list[float]  # of the difference
    p_value: float | None  # for a group, after Holm's correction


class Contrast(NamedTuple):
    average: Line
    worst: Line
    groups: list[Line]  # and then, by class, the rows that are in no group
    left_out: list[str]  # those of them that are never the worst group


def contrast(ours: np.ndarray, theirs: np.ndarray, truth: GroundTruth, classes: Sequence[str] = ()) -> Contrast:
    right, their_right = truth.right(ours), truth.right(theirs)
    intervals = paired_bootstrap(right[None], their_right[None], truth)
    parts = [(truth.group_names[group], truth.members(group), ends) for group, ends in intervals.groups.items()]
    for name, mask in ungrouped_rows(truth, classes).items():
        if mask.any():
            alone = replace(truth.only(mask), groups=np.zeros(mask.sum(), dtype=int), overlapping=None, min_size=1)
            parts.append((name, mask, paired_bootstrap(right[None, mask], their_right[None, mask], alone).accuracy))
    p_values = holm([mcnemar(right[mask], their_right[mask], truth.only(mask).clusters) for _, mask, _ in parts])
    groups = [
        Line(name, mask.sum(), their_right[mask].mean(), right[mask].mean(), ends, p)
        for (name, mask, ends), p in zip(parts, p_values, strict=True)
    ]
    deciding = {truth.group_names[group] for group in truth.deciding}
    worst = [measure(each, truth)["worst_group_accuracy"] for each in (theirs, ours)]
    p_value = mcnemar(right, their_right, truth.clusters)
    return Contrast(
        Line("Average", len(right), their_right.mean(), right.mean(), intervals.accuracy, p_value),
        Line("Each one's worst group", None, worst[0], worst[1], intervals.worst_group_accuracy, None),
        groups,
        [line.name for line in groups if line.name not in deciding],
    )
