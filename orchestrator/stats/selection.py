"""Chooses checkpoints and grid points. It is handed validation scores and nothing else."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from orchestrator.config.selection import Selection
from orchestrator.stats.shrinkage import shrunk_rates

Point = TypeVar("Point")
Scores = Mapping[str, Any]  # one model's validation metrics

RANKED = "selection_score"  # the key under which `summary` keeps the ranked score
FAILED = -1.0  # no scored point's objective is lower, so that a search keeps away from settings that diverge


def ranked_score(scores: Scores, rule: Selection) -> float:
    """The number by which selection ranks one model, in the metric's own unit and direction. NaN if it has none."""
    value = scores.get(RANKED, scores.get(rule.metric))
    if value is None or math.isnan(value):
        return math.nan
    if rule.rule is None or RANKED in scores:
        return float(value)
    rates = shrunk_rates(*np.array(_deciding_rates(scores, rule.metric)).T)
    return float(rates.max() if rule.lower_is_better else rates.min())


def summary(scores: Scores, rule: Selection) -> dict[str, float]:
    """A few numbers that this module ranks as it would the whole of `scores`, for passing through Ray Tune."""
    value = scores.get(rule.metric)
    metric = math.nan if value is None else value
    return {rule.metric: metric, "accuracy": scores["accuracy"], RANKED: ranked_score(scores, rule)}


def choose_checkpoint(validation: Sequence[Scores], rule: Selection) -> int:
    """The position of the chosen epoch. Of equals, or if none has a score, it is the last."""
    if rule.checkpoint == "last":
        return len(validation) - 1
    return rank_points({i: [validation[i]] for i in reversed(range(len(validation)))}, rule)[0]


def choose_point(validation: Mapping[Point, Sequence[Scores]], rule: Selection) -> Point | None:
    """None if there is no score."""
    best = rank_points(validation, rule)[:1]
    return next((point for point in best if _scored(validation[point], rule)), None)


def rank_points(validation: Mapping[Point, Sequence[Scores]], rule: Selection) -> list[Point]:
    """From the best mean over its seeds down, and equals in their own order.

    A seed that failed, or whose score is undefined, is missing. Points with the most seeds go first, so that none
    wins by losing its bad ones.
    """
    scores = {point: _scored(seeds, rule) for point, seeds in validation.items()}
    ranks = {point: (len(kept), _merit(kept, rule) if kept else None) for point, kept in scores.items()}
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def objective(seeds: Sequence[Scores | None], rule: Selection) -> float:
    """One number for a search to maximise, in the order of `rank_points`.

    It is below 0 under the floor, and `FAILED` if a seed failed, which None stands for, or has no score.
    """
    kept = _scored([scores for scores in seeds if scores], rule)
    if len(kept) < len(seeds):
        return FAILED
    reached, mean = _merit(kept, rule)
    return mean if reached else mean - rule.min_accuracy


def reaches_floor(seeds: Sequence[Scores], rule: Selection) -> bool:
    return _mean(scores["accuracy"] for scores in seeds) >= rule.min_accuracy


def _deciding_rates(scores: Scores, metric: str) -> list[tuple[float, int]]:
    """The rates of which `metric` is the worst, each with the number of rows that it is a share of."""
    if metric == "worst_class_accuracy":
        return [(each["accuracy"], each["n"]) for each in scores["classes"]]
    if metric == "worst_fpr":
        rates = [(each["fpr"], each["n"] - each["positives"]) for each in scores["slices"]]
    elif metric == "worst_fnr":
        rates = [(each["fnr"], each["positives"]) for each in scores["slices"]]
    else:
        rates = [(each["accuracy"], each["n"]) for each in scores["groups"].values()]
    return [(rate, rows) for rate, rows in rates if rows >= scores["min_size"]]


def _scored(seeds: Sequence[Scores], rule: Selection) -> list[Scores]:
    return [scores for scores in seeds if not math.isnan(ranked_score(scores, rule))]


def _merit(seeds: Sequence[Scores], rule: Selection) -> tuple[bool, float]:
    """Higher is better, from 0 to 1. Below the floor, only coming closer to it counts."""
    if not reaches_floor(seeds, rule):
        return False, _mean(scores["accuracy"] for scores in seeds)
    mean = _mean(ranked_score(scores, rule) for scores in seeds)
    return True, 1 - mean if rule.lower_is_better else mean


def _mean(values: Iterable[float]) -> float:
    """Rounded, so that equal means are equal whatever their terms."""
    terms = list(values)
    return round(math.fsum(terms) / len(terms), 12)
