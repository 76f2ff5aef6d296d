"""Looks over a connected cluster: what it has, and whether its nodes can do their part."""

import socket
import uuid
from importlib.metadata import version
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.cluster.autoscaler import launch_config, still_to_come
from orchestrator.cluster.faults import diagnose
from orchestrator.cluster.ray_private import HEAD, draining_nodes
from orchestrator.planning.resources import Allocation, Node
from orchestrator.store.root import Root
from trainers.errors import InputError, first_line

PROBE_SECONDS = 120


def capacity() -> list[Node]:
    """The nodes that are there, and those that the autoscaler can add."""
    alive = _alive()
    workers = [_node(each) for each in alive if HEAD not in each["Resources"]]
    return [*map(_node, alive), *still_to_come(workers, launch_config())]


def present() -> list[Node]:
    """The nodes that take new work now."""
    draining = draining_nodes()
    return [_node(each) for each in _alive() if each["NodeID"] not in draining]


def check_nodes(root: Root, scratch: str, allocation: Allocation) -> None:
    """Each node must read what the driver has written, and write."""
    name, token = f"{scratch}/probe", uuid.uuid4().bytes
    root.write(name, token)
    probes = [
        _probe.options(scheduling_strategy=NodeAffinitySchedulingStrategy(each["NodeID"], soft=False))
        for each in _alive()
    ]
    for answer in [probe.remote(root, name, token) for probe in probes]:
        _verdict(answer, PROBE_SECONDS)


def _verdict(answer: "ray.ObjectRef[tuple[str, str, str | None]]", seconds: float | None) -> None:
    try:
        host, installed, problem = ray.get(answer, timeout=seconds)
    except TimeoutError as error:
        raise InputError(f"A node did not get through to --out within {seconds} seconds. Check its network.") from error
    except RayError as error:
        if (fault := diagnose(error)).transient:  # the node has just left
            return
        raise InputError(f"A node cannot run robust-sweep ({fault.cause}). Install it on every node.") from error
    if installed != (ours := version("robust-sweep")):
        raise InputError(f"The node {host} has robust-sweep {installed}, and this one {ours}. Install the same.")
    if problem:
        raise InputError(
            f"--out: the node {host} does not share the store: {problem}. "
            "Use s3://BUCKET/PREFIX, with credentials on every node, or a folder that all of them mount."
        )


@ray.remote(num_cpus=0)
def _probe(root: Root, name: str, token: bytes) -> tuple[str, str, str | None]:
    problem = None
    try:
        if root.read(name) != token:
            raise FileNotFoundError
        root.write(f"{name}-{uuid.uuid4().hex}", token)
    except FileNotFoundError:
        problem = f"it does not see the files in {root.shown('')}"
    except (OSError, InputError) as error:
        problem = first_line(error).rstrip(".")
    return socket.gethostname(), version("robust-sweep"), problem


def _alive() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _node(described: dict[str, Any]) -> Node:
    has = described["Resources"]
    return Node(int(has.get("CPU", 0)), int(has.get("GPU", 0)), has.get("memory", 0))
