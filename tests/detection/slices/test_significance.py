import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import comb
from scipy.stats import binomtest, hypergeom

from detection.slices.candidates.base import rank_prices, size_price
from detection.slices.candidates.ranges import binned, roundest
from detection.slices.scope import Scope
from detection.slices.significance import rough_surprise, stratified_surprise
from detection.wilson import wilson_interval


def surprise(*strata):
    return stratified_surprise(*np.array(strata, dtype=float).T)


@given(st.integers(5, 300), st.floats(0.6, 1), st.integers(300, 20_000), st.floats(0.01, 0.4))
def test_the_test_is_close_to_fishers_also_far_in_the_tail(size, rate, rest, rest_rate):
    errors, rest_errors = round(size * rate), round(rest * rest_rate)
    exact = -hypergeom.logsf(errors - 1, size + rest, errors + rest_errors, size)
    ours = surprise((size, errors, rest, rest_errors))
    assert exact - 1 - 0.02 * exact < ours < exact + 0.7
    share = size / (size + rest)
    rough = rough_surprise(*np.array([[size], [errors], [(errors + rest_errors) * share], [share]]))
    assert rough[0] == pytest.approx(ours, rel=1e-3)


def test_two_strata_agree_with_the_exact_distribution_of_their_sum():
    chances = np.convolve(hypergeom.pmf(np.arange(41), 1040, 70, 40), hypergeom.pmf(np.arange(31), 330, 175, 30))
    assert surprise((40, 20, 1000, 50), (30, 25, 300, 150)) == pytest.approx(-np.log(chances[45:].sum()), abs=0.5)


def test_a_slice_that_only_has_more_of_a_hard_class_is_no_surprise():
    assert surprise((10, 1, 1000, 100), (500, 250, 500, 250)) == 0


def test_copies_of_the_rows_add_no_evidence():
    wrong = np.r_[np.arange(20) < 12, np.arange(200) < 20]

    def tested(copies):
        clusters = np.repeat(np.arange(220), copies)
        scope = Scope(None, np.zeros_like(clusters), wrong[clusters], [clusters])
        return scope.test(np.arange(20 * copies))

    assert tested(7) == pytest.approx(tested(1))
    assert tested(7) == pytest.approx((surprise((20, 12, 200, 20)), 20, 0.6, 0.1))


def test_within_pairs_the_matched_test_is_mcnemars():
    pairs = np.array([(1, 0)] * 30 + [(0, 1)] * 10 + [(1, 1)] * 200 + [(0, 0)] * 200)
    scope = Scope(None, np.zeros(pairs.size, dtype=int), pairs.ravel() > 0, [np.arange(pairs.size) // 2])
    exact = binomtest(30, 40, alternative="greater").pvalue
    assert scope.matched_surprise(np.arange(0, pairs.size, 2)) == pytest.approx(-np.log(exact), abs=0.3)


@given(st.lists(st.integers(3, 1000), min_size=1, max_size=30))
def test_the_shares_of_the_level_add_up_to_at_most_one(rows):
    assert np.exp(-rank_prices(np.array(rows))).sum() == pytest.approx(1)
    count = len(rows)
    assert sum(comb(count, k) * np.exp(-k * np.log(count) - size_price(k)) for k in range(1, count + 1)) <= 1


@given(st.lists(st.floats(-1e9, 1e9) | st.integers(0, 3).map(float) | st.just(np.nan), min_size=1, max_size=60))
def test_each_value_is_in_the_bin_that_the_edges_give(values):
    edges, presence = binned(np.array(values))
    for value, row in zip(values, presence.toarray(), strict=True):
        assert np.flatnonzero(row).tolist() == ([] if np.isnan(value) else [sum(value >= edge for edge in edges)])


@pytest.mark.parametrize(
    ("below", "above", "expected"), [(28.3, 31.9, 30), (0.612, 0.634, 0.62), (-3, 2, 0), (4, 5, 5)]
)
def test_a_cut_is_a_round_number(below, above, expected):
    assert roundest(below, above) == expected


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_is_wilsons(size, share):
    right = round(size * share)
    expected = binomtest(right, size).proportion_ci(method="wilson")
    assert wilson_interval(right / size, size) == pytest.approx(expected, abs=1e-9)
