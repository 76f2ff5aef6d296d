"""How many trainings fit on the hardware. Ray would wait for ever on a request that cannot be met."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.config.sweep import Resources
from orchestrator.stages.base import Resource
from trainers.errors import InputError


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int
    memory: float  # bytes
    gpu_problem: str | None = None  # why torch cannot use GPUs that `gpus` leaves out, with the remedy


@dataclass(frozen=True)
class Allocation:
    """What each training gets, and how many run at a time."""

    workers: int
    cpus: int  # for each worker
    gpus: float  # for each worker
    concurrent: int  # trainings at a time

    def needs(self, resource: Resource) -> dict[str, int]:
        """What the scheduler sets aside for a stage, out of `capacity`."""
        if resource is Resource.DRIVER:
            return {"driver": 1}
        if resource in (Resource.CPU, Resource.FAN_OUT):
            return {"cpus": 1}
        workers = self.workers if resource is Resource.TRAINER else 1
        return {"workers": workers, "cpus": workers * self.cpus}

    def capacity(self, nodes: Sequence[Node]) -> dict[str, int]:
        return {"driver": 1, "workers": self.concurrent * self.workers, "cpus": sum(node.cpus for node in nodes)}

    def fits_on(self, *nodes: Node, workers: int = 1) -> bool:
        return _room(nodes, self.cpus, self.gpus) >= workers


def this_machine() -> Node:
    """This machine's hardware. It is counted here so that the check comes before Ray starts, and sees only
    GPUs that torch can use."""
    import psutil
    from joblib import cpu_count

    from trainers.training.gpus import usable_gpus

    gpus = usable_gpus()
    return Node(cpu_count(), len(gpus.names), psutil.virtual_memory().total, gpus.problem)


def allocate(resources: Resources, nodes: list[Node], trials: int, footprint: float = 1.0) -> Allocation:
    """`footprint` is the memory that one worker on a CPU is expected to need, in bytes."""
    workers, cpus, gpus = resources.workers, resources.cpus_per_worker, resources.gpus_per_worker
    if gpus is None:
        gpus = 1 if any(node.gpus for node in nodes) else 0
    elif any(node.gpus >= gpus for node in nodes):
        gpus = min(gpus, 1)  # a worker computes on one

    def room(cpus_each: int) -> int:
        return _room(nodes, cpus_each, gpus)

    if room(cpus or 1) < workers:
        asked = f"{cpus or 1} CPU and {gpus:g} GPU"
        has = f"{sum(node.cpus for node in nodes)} CPUs and {sum(node.gpus for node in nodes)} GPUs"
        spread = f" on {len(nodes)} nodes" if len(nodes) > 1 else ""
        raise InputError(
            f"resources: a training asks for {workers} × ({asked}), but the cluster has at most {has}{spread}. "
            "Lower resources.workers, resources.gpus_per_worker or resources.cpus_per_worker."
            + (f" A GPU is left out: {problem}" if gpus and (problem := _gpu_problem(nodes)) else "")
        )
    if cpus is not None or gpus:
        return Allocation(workers, cpus or 1, gpus, min(trials, room(cpus or 1) // workers))

    # Many trainings on one thread each get most from CPUs, as far as memory allows. Spare cores become threads.
    in_memory = sum(int(node.memory // footprint) for node in nodes if node.cpus)
    concurrent = max(1, min(trials, room(1) // workers, in_memory // workers))
    most = max(node.cpus for node in nodes)
    cpus = max(each for each in range(1, most + 1) if room(each) >= concurrent * workers)
    return Allocation(workers, cpus, 0, concurrent)


def allocation_warnings(resources: Resources, nodes: Sequence[Node]) -> list[str]:
    """Where trainings get less than the sweep, or the hardware, leads one to expect."""
    warnings, gpus = [], resources.gpus_per_worker
    if gpus and gpus > 1:
        warnings.append(
            f"resources.gpus_per_worker: a worker computes on one GPU, so one is reserved for it, not {gpus:g}. "
            f"To train on {gpus * resources.workers:g} GPUs, set resources.workers to that."
        )
    if gpus != 0 and (problem := _gpu_problem(nodes)):
        effect = "Not every GPU is used" if any(node.gpus for node in nodes) else "Training is on the CPU"
        warnings.append(f"{effect}, since {problem}")
    return warnings


def _gpu_problem(nodes: Sequence[Node]) -> str | None:
    return next((node.gpu_problem for node in nodes if node.gpu_problem), None)


def _room(nodes: Sequence[Node], cpus: int, gpus: float) -> int:
    """For how many workers. A fraction of a GPU cannot span two of them."""
    per_gpu = 1 / gpus if gpus >= 1 else int(1 / gpus) if gpus else None
    return sum(int(min(n.cpus // cpus, n.gpus * per_gpu if per_gpu else n.cpus)) for n in nodes)
