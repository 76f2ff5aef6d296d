"""Whether MLflow could record a sweep. Finding out adds no experiment and no run."""

import shlex
import shutil
import tempfile
from pathlib import Path

from orchestrator.cluster.checks import Check
from orchestrator.store.root import Root
from orchestrator.tracking.destination import has_tracking_server, known_problem, tracking_uri
from orchestrator.tracking.server import DATABASE, database_uri, import_mlflow, mlflow_cause
from trainers.errors import InputError


def tracking_check(root: Root | None, experiment: str | None) -> Check:
    if problem := known_problem(experiment):
        return Check("MLflow", "failed", problem)
    if tracking_uri():
        return _elsewhere(experiment)
    return _in_root(root) if root else Check("MLflow", "skipped", "its database goes with the store")


def _elsewhere(experiment: str | None) -> Check:
    where = f"the {'server' if has_tracking_server() else 'database'} at MLFLOW_TRACKING_URI"
    try:
        client = import_mlflow().MlflowClient(tracking_uri())
        client.search_experiments(max_results=1)
        found = client.get_experiment_by_name(experiment) if experiment else None
    except Exception as error:  # from MLflow, SQLAlchemy or the HTTP client
        remedy = "Check that it is up, its address and your credentials. Without the variable, runs go to ROOT."
        return Check("MLflow", "failed", f"{where} cannot be read ({mlflow_cause(error)}). {remedy}")
    return Check("MLflow", "ok", f"{where} answers" + f", and has the experiment {experiment}" * bool(found))


def _in_root(root: Root) -> Check:
    database = root.local / DATABASE
    try:
        root.check_writable("", DATABASE)
        import_mlflow()
        database_uri(root.local)
    except InputError as error:
        return Check("MLflow", "failed", f"{str(error).rstrip('.')}.")
    if not database.exists():
        return Check("MLflow", "ok", f"a run will make {database}")
    try:
        with tempfile.TemporaryDirectory(
            ignore_cleanup_errors=True
        ) as folder:  # ROOT may be no place for SQLite's locks
            shutil.copyfile(database, Path(folder, DATABASE))
            import_mlflow().MlflowClient(database_uri(Path(folder))).search_experiments(max_results=1)
    except Exception as error:  # from SQLite, SQLAlchemy or MLflow
        remedy = f"Move it away, and run: robust-sweep rebuild {shlex.quote(root.location)}"
        return Check("MLflow", "failed", f"{database} cannot be read ({mlflow_cause(error)}). {remedy}")
    return Check("MLflow", "ok", f"{database} opens")
