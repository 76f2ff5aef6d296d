"""What a failed stage says to the user, and whether it is worth another try."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from orchestrator.cluster.checks import SHARED_MEMORY_ADVICE
from orchestrator.cluster.log import LOG_NAME
from orchestrator.cluster.ray_private import worker_errors
from orchestrator.stages.context import Preempted
from orchestrator.store.damage import Damaged
from orchestrator.store.root import RemoteStoreError
from trainers.errors import InputError, TrainingError, first_line

MEMORY_ADVICE = (
    "Raise resources.accumulation_steps, which keeps the batch size and the finished work, or lower model.max_length."
)
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|running low on memory|_ALLOC_FAILED", re.IGNORECASE)
_NO_SHARED_MEMORY = re.compile(r"(creating shared memory segment|failed to extend) /dev/shm/nccl")
_NCCL_REFUSAL = re.compile(r"nccl(InvalidUsage|InvalidArgument|UnhandledCudaError)")  # no other try would pass
_LOST_PEER = re.compile(r"gloo|nccl", re.IGNORECASE)  # gloo raises plain RuntimeErrors


class LostPeer(TrainingError):
    pass


class Fault(NamedTuple):
    cause: str
    transient: bool = False  # a lost worker, node or connection, which need not happen again
    damage: Damaged | None = None  # of a file that it read
    preempted: bool = False  # its node was taken away with notice, so the try does not count


@contextmanager
def named_faults() -> Iterator[None]:
    """Names a lack of memory, NCCL's faults or a lost peer. It runs in a worker, which has the original error."""
    try:
        yield
    except Exception as error:
        original = error.__cause__ if type(error) is TrainingError and error.__cause__ else error
        text = str(original) if isinstance(original, RuntimeError) else ""
        if _NO_SHARED_MEMORY.search(text):
            raise TrainingError(
                f"/dev/shm is too small for NCCL. {SHARED_MEMORY_ADVICE} Or set NCCL_SHM_DISABLE=1, which is slower."
            ) from original
        if isinstance(original, MemoryError) or _OUT_OF_MEMORY.search(text):
            raise TrainingError(f"it ran out of memory. {MEMORY_ADVICE}") from original
        if refusal := _NCCL_REFUSAL.search(text):
            last = text.strip().splitlines()[-1][:200].rstrip(".")
            raise TrainingError(f"NCCL failed with {refusal[0]}: {last}. NCCL_DEBUG=INFO logs more.") from original
        if _LOST_PEER.search(text):
            raise LostPeer(f"it lost touch with another worker ({LOG_NAME} has the details).") from original
        raise


def diagnose(error: BaseException | None) -> Fault:
    """Finds the fault behind an error, which Ray may have wrapped."""
    from ray.exceptions import OutOfMemoryError, RayError, RayTaskError

    if isinstance(error, RayTaskError) and error.cause is not None:
        return diagnose(error.cause)
    if inner := worker_errors(error):  # one worker's own fault makes the others lose it
        return min(map(diagnose, inner), key=lambda fault: (fault.damage is None, fault.transient, not fault.preempted))
    if isinstance(error, Damaged):
        return Fault(str(error), damage=error)
    if isinstance(error, Preempted):
        return Fault("its node is being taken away.", transient=True, preempted=True)
    if isinstance(error, TrainingError | InputError):
        return Fault(str(error), transient=isinstance(error, LostPeer | RemoteStoreError))
    if error is not None and not isinstance(error, RayError) and not type(error).__module__.startswith("ray."):
        return Fault(f"{type(error).__name__}: {first_line(error)}")
    if isinstance(error, OutOfMemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return Fault(
            f"its node ran out of memory. {MEMORY_ADVICE} A higher resources.cpus_per_worker runs fewer at once."
        )
    return Fault("its worker or node was lost.", transient=True)
