import pytest

from orchestrator.tracking.destination import browsing, has_tracking_server, known_problem

SAGEMAKER = "arn:aws:sagemaker:eu-west-1:111122223333"
AZURE = (
    "azureml://westus.api.azureml.ms/mlflow/v1.0/subscriptions/S/resourceGroups/G"
    "/providers/Microsoft.MachineLearningServices/workspaces/W"
)


@pytest.mark.parametrize(
    ("uri", "is_server", "advice"),
    [
        ("", False, "robust-sweep ui 'my runs'"),
        ("sqlite:///other.db", False, '--backend-store-uri "$MLFLOW_TRACKING_URI"'),
        ("postgresql+psycopg://me:secret@host/db", False, '--backend-store-uri "$MLFLOW_TRACKING_URI"'),
        ("http-runs/folder", False, '--backend-store-uri "$MLFLOW_TRACKING_URI"'),
        (
            f"{SAGEMAKER}:mlflow-tracking-server/ours",
            True,
            "aws sagemaker create-presigned-mlflow-tracking-server-url --tracking-server-name ours --region eu-west-1",
        ),
        (f"{SAGEMAKER}:mlflow-app/a", True, f"mlflow-app-url --arn {SAGEMAKER}:mlflow-app/a --region eu-west-1"),
        (AZURE, True, "https://ml.azure.com/runs/abc?wsid=/subscriptions/S/resourcegroups/G/workspaces/W"),
        ("other://me:secret@host", True, "on the server at MLFLOW_TRACKING_URI."),
    ],
)
def test_each_kind_of_place_gets_its_own_way_to_browse(monkeypatch, uri, is_server, advice):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    line = browsing("my runs", "abc")
    assert (has_tracking_server(), line.endswith(advice), "secret" in line) == (is_server, True, False)


def test_a_link_leaves_out_the_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:secret@127.0.0.1:5000/mlflow/")
    assert browsing("runs") == "Browse them: http://127.0.0.1:5000/mlflow/#/experiments"


@pytest.mark.parametrize("uri", ["databricks", "databricks://profile"])
def test_databricks_needs_a_path_for_the_experiment(monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert has_tracking_server()
    assert "`experiment: /Users/YOUR_EMAIL/study`" in known_problem("study")
    assert known_problem("/Shared/study") is None
