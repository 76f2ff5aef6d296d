"""Every metric of one model on one set of rows, without intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainers.metrics.auc import auc, ranked_classes
from trainers.metrics.calibration import TopLabel
from trainers.metrics.names import METRICS
from trainers.metrics.slices import (
    GAPS,
    SLICE_FIGURES,
    WORST,
    Slices,
    rate_terms,
    slice_figures,
    slice_table,
    why_no_slice,
    widest_gap,
    worst_slice,
)
from trainers.metrics.truth import GroundTruth

__all__ = ["SLICE_FIGURES", "macro_f1", "score", "usable"]


def score(
    truth: GroundTruth, predictions: np.ndarray, probabilities: np.ndarray | None, labels: Sequence[str]
) -> dict[str, Any]:
    """The metrics, the confusion matrix and the figures of each slice and group, ready for JSON.

    `predictions` has ids among `labels`, and `probabilities` is (rows, labels). There must be at least one row.
    A figure that is undefined is None, and has its cause under `reasons`.
    """
    no_scores = "the model gives no probabilities" if probabilities is None else "some probabilities are not numbers"
    probabilities = usable(probabilities)
    lacking = _lacking(truth, no_scores if probabilities is None else None)
    classes = len(labels)
    pairs = truth.labels.astype(np.int64) * classes + predictions
    counts = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
    values = {"macro_f1": float(macro_f1(counts.diagonal(), counts.sum(axis=0) + counts.sum(axis=1)))}
    for name, (among, hits) in rate_terms(truth, predictions).items():
        if among.any():
            values[name] = float(hits[among].mean())

    top = None if probabilities is None else TopLabel.of(probabilities, truth.labels)
    if top is not None:
        values["ece"] = top.error()
    if probabilities is not None and np.count_nonzero(counts.sum(axis=1)) > 1:
        ranked = ranked_classes(truth.labels, classes, truth.positive)
        values["auc"] = float(np.mean([auc(probabilities[:, c], truth.labels == c) for c in ranked]))

    sizes, right = truth.sizes, truth.count(predictions == truth.labels)
    slices = Slices(truth)
    by_slice = slice_figures(slices, truth, predictions, probabilities)
    extremes = {
        "worst_group_accuracy": _least_accurate(right, sizes, truth.group_names, truth.min_size),
        "worst_class_accuracy": _least_accurate(counts.diagonal(), counts.sum(axis=1), labels, 1),
        **{name: worst_slice(slices, figure, by_slice[figure]) for name, figure in WORST.items()},
        **{name: widest_gap(slices, figure, by_slice[figure]) for name, figure in GAPS.items()},
    }
    values |= {name: found[0] for name, found in extremes.items() if found}
    by_figure = {figure: lacking[name] for name, figure in WORST.items() if name in lacking}
    return {
        "rows": len(predictions),
        "positive": None if truth.positive is None else labels[truth.positive],
        "metrics": {name: values.get(name) for name in METRICS},
        "reasons": {
            name: lacking.get(name) or _why_undefined(name, truth, slices, labels)
            for name in METRICS
            if name not in values
        },
        "worst": {name: found[1] for name, found in extremes.items() if found},
        "confusion": {"labels": list(labels), "counts": counts.tolist()},
        "slices": slice_table(slices, by_slice, by_figure),
        "groups": {
            name: {"n": n, "accuracy": hits / n, "small": n < truth.min_size}
            for name, n, hits in zip(truth.group_names, sizes.tolist(), right.tolist(), strict=True)
            if n
        },
        "calibration": [] if top is None else top.table(),
    }


def usable(probabilities: np.ndarray | None) -> np.ndarray | None:
    """The probabilities, unless a training that diverged has left some that are not finite."""
    return probabilities if probabilities is not None and np.isfinite(probabilities).all() else None


def macro_f1(right: np.ndarray, mentions: np.ndarray) -> np.ndarray:
    """The mean F1 of the classes, along the first axis, that are a label or a prediction: `mentions` counts both."""
    return np.asarray((2 * right / np.maximum(mentions, 1)).sum(axis=0) / (mentions > 0).sum(axis=0))


def _least_accurate(
    right: np.ndarray, sizes: np.ndarray, names: Sequence[str], min_size: int
) -> tuple[float, str] | None:
    if not len(deciding := np.flatnonzero(sizes >= max(min_size, 1))):
        return None
    accuracy = right[deciding] / sizes[deciding]
    return float(accuracy.min()), names[deciding[accuracy.argmin()]]


def _lacking(truth: GroundTruth, no_scores: str | None) -> dict[str, str]:
    """Reasons for the metrics that no rows could give, for want of probabilities or of a positive class."""
    lacking = {name: no_scores for name, metric in METRICS.items() if metric.needs_scores and no_scores}
    if truth.positive is None:
        lacking |= {name: "no class is named as the positive one" for name in METRICS if METRICS[name].needs_positive}
    return lacking


def _why_undefined(metric: str, truth: GroundTruth, slices: Slices, labels: Sequence[str]) -> str:
    if METRICS[metric].needs_slices:
        return why_no_slice(slices, metric, truth.min_size)
    if metric == "worst_group_accuracy":
        return f"no group has {truth.min_size:,} rows or more" if truth.min_size > 1 else "no row is in a group"
    if metric in ("auc", "fpr") or truth.positive is None:
        return f"every row has the label {labels[truth.labels[0]]!r}"
    if metric == "precision":
        return f"no row is predicted as {labels[truth.positive]!r}"
    return f"no row has the label {labels[truth.positive]!r}"
