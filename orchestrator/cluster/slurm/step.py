"""Starts Ray on every node of the job, as one job step."""

import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, Queue
from threading import Thread

from orchestrator.cluster.connection import _DRIVER, _LOCAL, heap_tunables, thread_waiting
from orchestrator.cluster.slurm import job, node
from trainers.errors import TrainingError

ATTEMPTS = 3  # Ray gives its processes 15 seconds to start, which a first import over the network can exceed
STOP_SECONDS = 30

# With these, srun would give a node's one task only a part of what the job has there.
_PER_TASK = ("_PER_TASK", "SLURM_NTASKS", "SLURM_NPROCS")


class Stopped(Exception):
    """The job was told to stop before Ray had started."""


@contextmanager
def ray_over_job(dashboard: bool, stopping: Callable[[], bool]) -> Iterator[dict[str, str]]:
    """Gives the environment of a driver that is to join it, with the address and the token."""
    environment = job_environment()
    for _ in range(ATTEMPTS):
        with closing(_Step(environment, dashboard)) as step:
            if address := step.address(stopping):
                yield environment | job.hidden_gpus(environment) | {"RAY_ADDRESS": address}
                return
    raise TrainingError(f"Ray did not start on every node, in {ATTEMPTS} attempts. Its errors are above.")


def job_environment() -> dict[str, str]:
    """The token is only ever in environments, which other users cannot read, as they can a command line."""
    environment = {"AWS_EC2_METADATA_DISABLED": "true", **thread_waiting(), **os.environ, **_DRIVER}
    environment |= _LOCAL if job.node_count() == 1 else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
    return environment | {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "DASHBOARD_METRIC_PORT": "0",
        "GLIBC_TUNABLES": heap_tunables(),
        "RAY_preload_python_modules": _LOCAL["RAY_preload_python_modules"],
    }


class _Step:
    def __init__(self, environment: dict[str, str], dashboard: bool) -> None:
        count = job.node_count()
        srun = ["srun", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1", "--cpu-bind=none", "--mpi=none"]
        srun += ["--export=ALL", "--input=all", "--kill-on-bad-exit=1", "--job-name=ray"]
        whole = {name: value for name, value in environment.items() if not _divides_the_job(name)}
        self._srun = subprocess.Popen(
            [*srun, sys.executable, "-P", "-m", node.__name__, *[node.WITH_DASHBOARD] * dashboard],
            env=whole,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        self._started: Queue[str | None] = Queue()
        Thread(target=self._listen, daemon=True).start()

    def address(self, stopping: Callable[[], bool]) -> str | None:
        """The head's, once every node has joined it, or None if one has failed."""
        addresses: list[str] = []
        while len(addresses) < job.node_count():
            if stopping():
                raise Stopped
            with suppress(Empty):
                if (address := self._started.get(timeout=0.2)) is None:
                    return None
                if not addresses:
                    self._tell(address)
                addresses.append(address)
        return addresses[0]

    def close(self) -> None:
        self._tell("")
        try:
            self._srun.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._srun.terminate()  # upon which srun kills its tasks

    def _tell(self, line: str) -> None:
        assert self._srun.stdin
        with suppress(BrokenPipeError):
            os.write(self._srun.stdin.fileno(), f"{line}\n".encode())

    def _listen(self) -> None:
        assert self._srun.stdout
        for line in self._srun.stdout:
            if address := line.partition(node.STARTED)[2].strip():
                self._started.put(address)
            elif node.FAILED in line:
                self._started.put(None)
            else:
                sys.stderr.write(line)
        self._started.put(None)


def _divides_the_job(variable: str) -> bool:
    return variable.startswith(("SLURM_", "SRUN_")) and any(part in variable for part in _PER_TASK)
