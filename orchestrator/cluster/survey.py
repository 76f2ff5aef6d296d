"""Looks over a connected cluster: what it has, and whether its nodes can do their part."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.cluster.autoscaler import launch_config, still_to_come
from orchestrator.cluster.checks import Check, gpu_check, merged, shared_memory_check, store_check, versions_check
from orchestrator.cluster.faults import diagnose
from orchestrator.cluster.node_facts import NodeFacts, Token, node_facts
from orchestrator.cluster.ray_private import HEAD, draining_nodes
from orchestrator.config.sweep import Resources
from orchestrator.planning.resources import Node
from orchestrator.store.root import Root
from trainers.errors import InputError, first_line

PROBE_SECONDS = 120


@dataclass(frozen=True)
class Member:
    """A node that is in the cluster now."""

    id: str
    name: str  # for messages
    has: Node
    is_head: bool

    @property
    def placement(self) -> NodeAffinitySchedulingStrategy:
        return NodeAffinitySchedulingStrategy(self.id, soft=False)


def members() -> list[Member]:
    alive = sorted((node for node in ray.nodes() if node["Alive"]), key=lambda node: node["NodeManagerHostname"])
    uses, found = Counter(node["NodeManagerHostname"] for node in alive), []
    for node in alive:
        host, has = node["NodeManagerHostname"], node["Resources"]
        name = host if uses[host] == 1 else f"{host}/{node['NodeID'][:6]}"
        hardware = Node(int(has.get("CPU", 0)), int(has.get("GPU", 0)), has.get("memory", 0))
        found.append(Member(node["NodeID"], name, hardware, HEAD in has))
    return found


def capacity() -> list[Node]:
    """The nodes that are there, and those that the autoscaler can add."""
    alive = members()
    return [*(each.has for each in alive), *_to_come(alive)]


def present() -> list[Node]:
    """The nodes that take new work now."""
    draining = draining_nodes()
    return [each.has for each in members() if each.id not in draining]


def _to_come(alive: list[Member]) -> list[Node]:
    return still_to_come([each.has for each in alive if not each.is_head], launch_config())


def check_nodes(root: Root, scratch: str, resources: Resources, warn: Callable[[list[str]], None]) -> list[Node]:
    """The cheap checks, before a run. It returns the cluster's capacity, without GPUs if torch can use none of them."""
    alive = members()
    coming, checks = _to_come(alive), []
    if len(alive) + len(coming) > 1:
        checks = basic_checks(alive, Token.written(root, scratch), resources, PROBE_SECONDS)
    _refuse(checks)
    with_gpus = [each for each in alive if each.has.gpus and resources.gpus_per_worker != 0]
    gpus = gpu_checks(with_gpus, PROBE_SECONDS, for_run=True)
    nodes = [*(each.has for each in alive), *coming]
    # Ray cannot be kept from one node's GPUs, and a node that is yet to come would be paid for in vain.
    none_usable = gpus and all(check.status == "failed" for check in gpus) and not any(each.gpus for each in coming)
    if none_usable and resources.gpus_per_worker is None:
        nodes, gpus = [replace(node, gpus=0, gpu_problem=gpus[0].text) for node in nodes], []
    _refuse(gpus)
    warn([check.sentence for check in (*checks, *gpus) if check.status == "warning"])
    return nodes


def _refuse(checks: list[Check]) -> None:
    if failed := next((check for check in checks if check.status == "failed"), None):
        raise InputError(failed.sentence)


def basic_checks(nodes: list[Member], token: Token | None, resources: Resources | None, seconds: float) -> list[Check]:
    """Each node's versions, shared memory and, given a token, store. Without `resources`, any sweep may be meant."""
    asked = [_facts.options(scheduling_strategy=node.placement).remote(token) for node in nodes]
    driver, checks = node_facts(), []
    uses_nccl = resources is None or (resources.workers > 1 and resources.gpus_per_worker != 0)
    for node, facts in zip(nodes, answers(asked, seconds), strict=True):
        if isinstance(facts, NodeFacts):
            own = [versions_check(facts, driver), shared_memory_check(facts, uses_nccl and node.has.gpus > 1)]
            own += [store_check(facts)] if token else []
        elif isinstance(facts, TimeoutError):
            text = f"it did not get through to --out within {seconds:g} seconds. Check its network and its mounts."
            own = [Check("Store", "failed", text)]
        else:
            remedy = "Install the driver's version of it on every node."
            own = [_lost(node, "Versions", f"it cannot run robust-sweep ({_cause(facts)}). {remedy}")]
        checks += [replace(check, nodes=(node.name,)) for check in own]
    return merged(checks)


def gpu_checks(nodes: list[Member], seconds: float, for_run: bool = False) -> list[Check]:
    """A run only asks the driver of each node's GPUs. Otherwise each GPU also computes, unless any is in use."""
    compute = not for_run and gpus_are_idle()
    asked = [_gpus.options(scheduling_strategy=node.placement).remote(node.has.gpus * compute) for node in nodes]
    checks = []
    for node, found in zip(nodes, answers(asked, seconds), strict=True):
        if isinstance(found, TimeoutError):  # on a shared file system, the first import of torch can take that long
            text = f"torch gave no answer within {seconds:g} seconds. Check that `nvidia-smi` answers there."
            check = Check("GPU", "warning" if for_run else "failed", text)
        elif isinstance(found, Exception):
            check = _lost(node, "GPU", f"torch fails there ({_cause(found)}). Install it again.")
        else:
            check = gpu_check(node.has.gpus, *found)
        checks.append(replace(check, nodes=(node.name,)))
    return merged(checks)


def gpus_are_idle() -> bool:
    return bool(ray.available_resources().get("GPU", 0) >= ray.cluster_resources().get("GPU", 0))


def answers(asked: list[Any], seconds: float) -> list[Any]:
    """What each call returns, or else its error. All share one deadline."""
    deadline, found = time.monotonic() + seconds, list[Any]()
    for call in asked:
        try:
            found.append(ray.get(call, timeout=max(0, deadline - time.monotonic())))
        except GetTimeoutError:
            found.append(TimeoutError())
        except RayError as error:
            found.append(error)
    return found


def _lost(node: Member, name: str, text: str) -> Check:
    if node.id not in (each.id for each in members()):
        return Check(name, "skipped", "it has left the cluster")
    return Check(name, "failed", text)


def _cause(error: Exception) -> str:
    fault = diagnose(error)
    return (first_line(error) if fault.transient else fault.cause).rstrip(".")


@ray.remote(num_cpus=0)
def _facts(token: Token | None) -> NodeFacts:
    return node_facts(token)


# A task that asks for no GPU sees all of its node's. A process that has looked at them cannot be given just one.
@ray.remote(num_cpus=0, max_calls=1)
def _gpus(computing: int) -> tuple[tuple[str, ...], str | None]:
    from trainers.training.gpus import computing_gpus, usable_gpus

    return computing_gpus(computing) if computing else usable_gpus()
