"""A small actor through which workers report progress, and the driver stops trainings and ends Tune's trials."""

import asyncio
from collections import defaultdict
from typing import Any


class Board:
    def __init__(self) -> None:
        self._progress: dict[str, float] = {}
        self._results: dict[int, dict[str, Any]] = {}
        self._posted: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._stepping: dict[str, str] = {}  # by worker, the job of each training that has steps to lose
        self._drained: set[str] = set()
        self._stopping = False

    async def report(self, job: str, share_done: float) -> None:
        self._progress[job] = share_done

    async def take_progress(self) -> dict[str, float]:
        progress, self._progress = self._progress, {}
        return progress

    async def enter(self, worker: str, job: str) -> None:
        self._stepping[worker] = job

    async def leave(self, worker: str) -> None:
        self._stepping.pop(worker, None)

    async def must_stop(self, node: str) -> bool:
        return self._stopping or node in self._drained

    async def stop_on(self, nodes: set[str]) -> None:
        self._drained |= nodes

    async def stop_everywhere(self) -> set[str]:
        """Returns the jobs that have yet to write their checkpoints. A killed worker's stays among them."""
        self._stopping = True
        return set(self._stepping.values())

    async def post(self, trial: int, result: dict[str, Any]) -> None:
        self._results[trial] = result
        self._posted[trial].set()

    async def result(self, trial: int) -> dict[str, Any]:
        """Waits until the trial's result is posted."""
        await self._posted[trial].wait()
        return self._results[trial]
