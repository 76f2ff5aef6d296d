import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator.tracking.working_copy import WorkingCopy, is_shared


def add(database, value):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS notes (value)")
        connection.execute("INSERT INTO notes VALUES (?)", [value])


def values(database):
    with closing(sqlite3.connect(database)) as connection:
        return [value for (value,) in connection.execute("SELECT value FROM notes")]


def test_a_database_is_shared_on_a_network_mount_in_a_slurm_job_and_once_another_machine_has_saved_it(
    monkeypatch, tmp_path
):
    mounts = {"/": "ext4", "/home": "nfs4", "/home/fast": "xfs", "/far": "fuse.sshfs", tmp_path / "net": "lustre"}
    listed = [SimpleNamespace(mountpoint=str(point), fstype=kind) for point, kind in mounts.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: listed)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    (tmp_path / "link").symlink_to(tmp_path / "net")
    folders = {"/home/a": True, "/home/fast/a": False, "/homely": False, "/far": True, tmp_path / "link": True}
    assert {folder: is_shared(Path(folder, "mlflow.db")) for folder in folders} == folders

    database = tmp_path / "mlflow.db"
    assert not is_shared(database)
    with monkeypatch.context() as job:
        job.setenv("SLURM_JOB_ID", "1")
        assert is_shared(database)
    add((working := WorkingCopy(database)).file, 1)
    assert working.save() and is_shared(database)


def test_a_save_never_replaces_anothers_and_keeps_the_files_permissions(tmp_path):
    add(database := tmp_path / "mlflow.db", "released")
    database.chmod(0o664)
    first, second = WorkingCopy(database), WorkingCopy(database)
    add(first.file, "first")
    add(second.file, "second")
    assert (first.save(), second.save(), values(database)) == (True, False, ["released", "first"])

    with closing(sqlite3.connect(second.file)) as open_all_along:
        assert open_all_along.execute("SELECT value FROM notes").fetchall()[-1] == ("second",)
        second.refresh()
        assert open_all_along.execute("SELECT value FROM notes").fetchall()[-1] == ("first",)
    add(second.file, "second")
    assert (second.save(), values(database)) == (True, ["released", "first", "second"])
    assert (first.outdated, second.outdated, database.stat().st_mode & 0o777) == (True, False, 0o664)
    assert sorted(each.name for each in tmp_path.iterdir()) == [".mlflow.db.shared", "mlflow.db"]

    folder = first.folder
    del first
    assert not folder.exists()


def test_a_write_that_a_crash_has_left_half_done_is_rolled_back(tmp_path):
    add(live := tmp_path / "live.db", "whole")
    with closing(sqlite3.connect(live)) as connection:
        connection.execute("PRAGMA cache_size = 1")  # so that pages reach the file before the commit
        connection.execute("UPDATE notes SET value = 'half'")
        connection.executemany("INSERT INTO notes VALUES (?)", [["half" * 999]] * 99)
        for suffix in ("", "-journal"):
            shutil.copyfile(f"{live}{suffix}", tmp_path / f"mlflow.db{suffix}")
    database = tmp_path / "mlflow.db"
    assert b"half" in database.read_bytes()
    add((working := WorkingCopy(database)).file, "later")
    assert (working.save(), values(database)) == (True, ["whole", "later"])


def test_a_damaged_database_is_left_as_it_is(tmp_path):
    (database := tmp_path / "mlflow.db").write_bytes(b"not a database" * 99)
    with pytest.raises(sqlite3.DatabaseError):
        WorkingCopy(database)
    assert database.read_bytes() == b"not a database" * 99
