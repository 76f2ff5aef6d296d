"""ROOT, where a run keeps everything: a folder, or a prefix on S3."""

import errno
import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from pyarrow import fs

from orchestrator.store.s3 import POLICY_ADVICE, connected, is_denied
from trainers.data.download import cache_folder
from trainers.errors import InputError, TrainingError, first_line


class StoreError(TrainingError, OSError):
    """ROOT cannot be read or written."""


class RemoteStoreError(StoreError):
    """The same on S3, where it may pass by itself."""


@dataclass(frozen=True)
class Root:
    """Paths are relative to it. It holds no connection and no credentials, so it can be sent to any node."""

    location: str  # an absolute path, or a URL

    @classmethod
    def at(cls, out: str | Path) -> "Root":
        if not str(out).lower().startswith("s3:") and "://" not in str(out):
            return cls(Path(out).expanduser().resolve().as_posix())
        url = urlsplit(str(out), allow_fragments=False)
        if url.scheme != "s3" or not url.netloc:
            raise InputError(f"{out}: give a folder, or s3://BUCKET/PREFIX.")
        if "@" in url.netloc:
            raise InputError("An s3:// address must not hold credentials. Use AWS's variables, files or roles.")
        root = cls(url._replace(path=url.path.rstrip("/")).geturl())
        connected(root.location).check_access()
        return root

    @property
    def remote(self) -> bool:
        return self.location.startswith("s3://")

    @property
    def parent(self) -> "Root":
        if not self.remote:
            return Root(Path(self.location).parent.as_posix())
        return Root(self._bare.rpartition("/")[0] + self.location.removeprefix(self._bare))

    def child(self, name: str) -> "Root":
        return Root(f"{self._bare}/{name}{self.location.removeprefix(self._bare)}")

    @property
    def local(self) -> Path:
        """The folder for what must be a real file on the driver's machine: MLflow's database and Ray's log."""
        if not self.remote:
            return Path(self.location)
        return cache_folder() / "roots" / hashlib.sha256(self._bare.encode()).hexdigest()[:16]

    def check_writable(self, *paths: str) -> None:
        """Refuses a ROOT in which these paths on the driver's disk cannot be written to, or made."""
        for existing in (first_existing(self.local / each) for each in paths):
            if not os.access(existing, os.W_OK | os.X_OK * existing.is_dir()):
                raise InputError(f"{existing} is read-only, and this command must write to it. Use a copy.")

    @property
    def filesystem(self) -> fs.FileSystem:
        return connected(self.location) if self.remote else fs.LocalFileSystem()

    def path(self, relative: str) -> str:
        """As `filesystem` names it."""
        return f"{connected(self.location).base if self.remote else self.location}/{relative}".rstrip("/")

    def shown(self, relative: str) -> str:
        return f"{self._bare}/{relative}"

    @property
    def _bare(self) -> str:
        return self.location.partition("?")[0] if self.remote else self.location

    def read(self, relative: str) -> bytes:
        with self._explained("read", relative), self.filesystem.open_input_file(self.path(relative)) as stream:
            return bytes(stream.read())

    def write(self, relative: str, *pieces: bytes | memoryview) -> None:
        """A reader sees the whole of the old content or of the new. S3 has that property by itself."""
        with self._explained("write", relative):
            target = PurePosixPath(self.path(relative))
            if self.remote:
                with self.filesystem.open_output_stream(str(target), compression=None) as stream:
                    for piece in pieces:
                        stream.write(piece)
                return
            partial = Path(target.parent, f".{target.name.lstrip('.')}.{uuid.uuid4().hex}")
            partial.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as stream:
                    stream.writelines(pieces)
                    stream.flush()
                    os.fsync(stream.fileno())
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)

    def keep(self, relative: str, content: bytes) -> None:
        """Writes, unless the file is there as it should be."""
        with suppress(FileNotFoundError):
            if self.read(relative) == content:
                return
        self.write(relative, content)

    def sizes(self, relative: str, recursive: bool = False) -> dict[str, int]:
        """Of the files in a folder, by their paths within it."""
        start = len(self.path(relative)) + 1
        return {each.path[start:]: each.size for each in self._entries(relative, recursive) if each.is_file}

    def folders(self, relative: str = "") -> list[str]:
        return sorted(each.base_name for each in self._entries(relative, False) if each.type == fs.FileType.Directory)

    def remove(self, relative: str) -> None:
        """A file or a folder, if it is there."""
        with suppress(FileNotFoundError), self._explained("remove", relative):
            kind = self.filesystem.get_file_info(self.path(relative)).type
            if kind != fs.FileType.NotFound:
                remove = self.filesystem.delete_dir if kind == fs.FileType.Directory else self.filesystem.delete_file
                remove(self.path(relative))

    def _entries(self, relative: str, recursive: bool) -> list[fs.FileInfo]:
        with self._explained("list", relative):
            selector = fs.FileSelector(self.path(relative), allow_not_found=True, recursive=recursive)
            return list(self.filesystem.get_file_info(selector))

    @contextmanager
    def _explained(self, verb: str, relative: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, FileNotFoundError) and verb != "write":
                raise
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise StoreError(
                    f"the disk of {self._bare} is full. Free some of it, as with `robust-sweep clean`, and run again."
                ) from error
            kind = RemoteStoreError if self.remote else StoreError
            advice = f" {POLICY_ADVICE}" if self.remote and is_denied(error) else ""
            raise kind(f"cannot {verb} {self.shown(relative)}: {first_line(error)}{advice}") from error


def first_existing(path: Path) -> Path:
    """The path itself, or else the nearest of its parents that is there."""
    return next(each for each in (path, *path.parents) if os.path.lexists(each))
