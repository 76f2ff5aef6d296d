"""Joins a Ray cluster, or starts one that talks only to loopback."""

import logging
import os
import secrets
import signal
import site
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from filelock import FileLock

from orchestrator.cluster import ray_private
from orchestrator.cluster.address import CONNECTED
from orchestrator.cluster.janitor import killed_afterwards
from orchestrator.cluster.log import open_log
from orchestrator.interruption import uninterrupted
from orchestrator.planning.resources import Node
from trainers.data.download import cache_folder
from trainers.errors import InputError, TrainingError, first_line

_DRIVER = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working folder
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # with its handler, Tune ends an interrupted run as if it had finished
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
}
_LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: loopback only, on Linux too
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "RAY_preload_python_modules": "orchestrator.cluster.worker_start",
}
# torch aligns each tensor, and glibc keeps the few bytes that this cuts off in caches of small blocks. There they stop
# freed tensors from merging, so a worker's heap fills with holes. glibc reads these only as a process starts.
HEAP = {
    "glibc.malloc.tcache_count": 0,
    "glibc.malloc.mxfast": 0,
    # A heap without holes would otherwise go back to the system after each step, and be faulted in again.
    "glibc.malloc.mmap_threshold": 32 << 20,
    "glibc.malloc.trim_threshold": 256 << 20,
}


def heap_tunables() -> str:
    """`GLIBC_TUNABLES` for a worker. Those that the user has set come last, and so win."""
    ours = [f"{name}={value}" for name, value in HEAP.items()]
    return ":".join(filter(None, [*ours, os.environ.get("GLIBC_TUNABLES")]))


@contextmanager
def connect(address: str | None, machine: Node, dashboard: bool, log: Path) -> Iterator[None]:
    """Connects to Ray for the length of the block. Meanwhile whatever Ray and its workers print goes to `log`."""
    with ExitStack() as stack:
        stack.enter_context(_environment(_DRIVER if address else _DRIVER | _LOCAL))
        stream = stack.enter_context(open_log(log))
        stack.enter_context(redirect_stdout(stream))
        terminal = sys.stderr
        stack.enter_context(redirect_stderr(stream))
        ray_private.forbid_upload_under_uv()  # this imports Ray, which sets up its logging
        for handler in logging.getLogger("ray").handlers:
            if type(handler).__module__.startswith("ray.") and isinstance(handler, logging.StreamHandler):
                handler.setStream(stream)
                stack.callback(handler.setStream, terminal)
        if address != CONNECTED:
            processes = stack.enter_context(ExitStack())
            stack.callback(_leave)
            if address:
                _join(address)
            else:
                with uninterrupted(), _sigterm_blocked():
                    _start(machine, dashboard)
                    processes.enter_context(killed_afterwards(ray_private.own_processes()))
                    ray_private.skip_grace()
        yield


def _leave() -> None:
    import ray

    with uninterrupted():
        ray.shutdown()


@contextmanager
def _sigterm_blocked() -> Iterator[None]:
    """Processes that are started meanwhile never hear SIGTERM, and nor do their children.

    Slurm and systemd send it to every process of a job at once. Ray would end its workers before they had saved.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _join(address: str) -> None:
    import ray

    try:
        # Workers put the driver's working folder first on their path, where a user's own `trainers/` would win.
        with chdir(Path(__file__).parent.parent.parent), ray_private.leaving_signals_alone():
            ray.init(address=address)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        cause, remedy = first_line(error), "Check --address, and `ray status` on the head."
        if cause.startswith("Version mismatch"):  # the versions are on the next lines
            cause, remedy = " ".join(str(error).split()), "Install the same Ray and Python here and on the cluster."
        raise InputError(f"Cannot join the Ray cluster at {address}: {cause.rstrip('.')}. {remedy}") from error


def thread_waiting() -> dict[str, str]:
    """OpenMP's settings, unless the user has chosen a policy.

    Threads that spin for long take a busy machine's cores from the threads that they wait for. Threads that sleep at
    once are woken so often that a small model trains much more slowly on an idle one.
    """
    return {} if "OMP_WAIT_POLICY" in os.environ else {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "1000"}


def _start(machine: Node, dashboard: bool) -> None:
    import ray
    from huggingface_hub.constants import HF_HOME

    ray_private.listen_on_loopback_only()
    home = _private_home()
    inherited = {"HOME": str(home), "HF_HOME": HF_HOME, "HF_HUB_OFFLINE": "1", "PYTHONUSERBASE": site.getuserbase()}
    inherited["GLIBC_TUNABLES"] = heap_tunables()
    inherited["ROBUST_SWEEP_HOME"] = str(Path.home())  # which `worker_start` puts back
    for name, default in {"AWS_EC2_METADATA_DISABLED": "true", **thread_waiting()}.items():
        inherited[name] = os.environ.get(name, default)
    # It starts away from the user's own `trainers/`.
    with _environment(inherited), chdir(home), _explained(), ray_private.leaving_signals_alone():
        ray.init(
            address="local",
            num_cpus=machine.cpus,
            num_gpus=machine.gpus,
            include_dashboard=dashboard,
            dashboard_host="127.0.0.1",
            object_store_memory=int(min(machine.memory / 10, 2e9)),  # data goes through our store instead
        )


@contextmanager
def _explained() -> Iterator[None]:
    """Ray gives its own processes 15 seconds to start, and then raises a bare `Exception`."""
    try:
        yield
    except Exception as error:
        if "timed out during startup" not in str(error):
            raise
        raise TrainingError("Ray did not start in time, as happens on a very busy machine. Run again.") from error


def _private_home() -> Path:
    home = cache_folder() / "ray-home"
    (home / ".ray").mkdir(parents=True, exist_ok=True, mode=0o700)
    files = {
        # Ray probes the metadata addresses of three clouds, whatever its settings, unless this file is in HOME.
        home / "ray_bootstrap_config.yaml": "{}\n",
        # Ray would make the token itself, and announce it on the terminal.
        home / ".ray" / "auth_token": secrets.token_hex(32),
    }
    with FileLock(home / ".lock"):
        for file, text in files.items():
            if not file.exists() or not file.stat().st_size:
                file.touch(mode=0o600)
                file.write_text(text)
    return home


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
