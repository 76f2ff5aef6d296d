import io
import re

import pytest
from rich.console import Console
from scipy import stats

from orchestrator.report.publishing import report
from orchestrator.report.tables import show_results
from orchestrator.report.verdict import verdict
from orchestrator.results.records import Folds, Results
from orchestrator.results.study import Study
from orchestrator.store.root import Root
from trainers.methods import METHODS

WEAK, STRONG = [(80, 990), (84, 990), (78, 990)], [(160, 900), (158, 905), (165, 895)]
STRONGER = [(163, 900), (157, 905), (168, 895)]
FAILS = "Ordinary training (erm) fails on “small” (accuracy 40.3%)."
FIRST = {"worst_group_accuracy": 1}


@pytest.fixture(autouse=True)
def summaries(monkeypatch):
    monkeypatch.setattr(METHODS["jtt"], "summary", "trains twice")
    monkeypatch.setattr(METHODS["jttm"], "summary", "drops outliers")


@pytest.fixture
def verdict_of(results_of):
    return lambda size, validation=(), **right: verdict(results_of(size, right, validation))


@pytest.fixture(scope="module")
def demo(results_of):
    """As in the quickstart, two methods are alike, and one of them is the baseline."""
    return results_of(200, {"erm": WEAK, "jtt": STRONG, "jttm": STRONGER}, baseline="jtt")


def test_it_names_the_failing_group_the_method_its_gain_its_cost_and_only_then_the_baseline(demo):
    found = verdict(demo)
    assert (found.kind, found.headline) == ("better", f"{FAILS} Use jttm, which drops outliers.")
    gain, cost, sure, baseline = found.details
    assert gain == "Worst-group accuracy goes from 40.3% to 81.3% (+41.0 points)."  # 242 and 488 of 600
    assert cost == "The cost: accuracy falls on “large” from 99.0% to 90.0%. Average accuracy goes from 89.2% to 88.6%."
    p_value = stats.ttest_rel([163, 157, 168], [80, 84, 78]).pvalue
    assert re.fullmatch(
        rf"The gain is clear \(95% interval \+3\S+ to \+4\S+ points, p = {p_value:.4f}, 3 seeds\).", sure
    )
    assert baseline == "The runner-up and baseline, jtt, which trains twice, has 80.5%, not clearly behind jttm."


def test_results_of_an_earlier_release_get_the_same_answer_with_a_wider_interval(demo):
    new, old = verdict(demo), verdict(demo.replace(against_erm=[]))
    assert (old.kind, old.headline, old.details[:2]) == (new.kind, new.headline, new.details[:2])
    (low, high, p_value), (outer_low, outer_high, same) = (
        map(float, re.findall(r"\d+\.\d+", each.details[2])) for each in (new, old)
    )
    assert (0 < outer_low < low < high < outer_high, p_value, "interval within" in old.details[2]) == (True, same, True)


def test_a_baseline_that_comes_first_is_still_set_against_ordinary_training(results_of):
    results = results_of(200, {"erm": WEAK, "jtt": STRONG}, baseline="jtt")
    assert verdict(results).headline == f"{FAILS} Use jtt, which trains twice."
    assert verdict(results.replace(against_erm=[])) == verdict(results)


@pytest.mark.parametrize("kind", ["html", "markdown", "latex"])
def test_every_report_opens_with_the_verdict(demo, tmp_path, kind):
    text = report(Study(Root.at(tmp_path), demo), kind)
    places = [text.index(part) for part in (FAILS[:40], "The gain is clear", "What it does", "test accuracy")]
    assert places == sorted(places)


def test_the_terminal_ends_with_the_methods_and_the_verdict(demo):
    show_results(Console(file=(stream := io.StringIO()), width=80, force_terminal=True, color_system=None), demo)
    lines = stream.getvalue().splitlines()
    screen = " ".join(" ".join(lines[-19:]).split())  # of 24 lines, `run` takes five more
    assert screen.endswith(" ".join(verdict(demo).sentences()))
    assert "jttm drops outliers" in screen
    assert max(map(len, lines)) <= 80


def test_the_method_is_chosen_on_validation_whatever_the_test_says(verdict_of):
    found = verdict_of(200, {"jtt": FIRST}, erm=STRONG, jttm=[(199, 990)] * 3, jtt=WEAK)
    assert found.kind == "worse"
    assert found.headline.endswith("is jtt, which trains twice, but on test rows it is worse.")
    assert "do not ship it" in found.details[2]


@pytest.mark.parametrize(("large", "kind"), [(500, "worse"), (900, "better")])
def test_a_small_gain_at_a_great_loss_of_accuracy_is_not_recommended(verdict_of, large, kind):
    found = verdict_of(200, erm=[(40, 990), (42, 990), (41, 990)], jtt=[(80, large), (83, large), (80, large)])
    assert (found.kind, "costs more than it gains" in found.headline) == (kind, kind == "worse")


def test_a_method_that_gains_nothing_on_test_is_not_recommended(verdict_of):
    found = verdict_of(200, {"jtt": FIRST}, erm=WEAK, jtt=WEAK)
    assert (found.kind, "on test rows it gains nothing" in found.headline) == ("unclear", True)


@pytest.mark.parametrize(
    ("erm", "jtt", "advice", "sure"),
    [
        (STRONG, WEAK, "so keep it.", "That is clearly worse"),
        (STRONG, STRONGER, "so keep it.", "Not enough data to tell the two apart"),
        (WEAK, STRONG, "but on test rows jtt does.", "A method chosen by its test figures looks better than it is"),
    ],
)
def test_ordinary_training_can_come_first(verdict_of, erm, jtt, advice, sure):
    found = verdict_of(200, {"erm": FIRST}, erm=erm, jtt=jtt)
    assert (found.kind, found.headline.endswith(advice)) == ("unclear", True)
    assert found.details[0].startswith("The runner-up is jtt, which trains twice.")
    assert sure in found.details[-1]


