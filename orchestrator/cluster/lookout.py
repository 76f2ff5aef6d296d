"""Watches for what ends trainings early: a node that Ray drains, or a request to stop the run."""

import threading
from collections.abc import Callable
from typing import Any

from orchestrator.cluster.ray_private import draining_nodes
from orchestrator.interruption import stopping, terminate

LOOK_SECONDS = 0.5


def look_out(board: Any, driver_node: str, closing: threading.Event, on_drain: Callable[[], None]) -> None:
    """Gives trainings their notice. It has a thread of its own, since the driver's may be busy for long."""
    drained: set[str] = set()
    while not closing.wait(LOOK_SECONDS):
        if stopping():
            board.stop_everywhere.remote()
            return
        if new := draining_nodes() - drained:
            drained |= new
            on_drain()
            board.stop_on.remote(new)
            if driver_node in new:
                terminate()
