"""One small sweep, given as a dict, in MLflow's runs, views and registry."""

import html
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.tracking._tracking_service.utils import _tracking_store_registry

from orchestrator import Method, load_sweep, run_sweep, to_frame
from orchestrator.cli import main
from orchestrator.report.verdict import verdict
from orchestrator.results.files import open_results
from orchestrator.tracking.server import database_uri
from orchestrator.tracking.views import links

SEGMENTS = ("<b>*new*</b>", "[old](x) a_b")
FRAME = pd.DataFrame(
    {
        "claim": [f"a {('good', 'bad', 'good', 'dull')[i % 4]} -LRB- film -RRB- {i}" for i in range(160)],
        "evidence": [f"seen_in {i % 7}" for i in range(160)],
        "label": [("ok", "toxic")[i % 2 if i % 11 else 1 - i % 2] for i in range(160)],
        "segment": [SEGMENTS[i % 3 > 0] for i in range(160)],
    }
)


class Focal(Method):
    name = "focal"
    gamma: float = 2

    def loss(self, batch):
        return ((1 - (-batch.losses.detach()).exp()) ** self.gamma * batch.losses).mean()


SWEEP = {
    "name": "study",
    "data": {"source": FRAME, "text": ["claim", "evidence"], "normalize": "fever", "positive": "toxic"}
    | {"groups": {"columns": "segment"}, "split": {"validation": 0.3, "test": 0.3}},
    "model": {"name": "google/bert_uncased_L-2_H-128_A-2", "max_length": 24, "head": "paper"},
    "train": {"epochs": 2, "lr": 1e-3, "batch_size": 16},
    "select": {"metric": "ece", "threshold": {"min_recall": 1}},
    "plugins": [Focal],
    "methods": {"erm": {}, "focal": {"gamma": [0.5, 0.9], "train": {"epochs": 1}}},
}
NOTE = "mlflow.note.content"


@pytest.fixture(scope="module")
def first(without_ray, tiny, tmp_path_factory):
    root = tmp_path_factory.mktemp("mlflow") / "runs"
    with without_ray():
        return root, run_sweep(load_sweep(SWEEP), root, progress=False)


@pytest.fixture
def results(first):
    return first[1]


@pytest.fixture
def root(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "my runs")


def client(root):
    return MlflowClient(f"sqlite:///{root / 'mlflow.db'}")


