import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.regret import Rows, choices, sample
from orchestrator.config.selection import Selection
from orchestrator.stats.selection import choose_checkpoint, choose_point, objective, ranked_score, summary
from orchestrator.stats.shrinkage import SPREADS, shrunk_rates
from trainers.metrics.accuracy import measure
from trainers.metrics.figures import score
from trainers.metrics.truth import GroundTruth, Slicing

RAW, SHRUNK = Selection(checkpoint="best"), Selection(checkpoint="best", rule="shrunk")
COUNTS = st.lists(
    st.integers(1, 2000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))), min_size=1, max_size=12
)


def shrunk(counts):
    """Each count is a group's right answers and its rows."""
    right, sizes = np.array(counts).T
    return shrunk_rates(right / sizes, sizes)


def model(*counts, min_size=1):
    return {
        "accuracy": sum(right for right, _ in counts) / sum(n for _, n in counts),
        "worst_group_accuracy": min(right / n for right, n in counts if n >= min_size),
        "groups": {str(i): {"n": n, "accuracy": right / n} for i, (right, n) in enumerate(counts)},
        "min_size": min_size,
    }


@pytest.mark.parametrize("groups", [1, 5])
def test_equal_groups_keep_their_smoothed_rate(groups):
    assert shrunk([(15, 20)] * groups) == pytest.approx([15.375 / 20.75] * groups)


def test_the_rates_equal_a_sum_over_a_grid_of_means_and_spreads():
    right, sizes = np.array([11, 40, 700, 19]), np.array([20, 50, 1000, 20])
    angles, noise = np.arcsin(np.sqrt((right + 0.375) / (sizes + 0.75))), 0.25 / (sizes + 0.5)
    means, between = np.linspace(-5, 7, 4001)[:, None, None], SPREADS**2
    likelihood = (np.exp(-((angles - means) ** 2) / (2 * (noise + between))) / np.sqrt(noise + between)).prod(axis=2)
    weights = (likelihood * SPREADS[:, 0])[..., None]
    given_both = (angles / noise + means / between) / (1 / noise + 1 / between)
    expected = np.sin((weights * given_both).sum(axis=(0, 1)) / weights.sum()) ** 2
    assert shrunk_rates(right / sizes, sizes) == pytest.approx(expected)


def test_many_good_groups_move_a_failing_one_by_two_standard_errors_at_most():
    expected = math.sin(math.asin(math.sqrt(0.375 / 20.75)) + 2 / math.sqrt(82)) ** 2  # 12%
    assert shrunk([(0, 20)] + [(18, 20)] * 999).min() == pytest.approx(expected)


@given(COUNTS)
def test_rates_stay_within_the_observed_range_and_depend_on_neither_order_nor_direction(counts):
    rates, smoothed = shrunk(counts), [(right + 0.375) / (n + 0.75) for right, n in counts]
    assert min(smoothed) - 1e-9 <= rates.min() <= rates.max() <= max(smoothed) + 1e-9
    assert shrunk([(n - right, n) for right, n in reversed(counts)]) == pytest.approx(1 - rates[::-1])


@given(COUNTS)
def test_large_groups_keep_their_own_rates(counts):
    large = [(right * 10**6, n * 10**6) for right, n in counts]
    assert shrunk(large) == pytest.approx([right / n for right, n in counts], abs=1e-3)


def test_an_unlucky_small_group_counts_for_less_than_a_poor_large_one():
    unlucky = model((13, 20), (780, 1000), (790, 1000), (800, 1000), (770, 1000))
    poor = model((16, 20), (680, 1000), (790, 1000), (800, 1000), (770, 1000))
    for rule, best in ((RAW, 1), (SHRUNK, 0)):
        assert choose_point({0: [unlucky], 1: [poor]}, rule) == choose_checkpoint([unlucky, poor], rule) == best
        assert (objective([poor], rule) > objective([unlucky], rule)) == best


def test_a_group_under_the_least_size_has_no_say():
    assert ranked_score(model((0, 9), (8, 10), min_size=10), SHRUNK) == pytest.approx(8.375 / 10.75)


def test_a_summary_is_ranked_as_the_scores_that_it_stands_for():
    scores = model((13, 20), (780, 1000))
    assert objective([summary(scores, SHRUNK)], SHRUNK) == objective([scores], SHRUNK) > 0.65


@pytest.mark.parametrize(
    ("metric", "counts", "worst"),
    [
        ("worst_class_accuracy", [(19, 32), (17, 20)], min),
        ("worst_fpr", [(5, 10), (6, 20)], max),  # the third slice has too few negative rows
        ("worst_fnr", [(1, 8), (2, 12)], max),  # and no positive one
    ],
)
def test_classes_and_the_error_rates_of_slices_are_shrunk_by_their_own_rows(metric, counts, worst):
    # By slice and label: how many rows are predicted as 0 and as 1.
    cells = {(0, 0): (5, 5), (0, 1): (1, 7), (1, 0): (14, 6), (1, 1): (2, 10), (2, 0): (0, 2)}
    rows = [(*cell, answer) for cell, both in cells.items() for answer, n in enumerate(both) for _ in range(n)]
    ids, labels, answers = np.array(rows).T
    slices = (Slicing("segment", list("xyz"), ids),)
    truth = GroundTruth(labels, labels, ["no", "yes"], np.ones(2), min_size=5, slices=slices, positive=1)
    figures = score(truth, answers, None, ["no", "yes"])
    scores = measure(answers, truth) | figures["metrics"] | {"slices": figures["slices"]}
    assert ranked_score(scores, Selection(metric=metric, rule="shrunk")) == pytest.approx(worst(shrunk(counts)))


def test_the_benchmark_of_regret_chooses_as_a_sweep_does():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(6), 60)
    truth = GroundTruth(np.ones(360, int), groups, list("abcdef"), np.ones(6))
    right = (rng.random((8, 2, 360)) < 0.7).astype(int)
    rows, made = Rows(right.astype(np.float32), np.eye(6, dtype=np.float32)[groups]), []
    for _ in range(10):
        taken = sample(rows.members, 20, rng)
        assert np.bincount(groups[taken]).tolist() == [20] * 6
        scores = {i: [measure(each[taken], truth.only(taken)) for each in seeds] for i, seeds in enumerate(right)}
        made.append(choices(rows, taken)[:2])
        assert made[-1] == [choose_point(scores, rule) for rule in (RAW, SHRUNK)]
    assert any(raw != other for raw, other in made)