def test_without_ordinary_training_it_speaks_of_the_baseline_and_says_so(results_of):
    found = verdict(results_of(200, {"jtt": WEAK, "jttm": STRONG}, baseline="jtt"))
    assert (
        found.headline == "jtt, which trains twice, fails on “small” (accuracy 40.3%). Use jttm, which drops outliers."
    )
    assert "Add the method erm" in found.details[-1]


def test_ordinary_training_alone_still_names_the_failing_group(verdict_of):
    found = verdict_of(200, erm=WEAK)
    assert (found.kind, found.headline, found.details[0][:20]) == ("unclear", FAILS, "Nothing was compared")


def test_a_group_near_the_average_is_only_the_weakest_and_classes_are_called_classes(results_of):
    found = verdict(results_of(200, {"erm": [(180, 950)]}, groups=("no", "yes")))
    assert found.headline == "Ordinary training (erm) is weakest on the class “no” (accuracy 90.0%)."
    assert "set data.groups" in found.details[-1]


def failing(results, fails):
    failed = {"status": "failed", "error": "NaN", "metrics": {}}
    return results.replace(trials=[trial.replace(**failed) if fails(trial) else trial for trial in results.trials])


def test_failed_trials_are_named_and_only_shared_seeds_are_compared(demo):
    found = verdict(failing(demo, lambda trial: (trial.method, trial.seed) == ("erm", 2)))
    assert "from 41.0% to 80.0%" in found.details[0]
    assert any(sentence.startswith("1 trial of erm failed.") for sentence in found.details)
    assert "(erm) has no result" in verdict(failing(demo, lambda trial: trial.method == "erm")).details[-1]
    assert verdict(failing(demo, lambda _: True)).headline == "No method has a result."


@pytest.mark.parametrize("kind", ["html", "markdown", "latex"])
def test_a_sweep_whose_trials_all_failed_still_has_a_report(demo, tmp_path, kind):
    results = failing(demo, lambda _: True).replace(comparisons=[], against_erm=[])
    results = results.replace(trials=[trial.replace(selected=False) for trial in results.trials])
    assert report(Study(Root.at(tmp_path), results), kind).count("No result.") == 3


def test_two_perfect_models_on_one_seed_are_not_told_apart(verdict_of):
    found = verdict_of(3, erm=[(3, 1000)], jtt=[(3, 1000)])
    assert found.headline.startswith("Ordinary training (erm) has a worst-group accuracy of 100%.")
    assert found.details[1].startswith("Not enough data to tell the two apart")


@pytest.mark.parametrize(("p_holm", "kind"), [(0.04, "better"), (0.06, "unclear")])
def test_under_folds_one_seed_is_enough_but_the_corrected_p_value_decides(results_of, p_holm, kind):
    results = results_of(200, {"erm": WEAK[:1], "jtt": STRONG[:1]})
    rows = [row.replace(p_value=0.02, p_holm=p_holm) for row in results.against_erm]
    found = verdict(results.replace(against_erm=rows, folds=Folds(count=5, each=[])))
    assert (found.kind, "seed" in found.details[2]) == (kind, False)
    assert f"p = {p_holm:.3f} after Holm's correction, 5 folds" in found.details[2]


@pytest.mark.parametrize(
    ("size", "erm", "jtt", "reason"),
    [
        (200, WEAK[:1], STRONG[:1], "One seed"),
        (3, [(0, 990)] * 3, [(3, 990)] * 3, "has only 3 test rows"),
        (200, STRONG, STRONGER, "too small"),
        (200, WEAK, [(100, 990), (190, 990), (110, 990)], "More seeds"),
    ],
)
def test_without_enough_evidence_there_is_no_win(verdict_of, size, erm, jtt, reason):
    found = verdict_of(size, erm=erm, jtt=jtt)
    assert (found.kind, reason in found.details[2]) == ("unclear", True)
    assert found.headline.endswith("Try jtt, which trains twice. Its gain is not certain.")


def test_it_names_a_group_that_min_size_leaves_out(results_of):
    results = results_of(7, {"erm": [(4, 800)] * 3, "jtt": [(2, 900)] * 3})
    results = results.replace(sweep=results.sweep | {"data": results.sweep["data"] | {"groups": {"min_size": 20}}})
    sentence = "Left out of the worst group, with under 20 test rows: “small” (n=7, from 57.1% to 28.6%)."
    assert sentence in verdict(results).details


@pytest.mark.parametrize(
    ("without", "kind", "sentence"),
    [
        ({"erm": 0.4, "jtt": 0.78}, "better", "Without them, worst-group accuracy goes from 40.0% to 78.0%."),
        ({"erm": 0.4, "jtt": 0.41}, "unclear", "Without them, worst-group accuracy goes from 40.0% to 41.0%."),
        ({"erm": None, "jtt": None}, "unclear", "Too few others are left to measure the worst group."),
    ],
)
def test_a_gain_that_rests_on_leaked_rows_is_no_win(results_of, without, kind, sentence):
    content = results_of(200, {"erm": WEAK, "jtt": STRONG}).to_json()
    content["checks"] = {"leaks": {"test": 900}, "ungrouped": {}, "truncated": {}, "unknown_tokens": {}}
    for trial in content["trials"]:
        rest = {"n": 300, "accuracy": 0.9, "worst_group_accuracy": without[trial["method"]]}
        trial["metrics"]["test"]["without_leaks"] = rest
    found = verdict(Results.from_json(content))
    assert found.kind == kind
    assert f"900 of 1,200 test rows are leaks: they repeat a training or validation text. {sentence}" in found.details
