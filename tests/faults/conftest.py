import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext, suppress
from hashlib import sha256
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from mlflow import MlflowClient

from orchestrator import load_sweep, run_sweep
from orchestrator.results.files import read_results
from orchestrator.stages.train import WEIGHTS
from orchestrator.store.root import Root
from orchestrator.tracking.server import database_uri

ROWS = [
    (f"{'so ' * (i % 4)}{'good' if i % 3 else 'bad'} film {i}", "ab"[(i % 3 > 0) ^ (i < 9)], "xy"[i % 5 < 2])
    for i in range(96)
]


class Study:
    """A sweep of 36 steps a training, with dropout, and with a checkpoint as often as can be."""

    EVERY_STAGE = ("methods.jttm={rule: quantile, alpha: 0.1, lambda_up: 2}", "methods.dfr={c: 1, repeats: 2}")
    DDP = ("resources.workers=2",)
    FEW_CHECKPOINTS = "resources.checkpoint_minutes=0.02"

    def __init__(self, folder, in_this_process):
        self.file, self.orders, self._unbroken = folder / "study.yaml", folder / "orders", {}
        self._in_this_process = in_this_process

    def run(self, out, *overrides):
        return run_sweep(load_sweep(self.file, overrides), out)

    def command(self, out, *overrides):
        program = Path(sys.executable).with_name("robust-sweep")
        return [str(program), "run", str(self.file), "--out", str(out), *(f"--set={each}" for each in overrides)]

    def unbroken(self, *overrides):
        """The ROOT of a run without faults or checkpoints. Ask for it before giving orders."""
        if overrides not in self._unbroken:
            out = self.file.with_name(f"unbroken-{len(self._unbroken)}")
            with nullcontext() if overrides else self._in_this_process():  # a single training needs no Ray
                self.run(out, *overrides, "resources.checkpoint_minutes=60")
            self._unbroken[overrides] = out
        return self._unbroken[overrides]

    def order(self, *actions):
        for number, action in enumerate(actions):
            (self.orders / f"{number}.order").write_text(action)

    def reached(self, process):
        while not (self.orders / "reached").exists():
            assert process.poll() is None, process.communicate()
            time.sleep(0.1)
        return json.loads((self.orders / "reached").read_text())

    def release(self):
        (self.orders / "reached").unlink()

    def check(self, out, unbroken, name="study", server=None):
        """The same predictions and weights, no checkpoint left, and one MLflow run a trial. Returns those runs."""
        root, reference = Root.at(out), Root.at(unbroken)
        results, expected = read_results(root, name).to_json(), read_results(reference, "study").to_json()
        for trial, same in zip(results["trials"], expected["trials"], strict=True):
            assert trial["error"] is None
            for split, path in trial["predictions"].items():
                table = pq.read_table(pa.BufferReader(root.read(f"{name}/{path}")))
                assert table.equals(pq.read_table(unbroken / "study" / same["predictions"][split]))
            if trial["method"] != "dfr":
                weights = f"store/train/{trial['training']}/{WEIGHTS}"
                assert sha256(root.read(weights)).digest() == sha256(reference.read(weights)).digest()
        assert [path for path in root.sizes("store", recursive=True) if "checkpoint" in path] == []

        client = MlflowClient(server or database_uri(root.local))
        runs = {run.info.run_id: run for run in client.search_runs([client.get_experiment_by_name(name).experiment_id])}
        ids = [trial["mlflow_run_id"] for trial in results["trials"]]
        assert sorted(runs) == sorted([results["mlflow_run_id"], *ids])
        assert {run.info.status for run in runs.values()} == {"FINISHED"}
        assert [point.step for point in client.get_metric_history(ids[0], "training/loss")] == list(range(1, 37))
        return [runs[each] for each in ids]


@pytest.fixture(scope="session")
def written(tiny, write_splits, without_ray, tmp_path_factory):
    @contextmanager
    def on_one_thread():
        """As a worker trains here. More threads would round otherwise."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with without_ray():
                yield
        finally:
            torch.set_num_threads(threads)

    study = Study(folder := tmp_path_factory.mktemp("faults"), on_one_thread)
    study.orders.mkdir()
    write_splits(folder / "data", ROWS, header=("text", "label", "segment"))
    source = Path(__file__).with_name("saboteur.py").read_text("utf-8")
    (folder / "saboteur.py").write_text(source.replace('"ORDERS"', repr(str(study.orders))), "utf-8")
    document = {
        "data": {"source": "data", "text": "text", "groups": {"columns": "segment"}},
        "model": {"name": tiny.settings.name, "max_length": 32},
        "train": {"epochs": 3, "batch_size": 8, "lr": 1e-3},
        "plugins": ["saboteur.py"],
        "methods": {"saboteur": {"step_size": 0.5}},
        "resources": {"cpus_per_worker": 1, "gpus_per_worker": 0, "checkpoint_minutes": 0.002},
    }
    study.file.write_text(json.dumps(document))
    return study


@pytest.fixture
def study(written):
    yield written
    for file in written.orders.iterdir():
        file.unlink()


@pytest.fixture
def start():
    """Starts a command in a process group of its own, which ends with the test."""
    started = []

    def start(command, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(command, start_new_session=True, **streams | options))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def free_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        return reserved.getsockname()[1]
