"""Keeps SQLite off network file systems, whose locks it cannot rely on.

There, SQLite opens a copy that only one command uses, and `ROOT/mlflow.db` is read and replaced as a whole file.
"""

import os
import shutil
import sqlite3
import tempfile
import uuid
import weakref
from contextlib import closing, suppress
from pathlib import Path

import psutil

NETWORK_FILE_SYSTEMS = frozenset(
    {"afs", "beegfs", "ceph", "cifs", "dvs", "fuse", "glusterfs", "gpfs", "lustre", "nfs", "nfs4", "ocfs2", "panfs"}
    | {"gfs2", "pvfs2", "smb3", "smbfs", "wekafs"}
)
_JOURNALS = ("-journal", "-wal")  # which a crash may have left beside a database that was opened in place


def is_shared(database: Path) -> bool:
    """Whether other machines may have it open. The machine that serves the folder learns that from the mark."""
    database = database.resolve()
    return "SLURM_JOB_ID" in os.environ or _mark(database).exists() or file_system(database) in NETWORK_FILE_SYSTEMS


def file_system(path: Path) -> str:
    """Such as `ext4` or `nfs4`. Those in user space, such as sshfs, are all `fuse`."""
    mounts = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    return next((mounts[folder].partition(".")[0] for folder in (path, *path.parents) if folder in mounts), "")


class WorkingCopy:
    """A private copy of a database, in `folder`."""

    def __init__(self, database: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="robust-sweep-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self._shared, self.file = database.resolve(), self.folder / database.name
        self.refresh()

    @property
    def outdated(self) -> bool:
        """Whether another command has saved since this one read or saved."""
        return _version(self._shared) != self._shared_version

    @property
    def changed(self) -> bool:
        return _version(self.file) != self._own_version

    def refresh(self) -> None:
        """Takes the shared content in place of its own. Connections that are open see it too."""
        version = _version(self._shared)
        if version:
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                for suffix in ("", *_JOURNALS):
                    with suppress(FileNotFoundError):
                        shutil.copyfile(f"{self._shared}{suffix}", f"{scratch}/whole{suffix}")
                _back_up(Path(scratch, "whole"), self.file)
        self._shared_version, self._own_version = version, version and _version(self.file)

    def save(self) -> bool:
        """Replaces the shared database. If that is another command's work, it changes nothing and returns False."""
        if not self.changed:
            return True
        own_version, whole = _version(self.file), self.folder / "whole"
        partial = self._shared.with_name(f".{self._shared.name}.{uuid.uuid4().hex}")
        try:
            _back_up(self.file, whole)
            shutil.copyfile(whole, partial)
            with suppress(OSError):  # a group may share it
                shutil.copymode(self._shared, partial)
            with partial.open("rb+") as stream:
                os.fsync(stream.fileno())
            if not _mark(self._shared).exists():
                _mark(self._shared).touch()
            version = _version(partial)
            if self.outdated:
                return False
            for suffix in _JOURNALS:  # SQLite would apply them to the new file
                Path(f"{self._shared}{suffix}").unlink(missing_ok=True)
            partial.replace(self._shared)
        finally:
            partial.unlink(missing_ok=True)
            whole.unlink(missing_ok=True)
        self._shared_version, self._own_version = version, own_version
        return True


def _mark(database: Path) -> Path:
    return database.with_name(f".{database.name}.shared")


def _version(file: Path) -> tuple[int, int, int, bytes] | None:
    """It opens the file, since NFS answers a mere `stat` from its cache. The header counts SQLite's commits."""
    try:
        with file.open("rb") as stream:
            status = os.fstat(stream.fileno())
            return status.st_ino, status.st_size, status.st_mtime_ns, stream.read(100)
    except FileNotFoundError:
        return None


def _back_up(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source, timeout=30)) as read, closing(sqlite3.connect(target, timeout=30)) as written:
        read.backup(written)
