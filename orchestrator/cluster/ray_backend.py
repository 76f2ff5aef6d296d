"""The engine's backend on Ray: stages run as tasks or under Ray Train, and the search runs under Ray Tune."""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.cluster.backend import OnEnd
from orchestrator.cluster.board import Board
from orchestrator.cluster.faults import diagnose
from orchestrator.cluster.launchers import Launch, launch
from orchestrator.cluster.lookout import look_out
from orchestrator.cluster.ray_private import forbid_start_on_demand
from orchestrator.cluster.tasks import ray_map
from orchestrator.cluster.waiting import SURVEY_SECONDS, Patience
from orchestrator.config.grid import Trial
from orchestrator.interruption import CHECKPOINTS_BY, THREADS_BY, deadline
from orchestrator.planning.resources import Allocation, Node
from orchestrator.planning.search import Search
from orchestrator.stages.base import Resource, Stage
from orchestrator.stages.context import Context, Preempted
from orchestrator.stats.selection import Scores
from trainers.errors import TrainingError

SPARE_TRIALS = 2  # open beyond the trainings that fit, so that a stage is ready whenever a worker comes free


class RayBackend:
    """Implements `Backend`. `scratch` is a folder in ROOT for Ray Train's own files."""

    def __init__(
        self, context: Context, allocation: Allocation, nodes: list[Node], scratch: str, wait_minutes: float
    ) -> None:
        from orchestrator.cluster.tuning import Tuning

        self.capacity: Mapping[str, int] = allocation.capacity(nodes)
        node = ray.get_runtime_context().get_node_id()
        on_driver = NodeAffinitySchedulingStrategy(node, soft=False)
        board: Any = ray.remote(Board)
        self._board = board.options(num_cpus=0, scheduling_strategy=on_driver).remote()
        self._launch = Launch(
            context=context, allocation=allocation, driver_node=node, board=self._board, scratch=scratch
        )
        self._closing = threading.Event()
        self._tuning = Tuning(self._board, context.select, node, allocation.concurrent + SPARE_TRIALS, self._closing)
        self._threads: list[threading.Thread] = []
        self._tasks: dict[str, ray.ObjectRef[None]] = {}  # by job, while they run
        self._progress = self._board.take_progress.remote()
        self._patience, self._surveyed = Patience(allocation, wait_minutes), time.monotonic()
        self._running: dict[str, Resource] = {}  # by job
        self._waiting: str | None = None
        self._excused: set[str] = set()  # the jobs that were running when a node began to drain
        self._in_thread(partial(look_out, self._board, node, self._closing, self._excuse), lambda _: None)

    def needs(self, stage: Stage) -> Mapping[str, int]:
        return self._launch.allocation.needs(stage.resource)

    def start(self, stage: Stage, on_end: OnEnd) -> None:
        def finish(error: BaseException | None) -> None:
            del self._running[stage.job]
            on_end(error)

        self._running[stage.job] = stage.resource
        if stage.resource in (Resource.DRIVER, Resource.FAN_OUT):
            context = replace(self._launch.context.of(stage), map=partial(ray_map, stop=self._closing))
            self._in_thread(partial(stage.run, context), finish)
            return

        def ended(future: Any) -> None:
            del self._tasks[stage.job]
            error = future.exception()
            preempted = error and stage.job in self._excused and diagnose(error).transient
            self._end(Preempted(str(error)) if preempted else error, finish)

        self._excused.discard(stage.job)
        self._tasks[stage.job] = task = launch(stage, self._launch)
        task.future().add_done_callback(ended)

    def search(self, search: Search, on_trial: Callable[[Trial], None], on_end: OnEnd) -> None:
        self._in_thread(partial(self._tuning.run, search, on_trial), on_end)

    def end_trial(self, trial: Trial, validation: Scores | None) -> None:
        self._tuning.end_trial(trial, validation)

    def progress(self) -> Mapping[str, float]:
        """It asks one call ahead, so that the driver never waits for the answer."""
        if not ray.wait([self._progress], timeout=0)[0]:
            return {}
        try:
            shares: dict[str, float] = ray.get(self._progress)
        except RayError as error:
            raise TrainingError("a process of Ray's on this machine was lost. Run again to resume.") from error
        self._progress = self._board.take_progress.remote()
        return {job: share for job, share in shares.items() if job in self._tasks}

    def save_trainings(self) -> None:
        self._closing.set()  # so that Tune ends its trials meanwhile
        until = deadline(CHECKPOINTS_BY)
        with suppress(RayError):  # which includes a time-out
            while (left := until - time.monotonic()) > 0:
                if ray.get(self._board.stop_everywhere.remote(), timeout=left).isdisjoint(list(self._tasks)):
                    return
                time.sleep(0.1)

    def waiting(self) -> str | None:
        if time.monotonic() - self._surveyed > SURVEY_SECONDS:
            self._waiting = self._patience.waiting(set(self._running.copy().values()))
            self._surveyed = time.monotonic()
        return self._waiting

    def close(self) -> None:
        """Ends what still runs."""
        self._closing.set()
        for task in list(self._tasks.values()):
            with suppress(RayError):
                ray.cancel(task, force=True)
        until = deadline(THREADS_BY)
        try:
            for thread in self._threads:
                thread.join(max(0, until - time.monotonic()))
        finally:
            if any(thread.is_alive() for thread in self._threads):
                forbid_start_on_demand()
        ray.kill(self._board)

    def _excuse(self) -> None:
        self._excused.update(list(self._tasks))

    def _in_thread(self, work: Callable[[], None], on_end: OnEnd) -> None:
        def run() -> None:
            try:
                work()
            except BaseException as error:  # a plug-in may even call `exit`
                self._end(error, on_end)
            else:
                self._end(None, on_end)

        self._threads = [*filter(threading.Thread.is_alive, self._threads), threading.Thread(target=run, daemon=True)]
        self._threads[-1].start()

    def _end(self, error: BaseException | None, on_end: OnEnd) -> None:
        if self._closing.is_set():
            return
        if error:
            traceback.print_exception(error, file=sys.stderr)  # which is Ray's log file
        on_end(error)
