"""A sweep whose model is an axis: each trial is trained, recorded and used with its own model."""

import json
import shutil
import weakref

import numpy as np
import pytest
from click.testing import CliRunner

from orchestrator.cli import main
from orchestrator.commands.audit import audit
from orchestrator.commands.export import export
from orchestrator.commands.run import execute_sweep
from orchestrator.config.sweep_file import load_sweep
from orchestrator.planning.estimate import estimate, footprint
from orchestrator.planning.plan import plan_sweep
from orchestrator.planning.resources import Allocation
from orchestrator.results.study import Study
from orchestrator.stages.model_files import model_stage
from orchestrator.store.root import Root
from orchestrator.tracking.records import FOLDER, read_records
from trainers.errors import InputError
from trainers.models import check

from ..tiny_models import write_model

WORDS = ("a", "film", "is", "not", "one", "to", "see", "what", "we", "would", "like", "very")
TRAIN = {"epochs": 1, "batch_size": 16, "lr": 0.01, "precision": "fp32"}


@pytest.fixture(scope="module")
def home(tmp_path_factory, write_splits):
    """Two models of different widths and tokenizers, and texts of ten words."""
    home, rng = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    write_model(home / "narrow")
    write_model(home / "wide", "gpt-2, with no pad token", hidden_size=32)

    def rows(count):
        return [(" ".join([label, *rng.choice(WORDS, 9)]), label) for label in ("good", "bad") * count]

    write_splits(home / "data", rows(24), rows(8), rows(8))
    write_splits(home / "other", rows(4), test=rows(5))
    return home


@pytest.fixture(scope="module")
def blocks(home):
    return [
        {"name": str(home / "narrow"), "max_length": 8, "tune": ["head", {"top": 1}]},
        {"name": str(home / "wide"), "max_length": 16},
    ]


def document(home, model, data=None, **rest):
    data = {"source": str(home / "data"), "text": "text"} | (data or {})
    return {"data": data, "model": model, "train": TRAIN, "methods": {"erm": {}}, "reference": False} | rest


@pytest.fixture(scope="module")
def written(home, blocks):
    methods = {"erm": {"model": blocks}, "jtt": {"model": blocks[1]}}
    return document(home, None, {"ood": {"later": str(home / "other/test.csv")}}, methods=methods)


@pytest.fixture(scope="module")
def study(home, written, without_ray):
    with without_ray():
        execute_sweep(load_sweep(written), home / "runs", progress=False)
    return Study.at(home / "runs/sweep")


def alone(written, trial):
    model = {key: value for key, value in trial.model.to_json().items() if key != "revision"}
    return load_sweep(written | {"model": model, "methods": {trial.method: {}}})


def test_each_trial_has_the_stages_and_the_figures_of_its_model_alone(home, written, study, without_ray, tmp_path):
    trials = study.results.trials
    assert [trial.status for trial in trials] == ["finished"] * 4
    assert len({trial.predictions["test"] for trial in trials[:3]}) == 3
    for trial in trials:
        plan = plan_sweep(alone(written, trial), home / "runs")
        assert (plan.new_steps(), plan.pretrained.fingerprint) == ([], trial.model.revision)
    with without_ray():
        results = execute_sweep(alone(written, trials[2]), tmp_path, progress=False)
    single = Study.at(tmp_path / "sweep")
    for split in ("test", "later"):
        assert np.array_equal(single.probabilities(results.trials[0], split), study.probabilities(trials[2], split))
    assert not {"models", "model", "tokenizers"} & {
        *results.to_json(),
        *results.trials[0].to_json(),
        *results.checks.to_json(),
    }
    assert plan_sweep(load_sweep(written), tmp_path).stages["identify"] == {"new": 0, "stored": 1}


def test_only_the_model_that_cuts_the_texts_is_warned_of(home, study):
    (warning,) = [each for each in study.results.warnings if "cuts many texts" in each]
    assert warning.startswith(f"{home / 'narrow'}: model.max_length (8)")
    assert [set(each.truncated.values()) for each in study.results.checks.tokenizers] == [{1}, {0}]


def test_mlflow_has_each_trials_model(home, study):
    root = Root.at(home / "runs")
    (parent,) = root.folders(FOLDER)
    *children, own = read_records(root, parent, [])
    names = ("model.name", "model.tune", "model.revision")
    assert sorted(tuple(map(each.params.get, names)) for each in children) == sorted(
        (trial.model.name, trial.settings["model.tune"], trial.model.revision) for trial in study.results.trials
    )
    assert "model.name" not in own.params


