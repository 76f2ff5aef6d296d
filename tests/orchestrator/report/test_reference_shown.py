import io

import pytest
from rich.console import Console

from orchestrator.report.reference import shortfall_warnings, shortfalls
from orchestrator.report.tables import by_noise, show_results
from orchestrator.report.verdict import verdict

from ...synthetic_results import synthetic_results, with_reference

LOSS, GAIN = (-0.1, [-0.15, -0.05]), (0.1, [0.05, 0.15])
UNSURE_LOSS, UNSURE_GAIN, TINY_LOSS = (-0.1, [-0.25, 0.05]), (0.1, [-0.05, 0.25]), (-0.005, [-0.008, -0.002])


def with_gaps(erm, jtt, metric="worst_group_accuracy", rows=30, levels=(0,)):
    """jtt is the best on validation rows. Each method has its gap in accuracy, and then that in `metric`."""
    results = synthetic_results({"erm": 3, "jtt": 0}, rows=rows, seeds=2, select={"metric": metric}, levels=levels)
    gaps = [
        {"method": method, "metric": name, "difference": difference, "interval": interval}
        for method, own in {"erm": erm, "jtt": jtt}.items()
        for name, (difference, interval) in zip(("accuracy", metric), own, strict=True)
    ]
    return with_reference(results, gaps)


@pytest.mark.parametrize(
    ("erm", "jtt", "expected"),
    [
        ((LOSS, UNSURE_GAIN), (LOSS, GAIN), [("erm", "accuracy")]),
        ((LOSS, LOSS), (LOSS, UNSURE_LOSS), [("erm", "accuracy"), ("jtt", "accuracy")]),
        ((GAIN, GAIN), (GAIN, LOSS), [("jtt", "worst_group_accuracy")]),
        ((GAIN, LOSS), (LOSS, UNSURE_GAIN), []),  # the usual picture, in which jtt trades accuracy away
        ((LOSS, GAIN), (GAIN, GAIN), []),
        ((UNSURE_LOSS, LOSS), (UNSURE_LOSS, UNSURE_LOSS), []),
        ((TINY_LOSS, LOSS), (TINY_LOSS, TINY_LOSS), []),
    ],
)
def test_only_a_clear_loss_that_buys_nothing_counts(erm, jtt, expected):
    results = with_gaps(erm, jtt)
    assert [each[:2] for each in shortfalls(results)] == expected
    assert len(shortfall_warnings(by_noise(results))) == bool(expected)
    assert ("But TF-IDF" in verdict(results).headline) == any(method == "jtt" for method, _ in expected)


def test_a_higher_error_rate_is_a_loss():
    higher, lower = (with_gaps((GAIN, GAIN), (GAIN, gap), "worst_fpr") for gap in (GAIN, LOSS))
    assert ([each[:2] for each in shortfalls(higher)], shortfalls(lower)) == ([("jtt", "worst_fpr")], [])


def test_a_worst_group_of_few_rows_shows_nothing():
    assert shortfalls(with_gaps((GAIN, GAIN), (GAIN, LOSS), rows=9)) == []


def test_levels_of_label_noise_share_one_warning():
    (warning,) = shortfall_warnings(by_noise(with_gaps((LOSS, LOSS), (GAIN, GAIN), levels=(0.2, 0, 0.1))))
    assert warning.startswith("Ordinary training (erm) is below the TF-IDF reference at label noise 0, 0.1 and 0.2")


def test_the_advice_follows_the_training():
    results = with_gaps((LOSS, LOSS), (GAIN, GAIN))
    frozen = results.replace(sweep=results.sweep | {"model": results.sweep["model"] | {"tune": "head"}})
    rising = results.replace(trials=[each.replace(fault="still_rising") for each in results.trials])
    for each, advice in ((results, "model.tune: head"), (frozen, "model.tune: {top: 2}"), (rising, "fix that first")):
        assert advice in shortfall_warnings(by_noise(each))[0]


@pytest.mark.parametrize("metric", ["worst_group_accuracy", "worst_fpr"])
def test_a_narrow_terminal_keeps_the_references_figures_whole(metric):
    results = with_gaps((GAIN, GAIN), (GAIN, GAIN), metric)
    show_results(Console(file=(stream := io.StringIO()), width=80, force_terminal=True, color_system=None), results)
    line = next(line for line in stream.getvalue().splitlines() if line.startswith("(TF-IDF)"))
    names = ("accuracy", "worst_group_accuracy", "worst_fpr" if metric == "worst_fpr" else "macro_f1")
    assert line.split()[1:] == [f"{100 * results.trials[-1].test.score(name):.1f}" for name in names]
