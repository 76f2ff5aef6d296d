"""The place that `MLFLOW_TRACKING_URI` names: whether it is a server, what it asks for, and where it shows a run."""

import os
import re
import shlex
from importlib.metadata import entry_points
from urllib.parse import urlsplit

# These only store runs. Behind any other scheme is a server, which keeps artifacts and has a UI.
_STORES = ("", "file", "sqlite", "postgresql", "mysql", "mssql")
_PLUGINS = {"arn": "sagemaker-mlflow", "azureml": "azureml-mlflow"}
_AZURE = re.compile(r"/subscriptions/([^/]+)/resourcegroups/([^/]+)/.*workspaces/([^/?]+)", re.IGNORECASE)
_SAGEMAKER = re.compile(r"arn:[\w-]+:sagemaker:([\w-]+):\d+:(mlflow-tracking-server|mlflow-app)/(.+)")


def tracking_uri() -> str:
    """Empty where runs go to the database in ROOT. It may hold a password, so no message shows it."""
    return os.environ.get("MLFLOW_TRACKING_URI", "")


def has_tracking_server() -> bool:
    """Whether runs go to a server, which keeps their artifacts too."""
    return _scheme() not in _STORES


def known_problem(experiment: str | None) -> str | None:
    """Why runs cannot go to this experiment, with the remedy, as far as can be told without asking the server."""
    scheme = _scheme()
    if scheme in _PLUGINS and not entry_points(group="mlflow.tracking_store", name=scheme):
        return f"MLflow needs a plug-in for this server: install {_PLUGINS[scheme]}."
    if scheme == "databricks" and experiment and not experiment.startswith("/"):
        return (
            "Databricks names an experiment by its path in the workspace. "
            f"Run the sweep with `experiment: /Users/YOUR_EMAIL/{experiment}`."
        )
    return None


def browsing(root: str, run_id: str | None = None) -> str:
    """A line that says where to see the runs of `root`, as the user wrote it, or else this one run."""
    uri, scheme = tracking_uri(), _scheme()
    if not uri:
        return f"Browse them: robust-sweep ui {shlex.quote(root)}"
    if not has_tracking_server():
        return 'Browse them: mlflow ui --backend-store-uri "$MLFLOW_TRACKING_URI"'
    if found := _SAGEMAKER.fullmatch(uri):  # its UI opens only through a signed link, which lasts for minutes
        region, kind, name = found.groups()
        which = ["--arn", uri] if kind == "mlflow-app" else ["--tracking-server-name", name]
        command = ["aws", "sagemaker", f"create-presigned-{kind}-url", *which, "--region", region]
        return f"For a link to them: {shlex.join(command)}"
    if scheme == "azureml" and (found := _AZURE.search(uri)):
        workspace = "/subscriptions/{}/resourcegroups/{}/workspaces/{}".format(*found.groups())
        return f"Browse them: https://ml.azure.com/{f'runs/{run_id}' if run_id else 'experiments'}?wsid={workspace}"
    if scheme in ("http", "https", "databricks") and (link := _link(run_id)):
        return f"Browse them: {link}"
    return "Browse them on the server at MLFLOW_TRACKING_URI."


def _link(run_id: str | None) -> str | None:
    """As MLflow's own client writes it. Only the server knows the run's experiment."""
    from mlflow import MlflowClient
    from mlflow.utils.databricks_utils import get_databricks_host_creds

    uri = tracking_uri()
    try:
        site, pages = (get_databricks_host_creds(uri).host, "ml") if _scheme() == "databricks" else (uri, "#")
        run = f"/{MlflowClient(uri).get_run(run_id).info.experiment_id}/runs/{run_id}" if run_id else ""
    except Exception:  # from MLflow or the HTTP client; the results do not depend on it
        return None
    parts = urlsplit(site)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/{pages}/experiments{run}"


def _scheme() -> str:
    """Without a database's driver, as in `postgresql+psycopg`."""
    uri = tracking_uri()
    found = re.match(r"([a-zA-Z][\w-]+)(\+\w+)?:", uri)
    return found[1].lower() if found else "databricks" * (uri == "databricks")
