"""Waits for nodes that can do the work, says why they do not come, and gives up. Ray would wait for ever."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress

import ray
from ray.exceptions import RayError

from orchestrator.cluster.autoscaler import launch_problem
from orchestrator.cluster.ray_private import autoscaler_state
from orchestrator.cluster.survey import present
from orchestrator.interruption import check_interruption
from orchestrator.planning.resources import Allocation, Node
from orchestrator.stages.base import Resource
from orchestrator.wording import duration
from trainers.errors import TrainingError

SURVEY_SECONDS = 2
NO_REASON = "If the cluster autoscales, `ray monitor` shows why."


class Patience:
    """Times a wait for nodes, which may last `minutes` at a stretch."""

    def __init__(self, allocation: Allocation, minutes: float) -> None:
        self._allocation, self._seconds = allocation, 60 * minutes
        self._since: float | None = None

    def waiting(self, needed: Collection[Resource]) -> str | None:
        """What to show while the present nodes cannot give one of these. Raises `TrainingError` after too long."""
        nodes = present()
        if all(self._fits(resource, nodes) for resource in needed):
            self._since = None
            return None
        self._since = self._since or time.monotonic()
        problem = None
        with suppress(RayError):  # a busy head may not answer in time
            problem = launch_problem(autoscaler_state())
        if time.monotonic() - self._since > self._seconds:
            each = f"{self._allocation.cpus} CPU and {self._allocation.gpus:g} GPU"
            raise TrainingError(
                f"for {duration(self._seconds)} the cluster has had too few nodes for a training, which needs "
                f"{self._allocation.workers} × ({each}). {problem or NO_REASON} "
                "Add nodes, ask for fewer resources or raise resources.wait_minutes, and run again. "
                "The cluster is still up: in a cloud, it is billed until `ray down`."
            )
        return "\n".join(filter(None, [f"Waiting up to {duration(self._seconds)} for nodes", problem]))

    def _fits(self, resource: Resource, nodes: list[Node]) -> bool:
        needs = self._allocation.needs(resource)
        if "workers" in needs:
            return self._allocation.fits_on(*nodes, workers=needs["workers"])
        return "cpus" not in needs or any(node.cpus for node in nodes)


def wait_for_node(allocation: Allocation, minutes: float, doing: Callable[[str], None]) -> None:
    """Returns once a node can hold one worker. If none can yet, the autoscaler is asked for one."""
    patience = Patience(allocation, minutes)
    if not patience.waiting([Resource.WORKER]):
        return
    demand = _nothing.options(num_cpus=allocation.cpus, num_gpus=allocation.gpus).remote()
    try:
        while activity := patience.waiting([Resource.WORKER]):
            doing(activity)
            time.sleep(SURVEY_SECONDS)
            check_interruption()
    finally:
        ray.cancel(demand)


@ray.remote(max_retries=0)
def _nothing() -> None:
    """The autoscaler starts a node for a task that fits on none."""
