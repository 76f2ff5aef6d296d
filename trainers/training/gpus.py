"""The GPUs that torch can compute on. `torch.cuda.device_count` also counts those that it cannot."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

from trainers.errors import first_line

NVIDIA_DEVICES = Path("/dev")
_OTHER_BUILD = "as pytorch.org/get-started describes"


class Gpus(NamedTuple):
    names: tuple[str, ...] = ()  # of the usable ones, which are the devices from 0 up
    problem: str | None = None  # why there are no more, with the remedy


def usable_gpus() -> Gpus:
    """Asks the driver, but starts nothing on a GPU: that would hold its memory for the life of this process."""
    if not (count := torch.cuda.device_count()):
        return Gpus(problem=_unseen())
    with warnings.catch_warnings(record=True) as caught:  # the one place where torch gives the driver's reason
        warnings.simplefilter("always")
        try:
            if not torch.cuda.is_available():
                return Gpus(problem=_does_not_start(str(caught[0].message) if caught else "it gives no reason"))
            devices = [torch.cuda.get_device_properties(index) for index in range(count)]
        except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
            return Gpus(problem=_does_not_start(str(error)))

    names, built = tuple(each.name for each in devices), [] if torch.version.hip else torch.cuda.get_arch_list()
    fit = [not built or has_kernels(built, each.major, each.minor) for each in devices]
    if all(fit):
        return Gpus(names)
    first = fit.index(False)
    hide = " or leave it out of CUDA_VISIBLE_DEVICES" if any(fit) else ""
    return Gpus(
        names[:first],
        f"torch {torch.__version__} has no kernels for GPU {first}, a {names[first]} of compute capability "
        f"{devices[first].major}.{devices[first].minor}. Install a build that has, {_OTHER_BUILD}{hide}.",
    )


def default_device() -> torch.device:
    """For work outside Ray: a GPU if torch can use one, or else the CPU, with the reason."""
    names, problem = usable_gpus()
    if problem and not names:
        _say_once(f"Warning: this runs on the CPU, since {problem}")
    return torch.device("cuda" if names else "cpu")


@cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)


def computing_gpus(most: int) -> Gpus:
    """The same, after the first `most` have each multiplied two matrices. Call it in a process that then ends."""
    gpus = usable_gpus()
    for index, name in enumerate(gpus.names[:most]):
        try:
            ones = torch.ones(64, 64, device=f"cuda:{index}")
            fault = None if (ones @ ones).eq(64).all().item() else "a wrong product"
        except RuntimeError as error:
            fault = first_line(error)
        if fault:
            advice = "Look in `nvidia-smi` for other processes and for errors, or use another node."
            return Gpus(gpus.names[:index], f"GPU {index}, a {name}, cannot compute ({fault}). {advice}")
    return gpus


def has_kernels(built: Sequence[str], major: int, minor: int) -> bool:
    """Whether a build runs on a compute capability. `built` has names such as `sm_86`, for machine code, which runs
    on later minor versions too, and `compute_90`, for PTX, which the driver compiles for any later GPU."""
    for found in filter(None, (re.match(r"(sm|compute)_(\d+)(\d)", name) for name in built)):
        code = int(found[2]), int(found[3])
        if code <= (major, minor) and (found[1] == "compute" or code[0] == major):
            return True
    return False


def _unseen() -> str | None:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if torch.backends.cuda.is_built() or hidden or not any(NVIDIA_DEVICES.glob("nvidia[0-9]*")):
        return None
    return f"torch {torch.__version__} is built for the CPU alone. Install a build for CUDA, {_OTHER_BUILD}."


def _does_not_start(reason: str) -> str:
    sentence = re.split(r"\.\s|\n", reason.removeprefix("CUDA initialization: "))[0].rstrip(".")
    return (
        f"torch {torch.__version__} cannot start CUDA {torch.version.cuda} ({sentence}). "
        f"Update NVIDIA's driver, or install a build for an older CUDA, {_OTHER_BUILD}."
    )
