"""The outcome of one check, and the verdicts on what a node has told of itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from orchestrator.cluster.node_facts import PROJECT, NodeFacts
from orchestrator.wording import counted, joined, size

Status = Literal["ok", "skipped", "warning", "failed"]

NCCL_SHARED_BYTES = 10**9  # about what NVIDIA advises for a container
SHARED_MEMORY_ADVICE = "Give a container `--shm-size 1g`, or a pod an emptyDir of medium Memory at /dev/shm."
_SAME_EVERYWHERE = "Install the same on every node, with constraints.txt."


@dataclass(frozen=True)
class Check:
    """`text` says what was found and, for a warning or a failure, ends with the remedy."""

    name: str
    status: Status
    text: str
    nodes: tuple[str, ...] = ()  # to which it applies, if it is about single nodes

    @property
    def sentence(self) -> str:
        """For a message that stands by itself."""
        return f"{self.name} on {some_of(self.nodes)}: {self.text}" if self.nodes else f"{self.name}: {self.text}"


def some_of(nodes: Sequence[str], most: int = 4) -> str:
    return joined(nodes if len(nodes) <= most + 1 else [*nodes[:most], f"{len(nodes) - most:,} more nodes"])


def merged(checks: Iterable[Check]) -> list[Check]:
    """Nodes with the same outcome share one check, and checks of one name stay together."""
    by_name: dict[str, dict[Check, tuple[str, ...]]] = {}
    for check in checks:
        outcomes, outcome = by_name.setdefault(check.name, {}), replace(check, nodes=())
        outcomes[outcome] = outcomes.get(outcome, ()) + check.nodes
    return [replace(outcome, nodes=nodes) for outcomes in by_name.values() for outcome, nodes in outcomes.items()]


def versions_check(node: NodeFacts, driver: NodeFacts) -> Check:
    def check(status: Status, text: str) -> Check:
        return Check("Versions", status, text)

    theirs, ours = node.versions, driver.versions
    if theirs[PROJECT] != ours[PROJECT]:
        return check("failed", f"{PROJECT} is {theirs[PROJECT]}, and the driver's {ours[PROJECT]}. Install the same.")
    if node.missing:
        return check("failed", f"it lacks {joined(node.missing)}. Install {PROJECT} again, with its dependencies.")
    if node.code != driver.code:
        return check("warning", f"its code of {PROJECT} is not the driver's. Install the same commit on every node.")
    # What follows a + is the build, and a head without GPUs may well have another.
    if differing := [name for name in ours if theirs.get(name, "").split("+")[0] != ours[name].split("+")[0]]:
        listed = [f"{name} is {theirs.get(name)} (the driver's is {ours[name]})" for name in differing]
        return check("warning", f"{joined(listed)}. {_SAME_EVERYWHERE}")
    if node.unsupported:
        return check("warning", f"{joined(node.unsupported)}. Install with constraints.txt.")
    return check("ok", ", ".join(f"{name} {version}" for name, version in theirs.items()))


def store_check(node: NodeFacts) -> Check:
    if not node.store_problem:
        return Check("Store", "ok", "reads what the driver wrote, and writes")
    return Check(
        "Store",
        "failed",
        f"it does not share the store at --out: {node.store_problem}. "
        "Use s3://BUCKET/PREFIX, with credentials on every node, or a folder that all of them mount.",
    )


def shared_memory_check(node: NodeFacts, nccl_uses_it: bool) -> Check:
    """Only a warning, since NCCL may get by with less. The all-reduce is the test."""
    if node.shared_bytes is None:
        return Check("Shared memory", "skipped", "this system has no /dev/shm")
    free = f"/dev/shm has {size(node.shared_bytes)} free"
    if nccl_uses_it and node.shared_bytes < NCCL_SHARED_BYTES:
        return Check("Shared memory", "warning", f"{free}, which may be too little for NCCL. {SHARED_MEMORY_ADVICE}")
    return Check("Shared memory", "ok", free)


def gpu_check(offered: int, usable: Sequence[str], problem: str | None) -> Check:
    """`offered` is how many Ray gives out on a node, and `usable` names those that torch can use there."""
    if offered > len(usable) and not problem:
        problem = (
            f"Ray counts {counted(offered, 'GPU')}, and torch finds {len(usable)}. Check `nvidia-smi` and "
            f"CUDA_VISIBLE_DEVICES there, or start Ray with --num-gpus {len(usable)}."
        )
    if problem:
        return Check("GPU", "warning" if 0 < offered <= len(usable) else "failed", problem)
    if offered < len(usable):
        advice = f"To use all, start Ray with --num-gpus {len(usable)}."
        return Check("GPU", "warning", f"torch finds {counted(len(usable), 'GPU')}, and Ray counts {offered}. {advice}")
    return Check(
        "GPU", "ok", ", ".join(f"{usable.count(name)} × {name}" for name in dict.fromkeys(usable)) or "there is none"
    )
