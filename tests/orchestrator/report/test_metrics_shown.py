"""Reports of sweeps that have every metric, and that select by another than worst-group accuracy."""

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score, roc_auc_score

from orchestrator.report import charts
from orchestrator.report.metric_tables import confusion_table, metric_sections
from orchestrator.report.notes import notes
from orchestrator.report.publishing import report
from orchestrator.report.tables import all_tables, by_noise
from orchestrator.report.verdict import verdict
from orchestrator.results.study import Study
from orchestrator.stats.selection import ranked_score
from orchestrator.store.root import Root

from ...synthetic_results import logits_of, synthetic_results, truth_of

TRUTH = truth_of(["ok", "toxic"], ["a", "b"], 200)
IN_A, TOXIC = TRUTH.slices[0].ids == 0, TRUTH.labels == 1
GRID = [{"lambda_up": value, "rule": rule} for rule in ("chi2", "quantile") for value in (2, 4)]


def margins(bias):
    """For each seed, how far the test rows' logits lean to `toxic`."""
    return [np.diff(logits_of(TRUTH, bias, seed, "test"))[:, 0] for seed in range(3)]


def mean(figure, bias):
    return 100 * np.mean([figure(margin) for margin in margins(bias)])


def fpr_in_a(margin):
    return (margin[IN_A & ~TOXIC] > 0).mean()


@pytest.fixture(scope="module")
def results():
    select = {"metric": "worst_fpr"}
    return by_noise(synthetic_results({"erm": 3, "jtt": 0.5}, select=select, points={"jtt": GRID}, ood=["other"]))[0]


def test_the_verdict_speaks_of_the_selected_metric_and_its_slice_and_knows_that_lower_is_better(results):
    found, before, after = verdict(results), mean(fpr_in_a, 3), mean(fpr_in_a, 0.5)
    assert found.kind == "better"
    assert f"fails on “target=a” (false-positive rate {before:.1f}%). Use jtt" in found.headline
    assert found.details[0] == (
        f"Worst false-positive rate goes from {before:.1f}% to {after:.1f}% "
        f"({after - before:+.1f} points; lower is better)."
    )
    assert "Grid points were selected by the lowest validation worst false-positive rate." in notes(results)


def test_the_tables_hold_scikit_learns_figures(results):
    test, other = metric_sections(results, 134)
    cells = {(t.title, row[0]): row[-1].split()[0] for t in test.main + test.further for row in t.rows}
    bpsn = IN_A != TOXIC  # the slice's negatives and the other rows' positives
    expected = {
        ("All rows (%)", "Macro F1"): lambda margin: f1_score(TOXIC, margin > 0, average="macro"),
        ("All rows (%)", "AUC"): lambda margin: roc_auc_score(TOXIC, margin),
        ("False-positive rate by slice (%)", "target=a"): fpr_in_a,
        ("BPSN AUC by slice (%)", "target=a"): lambda margin: roc_auc_score(TOXIC[bpsn], margin[bpsn]),
        ("Confusion matrix of jtt, mean over seeds", "ok"): lambda m: confusion_matrix(TOXIC, m > 0)[0, 1] / 100,
    }
    assert {key: float(cells[key]) for key in expected} == {
        key: pytest.approx(mean(figure, 0.5), abs=0.051) for key, figure in expected.items()
    }
    assert all("[" in row[-1] for table in test.main + test.further for row in table.rows)
    assert [row[0] for row in other.further[0].rows] == TRUTH.group_names


def test_the_terminal_has_the_selected_metric_and_the_other_sets_worst_group(results):
    summary, _, other, against = all_tables(results, 160)
    assert summary.columns[3].heading == "Worst false-\npositive rate"
    assert summary.rows[0][3].startswith(f"{mean(fpr_in_a, 3):.1f} ±")
    assert [row[0] for row in other.rows] == ["other", "other, worst group"]
    assert against.rows[-1][1] == "worst false-positive rate"


def test_a_heat_map_is_darkest_where_the_metric_is_lowest(results):
    (table,) = charts.searches(results)
    figures = {(r, c): float(table.rows[r][c].split()[0]) for r, c in table.shades}
    assert {min(figures, key=figures.get)} == {max(table.shades, key=table.shades.get)} == table.framed


def test_under_shrinkage_a_grid_shows_the_number_that_made_the_choice(results):
    shrunk = results.replace(sweep=results.sweep | {"select": {"metric": "worst_fpr", "rule": "shrunk"}})
    chosen = [trial.validation for trial in shrunk.trials if trial.params == GRID[-1]]
    ranked = np.mean([ranked_score(each.to_json(), shrunk.selection) for each in chosen])
    raw, shown = (next(charts.searches(each)).rows[-1][-1].split() for each in (results, shrunk))
    assert (shown[0], shown[1]) == (f"{100 * ranked:.1f}", raw[1])
    assert shown[0] != raw[0]
    assert any("after shrinkage" in note for note in notes(shrunk))


@pytest.mark.parametrize("kind", ["html", "markdown", "latex"])
def test_a_null_figure_is_a_dash_with_its_reason(results, tmp_path, kind):
    def nulled(trial, split):
        own = trial.metrics[split].replace(worst_fpr=None, reasons={"worst_fpr": "no slice has negative rows"})
        return trial.replace(metrics=trial.metrics | {split: own})

    trials = [nulled(trial, "test" if trial.selected else "validation") for trial in results.trials]
    text = report(Study(Root.at(tmp_path), results.replace(trials=trials)), kind).replace("{}", "")
    assert "which some test figures lack, as no slice has negative rows." in text
    assert "No worst false-positive rate, as no slice has negative rows." in text
    assert "Worst-group accuracy goes from" in text
    assert "nan" not in text.split()


@pytest.mark.parametrize("cap", [0.1, 0.2, 0.3])
def test_the_verdict_gives_the_threshold_and_what_it_did_on_test_rows(cap):
    results = synthetic_results({"erm": 3, "jtt": 0.5}, select={"threshold": {"max_fpr": cap}}, seeds=1)
    sentence = next(each for each in verdict(results).details if "threshold" in each)
    threshold = results.trials[1].test.threshold
    flagged = 1 / (1 + np.exp(-margins(0.5)[0])) >= threshold
    recall, fpr = flagged[TOXIC].mean(), flagged[~TOXIC].mean()
    assert f"“toxic” from a probability of {threshold:.3g}." in sentence
    assert f"recall {recall:.1%} and false-positive rate {fpr:.1%}" in sentence
    assert ("misses the limit" in sentence) == (fpr > cap)


def test_a_groups_interval_is_the_recorded_one_where_rows_belong_together(results):
    content = results.to_json()
    for trial in content["trials"]:
        trial["metrics"]["test"]["groups"]["ok, target=a"]["intervals"] = {
            "accuracy": [0.01, 0.97 + trial["seed"] / 100]
        }
    shown = []
    for data in ({}, {"cluster": "template"}):
        content["sweep"]["data"] |= data
        table = list(all_tables(results.from_json(content), 160))[1]
        shown.append(("Wilson" in table.title, table.rows[0][2].endswith("[1, 98]")))
    assert shown == [(True, False), (False, True)]


def test_many_classes_give_a_list_of_the_commonest_mistakes():
    counts = 90 * np.eye(20, dtype=int)
    counts[3, 7], counts[5, 1] = 10, 30
    table = confusion_table("Confusion", [f"c{i}" for i in range(20)], counts.tolist())
    assert table.rows == [["c5", "c1", "30", "25.0%"], ["c3", "c7", "10", "10.0%"]]
