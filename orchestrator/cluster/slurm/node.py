"""The program that `srun` starts on each node: one Ray node, for as long as the batch script wants it.

It talks to the batch script in lines, through the standard streams that `srun` forwards. The first node prints
`STARTED ADDRESS`. The others read that address, join it, and print the same, or else `FAILED`. A blank line, or the end
of the input, ends them all.
"""

import os
import signal
import socket
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

STARTED, FAILED = "ray-started", "ray-failed"
WITH_DASHBOARD = "--dashboard"
LONGEST_FOLDER = 24  # we add 17 bytes to it and Ray 64, and a socket's path has at most 107
SMALLEST_OBJECT_STORE = 80 << 20


def main() -> None:
    # To preempt or cancel a job, Slurm sends SIGTERM to all its processes. Ray's inherit this mask, and so stay
    # until the trainings have written their checkpoints.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    # Only its owner can enter this folder, in which Ray has its sockets and logs.
    with tempfile.TemporaryDirectory(prefix="ray-", dir=temp_parent(), ignore_cleanup_errors=True) as folder:
        try:
            _serve(Path(folder))
        except Exception:  # with a bad exit, srun would kill the other nodes before they had tidied up
            traceback.print_exc()
            print(FAILED, flush=True)
        finally:
            _kill_descendants()


def temp_parent() -> str:
    usual = tempfile.gettempdir()
    return usual if len(os.fsencode(usual)) <= LONGEST_FOLDER else "/tmp"


def _serve(folder: Path) -> None:
    from orchestrator.cluster import ray_private
    from orchestrator.cluster.connection import _environment
    from orchestrator.cluster.slurm import job

    os.environ.update(job.hidden_gpus(os.environ))
    os.chdir(folder)  # away from the user's own `trainers/`
    import ray  # noqa: F401  # while the head starts

    if os.environ["SLURM_NODEID"] == "0":
        head, own = None, _address_towards(job.second_node_address()) if job.node_count() > 1 else "127.0.0.1"
    elif head := sys.stdin.readline().strip():
        own = _address_towards(head.rpartition(":")[0])
    else:
        return
    share = job.granted(os.environ)
    object_store = int(max(SMALLEST_OBJECT_STORE, min(share.memory / 10, 2e9)))  # data goes through our store instead
    # Ray's dashboard probes the metadata addresses of three clouds, whatever its settings, unless this is in HOME.
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    address = ray_private.start_node(
        around_dashboard=_environment({"HOME": str(folder)}),  # the workers keep the user's
        gcs_address=head,
        node_ip_address=own,
        num_cpus=share.cpus,
        num_gpus=share.gpus,
        memory=max(0, int(share.memory) - object_store),
        object_store_memory=object_store,
        temp_dir=str(folder / "ray"),  # which Ray opens to everyone
        include_dashboard=WITH_DASHBOARD in sys.argv[1:],
        dashboard_host="127.0.0.1",
        no_monitor=True,  # the autoscaler
        # The system chooses these, as it does the other ports, so that no two jobs ask for the same.
        dashboard_port=0,
        dashboard_agent_listen_port=0,
    )
    print(STARTED, address, flush=True)
    while sys.stdin.readline().strip():
        pass


def _address_towards(host: str) -> str:
    """This node's address on the way to another. Ray's own guess needs a route to the internet."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 1))  # which sends nothing
        return str(probe.getsockname()[0])


def _kill_descendants() -> None:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    main()
