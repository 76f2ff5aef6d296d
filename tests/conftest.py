import csv
import functools
import gc
import http.server
import os
import threading
from pathlib import Path

import pytest
from hypothesis import settings

from orchestrator.cluster.connection import connect
from orchestrator.planning.resources import this_machine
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
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        aws = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "DEFAULT_REGION": "us-east-1"}
        for name, value in (aws | {"EC2_METADATA_DISABLED": "true"}).items():
            patch.setenv(f"AWS_{name}", value)
        yield


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One local Ray for a module's sweeps, which join it as they would a calling program's."""
    with connect(None, this_machine(), dashboard=True, log=tmp_path_factory.mktemp("ray") / "ray.log"):
        yield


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
