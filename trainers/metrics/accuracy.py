"""Accuracy overall and by group: pure functions of predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detection.wilson import wilson_interval
from trainers.metrics.truth import GroundTruth

ACCURACIES = ("accuracy", "worst_group_accuracy", "worst_class_accuracy")  # the metrics that `measure` gives


def measure(predictions: np.ndarray, truth: GroundTruth) -> dict[str, Any]:
    """The accuracy of predicted class ids: overall, by group, and of the worst group and class."""
    correct = truth.right(predictions)
    sizes, deciding = truth.sizes, truth.deciding
    accuracy = truth.count(correct) / np.maximum(sizes, 1)
    worst = deciding[accuracy[deciding].argmin()]
    classes = [correct[truth.labels == label] for label in np.unique(truth.labels)]
    return {
        "accuracy": float(correct.mean()),
        "worst_group_accuracy": float(accuracy[worst]),
        "worst_group": truth.group_names[worst],
        "worst_class_accuracy": min(float(rows.mean()) for rows in classes),
        "train_weighted_accuracy": _train_weighted(correct, truth),
        "groups": {
            name: {"n": n, "accuracy": share, "interval": wilson_interval(share, n)}
            for name, n, share in zip(truth.group_names, sizes.tolist(), accuracy.tolist(), strict=True)
            if n
        },
        "absent_groups": [name for name, n in zip(truth.group_names, sizes, strict=True) if not n],
        "min_size": truth.min_size,
        "classes": [{"n": len(rows), "accuracy": float(rows.mean())} for rows in classes],
    }


def ungrouped_rows(truth: GroundTruth, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """A mask for each class, under its name in the tables, of the rows that are in none of the overlapping groups."""
    if truth.overlapping is None:
        return {}
    outside = ~truth.overlapping.any(axis=1)
    return {f"{name} (in no group)": outside & (truth.labels == label) for label, name in enumerate(classes)}


def _train_weighted(correct: np.ndarray, truth: GroundTruth) -> float | None:
    """What the Group DRO literature calls "average": the groups mixed as they are in training."""
    sizes, right = (np.bincount(ids, minlength=len(truth.train_sizes)) for ids in (truth.groups, truth.groups[correct]))
    if not truth.train_sizes.any() or truth.train_sizes[sizes == 0].any():
        return None
    return float(np.average(right / np.maximum(sizes, 1), weights=truth.train_sizes))
