"""Mirrors a sweep into a database that other machines share, through a working copy."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from orchestrator.results.records import Results
from orchestrator.store.root import Root
from orchestrator.tracking.mirror import Mirror
from orchestrator.tracking.records import Record
from orchestrator.tracking.server import DATABASE, TrackingError
from orchestrator.tracking.working_copy import WorkingCopy, is_shared
from trainers.errors import first_line

SAVE_SECONDS = 60  # between saves, each of which writes the whole file


def open_mirror(root: Root, sweep: str, key: str, experiment: str | None = None) -> "Mirror | SharedMirror":
    if not os.environ.get("MLFLOW_TRACKING_URI") and is_shared(root.local / DATABASE):
        return SharedMirror(root, sweep, key, experiment)
    return Mirror(root, sweep, key, experiment)


class SharedMirror:
    """Has the methods of `Mirror`. If another command has saved meanwhile, it repeats its changes on top of that."""

    def __init__(self, root: Root, sweep: str, key: str, experiment: str | None) -> None:
        self._database = root.local / DATABASE
        with self._explained():
            self._working = WorkingCopy(self._database)
        folder = self._working.folder
        self._open: Callable[[], Mirror] = lambda: Mirror(root, sweep, key, experiment, database_folder=folder)
        self._mirror = self._open()
        self._unsaved: list[Callable[[Mirror], None]] = []
        self._save()

    @property
    def run_ids(self) -> dict[str, str]:
        self._save()  # a run that is repeated gets another id
        return self._mirror.run_ids

    def copy(self, record: Record) -> None:
        self._change(lambda mirror: mirror.copy(record))
        if time.monotonic() > self._next_save:
            self._save()

    def present(self, results: Results, latest: bool = True) -> None:
        self._change(lambda mirror: mirror.present(results, latest))
        self._save()

    def end(self, status: str) -> None:
        self._change(lambda mirror: mirror.end(status))
        self._save()

    def _change(self, change: Callable[[Mirror], None]) -> None:
        change(self._mirror)
        self._unsaved.append(change)

    def _save(self) -> None:
        with self._explained():
            while not self._working.save():
                self._working.refresh()
                self._mirror = self._open()
                for change in self._unsaved:
                    change(self._mirror)
        self._unsaved.clear()
        self._next_save = time.monotonic() + SAVE_SECONDS

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise TrackingError(f"MLflow cannot write to {self._database} ({first_line(error)}).") from error
