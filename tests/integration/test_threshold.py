"""A sweep that selects on an error rate, with a threshold, through to its export's predictions."""

import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score, roc_auc_score

from orchestrator import InputError, plan_sweep, run_sweep
from orchestrator.cli import main

HEADER = ("text", "label", "side", "thread")
SELECT = {"metric": "worst_fnr", "checkpoint": "best", "threshold": {"max_fpr": 0.1}}


def rows(split, count=120):
    """A quarter of the labels disagree with the text, so that a cap on false positives moves the threshold."""
    wrong = np.random.default_rng(len(split)).random(count) < 0.25
    return [
        (f"a {('good', 'bad')[i % 2]} film {split} {i}", ("fine", "abuse")[(i + wrong[i]) % 2], "ab"[i % 3 > 0], i // 4)
        for i in range(count)
    ]


@pytest.fixture(scope="module")
def sweep(sweep_of, write_splits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("threshold")
    write_splits(folder / "data", *map(rows, ("train", "validation", "test")), header=HEADER)
    write_splits(folder / "new", rows("unseen", 40), header=HEADER)
    other = {"source": "new/train.csv", "groups": {"columns": "side"}, "cluster": "thread"}

    def build(select=SELECT, **data):
        given = {"groups": {"columns": "side"}, "positive": "abuse", "cluster": "thread", "ood": {"new": other}}
        methods, train = {"erm": {}, "rwy": {}}, {"epochs": 2, "lr": 1e-3, "batch_size": 16}
        return sweep_of(folder, given | data, train=train, seeds=[0, 1], methods=methods, select=select, baseline="rwy")

    return folder, build


@pytest.fixture(scope="module")
def results(sweep, without_ray):
    folder, build = sweep
    with without_ray():
        return run_sweep(build(), folder / "runs", progress=False)


def predictions(sweep, trial, split):
    return pq.read_table(sweep[0] / "runs/study" / trial["predictions"][split]).to_pandas()


def test_the_cap_holds_on_validation_rows_and_every_split_is_scored_at_that_threshold(sweep, results):
    for trial in results["trials"]:
        assert trial["metrics"]["validation"]["fpr"] <= 0.1
        for split, scores in trial["metrics"].items():
            table = predictions(sweep, trial, split)
            flagged, abuse = table.p_abuse >= trial["metrics"]["validation"]["threshold"], table.label == "abuse"
            assert (flagged == (table.prediction == "abuse")).all()
            assert scores["fpr"] == pytest.approx(flagged[~abuse].mean())
            assert scores["auc"] == pytest.approx(roc_auc_score(abuse, table.p_abuse))
            assert scores["macro_f1"] == pytest.approx(f1_score(abuse, flagged, average="macro"))
            missed = (~flagged[abuse]).groupby(table.group).mean()
            assert scores["worst_fnr"] == pytest.approx(missed.max())
            assert ("intervals" in scores) == (split != "validation")


def test_methods_are_compared_on_the_selected_metric_and_with_ordinary_training(results):
    rates = {(t["method"], t["seed"]): t["metrics"]["test"]["worst_fnr"] for t in results["trials"]}
    gain = np.mean([rates["rwy", seed] - rates["erm", seed] for seed in (0, 1)])
    for key, method, difference in (("against_erm", "rwy", gain), ("comparisons", "erm", -gain)):
        (row,) = (row for row in results[key] if row["metric"] == "worst_fnr")
        assert (row["method"], row["difference"]) == (method, pytest.approx(difference))
    assert [row["group"] for row in results["comparisons"] if row["metric"] == "ood_worst_group_accuracy"] == ["new"]


def test_the_export_carries_the_threshold_and_predict_uses_it(sweep, results, tmp_path):
    trial, model, output = results["trials"][0], tmp_path / "model", tmp_path / "out.csv"
    for arguments in (
        ["export", sweep[0] / "runs/study", "--method=erm", "--seed=0", "-o", model],
        ["predict", model, sweep[0] / "data/test.csv", "-o", output],
    ):
        assert CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    about = json.loads((model / "robust_sweep.json").read_text())
    assert (about["positive"], about["threshold"]) == ("abuse", trial["metrics"]["test"]["threshold"])
    assert f"{about['threshold']:.6g} or more" in (model / "README.md").read_text()
    with output.open(encoding="utf-8-sig") as stream:
        written = [(float(row["p_abuse"]), row["prediction"] == "abuse") for row in csv.DictReader(stream)]
    clear = [(share, flagged) for share, flagged in written if abs(share - about["threshold"]) > 1e-6]
    assert all(flagged == (share > about["threshold"]) for share, flagged in clear)
    assert any(flagged != (share > 0.5) for share, flagged in clear)


def test_another_threshold_trains_nothing_and_keeps_its_predictions_apart(sweep, results):
    folder, build = sweep
    again = run_sweep(build({"threshold": {"min_recall": 0.95}}), folder / "runs", progress=False)
    assert again["stages"]["computed"] == 0
    for before, after in zip(results["trials"], again["trials"], strict=True):
        assert after["metrics"]["validation"]["recall"] >= 0.95
        assert after["predictions"]["test"] != before["predictions"]["test"]


@pytest.mark.parametrize(
    ("select", "data", "message"),
    [
        ({"metric": "fpr_gap"}, {"groups": None}, r"select\.metric: fpr_gap is undefined .* Define data\.groups"),
        (
            SELECT | {"metric": "auc"},
            {"label": "thread", "positive": None, "ood": None},
            r"select\.threshold: .*data\.positive",
        ),
    ],
)
def test_a_rule_that_the_data_cannot_serve_is_refused_before_training(sweep, select, data, message):
    with pytest.raises(InputError, match=message):
        plan_sweep(sweep[1](select, **data), sweep[0] / "runs")
