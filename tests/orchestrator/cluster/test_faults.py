"""NCCL needs GPUs, so its errors are given here as their text."""

import pytest

from orchestrator.cluster.faults import diagnose, named_faults
from orchestrator.stages.context import Preempted

NCCL = "NCCL error in: NCCLUtils.cpp:94\n"
SYSTEM = f"{NCCL}ncclSystemError: System call (e.g. socket, malloc) or external library call failed\nLast error:\n"
NO_SPACE = f"{SYSTEM}Error while creating shared memory segment /dev/shm/nccl-a1 (size 10617216), error: No space left"
LOST = f"{SYSTEM}socketProgress: Connection closed by remote peer"


def named(error):
    with pytest.raises(Exception) as raised, named_faults():
        raise error
    return raised.value


def of_workers(*errors):
    """As Ray Train wraps them."""
    wrapped = RuntimeError()
    wrapped.worker_failures = dict(enumerate(map(named, errors)))
    return wrapped


@pytest.mark.parametrize(
    ("text", "cause", "transient"),
    [
        (NO_SPACE, "/dev/shm is too small for NCCL", False),
        (f"{NCCL}ncclInvalidUsage: bad\nLast error:\nDuplicate GPU detected", "Usage: Duplicate GPU detected.", False),
        (
            f"{NCCL}ncclUnhandledCudaError: bad\nLast error:\nCuda failure 2 'out of memory'",
            "out of memory. Raise",
            False,
        ),
        (LOST, "it lost touch with another worker", True),
    ],
)
def test_only_a_lost_peer_is_worth_another_try_though_the_other_workers_always_lose_one(text, cause, transient):
    fault = diagnose(of_workers(RuntimeError(LOST), RuntimeError(text)))
    assert (cause in fault.cause, fault.transient, fault.preempted) == (True, transient, False)


def test_a_worker_that_loses_a_preempted_one_does_not_make_the_try_count():
    assert diagnose(of_workers(RuntimeError(LOST), Preempted())).preempted
