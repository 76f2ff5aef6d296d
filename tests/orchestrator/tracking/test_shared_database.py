"""MLflow in a ROOT that several machines share."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from orchestrator.store.root import Root
from orchestrator.tracking.records import Record
from orchestrator.tracking.server import TrackingError, database_uri
from orchestrator.tracking.shared_mirror import open_mirror


@pytest.fixture
def root(tmp_path):
    """With a sweep that was recorded in place, as every release has done."""
    root = Root.at(tmp_path / "runs")
    open_mirror(root, "old", "p").copy(trial("old", "a"))
    (root.local / ".mlflow.db.shared").touch()
    return root


@pytest.fixture
def stored(root, tmp_path):
    """A client of a copy of the database as it is now."""

    def client():
        (folder := tmp_path / f"copy-{time.monotonic_ns()}").mkdir()
        shutil.copy(root.local / "mlflow.db", folder)
        return MlflowClient(database_uri(folder))

    return client


def trial(sweep, key):
    return Record(sweep, "p", key, key, "FINISHED", {"method": "erm"}, {}, [("accuracy", 0.5, 0, 0)])


def runs(client):
    every = client.search_runs([each.experiment_id for each in client.search_experiments()])
    return {run.info.run_id: (client.get_experiment(run.info.experiment_id).name, run.info.run_name) for run in every}


def test_sweeps_that_save_in_turn_all_keep_their_runs_and_sqlite_never_opens_the_shared_file(root, stored, monkeypatch):
    opened, connect = [], sqlite3.connect
    for module in (sqlite3, sqlite3.dbapi2):
        monkeypatch.setattr(module, "connect", lambda file, **options: opened.append(file) or connect(file, **options))
    one, two = open_mirror(root, "one", "p"), open_mirror(root, "two", "p")
    for key in "ab":
        one.copy(trial("one", key))
        two.copy(trial("two", key))
    two.end("KILLED")
    ids = one.run_ids
    found = runs(stored())
    expected = [
        ("old", "a"),
        ("old", "old"),
        *((sweep, name) for sweep in ("one", "two") for name in ("a", "b", sweep)),
    ]
    assert sorted(found.values()) == expected
    assert [found[ids[key]] for key in "abp"] == [("one", "a"), ("one", "b"), ("one", "one")]
    assert stored().get_run(two.run_ids["p"]).info.status == "KILLED"
    assert stored().get_run(ids["a"]).info.artifact_uri.startswith((root.local / "mlflow.artifacts").as_uri())
    assert opened and not [file for file in opened if Path(file).parent == root.local]


def test_a_damaged_database_is_named(root):
    (root.local / "mlflow.db").write_bytes(b"?" * 999)
    with pytest.raises(TrackingError, match=r"runs/mlflow\.db \(file is not a database"):
        open_mirror(root, "one", "p")


def test_a_model_is_registered_on_top_of_what_a_sweep_saves_during_its_export(root, stored, tmp_path, monkeypatch):
    from orchestrator.tracking.registry import Registry

    def package(export, folder, texts):
        folder.mkdir()
        open_mirror(root, "meanwhile", "p")

    monkeypatch.setitem(sys.modules, "orchestrator.tracking.packaged_model", SimpleNamespace(package=package))
    monkeypatch.setattr("orchestrator.tracking.registry.describe_trial", lambda _: "erm")
    (tmp_path / "README.md").write_text("# old\n")
    (run,) = (run for run, names in runs(stored()).items() if names == ("old", "a"))
    study = SimpleNamespace(
        folder=root.child("old"), results=SimpleNamespace(name="old"), test=SimpleNamespace(texts=[])
    )
    assert Registry(study, SimpleNamespace(mlflow_run_id=run), "mine").register(tmp_path) == "models:/mine/1"
    assert stored().get_model_version("mine", "1").run_id == run
    assert ("meanwhile", "meanwhile") in runs(stored()).values()


@pytest.mark.slow
def test_the_ui_follows_a_running_sweep_saves_an_edit_and_ends_on_sigterm(root, stored, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]

    def call(path, **body):
        url, kind = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/{path}", {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), kind)) as answer:
            return json.load(answer)

    def shown():
        with suppress(OSError):
            return {each["name"]: each["experiment_id"] for each in call("search", max_results=9)["experiments"]}

    def until(condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.3)

    def tags():
        with closing(sqlite3.connect(root.local / "mlflow.db")) as database:
            return database.execute("SELECT value FROM experiment_tags WHERE key = 'note'").fetchall()

    (scratch := tmp_path / "scratch").mkdir()
    command = [Path(sys.executable).with_name("robust-sweep"), "ui", root.local, "--port", str(port)]
    ui = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, start_new_session=True)
    try:
        until(shown)
        open_mirror(root, "new", "p")
        until(lambda: "new" in shown())
        call("set-experiment-tag", experiment_id=shown()["old"], key="note", value="mine")
        until(tags)
        ui.terminate()
        ui.wait(120)
        until(lambda: not shown())
    finally:
        with suppress(ProcessLookupError):
            os.killpg(ui.pid, signal.SIGKILL)
    assert (tags(), ("new", "new") in runs(stored()).values()) == ([("mine",)], True)
    assert not list(scratch.glob("robust-sweep-*"))
