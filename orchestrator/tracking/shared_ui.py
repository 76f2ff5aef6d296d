"""Runs MLflow's UI on a working copy, which it keeps in step with the shared database."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from orchestrator.tracking.relocation import relocate
from orchestrator.tracking.working_copy import WorkingCopy
from trainers.errors import first_line

SYNC_SECONDS = 2


def serve_copy(command: list[str], working: WorkingCopy, root: Path) -> int:
    """Returns the exit status of the server that `command` starts."""
    server = subprocess.Popen(command, cwd=working.folder)
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda number, _: server.send_signal(number))
    shown = None
    while server.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            server.wait(SYNC_SECONDS)
        if (problem := synchronize(working, root)) and problem != shown:
            print(f"Warning: {problem}", file=sys.stderr, flush=True)
        shown = problem
    return server.returncode if server.returncode >= 0 else 128 - server.returncode


def synchronize(working: WorkingCopy, root: Path) -> str | None:
    """Saves what the user has changed, and takes in what runs have saved. Returns what went wrong, if anything."""
    database = root / working.file.name
    try:
        saved = working.save()
        if working.outdated:
            working.refresh()
            relocate(working.file, root)
    except (OSError, sqlite3.Error) as error:
        return f"the UI cannot keep in step with {database} ({first_line(error)})."
    return None if saved else f"a run saved {database} just as you changed it. Make your last change again."
