"""The ready queue: a stage starts as soon as its parents are stored and its resources are free.

It knows no kind of stage, and neither Ray nor the store. A stage belongs to no trial: it runs while any trial needs
it, and when it fails, so do only the trials that need it.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from orchestrator.stages.base import Stage

Trial = TypeVar("Trial", bound=Hashable)

LEFT_NOTHING = "its worker left nothing in the store. Do all nodes share --out?"


class Ended(NamedTuple, Generic[Trial]):
    trial: Trial
    cause: str | None = None  # of its failure


@dataclass(eq=False)
class _Job(Generic[Trial]):
    stage: Stage
    waits_for: set[str]  # its parents' jobs
    trials: dict[Trial, Stage] = field(default_factory=dict)  # that need it, each with its own view of the stage
    running: bool = False


class Scheduler(Generic[Trial]):
    """`missing` gives the stages that a trial needs next, parents first, and is asked again once those are stored.
    `needs` gives a stage's share of `capacity`."""

    def __init__(
        self,
        missing: Callable[[Trial], Sequence[Stage]],
        needs: Callable[[Stage], Mapping[str, int]],
        capacity: Mapping[str, int],
        retries: int,
    ) -> None:
        self._missing, self._needs, self._retries = missing, needs, retries
        self._free = Counter(capacity)
        self._jobs: dict[str, _Job[Trial]] = {}
        self._left: dict[Trial, set[str]] = {}  # the jobs of each trial that has not ended
        self._priority: dict[Trial, float] = {}
        self._outcomes: dict[str, str | None] = {}  # by job: the cause of its failure, or None
        self._losses = Counter[str]()  # by job, which may be dropped with one trial and come back with another
        self._ended: list[Ended[Trial]] = []

    @property
    def idle(self) -> bool:
        return not self._jobs and not self._ended

    def add(self, trial: Trial, priority: float = 0.0) -> None:
        """Of the stages that are ready, those of the trial with the highest priority start first."""
        self._priority[trial] = priority
        self._expand(trial)

    def start(self) -> list[Stage]:
        """The stages to start now. Their resources are taken until `succeed`, `fail` or `lose` is called."""
        ready = [job for job in self._jobs.values() if not job.running and not job.waits_for & self._jobs.keys()]
        started = []
        for job in sorted(ready, key=lambda job: -max(self._priority[trial] for trial in job.trials)):
            needs = self._needs(job.stage)
            if all(self._free[name] >= amount for name, amount in needs.items()):
                self._free.subtract(needs)
                job.running = True
                started.append(job.stage)
        return started

    def succeed(self, stage: Stage) -> None:
        for trial in self._close(stage, None).trials:
            self._left[trial].remove(stage.job)
            if not self._left[trial]:
                self._expand(trial)

    def fail(self, stage: Stage, cause: str) -> None:
        for trial, own in self._close(stage, cause).trials.items():
            self._end(trial, own.error_prefix + cause)

    def lose(self, stage: Stage, counted: bool = True) -> bool:
        """Puts a stage whose worker was lost back in the queue. False if it has had all its tries, and must fail."""
        job = self._jobs[stage.job]
        if counted and self._losses[stage.job] == self._retries:
            return False
        self._losses[stage.job] += counted
        job.running = False
        self._free.update(self._needs(stage))
        if not job.trials:
            del self._jobs[stage.job]
        return True

    def ended(self) -> list[Ended[Trial]]:
        """The trials that have ended since the last call."""
        ended, self._ended = self._ended, []
        return ended

    def _expand(self, trial: Trial) -> None:
        stages, self._left[trial] = self._missing(trial), set()
        if tried := next((stage for stage in stages if stage.job in self._outcomes), None):
            self._end(trial, tried.error_prefix + (self._outcomes[tried.job] or LEFT_NOTHING))
            return
        for position, stage in enumerate(stages):
            parents = {parent.key for parent in stage.parents}
            waits_for = {earlier.job for earlier in stages[:position] if earlier.key in parents}
            self._jobs.setdefault(stage.job, _Job(stage, waits_for)).trials[trial] = stage
            self._left[trial].add(stage.job)
        if not stages:
            self._end(trial, None)

    def _close(self, stage: Stage, cause: str | None) -> _Job[Trial]:
        self._outcomes[stage.job] = cause
        self._free.update(self._needs(stage))
        return self._jobs.pop(stage.job)

    def _end(self, trial: Trial, cause: str | None) -> None:
        """Also drops the stages that have not started, and that no other trial needs."""
        for name in self._left.pop(trial) & self._jobs.keys():
            job = self._jobs[name]
            del job.trials[trial]
            if not job.trials and not job.running:
                del self._jobs[name]
        self._ended.append(Ended(trial, cause))
