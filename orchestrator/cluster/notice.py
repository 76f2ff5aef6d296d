"""How a training hears that it must write a checkpoint and stop."""

import threading
import uuid
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError

ASKING_SECONDS = 0.5
THREAD_NAME = "waiting for notice"


class Notice:
    """One worker's line to the board. From its first step until `close`, a driver that stops waits for it."""

    def __init__(self, board: Any, job: str) -> None:
        self._board, self._job, self._worker = board, job, uuid.uuid4().hex
        self._node = ray.get_runtime_context().get_node_id()
        self._listening = self._given = False
        self._closed = threading.Event()

    def given(self) -> bool:
        """It is called after every step, and never waits."""
        if not self._listening:
            self._listening = True
            self._board.enter.remote(self._worker, self._job)
            threading.Thread(target=self._listen, name=THREAD_NAME, daemon=True).start()
        return self._given

    def close(self) -> None:
        self._closed.set()
        if self._listening:
            self._board.leave.remote(self._worker)

    def _listen(self) -> None:
        with suppress(RayError):  # the driver is gone, and Ray is about to end this worker
            while not self._closed.wait(ASKING_SECONDS):
                if ray.get(self._board.must_stop.remote(self._node)):
                    self._given = True
                    return
