from hypothesis import given
from hypothesis import strategies as st

from orchestrator.config.selection import Selection
from orchestrator.planning.pruning import Rung, rungs


def scores(**by_point):
    return {
        (point, seed): None if value is None else {"worst_group_accuracy": value, "accuracy": 0.9}
        for point, values in by_point.items()
        for seed, value in enumerate(values)
    }


def test_a_third_goes_on_after_each_seed_by_the_mean_so_far():
    ended = scores(a=[0.1], b=[0.6, 0.7], c=[0.9, 0.5], d=[0.5])
    assert rungs("abcd", [0, 1, 2, 3], ended, Selection()) == [
        Rung(0, list("abcd")),
        Rung(1, list("bc")),
        Rung(2, ["c"]),  # 0.70 against 0.65, though b won the second seed
        Rung(3, ["c"]),
    ]


def test_no_point_goes_on_until_all_of_its_rung_have_ended():
    ladder = rungs("abcd", [0, 1, 2], scores(a=[0.1], b=[0.6], c=[0.9]), Selection())
    assert [(len(rung.points), rung.candidates) for rung in ladder] == [(4, None), (2, list("abcd")), (1, list("abcd"))]


def test_a_failed_point_goes_last_and_a_lone_point_waits_for_nothing():
    assert rungs("ab", [0, 1], scores(a=[None], b=[0.0]), Selection())[1] == Rung(1, ["b"])
    assert rungs("a", [0, 1], {}, Selection()) == [Rung(0, ["a"]), Rung(1, ["a"])]


@given(st.lists(st.lists(st.floats(0, 1) | st.none(), min_size=4, max_size=4), min_size=1, max_size=30))
def test_some_point_runs_every_seed_and_trials_off_the_rungs_decide_nothing(grid):
    ended = scores(**{str(point): values for point, values in enumerate(grid)})
    points = [str(point) for point in range(len(grid))]
    ladder = rungs(points, range(4), ended, Selection())
    assert set.intersection(*(set(rung.points) for rung in ladder)) == set(ladder[-1].points) != set()
    ran = {(point, rung.seed): ended[point, rung.seed] for rung in ladder for point in rung.points}
    assert rungs(points, range(4), ran, Selection()) == ladder
