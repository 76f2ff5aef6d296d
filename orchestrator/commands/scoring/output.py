"""The folder that `-o` names."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from orchestrator.report.backups import Backup
from orchestrator.report.spreadsheet import replacing
from orchestrator.results.files import RESULTS_NAME
from orchestrator.results.hashes import HASHES_NAME
from trainers.errors import InputError


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    @classmethod
    def checked(cls, given: Path, names: Sequence[str]) -> Self:
        """Refuses a folder that the files `names` could not be written to. It makes nothing yet."""
        path = given.expanduser()
        try:
            existing = next(each for each in (path, *path.absolute().parents) if each.exists() or each.is_symlink())
            if not existing.is_dir():
                raise InputError(f"--output {given}: {existing} is not a folder. Name a folder.")
            tempfile.TemporaryFile(dir=existing).close()
        except OSError as error:
            raise InputError(f"--output {given}: {error.strerror}.") from error
        if taken := [name for name in names if (path / name).is_dir()]:
            raise InputError(f"--output {given}: {taken[0]} there is a folder. Name another folder.")
        if (path / RESULTS_NAME).is_file() and (path / HASHES_NAME).is_file():
            raise InputError(f"--output {given}: that is a sweep's folder, with a report of its own. Name another.")
        return cls(path)

    def write(self, name: str, text: str, is_own: Callable[[Path], bool], tell: Callable[[str], None]) -> None:
        """A file of that name is kept as NAME.bak, unless `is_own` knows it for an earlier output."""
        with replacing(self.path / name, Backup(is_own, tell)) as partial:
            partial.write_text(text, "utf-8", errors="replace")

    def write_json(self, name: str, content: Any, is_own: Callable[[Path], bool], tell: Callable[[str], None]) -> None:
        self.write(name, f"{json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)}\n", is_own, tell)

    def set_aside(self, name: str, tell: Callable[[str], None]) -> None:
        """Renames a file to NAME.bak, if it is there."""
        try:
            Backup(lambda _: False, tell).make(self.path / name)
        except OSError as error:
            raise InputError(f"{self.path / name} cannot be renamed: {error.strerror}.") from error
