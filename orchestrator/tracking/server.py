"""Where MLflow keeps a ROOT's runs, and its UI."""

import logging
import os
import shlex
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from orchestrator.results.files import RESULTS_NAME
from orchestrator.store.claims import CLAIM_NAME
from orchestrator.store.hashes import digest
from orchestrator.store.root import Root, StoreError
from orchestrator.tracking.destination import browsing, tracking_uri
from orchestrator.tracking.relocation import relocate
from orchestrator.tracking.shared_ui import serve_copy
from orchestrator.tracking.views import links
from orchestrator.tracking.working_copy import WorkingCopy, is_shared
from orchestrator.wording import printable
from trainers.data.download import cache_folder
from trainers.errors import InputError, first_line

DATABASE = "mlflow.db"

# MLflow reads these on import.
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # by default it retries a dead server for four minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_UV_AUTO_DETECT": "false",  # or a registered model gets the lock file of the user's current folder
}


class TrackingError(Exception):
    """MLflow's database or server cannot be written to."""


def quieten_mlflow() -> None:
    """Turns MLflow's telemetry off, here and in later child processes, unless the user's environment says otherwise."""
    os.environ.update({**QUIET, **os.environ})


def import_mlflow() -> Any:
    quieten_mlflow()
    import mlflow

    # It prints a traceback for each database error that it raises.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    return mlflow


def mlflow_cause(error: Exception) -> str:
    """Why a call to MLflow failed: in the database's own words, where there are any."""
    return first_line(getattr(error.__cause__, "orig", None) or error)[:200]


def database_uri(root: Path) -> str:
    """SQLAlchemy decodes the path from 2.1 on, and takes it as it stands before. So it does the writing too."""
    from sqlalchemy import URL, make_url

    path = (root / DATABASE).as_posix()
    uri = URL.create("sqlite", database=path).render_as_string()
    if make_url(uri).database != path:
        raise InputError("SQLAlchemy 2.0 cannot open a path with ? in it. Rename the folder, or upgrade SQLAlchemy")
    return uri


def serve_ui(out: str, port: int) -> NoReturn:
    """Serves the MLflow UI. Unless the database is shared, it replaces this process, so that signals reach it."""
    root = _root_with_runs(out)
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(f"Port {port} is not free ({error.strerror}). Choose another with --port.") from error

    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    mlflow, folder = import_mlflow(), _writable_folder(root.local)
    try:
        working = WorkingCopy(folder / DATABASE) if is_shared(folder / DATABASE) else None
        folder = working.folder if working else folder
        relocate(folder / DATABASE, root.local)
        sweeps = mlflow.MlflowClient(database_uri(folder)).search_experiments(filter_string="name != 'Default'")
    except Exception as error:  # from SQLite, SQLAlchemy or MLflow
        raise InputError(
            f"{root.local / DATABASE} cannot be read ({first_line(error)[:200]}). "
            f"Move it away, and run: robust-sweep rebuild {shlex.quote(root.location)}"
        ) from error
    site = f"http://127.0.0.1:{port}"
    print(f"The MLflow UI will be at {site} in a few seconds. Ctrl-C stops it.", flush=True)
    for sweep in sweeps:
        pages = links(sweep.experiment_id, sweep.tags)
        print(f"  {printable(sweep.name)}: {site}/{pages.pop('Trials')}", flush=True)
        for title, page in pages.items():
            print(f"    {printable(title)}: {site}/{page}", flush=True)
    command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", database_uri(folder)]
    # With its default workers and job runner, the server takes 2.5 GB.
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    if working:
        sys.exit(serve_copy(command, working, root.local))
    os.chdir(folder)
    os.execv(sys.executable, command)


def _root_with_runs(out: str) -> Root:
    """Takes ROOT/NAME too, as the other commands do."""
    root = Root.at(out)
    with suppress(StoreError):
        if not (root.local / DATABASE).is_file() and {RESULTS_NAME, CLAIM_NAME} & root.sizes("").keys():
            root = root.parent
    if not (root.local / DATABASE).is_file() and tracking_uri():
        raise InputError(f"MLFLOW_TRACKING_URI is set, so runs go there and not to {DATABASE}. {browsing(out)}")
    if not (root.local / DATABASE).is_file():
        raise InputError(
            f"There is no {root.local / DATABASE}. Give what `run` had as --out. "
            f"If it ran elsewhere, first run: robust-sweep rebuild {shlex.quote(root.location)}"
        )
    return root


def _writable_folder(root: Path) -> Path:
    """Where the UI has the database: in ROOT or, if that is read-only, as a copy in the cache."""
    if os.access(root, os.W_OK) and os.access(root / DATABASE, os.W_OK):
        return root
    print(f"{root} is read-only, so the UI shows a copy of its database, and no change is kept.", flush=True)
    (folder := cache_folder() / "read-only" / digest(str(root))).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(root / DATABASE, folder / DATABASE)
    return folder
