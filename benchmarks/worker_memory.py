"""The memory of one process that runs stage after stage, as a worker does: with glibc's own settings, and with ours."""

import argparse
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from benchmarks.grid import write_data
from benchmarks.memory import peak_bytes
from orchestrator import load_sweep, plan_sweep
from orchestrator.cluster.attachment import context_of
from orchestrator.cluster.connection import heap_tunables

# One trial of each method of grid.yaml, in fp32.
SHORT = [
    *("seeds=[0]", "methods.jtt.lambda_up=2", "methods.jttm.lambda_up=2", "methods.jttm.alpha=0.01"),
    *(f"{block}.{setting}" for block in ("train", "identify") for setting in ("epochs=0.5", "precision=fp32")),
]
_MALLINFO = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class _Mallinfo(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in _MALLINFO.split())


def work(file: Path, changes: list[str]) -> None:
    """Runs every stage of the sweep here, and prints a line after each."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _Mallinfo
    with tempfile.TemporaryDirectory() as root:
        plan, process = plan_sweep(load_sweep(file, changes), root), psutil.Process()
        for trial in plan.sweep.trials:
            while missing := plan.missing(trial):
                missing[0].run(context_of(plan))
                heap = mallinfo()
                sizes = process.memory_info().rss, peak_bytes(process), heap.uordblks + heap.hblkhd, heap.fordblks
                print(f"{missing[0].step:>10}", *(f"{size / 1e9:10.2f}" for size in sizes), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a change to grid.yaml")
    parser.add_argument("--work", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(options.work, [*SHORT, *options.set])
        return
    with tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder) / "data")
        file = shutil.copy(Path(__file__).with_name("grid.yaml"), folder)
        command = [sys.executable, "-m", "benchmarks.worker_memory", *sys.argv[1:], f"--work={file}"]
        for title, tunables in {"glibc's settings": "", "Ours": heap_tunables()}.items():
            columns = ("After", "Resident", "Peak", "Heap used", "Heap free")
            print(f"{title}, in GB\n{' '.join(f'{name:>10}' for name in columns)}", flush=True)
            subprocess.run(command, env=os.environ | {"GLIBC_TUNABLES": tunables, "OMP_NUM_THREADS": "1"}, check=True)


if __name__ == "__main__":
    main()
