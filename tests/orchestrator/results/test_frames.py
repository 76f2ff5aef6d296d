import pandas as pd
import pytest

from orchestrator import InputError, evaluate, to_frame

ROWS = pd.DataFrame(
    {
        "text": [f"row {i}" for i in range(8)],
        "label": ["no", "no", "yes", "yes"] * 2,
        "ours": ["no", "no", "yes", "yes", "yes", "no", "yes", "no"],
        "theirs": ["yes"] * 8,
        "site": ["a"] * 4 + ["b"] * 4,
    }
)


def evaluated(**options):
    return evaluate(ROWS, text="text", label="label", predictions="ours", group="site", progress=False, **options)


def test_an_evaluation_turns_into_frames():
    evaluation = evaluated(against="theirs", require="accuracy>=0.9")
    metrics = to_frame(evaluation).set_index("metric")
    assert metrics.loc["accuracy", ["value", "low", "high"]].tolist() == [0.75, *evaluation["intervals"]["accuracy"]]
    assert (pd.isna(metrics.loc["auc", "value"]), metrics.loc["auc", "reason"]) == (True, evaluation["reasons"]["auc"])
    assert to_frame(evaluation, "slices").set_index("value")["fpr"].to_dict() == {"a": 0, "b": 0.5}
    groups = to_frame(evaluation, "groups")
    assert sorted(groups["accuracy"]) == [0.5, 0.5, 1, 1]
    assert (groups["accuracy_low"] < groups["accuracy"]).all()
    differences = to_frame(evaluation, "comparisons").query("metric == 'accuracy' and group.isna()")
    assert differences["difference"].tolist() == [0.25, 0.5, 0]  # overall, and at each site
    assert to_frame(evaluation, "requirements")[["text", "holds"]].values.tolist() == [["accuracy>=0.9", False]]


def test_a_table_that_the_results_lack_is_refused():
    evaluation = evaluated()
    with pytest.raises(InputError, match="Did you mean 'slices'"):
        to_frame(evaluation, "slice")
    with pytest.raises(InputError, match="compares no models"):
        to_frame(evaluation, "comparisons")
    with pytest.raises(InputError, match="takes what run_sweep"):
        to_frame("runs/study")
