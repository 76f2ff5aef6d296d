"""Ranks the significant slices, and merges those that are nested or overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from detection.slices.rules import Rule, Topic, Trait, Words, slice_name
from detection.slices.scope import Scope
from detection.wilson import wilson_interval

MOST_MERGED = 5  # names that a finding lists
OUTRANKS = 1.5  # times as important, a slice stands for one that explains more
REPEATED = 0.5  # a finding counts for this much after each more important one with the same cue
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


def measured(
    rule: Rule, scope: Scope, positions: np.ndarray, classes: Sequence[str], margin: float, price: float
) -> Finding:
    """`scope` has only the classes as strata. `margin` is the slice's surprise less its `price`."""
    tested, errors = scope.test(positions), float(scope.wrong[positions].sum(dtype=np.float64))
    accuracy, rest = (
        1 - errors / len(positions),
        1 - (scope.wrong.sum(dtype=np.float64) - errors) / (len(scope) - len(positions)),
    )
    sizes = [np.bincount(each[positions]) for each in scope.clusterings]
    effective = min(len(positions) ** 2 / float(each @ each) for each in sizes)  # Kish's, for clusters that err as one
    low, high = wilson_interval(accuracy, effective)
    # The search picks slices whose errors are high partly by chance: the more so, the less they pass their price.
    gap = max(tested.error_rate - tested.rest_error_rate, 0) * (margin / (margin + price)) ** 0.5
    return Finding(
        name=slice_name(rule, None if scope.label is None else classes[scope.label]),
        rule=rule,
        label=scope.label,
        rows=np.sort(scope.rows[positions]),
        units=round(tested.units),
        accuracy=accuracy,
        rest_accuracy=float(rest),
        interval=(min(low, accuracy), max(high, accuracy)),  # which rounding may miss at 0 and 1
        p_value=float(np.exp(-margin)),
        importance=gap * len(positions) ** 0.25,
    )


def ranked(findings: Sequence[Finding], labels: np.ndarray) -> list[Finding]:
    """The most important first. Of slices that are nested or mostly the same, one stands for all.

    That is the one that was found first, since it explains most, unless another is much more important. One cue
    often harms several classes, and the list is to begin with different problems, so a repeated cue counts for less.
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
    kept.sort(key=lambda each: -each.importance)
    repeats = [sum(_same_cue(each.rule, other.rule) for other in kept[:place]) for place, each in enumerate(kept)]
    kept = [
        replace(each, importance=each.importance * REPEATED**count) for each, count in zip(kept, repeats, strict=True)
    ]
    return sorted(kept, key=lambda each: -each.importance)


def _same_cue(ours: Rule, theirs: Rule) -> bool:
    """Whether two slices are likely to be one problem, seen from two classes."""
    if isinstance(ours, Words | Topic) and isinstance(theirs, Words | Topic):
        return len(set(ours.words[:4]) & set(theirs.words[:4])) >= min(2, len(ours.words), len(theirs.words))
    if isinstance(ours, Trait) and isinstance(theirs, Trait):
        return ours.trait == theirs.trait and {ours.column, ours.other} == {theirs.column, theirs.other}
    return ours.kind == theirs.kind == "column" and ours.column == theirs.column


def share_inside(inner: Finding, outer: Finding, labels: np.ndarray) -> float:
    """0 if as many of one slice's rows are in the other as of any rows with their classes, and 1 if all are."""
    sizes = np.bincount(labels)
    chance = (np.bincount(labels[outer.rows], minlength=len(sizes)) / np.maximum(sizes, 1))[labels[inner.rows]].mean()
    return float((np.isin(inner.rows, outer.rows, kind="table").mean() - chance) / max(1 - chance, 1e-9))
