"""`debias` in whole sweeps, on synthetic reviews in which "so" hints at the label."""

import random

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from safetensors.numpy import load_file

from orchestrator import load_sweep, plan_sweep, run_sweep
from orchestrator.cli import main
from trainers.errors import InputError

PRAISE = {
    "bad": ["awful", "dull", "poor", "weak", "boring", "terrible"],
    "good": ["great", "fine", "lovely", "superb", "moving", "brilliant"],
}
THINGS = ["film", "plot", "cast", "score", "ending", "script", "scene", "story"]


def reviews(count, agreeing, seed):
    """ "so" is in that share of the bad reviews, and of the good ones it is missing from as many."""
    rng, rows = random.Random(seed), []
    for row in range(count):
        label, other = ("bad", "good") if row % 2 else ("good", "bad")
        has_so = (rng.random() < agreeing) == (label == "bad")
        word = rng.choice(PRAISE[other if rng.random() < 0.15 else label])
        rows.append((f"{'so ' * has_so}the {rng.choice(THINGS)} was {word} {seed}{row}", label, has_so))
    return rows


@pytest.fixture(scope="module")
def folder(write_splits, sweep_of, tmp_path_factory):
    folder, header = tmp_path_factory.mktemp("debias"), ("text", "label", "so")
    write_splits(folder / "data", reviews(800, 0.92, 1), reviews(200, 0.5, 2), reviews(400, 0.5, 3), header)
    write_splits(folder / "biased", reviews(800, 0.92, 1), reviews(600, 0.97, 4), reviews(400, 0.5, 3), header)
    sweep_of(
        folder,
        data={"groups": {"columns": "so"}},
        # In bf16, the version of torch decides whether so short a training escapes the shortcut.
        train={"epochs": 2, "lr": 1e-3, "warmup": 0.1, "precision": "fp32"},
        methods={"erm": {}, "debias": {}},
        reference=False,
    )
    return folder


@pytest.fixture(scope="module")
def run(folder, without_ray):
    def run(*overrides):
        with without_ray():
            results = run_sweep(load_sweep(folder / "study.yaml", overrides), folder / "runs")
        return results, {trial["method"]: trial for trial in results["trials"]}

    return run


@pytest.fixture(scope="module")
def repaired(run):
    return run()


def worst(trial):
    return trial["metrics"]["test"]["worst_group_accuracy"]


def test_it_names_the_shortcut_and_removes_it_with_one_more_training(repaired):
    results, trials = repaired
    repair = trials["debias"]["repair"]
    (shortcut,) = [each for each in repair["words"] if each["shortcut"]]
    assert (shortcut["word"], shortcut["column"], shortcut["label"]) == ("so", "text", "bad")
    assert repair["verdict"] == "repaired"
    proof, groups = repair["counter_examples"]["test"], trials["debias"]["metrics"]["test"]["groups"]
    against = [groups[name] for name in ("bad, so=False", "good, so=True")]
    assert proof["rows"] == sum(each["n"] for each in against)
    assert proof["repaired"] * proof["rows"] == pytest.approx(sum(each["n"] * each["accuracy"] for each in against))
    assert proof["repaired"] > proof["ordinary"] + 0.3
    assert worst(trials["debias"]) > worst(trials["erm"]) + 0.3
    assert results["stages"]["trainings"] == 2
    assert "repair" not in trials["erm"]


def test_the_report_lists_the_words_and_the_trade_off(repaired, folder):
    page = (folder / "runs/study/report.html").read_text()
    assert all(
        each in page for each in ("“so”", "yes: its link", "The trade-off", "took “so”", "methods.debias.strike")
    )


def test_over_budget_the_result_is_erms_and_a_larger_budget_needs_no_training(run, folder):
    results, trials = run("name=biased", source := f"data.source={folder / 'biased'}")
    repair = trials["debias"]["repair"]
    assert repair["verdict"] == "over_budget"
    assert repair["validation"]["ordinary"] - repair["validation"]["repaired"] > repair["budget"]
    assert list(repair["counter_examples"]) == ["validation"]
    assert (trials["debias"]["training"], worst(trials["debias"])) == (trials["erm"]["training"], worst(trials["erm"]))
    assert any("result is ERM's" in each and "budget" in each for each in results["warnings"])

    results, trials = run("name=biased", source, "methods.debias.budget=0.5")
    assert (trials["debias"]["repair"]["verdict"], results["stages"]["trainings"]) == ("repaired", 0)
    assert worst(trials["debias"]) > worst(trials["erm"]) + 0.3


def test_with_the_word_struck_out_there_is_no_shortcut_and_no_training(run, repaired):
    results, trials = run("name=struck", "methods.debias.strike=[So, sow]")
    repair = trials["debias"]["repair"]
    assert (repair["verdict"], repair["validation"], repair["words"][0]["reason"]) == ("no_shortcut", None, "struck")
    assert (trials["debias"]["training"], results["stages"]["trainings"]) == (trials["erm"]["training"], 0)
    assert sum("no shortcut" in each or "“sow”" in each for each in results["warnings"]) == 2


def test_an_added_phrase_joins_the_shortcut_and_a_misspelt_one_is_named(run, repaired):
    _, trials = run("name=added", "methods={a: {method: debias, add: the film}, b: {method: debias, add: [flim]}}")
    assert [(each["word"], each["reason"]) for each in trials["a"]["repair"]["words"][:2]] == [
        ("the film", "added"),
        ("so", "unstable"),
    ]
    assert "no training row has 'flim'" in trials["b"]["error"]


