"""The peak memory of a worker that stores and then trains on frozen layers' states, at two sizes of synthetic data."""

import argparse
import csv
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil

from benchmarks.grid import FILLER
from benchmarks.memory import peak_bytes
from orchestrator import load_sweep, plan_sweep
from orchestrator.cluster.attachment import context_of
from orchestrator.commands.starter.setups import TINY
from orchestrator.planning.estimate import estimate
from orchestrator.planning.resources import Allocation
from orchestrator.stages.base import Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.store.stages import Store
from trainers.models.pretrained import Pretrained

WORDS = 30


def run_stage(stage: Stage, store: Store, pretrained: Pretrained) -> float:
    stage.run(Context(store=store, pretrained=pretrained))
    return peak_bytes(psutil.Process())


def measure(rows: int, folder: Path) -> str:
    rng = np.random.default_rng(0)
    with (file := folder / "rows.csv").open("w", newline="") as stream:
        texts = ([" ".join(rng.choice(FILLER, WORDS)), row % 2] for row in range(rows))
        csv.writer(stream).writerows([["text", "label"], *texts])
    sweep = {
        "name": "states",
        "data": {"source": str(file), "text": "text", "label": "label"},
        "model": {"name": TINY, "tune": {"top": 1}},
        "train": {"epochs": 1},
        "methods": {"erm": {}},
    }
    plan = plan_sweep(load_sweep(sweep), folder)
    planned, peak = estimate(plan, plan.new_steps(), Allocation(1, 1, 0, 1)).state_bytes, 0.0
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        for stage in plan.missing(plan.sweep.trials[0]):
            if stage.resource is Resource.DRIVER:
                stage.run(context_of(plan))
            else:
                peak = worker.submit(run_stage, stage, plan.store, plan.pretrained).result()
    stored = sum(plan.root.sizes("store/encode", recursive=True).values())
    return f"| {rows:,} | {planned / 1e9:.2f} | {stored / 1e9:.2f} | {peak / 1e9:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="the smaller size; the other is ten times that")
    rows = parser.parse_args().rows
    print("| Rows | States, by `plan` (GB) | States, stored (GB) | Worker's peak (GB) |\n| ---: | ---: | ---: | ---: |")
    for count in (rows, 10 * rows):
        with tempfile.TemporaryDirectory() as folder:
            print(measure(count, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
