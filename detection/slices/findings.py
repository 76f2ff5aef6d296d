"""Ranks the significant slices, and merges those that are nested or overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import norm

from detection.slices.rules import Rule, slice_name
from detection.slices.scope import Scope

MOST_MERGED = 5  # names that a finding lists
OUTRANKS = 1.5
MOSTLY, NESTED = 0.5, 0.85  # shares of one slice that lie in another, beyond what chance puts there


@dataclass(frozen=True)
class Finding:
    name: str
    rule: Rule
    label: int | None  # None for a slice of every class
    rows: np.ndarray
    units: int  # its rows, with those of a cluster counted as one
    accuracy: float
    rest_accuracy: float  # of the class's other rows; of all other rows, if `label` is None
    interval: tuple[float, float]  # of the accuracy, at 95%
    p_value: float  # corrected for the whole search
    importance: float
    merged: list[str] = field(default_factory=list)  # the names of the other slices that it stands for


def measured(rule: Rule, scope: Scope, positions: np.ndarray, classes: Sequence[str], p_value: float) -> Finding:
    """`scope` has only the classes as strata."""
    tested, errors = scope.test(positions), float(scope.wrong[positions].sum(dtype=np.float64))
    accuracy, rest = (
        1 - errors / len(positions),
        1 - (scope.wrong.sum(dtype=np.float64) - errors) / (len(scope) - len(positions)),
    )
    sizes = [np.bincount(each[positions]) for each in scope.clusterings]
    effective = min(len(positions) ** 2 / (each @ each) for each in sizes)  # Kish's, for clusters that err as one
    gap = wilson(tested.error_rate, tested.units)[0] - tested.rest_error_rate
    return Finding(
        name=slice_name(rule, None if scope.label is None else classes[scope.label]),
        rule=rule,
        label=scope.label,
        rows=np.sort(scope.rows[positions]),
        units=round(tested.units),
        accuracy=accuracy,
        rest_accuracy=float(rest),
        interval=wilson(accuracy, effective),
        p_value=p_value,
        importance=max(gap, 0) * len(positions) ** 0.25,
    )


def wilson(share: float, size: float) -> tuple[float, float]:
    weight = float(norm.isf(0.025)) ** 2 / size
    middle, half = share + weight / 2, np.sqrt(weight * share * (1 - share) + weight**2 / 4)
    return max(0.0, min(share, float((middle - half) / (1 + weight)))), min(
        1.0, max(share, float((middle + half) / (1 + weight)))
    )


def ranked(findings: Sequence[Finding], labels: np.ndarray) -> list[Finding]:
    """The most important first. Of slices that are nested or mostly the same, one stands for all.

    That is the one that was found first, since it explains most, unless another is much more important.
    """
    kept: list[Finding] = []
    for each in findings:
        for place, other in enumerate(kept):
            minor, major = (other, each) if each.importance > OUTRANKS * other.importance else (each, other)
            if share_inside(minor, major, labels) >= MOSTLY or share_inside(major, minor, labels) >= NESTED:
                names = dict.fromkeys([minor.name, *major.merged, *minor.merged])
                kept[place] = replace(major, merged=[name for name in names if name != major.name][:MOST_MERGED])
                break
        else:
            kept.append(each)
    return sorted(kept, key=lambda each: -each.importance)


def share_inside(inner: Finding, outer: Finding, labels: np.ndarray) -> float:
    """0 if as many of one slice's rows are in the other as of any rows with their classes, and 1 if all are."""
    sizes = np.bincount(labels)
    chance = (np.bincount(labels[outer.rows], minlength=len(sizes)) / np.maximum(sizes, 1))[labels[inner.rows]].mean()
    return float((np.isin(inner.rows, outer.rows, kind="table").mean() - chance) / max(1 - chance, 1e-9))