def command(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def view(root, title):
    """The saved state behind one of the links that `ui` prints, and the runs that it lists."""
    experiment = client(root).get_experiment_by_name("study")
    page, _, query = links(experiment.experiment_id, experiment.tags)[title].partition("?")
    query = {key: value for key, (value,) in parse_qs(query).items()}
    assert (page, query["workflowType"]) == (f"#/experiments/{experiment.experiment_id}/runs", "machine_learning")
    state = json.loads(json.loads(experiment.tags[f"mlflow.sharedViewState.{query['viewStateShareKey']}"])["state"])
    order = f"{state['orderByKey']} {'ASC' if state['orderByAsc'] else 'DESC'}"
    runs = client(root).search_runs([experiment.experiment_id], state["searchFilter"], order_by=[order])
    return state, [run.info.run_id for run in runs]


def test_the_link_lists_every_trial_best_first_and_a_grid_has_a_plot_of_what_it_varies(root, results):
    best_first = sorted(results["trials"], key=lambda trial: trial["metrics"]["validation"]["ece"])
    assert view(root, "Trials")[1] == [trial["mlflow_run_id"] for trial in best_first]
    state, runs = view(root, "Grid of focal")
    assert runs == [trial["mlflow_run_id"] for trial in best_first if trial["method"] == "focal"]
    (plot,) = state["compareRunCharts"]
    assert (plot["selectedParams"], plot["selectedMetrics"]) == (["gamma"], ["validation/ece"])


def test_a_trial_logs_its_objective_first_and_its_threshold(root, results):
    for trial in results["trials"]:
        logged, test = client(root).get_run(trial["mlflow_run_id"]).data.metrics, trial["metrics"]["test"]
        assert next(iter(logged.items())) == ("validation/ece", trial["metrics"]["validation"]["ece"])
        for name in ("threshold", "worst_fpr", "auc", "macro_f1"):
            assert logged[f"test/{name}"] == test[name]


def test_another_threshold_gets_runs_of_its_own_and_the_views_follow_it_through_a_rebuild(root, results):
    other = run_sweep(load_sweep(SWEEP, ["select.threshold={max_fpr: 0}", "methods.focal=null"]), root, progress=False)
    (trial,), earlier = other["trials"], results["trials"][0]
    assert trial["metrics"]["test"]["recall"] < earlier["metrics"]["test"]["recall"]
    for each in (trial, earlier):
        assert (
            client(root).get_run(each["mlflow_run_id"]).data.metrics["test/recall"] == each["metrics"]["test"]["recall"]
        )
    command("rebuild", root)
    assert view(root, "Trials")[1] == [trial["mlflow_run_id"]]
    assert list(links("1", client(root).get_experiment_by_name("study").tags)) == ["Trials", "Verdict"]


def test_the_description_is_the_verdict_as_text_and_an_edit_of_it_stays(root, results):
    parent = results["mlflow_run_id"]
    written = client(root).get_run(parent).data.tags[NOTE]
    headline, *details = filter(None, verdict(open_results(root / "study")).sentences())
    assert html.unescape(written) == "\n\n".join([f"**{headline}**", *details])
    assert any(segment in html.unescape(written) for segment in SEGMENTS)
    assert not set("<[*") & set(written.replace("**", ""))

    for tag in (NOTE, "robust_sweep.description"):  # as an earlier release left it
        client(root).delete_tag(parent, tag)
    command("rebuild", root)
    assert client(root).get_run(parent).data.tags[NOTE] == written
    client(root).set_tag(parent, NOTE, "Approved.")
    run_sweep(load_sweep(SWEEP, ["methods.focal.gamma=[0.9]"]), root, progress=False)
    assert client(root).get_run(parent).data.tags[NOTE] == "Approved."


def test_a_plug_ins_server_keeps_the_artifacts_under_the_sweeps_experiment_also_after_a_rebuild(
    root, tmp_path, monkeypatch
):
    def connect(name):
        """As SageMaker's plug-in registers its store, but with MLflow's own behind the address."""
        store = SqlAlchemyStore(database_uri(tmp_path / name), (tmp_path / name / "its own").as_uri())
        monkeypatch.setitem(_tracking_store_registry._registry, "arn", lambda **_: store)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"arn:aws:sagemaker:eu-west-1:111122223333:mlflow-app/{name}")

    def check(name, trials):
        runs = MlflowClient().search_runs([MlflowClient().get_experiment_by_name("/Users/me@x.org/a").experiment_id])
        assert (len(runs), "study" in [run.info.run_name for run in runs]) == (1 + trials, True)
        assert list((tmp_path / name / "its own").rglob("report.html"))

    connect("first")
    again = run_sweep(load_sweep(SWEEP, ["experiment=/Users/me@x.org/a", "methods.focal=null"]), root, progress=False)
    assert again["stages"]["computed"] == 0
    check("first", trials=1)
    connect("second")
    assert "aws sagemaker create-presigned-mlflow-app-url" in command("rebuild", root)
    check("second", trials=3)  # the store still has the two that left the sweep


@pytest.mark.parametrize("name", ["My Runs", "100% #1 a%20b é"])
def test_the_database_lies_in_root_whatever_that_is_called(first, tmp_path, name):
    root = shutil.copytree(first[0], tmp_path / name, ignore=shutil.ignore_patterns("mlflow.*"))
    command("rebuild", root)
    with closing(sqlite3.connect(root / "mlflow.db")) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (4,)
    assert list(tmp_path.iterdir()) == [root]