def test_every_bias_model_and_loss_raises_the_worst_group(run, repaired):
    blocks = {name: f"loss: {name}" for name in ("poe", "focal", "reweight", "resample", "confidence")}
    blocks |= {"groups": "bias: groups", "shallow": "bias: shallow, shallow_rows: 64"}
    methods = ", ".join(
        f"{label}: {{method: debias, budget: 1, calibrate: false, {block}}}" for label, block in blocks.items()
    )
    _, trials = run("name=every", f"methods={{{methods}}}")
    assert len({trial["training"] for trial in trials.values()}) == len(blocks)
    del trials["confidence"]  # which flattens the teacher's answers, and so changes few of them
    assert {label for label, trial in trials.items() if worst(trial) < worst(repaired[1]["erm"]) + 0.1} == set()


def test_the_other_settings_each_change_the_model(run, repaired):
    blocks = {"a": "strength: 0.8", "b": "screen: false", "c": "max_words: 0", "d": "calibrate: false"}
    blocks["e"] = "start: pretrained"
    methods = ", ".join(f"{label}: {{method: debias, {block}}}" for label, block in blocks.items())
    _, trials = run("name=settings", f"methods={{{methods}}}")
    assert len({trial["training"] for trial in (repaired[1]["debias"], *trials.values())}) == 6
    assert {each["reason"] for each in trials["b"]["repair"]["words"]} == {"unscreened"}


def test_other_methods_go_on_from_erms_model_also_once_its_weights_are_lost(run, repaired, folder):
    methods = "methods={erm: {}, group_dro: {after_erm: [0.04, 1]}, jtt: {lambda_up: 6, after_erm: 0.5}}"
    sweep = load_sweep(folder / "study.yaml", ["name=after", methods])
    assert plan_sweep(sweep, folder / "runs").stages["final"]["new"] == 3
    erm = repaired[1]["erm"]
    (folder / "runs/store/train" / erm["training"] / "model.safetensors").unlink()
    results, trials = run("name=after", methods)
    one_step = next(each for each in results["trials"] if each["params"] == {"after_erm": 0.04})
    ours, erms = (load_file(folder / "runs/store/train" / t["training"] / "model.safetensors") for t in (one_step, erm))
    moved = max(np.abs(ours[name] - erms[name]).max() for name in erms)
    assert moved == pytest.approx(1e-3, rel=0.01)  # Adam's first step is as long as the learning rate
    assert min(worst(trials["group_dro"]), worst(trials["jtt"])) > worst(erm) + 0.2

    for weights in (folder / "runs/store/train").glob("*/model.safetensors"):
        weights.unlink()
    export = ["export", str(folder / "runs/after"), "--method", "group_dro", "-o", str(folder / "after")]
    assert "reproduces 400 of the 400" in CliRunner().invoke(main, export, catch_exceptions=False).output


def test_a_partial_model_needs_a_pair_and_picks_the_text_that_gives_the_label_away(run, folder):
    with pytest.raises(InputError, match="only one column"):
        plan_sweep(load_sweep(folder / "study.yaml", ["methods.debias.bias=partial"]), folder / "runs")
    pair = ("name=pair", "data.text=[text, so]", "data.groups=null", "train.epochs=0.2", "methods.debias.bias=partial")
    with pytest.raises(InputError, match=r"'txet' is not in data\.text"):
        run(*pair, "methods.debias.column=txet")
    assert run(*pair, "methods.debias.column=SO")[1]["debias"]["repair"]["column"] == "so"


def test_it_repairs_top_layers_in_each_fold_with_found_groups_and_scores_another_set(run, folder):
    methods = "methods={erm: {}, debias: {budget: 1}, xrm: {method: debias, bias: groups, groups: xrm, budget: 1}}"
    data = [
        f"data.source={folder / 'data/train.csv'}",
        f"data.ood={{later: {folder / 'data/test.csv'}}}",
        "data.folds=2",
    ]
    results, pooled = run(
        "name=folds", methods, *data, "model.tune={top: 1}", "select.groups=discovered", "train.epochs=4"
    )
    assert {trial["status"] for trial in results["trials"]} == {"finished"}
    assert pooled["debias"]["repair"]["verdict"] == pooled["xrm"]["repair"]["verdict"] == "repaired"
    later = {label: trial["metrics"]["later"]["accuracy"] for label, trial in pooled.items()}
    assert later["debias"] > later["erm"] + 0.05
    assert "of fold 1" in (folder / "runs/folds/report.html").read_text()


def test_the_export_reproduces_the_run_also_after_its_weights_are_lost(run, folder):
    from transformers import pipeline

    trial = run("name=exported")[1]["debias"]
    for weights in (folder / "runs/store/train").glob("*/model.safetensors"):
        weights.unlink()
    done = CliRunner().invoke(main, ["export", str(folder / "runs/exported"), "-o", str(folder / "model")])
    assert done.exit_code == 0, done.output
    answers = pipeline("text-classification", str(folder / "model"))([text for text, *_ in reviews(400, 0.5, 3)])
    reported = pq.read_table(folder / "runs/exported" / trial["predictions"]["test"])["prediction"].to_pylist()
    assert np.mean([each["label"] == label for each, label in zip(answers, reported, strict=True)]) == 1
    audit = ["audit", str(folder / "runs/exported"), "--method", "debias", "-o", str(folder / "audit.csv")]
    assert "debias's final model" in CliRunner().invoke(main, audit, catch_exceptions=False).output
