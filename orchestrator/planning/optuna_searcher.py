"""The searcher for ranges: Optuna's tree-structured Parzen estimator (TPE), on the mean over a point's seeds."""

from collections import deque
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from orchestrator.config.grid import GridPoint, Space, Trial
from orchestrator.config.ranges import Range
from orchestrator.config.sweep import SweepSettings
from orchestrator.planning.searchers import Searcher
from orchestrator.stats.selection import objective

RANDOM_POINTS = 5  # results that TPE needs before it leads. Until then points are drawn at random.


class Optuna(Searcher):
    """Keeps `search.parallel` points open, and hears their results in the order in which it proposed them."""

    def __init__(self, space: Space, settings: SweepSettings) -> None:
        super().__init__(space, settings)
        self._parallel, seed = settings.search.parallel, settings.search.seed
        self._distributions: dict[str, BaseDistribution] = {
            **{key: _distribution(span) for key, span in space.ranges.items()},
            **{key: CategoricalDistribution(range(len(values))) for key, values in space.lists.items() if values[1:]},
        }
        self._tpe = optuna.samplers.TPESampler(n_startup_trials=RANDOM_POINTS, seed=seed)
        self._random = optuna.samplers.RandomSampler(seed=seed + 2**31)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # it announces each new study
        self._study = optuna.create_study(direction="maximize", sampler=self._tpe)
        optuna.logging.set_verbosity(verbosity)
        self._points: list[GridPoint] = []
        self._open: deque[tuple[optuna.Trial, GridPoint]] = deque()

    def propose(self) -> list[Trial]:
        before = len(self._points)
        while len(self._points) < self._space.budget and (len(self._open) < self._parallel or self._hear_oldest()):
            self._open.append(self._new_point())
            self._points.append(self._open[-1][1])
        return [Trial(point, seed) for point in self._points[before:] for seed in self._seeds]

    def trials(self) -> list[Trial]:
        return [Trial(point, seed) for point in self._points for seed in self._seeds]

    def expected(self) -> list[Trial]:
        space, rng, points = self._space, np.random.default_rng(0), []
        for _ in range(space.budget):
            listed = {key: values[rng.integers(len(values))] for key, values in space.lists.items()}
            points.append(space.point(listed | {key: span.at(rng.random()) for key, span in space.ranges.items()}))
        return [Trial(point, seed) for point in points[len(self._points) :] for seed in self._seeds]

    def _hear_oldest(self) -> bool:
        """Tells Optuna the result of the oldest open point, if all its seeds have ended."""
        asked, point = self._open[0]
        if any((point, seed) not in self._ended for seed in self._seeds):
            return False
        self._study.tell(asked, objective([self._ended[point, seed] for seed in self._seeds], self._rule))
        self._open.popleft()
        return True

    def _new_point(self) -> tuple[optuna.Trial, GridPoint]:
        """A point that was tried already would waste the budget, so a random one takes its place."""
        self._study.sampler = self._tpe
        while (point := self._point((asked := self._study.ask(self._distributions)).params)) in self._points:
            self._study.tell(asked, state=optuna.trial.TrialState.FAIL)  # which TPE ignores
            self._study.sampler = self._random
        return asked, point

    def _point(self, params: dict[str, Any]) -> GridPoint:
        space = self._space
        listed = {key: values[params.get(key, 0)] for key, values in space.lists.items()}
        return space.point(listed | {key: span.rounded(params[key]) for key, span in space.ranges.items()})


def _distribution(span: Range) -> BaseDistribution:
    if span.whole:
        return IntDistribution(int(span.low), int(span.high), log=span.log)
    return FloatDistribution(span.low, span.high, log=span.log)
