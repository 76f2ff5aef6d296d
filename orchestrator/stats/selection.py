"""Chooses checkpoints and grid points. It is handed validation scores and nothing else."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from orchestrator.config.selection import Selection

Point = TypeVar("Point")
Scores = Mapping[str, Any]  # one model's validation metrics


def choose_checkpoint(validation: Sequence[Scores], rule: Selection) -> int:
    if rule.checkpoint == "last":
        return len(validation) - 1
    return max(range(len(validation)), key=lambda i: (_merit([validation[i]], rule), i))


def choose_point(validation: Mapping[Point, Sequence[Scores]], rule: Selection) -> Point | None:
    """None if there is no score."""
    best = rank_points(validation, rule)[:1]
    return next((point for point in best if _scored(validation[point], rule)), None)


def rank_points(validation: Mapping[Point, Sequence[Scores]], rule: Selection) -> list[Point]:
    """From the best mean over its seeds down, and equals in their own order.

    A seed that failed, or scored NaN, is missing. Points with the most seeds go first, so that none wins by
    losing its bad ones.
    """
    scores = {point: _scored(seeds, rule) for point, seeds in validation.items()}
    ranks = {point: (len(kept), _merit(kept, rule) if kept else None) for point, kept in scores.items()}
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def objective(seeds: Sequence[Scores], rule: Selection) -> float:
    """One number for a search to maximise, in the order of `rank_points`. It is below 0 under the floor."""
    reached, mean = _merit(seeds, rule)
    return mean if reached else mean - rule.min_accuracy


def reaches_floor(seeds: Sequence[Scores], rule: Selection) -> bool:
    return _mean(seeds, "accuracy") >= rule.min_accuracy


def _scored(seeds: Sequence[Scores], rule: Selection) -> list[Scores]:
    return [scores for scores in seeds if not math.isnan(scores[rule.metric])]


def _merit(seeds: Sequence[Scores], rule: Selection) -> tuple[bool, float]:
    """Below the floor, only coming closer to it counts."""
    reached = reaches_floor(seeds, rule)
    return reached, _mean(seeds, rule.metric if reached else "accuracy")


def _mean(seeds: Sequence[Scores], metric: str) -> float:
    return round(math.fsum(scores[metric] for scores in seeds) / len(seeds), 12)
