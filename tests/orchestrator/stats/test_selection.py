import math

import pytest

from orchestrator.config.selection import Selection
from orchestrator.stats.selection import choose_checkpoint, choose_point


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
