import csv
import functools
import gc
import http.server
import os
import sqlite3
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from orchestrator.cluster.attachment import context_of
from orchestrator.cluster.connection import connect
from orchestrator.planning.resources import this_machine
from orchestrator.stages.base import Resource
from orchestrator.tracking.server import import_mlflow
from trainers.models.pretrained import ModelSettings, locate

gc.set_threshold(10_000)  # as the command does, for the same imports

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test uses the developer's download cache, cluster, AWS account or tracking server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROBUST_SWEEP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("RAY_ADDRESS", "local")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("SLURM_JOB_ID", raising=False)
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        aws = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "DEFAULT_REGION": "us-east-1"}
        for name, value in (aws | {"EC2_METADATA_DISABLED": "true"}).items():
            patch.setenv(f"AWS_{name}", value)
        yield


@pytest.fixture(scope="session", autouse=True)
def migrate_once(private_environment):
    """MLflow's migrations take seconds for each new database. After this process's first, an empty one is copied."""
    import_mlflow()
    from mlflow.store.db import utils

    migrate = utils._initialize_tables

    def initialize(engine):
        with closing(sqlite3.connect(engine.url.database)) as database:
            if has_tables(database):
                migrate(engine)
            elif has_tables(empty):
                empty.backup(database)
            else:
                migrate(engine)
                database.backup(empty)

    def has_tables(database):
        return database.execute("SELECT name FROM sqlite_master").fetchall() != []

    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as empty, pytest.MonkeyPatch.context() as patch:
        patch.setattr(utils, "_initialize_tables", initialize)
        yield


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One local Ray for a module's sweeps, which join it as they would a calling program's.

    It has no dashboard, which only Ray Train needs.
    """
    with connect(None, this_machine(), dashboard=False, log=tmp_path_factory.mktemp("ray") / "ray.log"):
        yield


class InThisProcess:
    """A backend that runs one stage at a time, here. `train` takes the trainings, if it is given."""

    def __init__(self, context, train):
        self.capacity, self._context, self._train = {"slots": 1}, context, train

    def needs(self, stage):
        return {"slots": 1}

    def start(self, stage, on_end):
        try:
            if self._train and stage.resource is Resource.TRAINER:
                self._train(stage, self._context.of(stage))
            else:
                stage.run(self._context.of(stage))
        except Exception as error:
            on_end(error)
        else:
            on_end(None)

    def search(self, search, on_trial, on_end):
        self._search, self._on_trial, self._on_end = search, on_trial, on_end
        self._ask()

    def end_trial(self, trial, validation):
        self._search.tell(trial, validation)
        self._ask()

    def _ask(self):
        while trial := self._search.ask():
            self._on_trial(trial)
        if self._search.finished:
            self._on_end(None)

    def progress(self):
        return {}

    def save_trainings(self):
        pass  # the signal has unwound the training itself

    def waiting(self):
        return None


@pytest.fixture(scope="session")
def without_ray():
    """Ray and Tune take a quarter of a minute to start. Tests that are not about them compute in this process."""

    @contextmanager
    def patched(train=None):
        @contextmanager
        def attach(plan, address, doing, warn):
            yield InThisProcess(context_of(plan), train)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("orchestrator.execution.engine.attach", attach)
            yield

    return patched


@pytest.fixture(scope="session")
def tiny():
    """BERT-tiny, downloaded once. Without dropout, trainings can be compared weight by weight."""
    return locate(ModelSettings(name="google/bert_uncased_L-2_H-128_A-2", max_length=32, dropout=0))


@pytest.fixture(scope="session")
def write_splits():
    """Writes a folder of CSV files. A split that is not given repeats the training rows under other text."""

    def write(folder, train, validation=None, test=None, header=("text", "label")):
        folder.mkdir(parents=True, exist_ok=True)
        for split, rows in {"train": train, "validation": validation, "test": test}.items():
            if rows is None:
                rows = [(f"{text} {split}", *rest) for text, *rest in train]
            with (folder / f"{split}.csv").open("w", newline="", encoding="utf-8") as stream:
                csv.writer(stream).writerows([header, *rows])
        return folder

    return write


@pytest.fixture(scope="session")
def counted_figures():
    """A trial's figures that rest on predicted classes alone. Rounding moves the others, such as an AUC."""
    names = ("accuracy", "worst_group_accuracy", "worst_class_accuracy", "macro_f1", "fpr", "fnr", "groups")
    return lambda trial: {split: [each[name] for name in names] for split, each in trial["metrics"].items()}


@pytest.fixture
def pretend_gpus(monkeypatch):
    """Has torch answer as its build for CUDA 13 would, on GPUs of these compute capabilities."""

    def pretend(*capabilities):
        devices = [SimpleNamespace(name=f"Card {a}{b}", major=a, minor=b) for a, b in capabilities]
        monkeypatch.setattr("torch.cuda.device_count", lambda: len(devices))
        monkeypatch.setattr("torch.cuda.is_available", lambda: True)
        monkeypatch.setattr("torch.cuda.get_device_properties", devices.__getitem__)
        monkeypatch.setattr("torch.cuda.get_arch_list", lambda: [f"sm_{each}" for each in (75, 80, 86, 90, 100, 120)])

    return pretend


@pytest.fixture
def serve():
    """Starts an HTTP server on loopback, for a folder or a handler class, and returns its URL."""
    servers = []

    def start(what):
        if isinstance(what, Path):
            what = functools.partial(http.server.SimpleHTTPRequestHandler, directory=what)
        servers.append(http.server.ThreadingHTTPServer(("127.0.0.1", 0), what))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder
