from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from orchestrator.stats.comparison import compare, corrected
from orchestrator.stats.significance import mcnemar, paired_bootstrap, paired_t_test
from trainers.metrics.significance import holm
from trainers.metrics.truth import GroundTruth


def truth_of(*sizes, min_size=1):
    """Every label is 1, so a mask of right answers is also a list of predictions."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return GroundTruth(
        np.ones(len(groups), int), groups, [f"g{i}" for i in range(len(sizes))], np.array(sizes), min_size
    )


def answers(truth, accuracies, seeds, seed):
    return np.random.default_rng(seed).random((seeds, len(truth.groups))) < np.array(accuracies)[truth.groups]


def by_seed(masks):
    return dict(enumerate(masks.astype(int)))


def test_the_t_test_is_two_sided_and_paired():
    # Differences of 1, 2 and 3 points give t = 2√3, and with two degrees of freedom p = 1 - t / √(2 + t²).
    p = paired_t_test(np.array([0.51, 0.72, 0.93]), np.array([0.5, 0.7, 0.9])).p_value
    assert p == pytest.approx(1 - (12 / 14) ** 0.5)


@given(st.integers(0, 1000), st.integers(3, 8))
def test_every_p_value_equals_scipys(seed, seeds):
    truth = truth_of(300, 200)
    ours, theirs = answers(truth, [0.9, 0.6], seeds, seed), answers(truth, [0.9, 0.5], seeds, seed + 1)
    rows = compare({"jttm": by_seed(ours), "jtt": by_seed(theirs)}, "jtt", truth)

    def scores(masks):
        groups = [masks[:, :300].mean(axis=1), masks[:, 300:].mean(axis=1)]
        return [masks.mean(axis=1), np.minimum(*groups), *groups]

    assert [(row.metric, row.group) for row in rows] == [
        ("accuracy", None),
        ("worst_group_accuracy", None),
        ("group_accuracy", "g0"),
        ("group_accuracy", "g1"),
    ]
    for row, a, b in zip(rows, scores(ours), scores(theirs), strict=True):
        assert row.difference == pytest.approx(np.mean(a - b))
        if np.ptp(a - b) > 1e-9:
            assert row.p_value == pytest.approx(stats.ttest_rel(a, b).pvalue)


@pytest.mark.parametrize(
    ("ours", "theirs", "reason"),
    [
        ([0.9], [0.1], "two or more seeds"),
        ([0.5, 0.6], [0.5, 0.6], "the same on every seed"),
        ([0.6, 0.7, 0.8], [0.5, 0.6, 0.7], "variance is zero"),
    ],
)
def test_an_undefined_test_has_a_reason_and_no_p_value(ours, theirs, reason):
    test = paired_t_test(np.array(ours), np.array(theirs))
    assert test.p_value is None
    assert reason in test.reason


def test_holm_steps_down_and_skips_undefined_tests():
    assert holm([0.04, None, 0.01, 0.03, 0.005]) == pytest.approx([0.06, None, 0.03, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_keeps_the_order_and_lies_between_no_correction_and_bonferronis(p_values):
    adjusted = holm(p_values)
    assert all(p <= q <= min(1, len(p_values) * p) for p, q in zip(p_values, adjusted, strict=True))
    assert [q for _, q in sorted(zip(p_values, adjusted, strict=True))] == sorted(adjusted)


def test_holms_family_is_all_methods_on_one_metric():
    truth = truth_of(400)
    accuracies = {"jtt": 0.5, "far": 0.9, "near": 0.6}
    runs = {name: by_seed(answers(truth, [share], 4, i)) for i, (name, share) in enumerate(accuracies.items())}
    far, near = (row for row in corrected(compare(runs, "jtt", truth)) if row.metric == "accuracy")
    assert (far.p_holm, near.p_holm) == (2 * far.p_value, near.p_value)


def test_only_seeds_that_both_methods_finished_are_paired():
    right, wrong = np.ones(10, int), np.zeros(10, int)
    rows = compare({"ours": {0: wrong, 1: right}, "jtt": {1: wrong, 2: right}}, "jtt", truth_of(10))
    assert (rows[0].seeds, rows[0].difference) == (1, 1.0)


def test_the_bootstrap_agrees_with_one_that_draws_rows_and_seeds_one_by_one():
    truth = truth_of(150, 60, 50)
    ours, theirs = answers(truth, [0.9, 0.7, 0.7], 3, 0), answers(truth, [0.95, 0.5, 0.6], 3, 1)
    rng, members = np.random.default_rng(5), [np.flatnonzero(truth.groups == group) for group in range(3)]
    worst, overall = [], []
    for _ in range(4000):
        seeds, rows = rng.integers(3, size=3), [rng.choice(each, len(each)) for each in members]
        a, b = (np.array([side[seeds][:, each].mean(axis=1) for each in rows]) for side in (ours, theirs))
        worst.append(np.mean(a.min(axis=0) - b.min(axis=0)))
        overall.append(np.mean(truth.sizes @ (a - b)) / 260)

    intervals = paired_bootstrap(ours, theirs, truth)
    assert intervals.worst_group_accuracy == pytest.approx(np.quantile(worst, [0.025, 0.975]), abs=0.015)
    assert intervals.accuracy == pytest.approx(np.quantile(overall, [0.025, 0.975]), abs=0.007)


def test_the_bootstrap_is_paired_and_heeds_min_size():
    truth = truth_of(100, 3, min_size=10)
    theirs = answers(truth, [0.7, 0.0], 3, 0)
    ours = theirs | (truth.groups == 1)
    intervals = paired_bootstrap(ours, theirs, truth)
    assert intervals.worst_group_accuracy == intervals.groups[0] == [0, 0]
    assert intervals.groups[1] == pytest.approx([1, 1])


def test_with_overlapping_groups_the_bootstrap_draws_each_row_once_for_all_its_groups():
    rng = np.random.default_rng(0)
    members = rng.random((200, 2)) < [0.5, 0.3]
    truth = GroundTruth(np.ones(200, int), np.zeros(200, int), ["a", "b"], np.ones(1), overlapping=members)
    ours, theirs = rng.random((2, 1, 200)) < [[[0.8]], [[0.6]]]
    worst = []
    for rows in rng.integers(200, size=(4000, 200)):
        a, b = (min(side[0, rows][each].mean() for each in members[rows].T) for side in (ours, theirs))
        worst.append(a - b)
    expected = np.quantile(worst, [0.025, 0.975])
    assert paired_bootstrap(ours, theirs, truth).worst_group_accuracy == pytest.approx(expected, abs=0.015)


def test_mcnemar_counts_only_the_rows_on_which_the_models_differ():
    ours, theirs = np.array([1] * 5 + [0] + [1, 0] * 9, bool), np.array([0] * 5 + [1] + [1, 0] * 9, bool)
    assert mcnemar(ours, theirs) == pytest.approx(2 * (1 + 6) / 2**6)
    assert mcnemar(ours, ours) == 1


def test_copies_of_a_row_in_one_cluster_make_an_interval_no_narrower():
    truth = truth_of(150, 100)
    ours, theirs = answers(truth, [0.9, 0.7], 1, 0), answers(truth, [0.8, 0.5], 1, 1)
    rows = np.repeat(np.arange(250), 9)

    def widths(rows, clusters):
        found = paired_bootstrap(ours[:, rows], theirs[:, rows], replace(truth.only(rows), clusters=clusters))
        return np.ptp([found.accuracy, found.worst_group_accuracy, *found.groups.values()], axis=1)

    once = widths(np.arange(250), None)
    assert widths(rows, rows) == pytest.approx(once, rel=0.15)
    assert widths(rows, None) == pytest.approx(once / 3, rel=0.15)
