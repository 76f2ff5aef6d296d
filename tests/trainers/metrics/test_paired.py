import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks.coverage import POPULATIONS, two_methods, two_models
from benchmarks.populations import Population
from trainers.metrics.names import METRICS
from trainers.metrics.paired import Answers, compare_models, compare_seeds
from trainers.metrics.significance import sign_flip_test
from trainers.metrics.truth import GroundTruth, Slicing

NAMES = ["ok", "toxic"]


def negatives(ids, **more):
    slices = (Slicing("team", ["a", "b"], ids),)
    return GroundTruth(np.zeros(len(ids), int), ids, ["a", "b"], np.ones(2), slices=slices, positive=1, **more)


def wrong_on(rows, among):
    return Answers(np.isin(np.arange(among), rows).astype(int))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(-4, 4), max_size=9))
def test_the_sign_flip_test_equals_a_count_over_every_flip(leads):
    sums = [abs(np.dot(signs, leads)) for signs in itertools.product([-1, 1], repeat=len(leads))]
    assert sign_flip_test(np.array(leads)) == pytest.approx(np.mean(np.array(sums) >= abs(sum(leads))), abs=1e-9)


def test_without_clusters_the_tests_are_mcnemars_with_holms_correction():
    truth = negatives(np.repeat([0, 1], 20))
    result = compare_models(truth, wrong_on([0, 20], 40), wrong_on([*range(1, 10), 21, 22], 40), NAMES)
    first, second = stats.binomtest(9, 10).pvalue, stats.binomtest(2, 3).pvalue
    assert result["metrics"]["accuracy"]["p_value"] == pytest.approx(stats.binomtest(11, 13).pvalue)
    by_group = [each["accuracy"] for each in result["groups"].values()]
    for found in (by_group, [each["fpr"] for each in result["slices"]]):
        assert [each["p_value"] for each in found] == pytest.approx([first, second])
        assert [each["p_holm"] for each in found] == pytest.approx([2 * first, second])
    assert [by_group[0][key] for key in ("model", "against", "difference")] == pytest.approx([0.95, 0.55, 0.4])
    assert result["slices"][0]["fpr"]["difference"] == pytest.approx(-0.4)
    assert result["slices"][0]["fnr"]["reason"] == "the slice has no positive rows"


def test_a_lead_that_lies_in_two_clusters_is_not_significant():
    truth, models = negatives(np.zeros(100, int)), (wrong_on([], 100), wrong_on(range(20), 100))
    singly, clustered = (
        compare_models(each, *models, NAMES)["metrics"]["accuracy"]
        for each in (truth, replace(truth, clusters=np.arange(100) // 10))
    )
    assert singly["p_value"] == pytest.approx(2 / 2**20)
    assert clustered["p_value"] == 2 / 2**2
    assert clustered["interval"][0] < 0 < singly["interval"][0]


def test_rows_that_both_models_get_wrong_add_nothing_to_the_margin():
    truth = negatives(np.zeros(2000, int))
    result = compare_models(
        truth, wrong_on(range(40, 800), 2000), wrong_on([*range(760), *range(800, 860)], 2000), NAMES
    )
    margin = 1.96 * (100 + 40 - 60**2 / 2000) ** 0.5 / 2000  # we alone are right on 100 rows, and they on 40
    assert result["metrics"]["accuracy"]["interval"] == pytest.approx([0.03 - margin, 0.03 + margin], abs=0.001)


def test_a_model_without_probabilities_is_compared_in_all_else():
    population = Population([0.7, 0.9], 30)
    truth, (ours, theirs) = population.sample([0.5, 0], np.random.default_rng(0))
    result = compare_models(truth, ours, Answers(theirs.predictions), NAMES, 50)
    undefined = {name for name, each in result["metrics"].items() if each["interval"] is None}
    assert undefined == {name for name, metric in METRICS.items() if metric.needs_scores}
    assert result["metrics"]["auc"]["model"] > 0.5
    assert result["slices"][0]["auc"]["reason"] == "for the other model, the model gives no probabilities"


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(0, 1)] * 4, st.integers(0, 3)), min_size=1, max_size=15), st.booleans())
@pytest.mark.filterwarnings("error")
def test_swapping_the_models_mirrors_each_difference_and_its_interval(rows, clustered):
    labels, ids, first, second, clusters = np.array(rows).T
    truth = replace(negatives(ids), labels=labels, clusters=clusters if clustered else None)
    models = [Answers(each, np.eye(2)[each] * 0.8 + 0.1) for each in (first, second)]
    forth, back = (compare_models(truth, *pair, NAMES, 20) for pair in (models, models[::-1]))
    assert json.loads(json.dumps(forth, allow_nan=False)) == forth

    def differences(result):
        by_slice = [each[name] for each in result["slices"] for name in ("accuracy", "fpr", "fnr", "auc")]
        return [*result["metrics"].values(), *by_slice, *(each["accuracy"] for each in result["groups"].values())]

    for one, other in zip(differences(forth), differences(back), strict=True):
        assert (one["difference"] is None) == (one["interval"] is None) == (one["reason"] is not None)
        if one["interval"]:
            assert -1 <= one["interval"][0] <= one["difference"] <= one["interval"][1] <= 1
            assert one["interval"] == pytest.approx([-end for end in other["interval"][::-1]])
            assert one["p_value"] == other["p_value"]


def test_one_seed_has_the_interval_of_two_models_and_seeds_that_disagree_a_wider_one():
    truth, (ours, theirs, lucky) = Population([0.7, 0.9], 200).sample([0.3, 0, 1.5], np.random.default_rng(0))
    single = compare_models(truth, ours, theirs, NAMES, 100)["metrics"]["macro_f1"]
    assert compare_seeds(truth, [ours], [theirs], NAMES, "macro_f1", 100).interval == pytest.approx(single["interval"])
    several = compare_seeds(truth, [ours, ours, lucky], [theirs] * 3, NAMES, "macro_f1", 100)
    low, high = stats.ttest_rel(several.ours, several.theirs).confidence_interval()
    assert several.difference == pytest.approx((low + high) / 2)
    assert several.interval[0] < low < 0 < single["interval"][0]
    assert compare_seeds(truth, [ours], [Answers(theirs.predictions)], NAMES, "auc") is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["10 rows", "100 templates"])
def test_intervals_of_differences_cover(name):
    found = two_models(POPULATIONS[name], samples=80, resamples=200)
    found |= two_methods(POPULATIONS[name], seeds=3, samples=30, resamples=100)
    assert {kind: each.share for kind, each in found.items() if each.share < 0.9} == {}
    assert found["Overall rates"].width < 1.5 * found["Overall rates"].scatter
