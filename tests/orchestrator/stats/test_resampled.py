import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.folds import Scenario, findings
from orchestrator.stats.resampled import accuracy, corrected_t_test, left_out, worst_group_accuracy
from trainers.metrics.truth import GroundTruth

NARROW = [0.0, 0.0]  # a bootstrap interval that leaves all the variance to the folds


def truth_of(rows, clusters=None):
    return GroundTruth(np.zeros(rows, int), np.zeros(rows, int), ["all"], np.ones(1), clusters=clusters)


def scoring(*seeds):
    """For each seed, how many of each fold's 100 rows are right."""
    right = np.array([np.concatenate([np.arange(100) < count for count in folds]) for folds in seeds])
    return accuracy(right, np.repeat(np.arange(5), 100), truth_of(500))


def test_where_folds_differ_more_than_rows_explain_it_is_nadeau_and_bengios_test():
    # The differences are 10, 2, 14, 6 and 18 points: their mean is 10, and their variance 40.
    tested = corrected_t_test(scoring([80, 72, 84, 76, 88]), scoring([70] * 5), NARROW, folds=5)
    error = math.sqrt((1 / 5 + 1 / 4) * 40) / 100
    assert tested.p_value == pytest.approx(2 * stats.t.sf(0.1 / error, 4), rel=0.01)
    assert tested.interval == pytest.approx([0.1 - 2.776 * error, 0.1 + 2.776 * error], abs=0.001)


def test_folds_that_agree_by_chance_leave_the_error_of_the_rows_with_its_own_correction():
    tested = corrected_t_test(scoring([80] * 5), scoring([70] * 5), [0.1 - 0.0392, 0.1 + 0.0392], folds=5)
    assert tested.p_value == pytest.approx(2 * stats.t.sf(0.1 / (0.02 * math.sqrt(1.5)), 499), rel=0.001)


def test_seeds_that_agree_are_no_further_evidence():
    ours, theirs = [80, 72, 84, 76, 88], [70] * 5
    one, ten = (corrected_t_test(scoring(*[ours] * seeds), scoring(*[theirs] * seeds), NARROW, 5) for seeds in (1, 10))
    assert ten.p_value == pytest.approx(one.p_value)


def test_a_gain_that_one_seed_has_in_every_fold_is_not_a_finding():
    theirs = scoring([70] * 5, [70] * 5)
    steady = corrected_t_test(scoring([80, 81, 79, 80, 80], [80, 81, 79, 80, 80]), theirs, NARROW, 5)
    lucky = corrected_t_test(scoring([90, 91, 89, 90, 90], [70, 71, 69, 70, 70]), theirs, NARROW, 5)
    assert steady.p_value < 0.001
    # All but a trace of the error is the seeds': differences of 20 and 0 points give t = 1, on one degree of freedom.
    assert lucky.p_value == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("repeats", [1, 20])
def test_three_rows_or_clusters_that_all_change_are_not_a_finding(repeats):
    tested_in = np.repeat([0, 2, 3], repeats)
    truth = truth_of(3 * repeats, clusters=tested_in if repeats > 1 else None)
    ours, theirs = (accuracy(np.full((1, 3 * repeats), right), tested_in, truth) for right in (True, False))
    tested = corrected_t_test(ours, theirs, [1, 1], folds=5)
    assert tested.p_value == pytest.approx(2 * stats.t.sf(3 / math.sqrt(1.5), 2))
    assert tested.interval[0] < 0 and tested.interval[1] == 1


def test_there_is_no_test_of_rows_in_one_fold_or_of_an_undefined_figure():
    alone = accuracy(np.ones((2, 30)), np.zeros(30, int), truth_of(30))
    assert corrected_t_test(alone, alone, NARROW, 5) == (None, [-1, 1], "the rows that it rests on are all in one fold")
    undefined = left_out(lambda rows: np.array([0.5 if rows[0] else np.nan]), np.arange(5), units=5)
    assert "undefined without one of the folds" in corrected_t_test(undefined, undefined, NARROW, 5).reason


def test_the_worst_group_is_that_of_all_rows_and_not_each_folds_own():
    groups, tested_in = np.array([0, 0, 1, 1, 1, 1, 2]), np.array([0, 1, 0, 1, 2, 2, 2])
    truth = GroundTruth(groups, groups, list("abc"), np.ones(3), min_size=2)  # so "c" is never the worst
    figure = worst_group_accuracy(np.array([[1, 0, 1, 1, 1, 0, 0]], bool), tested_in, truth)
    assert (figure.whole.tolist(), figure.units) == ([1 / 2], 2)
    assert figure.without.ravel().tolist() == [0, 2 / 3, 1 / 2]


@given(seed=st.integers(0, 10**6), folds=st.integers(2, 10), seeds=st.integers(1, 4), gain=st.floats(0, 0.4))
def test_the_interval_leaves_out_zero_exactly_when_the_test_finds_a_difference(seed, folds, seeds, gain):
    rng, tested_in = np.random.default_rng(seed), np.arange(203) % folds
    ours, theirs = (accuracy(rng.random((seeds, 203)) < share, tested_in, truth_of(203)) for share in (0.5 + gain, 0.5))
    p_value, (low, high), _ = corrected_t_test(ours, theirs, [0, 0.15], folds)
    assert low < (ours.whole - theirs.whole).mean() < high
    assert (p_value < 0.05) == (not low <= 0 <= high)
    assert corrected_t_test(theirs, ours, [-0.15, 0], folds) == (p_value, [-high, -low], None)


def test_equal_methods_raise_few_false_alarms_where_plain_t_tests_raise_many():
    found = findings(Scenario(rows=200, rare=20, signal=0.0), repeats=200)
    most = stats.binom.ppf(0.95, 200, 0.05) / 200  # that a rate of 5% gives by chance
    assert max(found["accuracy", "corrected"], found["worst_group_accuracy", "corrected"]) <= most
    assert min(found["accuracy", "t-test over folds"], found["accuracy", "t-test over seeds"]) > most


def test_a_clearly_better_method_is_found():
    assert findings(Scenario(gain=1.0), repeats=20)["accuracy", "corrected"] >= 0.9
