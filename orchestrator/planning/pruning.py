"""Successive halving over seeds. It is handed validation scores and nothing else."""

import math
from collections.abc import Mapping, Sequence
from typing import Generic, NamedTuple

from orchestrator.config.selection import Selection
from orchestrator.stats.selection import Point, Scores, rank_points

REDUCTION = 3  # after each seed, one grid point in so many goes on


class Rung(NamedTuple, Generic[Point]):
    seed: int
    points: list[Point]  # that run on this seed or, while that is open, as many as will
    candidates: list[Point] | None = None  # while it is open: those from which they will be chosen


def rungs(
    points: Sequence[Point], seeds: Sequence[int], ended: Mapping[tuple[Point, int], Scores | None], rule: Selection
) -> list[Rung[Point]]:
    """For one method's grid. `ended` has the trials that have run so far, with None for one that failed.

    A trial that is not on a rung is never looked at, so what a store happens to hold changes no decision.
    """
    ladder = [Rung(seeds[0], list(points))]
    for seed in seeds[1:]:
        last = ladder[-1]
        count = math.ceil(len(last.points) / REDUCTION)
        if last.candidates or (len(last.points) > 1 and any((point, last.seed) not in ended for point in last.points)):
            ladder.append(Rung(seed, last.points[:count], last.candidates or last.points))
            continue
        scores = {point: [s for rung in ladder if (s := ended.get((point, rung.seed)))] for point in last.points}
        best = set(rank_points(scores, rule)[:count])
        ladder.append(Rung(seed, [point for point in last.points if point in best]))
    return ladder
