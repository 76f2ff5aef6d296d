"""Methods and selection take groups that the sweep finds for itself, and then read no group label."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from orchestrator import load_sweep, plan_sweep, run_sweep
from orchestrator.cluster.attachment import context_of
from orchestrator.commands.clean import find_removable
from orchestrator.commands.weights import trial_model
from orchestrator.results.study import Study
from orchestrator.stages.train import Predicts
from orchestrator.store.root import Root
from trainers.errors import InputError

WORDS = [f"{a}{b}" for a in ("cat", "road", "blue", "table", "rain", "door") for b in ("", "s", "ed", "ing", "er")]
HEADER = ("text", "label", "channel")
CUED = "happy with “honestly” in text"
PLUGIN = """
from trainers.errors import InputError
from trainers.methods.base import Method, Weighting
from trainers.training.objective import Objective

class Mine(Method):
    name = "mine"
    needs = {"groups"}
    least: int = 1

    def check(self, evidence):
        if evidence.groups.max() + 1 < self.least:
            raise InputError("needs more groups.")

    def weigh(self, evidence):
        return Weighting(Objective.balanced(evidence.groups))
"""


def rows(seed, cue="honestly", channels=0):
    """The first word gives the label away, but for 6 sad rows. The cue gives only a hint: 30 of its 120 are happy."""
    random = np.random.default_rng(seed)
    kinds = [(cue, "happy")] * 30 + [(cue, "sad")] * 90 + [("great", "sad")] * 6
    kinds += [("great", "happy")] * 130 + [("awful", "sad")] * 64
    channel = np.random.default_rng([seed, channels]).choice(["web", "mail"], len(kinds))
    return [(" ".join([w, *random.choice(WORDS, 3)]), y, c) for (w, y), c in zip(kinds, channel, strict=True)]


@pytest.fixture(scope="module")
def sweep(write_splits, sweep_of):
    def write(folder, channels=0, splits=None, **keys):
        splits = splits or [rows(0, channels=channels), rows(1, channels=channels), rows(2) + rows(3, "frankly")]
        write_splits(folder / "data", *splits, HEADER)
        (folder / "mine.py").write_text(PLUGIN)
        return sweep_of(folder, **{"train": {"epochs": 2, "lr": 1e-3}, "reference": False} | keys)

    return write


@pytest.fixture(scope="module")
def run(sweep, without_ray):
    def run(folder, **keys):
        with without_ray():
            return run_sweep(sweep(folder, **keys), folder / "runs", progress=False)

    return run


def main_sweep(source):
    found = {"groups": source}
    methods = {"erm": {}, "group_dro": found | {"step_size": [0.01, 1]}, "rwg": found, "subg": found, "mine": found}
    methods |= {"dfr": found | {"c": 1, "repeats": 2}, "ssa": found | {"folds": 2, "identify": {"epochs": 1}}}
    return {
        "data": {"groups": {"columns": "channel"}, "positive": "happy"},
        "plugins": ["mine.py"],
        "methods": methods,
        "select": found | {"checkpoint": "best", "threshold": {"best": "worst_group_accuracy"}},
        "reference": True,
    }


@pytest.fixture(scope="module", params=["discovered", "xrm"])
def finished(request, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    results = run(folder, **main_sweep(request.param))
    assert {trial["error"] for trial in results["trials"]} == {None}
    return request.param, folder, results


def test_permuted_group_labels_give_the_same_models_and_the_same_selection(finished, run, tmp_path):
    source, folder, results = finished
    permuted = run(tmp_path, channels=1, **main_sweep(source))  # in a store of its own

    def choices(folder, results):
        study = Study.at(folder / "runs/study")
        trials = [
            (
                [trial[key] for key in ("training", "checkpoint", "selected")],
                trial["metrics"]["validation"],
                pq.read_table(folder / "runs/study" / trial["predictions"]["test"]).to_pydict(),
            )
            for trial in results["trials"]
        ]
        return trials, study.model().training, results["found_groups"], results["reference"][0]["metrics"]

    assert permuted["groups"] != results["groups"]
    assert choices(tmp_path, permuted)[:3] == choices(folder, results)[:3]
    assert choices(tmp_path, permuted)[3]["validation"] == choices(folder, results)[3]["validation"]


def test_the_results_name_the_groups_and_score_validation_rows_by_them_and_test_rows_by_the_given(finished):
    source, folder, results = finished
    (found,) = results["found_groups"]
    assert (found["source"], found["selects"], found["fallback"]) == (source, True, None)
    assert found["methods"] == ["group_dro", "rwg", "subg", "mine", "dfr", "ssa"]
    assert {each["group_labels"] for each in results["methods"].values()} == {"nowhere"}
    if source == "discovered":
        assert found["groups"][CUED] == {"train": 30, "validation": 30}
        assert "frankly" not in json.dumps(found)
    else:
        assert found["groups"]["happy, a twin wrong"]["train"] >= 25
    page = (folder / "runs/study/report.html").read_text("utf-8")
    assert [text for text in (*found["groups"], f"nowhere (groups: {source})") if text not in page] == []
    for trial in results["trials"]:
        table = pq.read_table(folder / "runs/study" / trial["predictions"]["validation"]).to_pandas()
        right = (table.label == table.prediction).groupby(table.group)
        assert right.size().to_dict() == {name: sizes["validation"] for name, sizes in found["groups"].items()}
        worst = right.mean()[right.size() >= 10].min()
        assert trial["metrics"]["validation"]["worst_group_accuracy"] == pytest.approx(worst)
        assert trial["metrics"]["test"]["groups"].keys() == results["groups"].keys()


def test_mlflow_has_the_source_and_the_figure_that_selected(finished):
    from mlflow import MlflowClient

    source, folder, results = finished
    trial = next(trial for trial in results["trials"] if trial["method"] == "rwg")
    logged = MlflowClient(f"sqlite:///{folder}/runs/mlflow.db").get_run(trial["mlflow_run_id"]).data
    validation = trial["metrics"]["validation"]
    assert (logged.params["groups"], logged.params["select.groups"]) == (source, source)
    assert logged.metrics["validation/selection_score"] == validation["worst_group_accuracy"]
    by_group = [value for name, value in logged.metrics.items() if name.startswith("validation_by_group/")]
    assert sorted(by_group) == sorted(each["accuracy"] for each in validation["groups"].values())


def test_the_chosen_epochs_weights_are_kept_and_after_clean_nothing_is_computed_again(finished, tmp_path):
    folder = shutil.copytree(finished[1], tmp_path / "copy")
    study = Study.at(folder / "runs/study")
    trials = [trial for trial in study.results.trials if trial.method in ("group_dro", "rwg", "subg", "ssa")]
    assert not any(trial_model(study, trial, print).retrained for trial in trials)
    items = find_removable(Root.at(folder / "runs")).items
    assert items
    for item in items:
        Root.at(folder / "runs").remove(item.path)
    again = run_sweep(load_sweep(folder / "study.yaml"), folder / "runs", progress=False)
    assert (again["stages"]["computed"], again["selected"]) == (0, finished[2]["selected"])


def test_damaged_groups_are_found_again_and_nothing_trains(finished, without_ray, tmp_path):
    folder = shutil.copytree(finished[1], tmp_path / "copy")
    (folder / "runs/store/groups" / finished[2]["found_groups"][0]["key"] / "groups.npy").write_bytes(b"x")
    with without_ray():
        again = run_sweep(load_sweep(folder / "study.yaml"), folder / "runs", progress=False)
    assert (again["stages"]["computed"], again["stages"]["trainings"]) == (1, 0)


def test_discovered_groups_are_those_of_discover_and_cost_no_training_beside_erms(run, tmp_path):
    from orchestrator import discover

    results = run(tmp_path, methods={"erm": {}, "rwg": {"groups": "discovered"}})
    assert results["stages"]["trainings"] == 2
    discover(tmp_path / "runs/study", output=tmp_path / "found")
    by_file = run(tmp_path, data={"groups": {"file": "found/groups.yaml"}}, methods={"erm": {}, "rwg": {}})
    assert by_file["stages"]["trainings"] == 0


def test_twins_that_crash_go_on_from_their_checkpoint_to_the_same_logits(sweep, tmp_path):
    own, shares, logits = sweep(tmp_path, methods={"rwg": {"groups": "xrm"}}), [], []

    def crash(share_done):
        if share_done > 0.6:
            raise KeyboardInterrupt

    for root in ("whole", "crashed"):
        plan = plan_sweep(own, tmp_path / root)
        (prepare, twins, _), context = plan.graph.finding("xrm", 0), context_of(plan)
        prepare.run(context)
        if root == "crashed":
            with pytest.raises(KeyboardInterrupt):
                twins.run(replace(context, checkpoint_seconds=0, report=crash))
            context = replace(context, report=shares.append)
        twins.run(context)
        logits.append(plan.store.read_array(twins.id, "logits"))
    assert shares[0] > 0.6
    np.testing.assert_array_equal(*logits)


def test_a_plan_counts_the_stages_that_wait_for_the_groups(sweep, tmp_path):
    methods = {"erm": {}, "group_dro": {"groups": "discovered"}, "rwg": {"groups": "xrm"}}
    stages = plan_sweep(sweep(tmp_path, methods=methods, seeds=[0, 1]), tmp_path / "runs").stages
    new = {name: counts["new"] for name, counts in stages.items() if counts["new"]}
    assert new == {"prepare": 1, "identify": 1, "discovered": 1, "twins": 1, "xrm": 1, "detect": 4, "final": 5}


@pytest.mark.parametrize("source", ["discovered", "xrm"])
def test_where_nothing_is_found_the_classes_stand_in_and_only_a_method_that_refuses_them_fails(run, tmp_path, source):
    easy = [
        [row for row in rows(seed) if row[0].split()[0] + row[1] in ("greathappy", "awfulsad")] for seed in range(3)
    ]
    found = {"groups": source}
    methods = {"rwy": {}, "rwg": found, "ssa": found, "dfr": found | {"c": 1}, "mine": found | {"least": 3}}
    results = run(tmp_path, splits=easy, methods=methods, plugins=["mine.py"], select=found)
    trials = {trial["method"]: trial for trial in results["trials"]}
    assert {name: trial["error"] for name, trial in trials.items() if trial["error"]} == {
        "mine": "with its found groups: needs more groups."
    }
    assert trials["rwg"]["training"] == trials["rwy"]["training"]
    assert list(results["found_groups"][0]["groups"]) == ["happy", "sad"]
    assert any("rwg, ssa, dfr, mine and selection had the classes" in each for each in results["warnings"])


def test_a_failed_search_for_groups_fails_only_the_trials_that_need_them(sweep, without_ray, tmp_path):
    def train(stage, context):
        if stage.step == "twins":
            raise ValueError("no room")
        stage.run(context)

    with without_ray(train):
        own = sweep(tmp_path, methods={"erm": {}, "rwg": {"groups": "xrm"}})
        erm, rwg = run_sweep(own, tmp_path / "runs", progress=False)["trials"]
    assert erm["error"] is None
    assert rwg["error"].startswith("XRM's twins: ")


def test_each_fold_and_level_of_noise_finds_groups_of_its_own_for_every_model(run, tiny, tmp_path):
    model = tiny.settings.model_dump() | {"tune": [{"top": 1}, "head"]}
    keys = {"methods": {"rwg": {"groups": "xrm"}}, "select": {"groups": "xrm"}, "model": model}
    results = run(tmp_path, data={"folds": 2, "label_noise": [0, 0.2], "limit": {"train": 200}}, **keys)
    found = {(each["fold"], each["label_noise"]): each for each in results["found_groups"]}
    assert len({each["key"] for each in found.values()}) == len(found) == 4
    for trial in results["trials"]:
        sizes = {}
        for fold in [trial["fold"]] if trial.get("fold") else [1, 2]:
            for name, own in found[fold, trial["label_noise"]]["groups"].items():
                sizes[name] = sizes.get(name, 0) + own["validation"]
        counted = {name: each["n"] for name, each in trial["metrics"]["validation"]["groups"].items()}
        assert counted == {name: rows for name, rows in sizes.items() if rows}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("search", "step_size"), [({"prune": True}, [0.01, 1]), ({"algorithm": "optuna", "trials": 2}, {"range": [0, 1]})]
)
def test_a_search_on_ray_is_led_by_found_groups_and_is_replayed_from_the_store(
    cluster, sweep, tmp_path, search, step_size
):
    methods = {"group_dro": {"groups": "xrm", "step_size": step_size}}
    methods |= {"dfr": {"groups": "xrm", "c": 1, "repeats": 2}} if "prune" in search else {}
    own = sweep(tmp_path, methods=methods, search=search, seeds=[0, 1], select={"groups": "discovered"})
    results = run_sweep(own, tmp_path / "runs", progress=False)
    assert [(each["source"], each["fallback"]) for each in results["found_groups"]] == [
        ("discovered", None),
        ("xrm", None),
    ]
    assert {trial["error"] for trial in results["trials"]} == {None}
    plan = plan_sweep(own, tmp_path / "runs")
    replayed = plan.search()
    assert replayed.finished
    told = {plan.lineage(trial).first(Predicts).key: plan.validation(trial) for trial in replayed.asked}
    assert told.keys() == {trial["training"] for trial in results["trials"]} - {None}
    assert all(CUED in scores["groups"] for scores in told.values())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"methods": {"rwg": {}}}, "`groups: discovered`"),
        ({"methods": {"rwg": {"groups": "found"}}}, "methods.rwg.groups"),
        ({"methods": {"jtt": {"groups": "xrm"}}}, "methods.jtt.groups: unknown key"),
        ({"select": {"groups": "found"}}, "select.groups: should be 'given', 'discovered' or 'xrm'"),
        ({"select": {"groups": "xrm", "metric": "worst_fpr"}}, "select.groups: .* worst_fpr needs slices"),
        ({"select": {"groups": "xrm", "threshold": {"max_worst_fpr": 0.1}}}, "max_worst_fpr needs slices"),
    ],
)
def test_a_source_that_cannot_serve_is_refused(sweep, tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        sweep(tmp_path, **{"methods": {"erm": {}}} | keys)


def test_a_method_that_tries_given_groups_too_is_said_to_use_labels(sweep, tmp_path):
    methods = {"erm": {}, "rwg": {"groups": ["given", "xrm"]}, "dfr": {"groups": "discovered"}}
    protocol = sweep(tmp_path, methods=methods, data={"groups": {"columns": "channel"}}).protocol()
    assert [each["group_labels"] for each in protocol.values()] == ["selection only", "training", "selection only"]
