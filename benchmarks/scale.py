"""What a sweep costs its one driver: near-empty stages on many Ray nodes, all inside this machine.

python -m benchmarks.scale                       # 200 and 2,000 trials on 16 nodes
python -m benchmarks.scale --trials 20 --nodes 2
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from benchmarks.loopback import loopback_settings

SEEDS = 5
LOOK_SECONDS = 10
OBJECT_STORE_BYTES = 10**8  # of each node


def drive(trials: int, address: str, folder: Path) -> dict[str, float]:
    """Runs one sweep, and returns this process's figures."""
    from benchmarks.empty_stages import PLUGIN, STAGES_A_TRIAL
    from orchestrator import load_sweep, run_sweep
    from orchestrator.execution.engine import Execution
    from orchestrator.tracking.tracker import Tracker

    spent = defaultdict[str, float](float)

    def timed(name: str, function: Any, clock: Callable[[], float]) -> Any:
        def call(*arguments: Any) -> Any:
            started = clock()
            try:
                return function(*arguments)
            finally:
                spent[name] += clock() - started

        return call

    def loop(execution: Execution, backend: Any, whole: Any = Execution._loop) -> None:
        execution._on_ended = timed("recording", execution._on_ended, time.thread_time)
        timed("loop", timed("loop_wall", whole, time.monotonic), time.process_time)(execution, backend)
        spent["scheduling"] = spent["loop"] - spent["recording"]

    patch.object(Execution, "_loop", loop).start()
    patch.object(Tracker, "_copy", timed("mlflow", Tracker._copy, time.thread_time)).start()
    patch.object(Tracker, "open", timed("mlflow_start", Tracker.open, time.thread_time)).start()
    (folder / "guess.py").write_text(PLUGIN)
    document = {
        "name": "scale",
        "data": {"preset": "synthetic"},
        "model": {"name": "google/bert_uncased_L-2_H-128_A-2"},
        "plugins": [str(folder / "guess.py")],
        "methods": {"guess": {"point": list(range(trials // SEEDS))}},
        "seeds": list(range(SEEDS)),
        "reference": False,
    }
    started, used = time.monotonic(), time.process_time()
    results = run_sweep(load_sweep(document), folder / "runs", address, progress=False)
    mirrored = {trial["mlflow_run_id"] for trial in results["trials"] if trial["status"] == "finished"} - {None}
    if len(mirrored) != trials or results["stages"]["computed"] != STAGES_A_TRIAL * trials + 1:
        sys.exit(f"{len(mirrored)} of {trials} trials are finished and in MLflow. Stages: {results['stages']}")
    mlflow = spent["mlflow"] - spent["mlflow_start"]
    return {
        "Whole run (s)": time.monotonic() - started,
        "Driver, in all (CPU s)": time.process_time() - used,
        "First stage to last (s)": spent["loop_wall"],
        "Scheduling, with Tune (CPU ms a stage)": 1000 * spent["scheduling"] / (STAGES_A_TRIAL * trials),
        "MLflow (CPU ms a trial)": 1000 * mlflow / trials,
        "Driver's peak memory (MB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
    }


def watched(command: list[str], environment: dict[str, str]) -> dict[str, float]:
    """The figures of a driver, and of the processes in which Tune's trials wait, when there were most."""
    most: list[int] = []
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as driver:
        while True:
            try:
                output, _ = driver.communicate(timeout=LOOK_SECONDS)
                break
            except subprocess.TimeoutExpired:
                most = max(waiting_trials(), most, key=len)
    if driver.returncode:
        sys.exit(driver.returncode)
    figures: dict[str, float] = json.loads(output.splitlines()[-1])
    return figures | ({"Tune's processes": len(most), "Each of them (MB)": sum(most) / len(most) / 1e6} if most else {})


def waiting_trials() -> list[int]:
    """The bytes that each one shares with no other process."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "Trainable" in "".join(process.cmdline()[:1]):
                found.append(process.memory_full_info().uss)
    return found


def hold_nodes(count: int) -> None:
    """Prints the address of a head without CPUs and so many nodes with one, which last until the input ends."""
    from ray.cluster_utils import Cluster

    small: dict[str, Any] = {"object_store_memory": OBJECT_STORE_BYTES, "num_gpus": 0}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
    try:
        for _ in range(count):
            cluster.add_node(num_cpus=1, **small)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()


@contextmanager
def nodes(count: int, home: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Gives the address of a cluster that talks only to loopback, and the environment in which to join it."""
    environment = os.environ | loopback_settings(home)
    command = [sys.executable, "-m", __spec__.name, "--hold", f"--nodes={count}"]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdin and holder.stdout
        with closing(holder.stdin):
            yield holder.stdout.readline().strip(), environment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, nargs="+", default=[200, 2000], help=f"multiples of {SEEDS}")
    parser.add_argument("--nodes", type=int, default=16)
    parser.add_argument("--hold", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--drive", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.hold:
        return hold_nodes(options.nodes)
    with tempfile.TemporaryDirectory() as folder:
        if options.drive:
            return print(json.dumps(drive(options.trials[0], options.drive, Path(folder))))
        with nodes(options.nodes, Path(folder)) as (address, environment):
            for trials in options.trials:  # each in a process of its own, for its memory
                command = [sys.executable, "-m", __spec__.name, f"--drive={address}", f"--trials={trials}"]
                figures = watched(command, environment)
                print(f"{trials:,} trials", *(f"  {name}: {value:,.1f}" for name, value in figures.items()), sep="\n")
                sys.stdout.flush()
    return None


if __name__ == "__main__":
    main()
