import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.config.selection import Selection
from orchestrator.stats.selection import FAILED, choose_checkpoint, choose_point, objective, rank_points
from trainers.metrics.names import METRICS


def chosen(points, **rule):
    """A seed's score is its worst-group accuracy, or that and its average accuracy."""
    pairs = {point: [s if isinstance(s, tuple) else (s, 1) for s in seeds] for point, seeds in points.items()}
    return choose_point({point: scores(seeds) for point, seeds in pairs.items()}, Selection(**rule))


def scores(pairs):
    return [{"worst_group_accuracy": worst, "accuracy": average} for worst, average in pairs]


def test_nan_never_wins():
    assert chosen({"first": [math.nan], "second": [0.8], "third": [0.6]}) == "second"
    assert chosen({"only": [math.nan]}) is None


def test_the_mean_over_seeds_decides_and_not_the_best_seed():
    assert chosen({"lucky": [0.9, 0.1], "steady": [0.6, 0.6]}) == "steady"


def test_a_point_does_not_win_by_losing_a_seed():
    assert chosen({"partial": [0.9], "whole": [0.8, 0.7]}) == "whole"


def test_of_equal_points_the_first_wins_whatever_the_rounding():
    assert chosen({"first": [0.3, 0.0], "second": [0.1, 0.2]}) == "first"


@pytest.mark.parametrize(("floor", "point"), [(0, "robust"), (0.8, "between"), (0.99, "accurate")])
def test_a_floor_rules_out_points_and_where_none_reaches_it_the_nearest_wins(floor, point):
    points = {"robust": [(0.7, 0.7)] * 2, "accurate": [(0.1, 0.9)] * 2, "between": [(0.6, 0.7), (0.6, 0.9)]}
    assert chosen(points, min_accuracy=floor) == point


@pytest.mark.parametrize(
    ("rule", "position"),
    [
        ({}, 3),
        ({"checkpoint": "best"}, 0),
        ({"checkpoint": "best", "metric": "accuracy"}, 1),
        ({"checkpoint": "best", "min_accuracy": 0.75}, 2),
    ],
)
def test_the_checkpoint_is_the_last_or_the_best_by_the_metric(rule, position):
    history = scores([(0.7, 0.7), (0.5, 0.9), (0.6, 0.8), (0.4, 0.8)])
    assert choose_checkpoint(history, Selection(**rule)) == position


@pytest.mark.parametrize("metric", sorted(METRICS.keys() - {"accuracy"}))
def test_errors_and_gaps_are_minimised_and_the_rest_maximised(metric):
    models = [{metric: value, "accuracy": 0.9} for value in (0.5, 0.2, 0.8, 0.4)]
    best = 1 if metric in ("ece", "fpr", "fnr", "worst_fpr", "worst_fnr", "fpr_gap", "fnr_gap") else 2
    rule = Selection(metric=metric, checkpoint="best")
    assert choose_checkpoint(models, rule) == best
    assert choose_point({i: [model] for i, model in enumerate(models)}, rule) == best
    assert objective([models[best]], rule) == pytest.approx(0.8)


@pytest.mark.parametrize("undefined", [{"fpr": None}, {"fpr": math.nan}, {}])
def test_an_undefined_score_never_wins(undefined):
    rule = Selection(metric="fpr", checkpoint="best")
    none, poor = undefined | {"accuracy": 1}, {"fpr": 1, "accuracy": 0}
    assert choose_checkpoint([none, poor, none], rule) == 1
    assert choose_checkpoint([none, none], rule) == 1
    assert choose_point({"none": [none], "poor": [poor]}, rule) == "poor"
    assert choose_point({"none": [none]}, rule) is None
    assert objective([poor, none], rule) == objective([poor, None], rule) == FAILED < objective([poor], rule)


def test_the_objective_is_the_mean_score_or_the_shortfall_from_the_floor():
    seeds = scores([(0.1, 0.7), (0.2, 0.8)])
    assert objective(seeds, Selection()) == 0.15
    assert objective(seeds, Selection(min_accuracy=0.875)) == -0.125


PERCENT = st.integers(0, 100).map(lambda n: n / 100)


@given(st.lists(st.tuples(PERCENT, PERCENT), min_size=1), st.sampled_from(["auc", "ece"]), PERCENT)
def test_the_objective_orders_points_as_selection_does(pairs, metric, floor):
    rule = Selection(metric=metric, min_accuracy=floor)
    points = {i: [{metric: value, "accuracy": accuracy}] for i, (value, accuracy) in enumerate(pairs)}
    assert rank_points(points, rule) == sorted(points, key=lambda i: -objective(points[i], rule))