def test_later_commands_use_the_trials_own_model_even_to_train_it_again(home, study, tmp_path):
    shutil.copytree(home / "runs", tmp_path / "runs")
    for weights in (tmp_path / "runs").rglob("*.safetensors"):
        weights.unlink()
    copy = Study.at(tmp_path / "runs/sweep")
    assert export(copy, copy.model("jtt"), tmp_path / "jtt", print).differing == 0
    assert json.loads((tmp_path / "jtt/config.json").read_text())["model_type"] == "gpt2"
    card = (tmp_path / "jtt/README.md").read_text()
    assert copy.model("jtt").model.revision in card and home.name not in card
    assert audit(copy, "jtt", 5, print).rows == 48
    arguments = ["evaluate", str(home / "data/test.csv"), "--model", str(tmp_path / "runs/sweep"), "--method", "jtt"]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0


def test_a_second_run_computes_nothing_and_keeps_each_tokenizers_checks(home, written, study, tmp_path):
    shutil.copytree(home / "runs", tmp_path / "runs")
    again = execute_sweep(load_sweep(written), tmp_path / "runs", progress=False)
    assert (again.stages.computed, again.checks) == (0, study.results.checks)


def test_the_plan_adds_up_disk_and_takes_the_largest_memory(home, blocks, tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.planning.estimate.TIMING_SECONDS", 0.01)
    plans = [plan_sweep(load_sweep(document(home, model)), tmp_path) for model in (blocks, *blocks)]
    both, *each = (estimate(plan, plan.new_steps(), Allocation(1, 1, 0, 1)) for plan in plans)
    assert both.disk_bytes == pytest.approx(sum(one.disk_bytes for one in each))
    assert both.state_bytes == each[0].state_bytes > 0
    assert footprint(plans[0]) == footprint(plans[2]) > footprint(plans[1])


def test_models_are_checked_one_at_a_time_before_anything_is_written(home, blocks, tmp_path, monkeypatch):
    loaded, load = [], check.load_checked

    def watched(*arguments):
        assert not any(model() for model in loaded)
        model, tokenizer = load(*arguments)
        loaded.append(weakref.ref(model))
        return model, tokenizer

    monkeypatch.setattr(check, "load_checked", watched)
    sweep = load_sweep(document(home, [*blocks, {"name": str(home / "narrow"), "max_length": 600}]))
    with pytest.raises(InputError, match="narrow takes at most 512 tokens"):
        execute_sweep(sweep, tmp_path / "runs", progress=False)
    assert len(loaded) == 3 and not list(tmp_path.glob("runs/store/*/*"))


def test_a_search_in_folds_chooses_among_the_models(home, without_ray, tmp_path):
    model = {"name": [str(home / "narrow"), str(home / "wide")], "max_length": 16}
    search = {"train": TRAIN | {"lr": {"range": [0.001, 0.01]}}, "search": {"algorithm": "optuna", "trials": 3}}
    data = {"source": str(home / "data/train.csv"), "folds": 2}
    with without_ray():
        results = execute_sweep(load_sweep(document(home, model, data, **search)), tmp_path, progress=False)
    assert {trial.status for trial in results.trials} == {"finished"}
    assert {trial.model.name for trial in results.trials} == set(model["name"])
    assert all(trial.model.name == trial.params["model.name"] for trial in results.trials)
    study = Study.at(tmp_path / "sweep")
    assert export(study, study.model(), tmp_path / "model", print).differing == 0


def test_on_ray_each_stage_gets_its_own_model_and_all_are_published(home, written, study, cluster, tmp_path):
    sweep = load_sweep(written, ["methods.jtt=null", "resources.cpus_per_worker=1"])
    results = execute_sweep(sweep, tmp_path, progress=False)
    on_ray = Study.at(tmp_path / "sweep")
    for trial, expected in zip(results.trials, study.results.trials[:3], strict=True):
        assert on_ray.test_probabilities(trial) == pytest.approx(study.test_probabilities(expected), abs=1e-4)
    plan = plan_sweep(sweep, tmp_path)
    assert all(plan.store.has(model_stage(model)) for model in plan.models)
