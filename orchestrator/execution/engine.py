"""Runs a plan: Tune asks for trials, the scheduler starts their stages, and each result goes back to Tune."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from orchestrator.cluster.attachment import attach
from orchestrator.cluster.backend import Backend
from orchestrator.cluster.faults import MEMORY_ADVICE, Fault, diagnose
from orchestrator.config.grid import Trial
from orchestrator.execution.progress import Progress
from orchestrator.execution.scheduler import LEFT_NOTHING, Ended, Scheduler
from orchestrator.interruption import check_interruption, uninterrupted
from orchestrator.planning.plan import Plan
from orchestrator.stages.base import Resource, Stage
from orchestrator.stages.model_files import model_stage
from orchestrator.store.claims import claim
from orchestrator.store.root import StoreError

LOOK_SECONDS = 1  # between looks at the workers' progress
FORECAST_SHARE = 0.01  # of the time, spent on counting what is left to do

OnEnded = Callable[[Trial, str | None], None]


class Execution:
    """`on_ended` hears of each trial once, with the cause if it failed.

    `meanwhile` is called while the workers import their libraries, when the driver would only wait.
    `on_stop` is called while trainings write their checkpoints, if the run is interrupted.
    """

    def __init__(
        self,
        plan: Plan,
        address: str | None,
        progress: Progress,
        on_ended: OnEnded,
        meanwhile: Callable[[], None] = lambda: None,
        on_stop: Callable[[], None] = lambda: None,
    ) -> None:
        self._plan, self._address, self._progress, self._on_ended = plan, address, progress, on_ended
        self._meanwhile, self._on_stop = meanwhile, on_stop
        self._computed: dict[str, Stage] = {}
        self._claimed = {model_stage(model).key for model in plan.models}
        self._names: dict[str, str] = {}  # for each job, a trial that needs it
        self._noted = 0  # of the store's notes
        self._reset()

    def _reset(self) -> None:
        self.failed: set[Trial] = set()
        self._failed_jobs: set[str] = set()
        self._unrecorded: deque[Ended[Trial]] = deque()
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()  # from other threads, to be called in this one
        self._searching = True
        self._next_look = self._next_forecast = 0.0

    def run(self) -> list[Trial]:
        """Returns every trial for the results. A sweep that the store has whole starts no Ray.

        Raises `Damaged` if any process meets a damaged file. Once the plan distrusts that, this can be called again.
        """
        self._reset()
        search = self._plan.search()
        self._forecast()
        self._unrecorded.extend(map(Ended, search.replayed))
        if not search.finished:
            with attach(self._plan, self._address, self._progress.doing, self._progress.warn) as backend:
                backend.search(search, partial(self._soon, self._add), partial(self._soon, self._search_ended))
                try:
                    with uninterrupted():
                        self._meanwhile()  # only now, or Tune's trials might take the workers that have warmed up
                    self._loop(backend)
                except KeyboardInterrupt:
                    self._progress.doing("Saving checkpoints")
                    self._on_stop()
                    backend.save_trainings()
                    raise
        while self._unrecorded:
            self._on_ended(*self._unrecorded.popleft())
        return search.trials()

    def counts(self) -> dict[str, int]:
        computed = {stage.key for stage in self._computed.values()}
        stored = [step.stage for step in self._plan.steps(self.failed) if step.stage and not step.new]
        return {
            "computed": len(self._computed),
            "reused": sum(stage.key not in computed for stage in stored),
            "trainings": sum(stage.resource is Resource.TRAINER for stage in self._computed.values()),
        }

    def _loop(self, backend: Backend) -> None:
        retries = self._plan.sweep.settings.resources.retries
        self._scheduler = scheduler = Scheduler(self._missing, backend.needs, backend.capacity, retries)
        while self._searching or not scheduler.idle:
            check_interruption()
            for stage in scheduler.start():
                if stage.is_stored(self._plan.store):  # by another run, in the meantime
                    self._soon(scheduler.succeed, stage)
                else:
                    self._plan.store.withdraw(stage.id)
                    backend.start(stage, partial(self._soon, self._stage_ended, stage))
            self._progress.warn(self._plan.store.notes[self._noted :])
            self._noted = len(self._plan.store.notes)
            for trial, cause in scheduler.ended():
                if cause:
                    self.failed.add(trial)
                backend.end_trial(trial, None if cause else self._plan.validation(trial))
                self._unrecorded.append(Ended(trial, cause))
            if self._unrecorded and self._events.empty():  # recording is slow, so no stage waits for it
                self._on_ended(*self._unrecorded.popleft())
            else:
                with suppress(Empty):
                    self._events.get(timeout=LOOK_SECONDS)()
            self._look(backend)

    def _soon(self, function: Callable[..., None], *arguments: object) -> None:
        self._events.put(partial(function, *arguments))

    def _add(self, trial: Trial) -> None:
        lineage = self._plan.lineage(trial)
        later = lineage.pending[1].cost.rows if lineage.pending else 0
        later += sum(stage.cost.rows for stage in lineage.foreseen)
        self._scheduler.add(trial, priority=later + sum(stage.cost.rows for stage in lineage.missing(self._plan.store)))

    def _search_ended(self, error: BaseException | None) -> None:
        self._searching = False
        if error:
            raise error

    def _missing(self, trial: Trial) -> list[Stage]:
        self._claim({stage.key for stage in self._plan.lineage(trial).known})
        stages = self._plan.missing(trial)
        for stage in stages:
            self._names.setdefault(stage.job, str(trial))
        return stages

    def _stage_ended(self, stage: Stage, error: BaseException | None) -> None:
        """The store, and not what a worker says, decides whether a stage is finished."""
        if stage.is_stored(self._plan.store):
            self._computed[stage.job] = stage
            self._progress.finish(stage.job, stage.cost.rows, failed=False)
            self._scheduler.succeed(stage)
            return
        if isinstance(error, StoreError) and stage.resource is Resource.DRIVER:
            raise error
        cause, transient, damage, preempted = diagnose(error) if error else Fault(LEFT_NOTHING)
        if not error and (names := self._plan.store.damaged(stage.id)):  # as soon as it was written
            damage = self._plan.store.met_damage(stage.id, names[0])
        if damage:
            raise damage
        if transient and self._scheduler.lose(stage, counted=not preempted):
            self._progress.warn([f"{self._names[stage.job]}: {cause} It will go on from its last checkpoint."])
            return
        if transient:
            cause += (
                f" That was try {self._plan.sweep.settings.resources.retries + 1}, the last that resources.retries "
                f"allows. If the system ended it for lack of memory: {MEMORY_ADVICE[0].lower()}{MEMORY_ADVICE[1:]}"
            )
        self._failed_jobs.add(stage.job)
        self._progress.finish(stage.job, stage.cost.rows, failed=True)
        self._scheduler.fail(stage, cause)

    def _look(self, backend: Backend) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + LOOK_SECONDS
        if now > self._next_forecast:
            self._forecast()
        self._progress.doing(backend.waiting() or "Training")
        for job, share in backend.progress().items():
            self._progress.advance(job, share)

    def _forecast(self) -> None:
        """Counts anew what is left: trials turn out to share stages, and searches make their choices."""
        started, steps = time.monotonic(), self._plan.steps(self.failed)
        self._claim({step.stage.key for step in steps if step.stage})
        work = {
            step.stage.job if step.stage else number: step.cost.rows for number, step in enumerate(steps) if step.new
        }
        self._progress.expect({job: rows for job, rows in work.items() if job not in self._failed_jobs})
        self._next_forecast = started + (time.monotonic() - started) / FORECAST_SHARE

    def _claim(self, keys: set[str]) -> None:
        if not keys <= self._claimed:
            self._claimed |= keys
            claim(self._plan.root, self._plan.sweep.name, self._claimed)
