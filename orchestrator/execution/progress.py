"""A sweep's progress."""

import math
import time
from collections.abc import Mapping

from rich.console import Group
from rich.progress_bar import ProgressBar
from rich.text import Text

from orchestrator.execution.display import LINE_SECONDS, Display
from orchestrator.wording import duration, printable


class Progress(Display):
    def __init__(self, metric: str, show: bool = True, lower_is_better: bool = False) -> None:
        """`metric` is what the display calls the scores that are offered."""
        super().__init__(show)
        self._metric, self._sign = metric, -1 if lower_is_better else 1
        self._activity = "Preparing"
        self._work: dict[object, float] = {}  # of each stage still to end
        self._fractions: dict[object, float] = {}
        self._work_done = 0.0
        self._done = self._failed = 0
        self._best: tuple[float, str] | None = None
        self._started: float | None = None  # at the first report, so that start-up does not count as work
        self._last_line = time.monotonic()

    def warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            self._console.print(f"Warning: {printable(warning)}", style="yellow", soft_wrap=True)

    def doing(self, activity: str) -> None:
        """A second line, with a reason, is shown under the counts."""
        changed, self._activity = activity != self._activity, activity
        self._show(now=changed)

    def expect(self, work: Mapping[object, float]) -> None:
        self._work = dict(work)

    def advance(self, stage: object, fraction: float) -> None:
        self._started = self._started or time.monotonic()
        self._fractions[stage] = fraction
        self._show()

    def finish(self, stage: object, work: float, failed: bool) -> None:
        self._work.pop(stage, None)
        fraction = self._fractions.pop(stage, 0.0)
        self._work_done += work * fraction if failed else work
        self._done += 1
        self._failed += failed
        self._show()

    def offer(self, trial: str, score: float) -> None:
        if not math.isnan(score) and (self._best is None or self._sign * (score - self._best[0]) > 0):
            self._best = score, trial
            self._show()

    def _show(self, now: bool = False) -> None:
        done = self._work_done + sum(self._work.get(stage, 0) * share for stage, share in self._fractions.items())
        total = self._work_done + sum(self._work.values())
        activity, *reason = self._activity.split("\n", 1)
        parts = [f"{activity}: {self._done} of {self._done + len(self._work)} stages done"]
        if self._failed:
            parts.append(f"{self._failed} failed")
        if self._started and 0 < done < total and (elapsed := time.monotonic() - self._started) > 2:
            parts.append(f"about {duration(elapsed * (total - done) / done)} left")
        lines = [", ".join(parts), *map(printable, reason)]
        if self._best:
            lines.append(f"Best validation {self._metric} so far: {self._best[0]:.1%} ({self._best[1]})")

        if self._console.is_interactive:
            self._live.update(Group(*map(Text, lines), ProgressBar(total=total or 1, completed=done, width=60)))
        elif (self._done or self._work) and (now or time.monotonic() - self._last_line > LINE_SECONDS):
            self._console.print(". ".join(line.removesuffix(".") for line in lines), soft_wrap=True)
            self._last_line = time.monotonic()
