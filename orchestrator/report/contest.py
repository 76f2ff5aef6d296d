"""One method's selected point against another's on the test rows, from `results.json` alone."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orchestrator.results.metric_records import Metrics
from orchestrator.results.records import Results, TrialRecord
from orchestrator.results.study import ranked_entries
from orchestrator.stats.comparison import GROUP_METRIC
from orchestrator.stats.significance import paired_t_test
from orchestrator.wording import LEVEL

Score = Callable[[Metrics], float]


class Difference(NamedTuple):
    """A method's figure minus another's."""

    value: float
    interval: tuple[float, float] | None
    p_value: float | None
    p_holm: float | None
    bounded: bool = False  # the 95% interval was not recorded, and lies within this one

    @property
    def beyond_rows(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]

    def beyond_seeds(self, corrected: bool) -> bool:
        """Without a p-value, every seed shows the same difference."""
        p_value = self.p_holm if corrected else self.p_value
        return abs(self.value) > 1e-12 if p_value is None else p_value < LEVEL


def ranked_methods(results: Results) -> dict[str, list[TrialRecord]]:
    """The trials of each method's selected point, the best on validation first. For one level of label noise."""
    return {trials[0].method: trials for trials in ranked_entries(results).values()}


def figure(metric: str, group: str | None = None) -> Score:
    return lambda test: test.score(metric) if group is None else test.groups[group].accuracy


@dataclass(frozen=True)
class Contest:
    results: Results
    ours: list[TrialRecord]
    theirs: list[TrialRecord]

    @property
    def method(self) -> str:
        return self.ours[0].method

    @property
    def other(self) -> str:
        return self.theirs[0].method

    @cached_property
    def seeds(self) -> list[int]:
        """Those that both methods finished. All figures here are on these."""
        return sorted({trial.seed for trial in self.ours} & {trial.seed for trial in self.theirs})

    @cached_property
    def after(self) -> list[Metrics]:
        return [next(trial.test for trial in self.ours if trial.seed == seed) for seed in self.seeds]

    @cached_property
    def before(self) -> list[Metrics]:
        return [next(trial.test for trial in self.theirs if trial.seed == seed) for seed in self.seeds]

    def means(self, score: Score) -> list[float]:
        """The other method's, and then this one's."""
        return [statistics.fmean(map(score, side)) for side in (self.before, self.after)]

    def change(self, score: Score) -> str:
        return "from {:.1%} to {:.1%}".format(*self.means(score))

    def difference(self, metric: str, group: str | None = None) -> Difference:
        """The recorded comparison, or else what the trials and the comparisons with the baseline tell of it."""
        key = (GROUP_METRIC if group is not None else metric, group)
        if recorded := self._recorded(self.method, self.other, *key):
            return recorded
        ours, theirs = (np.array([*map(figure(metric, group), side)]) for side in (self.after, self.before))
        p_value = paired_t_test(ours, theirs).p_value
        at_most = p_value and min(1.0, p_value * (len(self.results.methods) - 1))  # Bonferroni's, which bounds Holm's
        first, second = (self._recorded(name, self.results.baseline, *key) for name in (self.method, self.other))
        interval = None
        if first and first.interval and second and second.interval:
            # The spread of a difference is at most the sum of its terms' spreads.
            interval = first.interval[0] - second.interval[1], first.interval[1] - second.interval[0]
        return Difference(float((ours - theirs).mean()), interval, p_value, at_most, bounded=True)

    def _recorded(self, method: str, other: str, metric: str, group: str | None) -> Difference | None:
        for row in (*self.results.against_erm, *self.results.comparisons):
            if row.group == group and (row.metric, row.seeds) == (metric, len(self.seeds)):
                low, high = row.interval
                if (row.method, row.baseline) == (method, other):
                    return Difference(row.difference, (low, high), row.p_value, row.p_holm)
                if (row.method, row.baseline) == (other, method):
                    return Difference(0 - row.difference, (0 - high, 0 - low), row.p_value, row.p_holm)
        return None
