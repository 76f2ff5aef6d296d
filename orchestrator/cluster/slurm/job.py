"""What Slurm says of the job that this process is in, and the one thing that we ask of it."""

import os
import re
import subprocess
from collections.abc import Mapping

import psutil

from orchestrator.planning.resources import Node
from trainers.errors import InputError, TrainingError, first_line

MEGABYTE = 1 << 20


def require_job() -> None:
    if "SLURM_JOB_ID" not in os.environ:
        raise InputError("This runs only inside a Slurm job. Submit it with: sbatch deploy/slurm.sbatch SWEEP")


def node_count() -> int:
    return int(os.environ["SLURM_JOB_NUM_NODES"])


def restarts() -> int:
    return int(os.environ.get("SLURM_RESTART_COUNT", 0))


def granted(environment: Mapping[str, str]) -> Node:
    """The job's share of this node. Where Slurm does not enforce it, the hardware would show the whole node."""
    cpus = int(environment["SLURM_CPUS_ON_NODE"])
    listed = environment.get("SLURM_STEP_GPUS") or environment.get("SLURM_JOB_GPUS")
    gpus = int(environment.get("SLURM_GPUS_ON_NODE") or (len(listed.split(",")) if listed else 0))
    for unit, count in {"NODE": 1, "CPU": cpus, "GPU": gpus}.items():
        if megabytes := int(environment.get(f"SLURM_MEM_PER_{unit}", 0)) * count:
            return Node(cpus, gpus, megabytes * MEGABYTE)
    return Node(cpus, gpus, psutil.virtual_memory().total)  # --mem=0, or a cluster that does not share out memory


def hidden_gpus(environment: Mapping[str, str]) -> dict[str, str]:
    """Slurm names the visible GPUs only in a job that has some. In any other, CUDA would see them all."""
    return {} if granted(environment).gpus else {"CUDA_VISIBLE_DEVICES": ""}


def second_node_address() -> str:
    """Where Slurm itself reaches the job's second node. Its name need not resolve."""
    name = _scontrol("show", "hostnames", os.environ["SLURM_JOB_NODELIST"]).split()[1]
    found = re.search(r"\bNodeAddr=(\S+)", _scontrol("show", "node", name))
    return found[1] if found else name


def job_id(environment: Mapping[str, str]) -> str:
    """One task of an array has the array's own number, by which `scontrol` would act on every task."""
    if "SLURM_ARRAY_TASK_ID" in environment:
        return f"{environment['SLURM_ARRAY_JOB_ID']}_{environment['SLURM_ARRAY_TASK_ID']}"
    return environment["SLURM_JOB_ID"]


def requeue() -> None:
    try:
        _scontrol("requeue", job_id(os.environ))
    except TrainingError as error:
        raise TrainingError(f"{error} To go on from the checkpoints, submit the same job again.") from error


def _scontrol(*arguments: str) -> str:
    done = subprocess.run(["scontrol", *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        cause = first_line(Exception(done.stderr or done.stdout)).rstrip(".")
        raise TrainingError(f"`scontrol {arguments[0]}` failed: {cause}.")
    return done.stdout