def test_results_turn_into_frames(results):
    trials, methods = to_frame(results), to_frame(results, "methods").set_index("method")
    assert trials["gamma"].fillna(0).tolist() == [0, 0.5, 0.9]
    assert trials["test_auc"].tolist() == [trial["metrics"]["test"]["auc"] for trial in results["trials"]]
    erm = results["trials"][0]["metrics"]["test"]
    assert methods.loc["erm", "test_accuracy"] == erm["accuracy"]
    groups = to_frame(results, "groups").query("method == 'erm' and split == 'test'").set_index("group")
    assert groups[["accuracy_low", "accuracy_high"]].T.to_dict("list") == {
        name: group["interval"] for name, group in erm["groups"].items()
    }
    slices = to_frame(results, "slices").query("method == 'erm' and split == 'test'")
    assert dict(zip(slices["value"], slices["fpr"], strict=True)) == {
        each["value"]: each["fpr"] for each in erm["slices"]
    }
    assert to_frame(results, "comparisons")["low"].tolist() == [row["interval"][0] for row in results["comparisons"]]


def test_a_model_of_a_plug_in_class_is_trained_again_for_export_or_the_cause_is_named(root, results, tmp_path):
    (trial,) = (trial for trial in results["trials"] if trial["method"] == "focal" and trial["selected"])
    (root / "store/train" / trial["training"] / "model.safetensors").unlink()
    export, kept = ("export", root / "study", "--method", "focal", "-o"), Path(results["sweep"]["plugins"][0])
    aside = kept.rename(tmp_path / "aside")
    assert "the class Focal came from a Python program" in command(*export, tmp_path / "a", status=2)
    aside.rename(kept)
    assert "trained again" in command(*export, tmp_path / "b")


def test_a_bad_name_or_registry_is_refused_before_anything_is_exported(root, tmp_path, monkeypatch):
    export = ("export", root / "study", "-o", tmp_path / "model", "--register")
    for name in ("a/b", "a@b", " a", "", "a'b"):
        assert "cannot name a model" in command(*export, name, status=2)
    assert "--register" in command("export", root / "study", status=2)
    (root / "mlflow.db").unlink()
    assert "robust-sweep rebuild" in command(*export, "mine", status=2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        assert "registry of the server at MLFLOW_TRACKING_URI" in command(*export, "mine", status=2)
    assert not (tmp_path / "model").exists()


LOAD = """
import sys
sys.modules["orchestrator"] = sys.modules["trainers"] = None  # as if they were not installed
import mlflow, pandas
model = mlflow.pyfunc.load_model("models:/my model/1")
rows = pandas.read_csv("new.csv")
assert model.predict(rows[["claim", "evidence"]].fillna("").values.tolist()).equals(served := model.predict(rows))
served.to_json("served.json")
"""


@pytest.mark.slow
def test_a_registered_model_predicts_as_predict_does_in_a_process_without_this_project(root, results, tmp_path):
    printed = command("export", root / "study", "--method", "erm", "--register", "my model", "-o", tmp_path / "model")
    trial = results["trials"][0]
    assert f"“toxic” from a probability of {trial['metrics']['test']['threshold']:.4g} up" in printed
    assert "models:/my model/2" in command("export", root / "study", "--method", "focal", "--register", "my model")
    version = client(root).get_model_version("my model", "1")
    assert (version.run_id, version.description.startswith("# study")) == (trial["mlflow_run_id"], True)
    assert not [file for file in (root / "mlflow.artifacts").rglob("*") if file.suffix in (".pkl", ".pyc", ".bin")]

    moved = root.rename(tmp_path / "moved")
    command("clean", moved)
    command("rebuild", moved)
    pd.concat([FRAME, pd.DataFrame({"claim": ["good " * 99], "evidence": [None]})]).to_csv(tmp_path / "new.csv")
    command("predict", tmp_path / "model", tmp_path / "new.csv", "-o", tmp_path / "expected.csv")
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{moved / 'mlflow.db'}"}
    done = subprocess.run([sys.executable, "-c", LOAD], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    served, expected = pd.read_json(tmp_path / "served.json"), pd.read_csv(tmp_path / "expected.csv")
    np.testing.assert_allclose(served[["p_ok", "p_toxic"]], expected[["p_ok", "p_toxic"]], atol=1e-5)
    threshold = trial["metrics"]["test"]["threshold"]
    clear = (expected["p_toxic"] - threshold).abs() > 1e-5
    assert served["prediction"][clear].tolist() == expected["prediction"][clear].tolist()
    assert ((served["prediction"] == "toxic") != (served["p_toxic"] > 0.5)).any()  # so the threshold was used
