import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.coverage import POPULATIONS, one_model
from benchmarks.populations import Population
from trainers.metrics.figures import SLICE_FIGURES, score
from trainers.metrics.intervals import score_with_intervals
from trainers.metrics.resampled import ResampledModel
from trainers.metrics.resampling import BUNDLES, Resamples
from trainers.metrics.truth import GroundTruth, Slicing

NAMES = ["a", "b", "c"]


def one_group(rows, clusters=None):
    return GroundTruth(np.zeros(rows, int), np.zeros(rows, int), ["all"], np.ones(1), clusters=clusters)


def exact(hits, rows):
    return pytest.approx(list(stats.binomtest(hits, rows).proportion_ci()), abs=1e-9)


def width(interval):
    return interval[1] - interval[0]


@pytest.mark.parametrize(("right", "rows"), [(5, 5), (0, 5), (1, 1), (17, 20), (4000, 5000)])
def test_a_share_of_independent_rows_has_clopper_and_pearsons_interval(right, rows):
    result = score_with_intervals(one_group(rows), (np.arange(rows) >= right).astype(int), None, NAMES[:2], 50)
    assert result["intervals"]["accuracy"] == result["groups"]["all"]["intervals"]["accuracy"] == exact(right, rows)
    assert result["confusion"]["intervals"] == [[exact(right, rows), exact(rows - right, rows)], [None, None]]


def test_copies_of_a_row_in_one_cluster_add_no_certainty():
    population = Population([0.7, 0.9], 100)
    truth, (model,) = population.sample([0], np.random.default_rng(0))
    copies = np.arange(len(truth.labels)).repeat(10)
    answers = (model.predictions[copies], model.probabilities[copies], population.labels)
    once = score_with_intervals(truth, *model, population.labels)
    clustered = score_with_intervals(replace(truth.only(copies), clusters=7 * copies), *answers)
    unclustered = score_with_intervals(truth.only(copies), *answers)
    assert clustered["resampling"] == {"resamples": 1000, "clusters": 400}
    for name, interval in once["intervals"].items():
        assert clustered["intervals"][name] == pytest.approx(interval, abs=0.01), name
        assert width(unclustered["intervals"][name]) < 0.55 * width(interval), name
    assert np.allclose(clustered["confusion"]["intervals"], once["confusion"]["intervals"], atol=0.01)


def test_rows_of_one_cluster_that_are_all_right_count_as_one_row():
    result = score_with_intervals(one_group(50, np.zeros(50, int)), np.zeros(50, int), None, NAMES[:2])
    assert result["intervals"]["accuracy"] == exact(1, 1)


@pytest.mark.parametrize(
    ("sizes", "worth", "large"), [([1, 1, 2], 16 / 6, 2 / 4), ([10] + [1] * 300, 310**2 / 400, 800 / 310**2)]
)
def test_a_large_cluster_is_the_largest_up_to_twice_the_typical_one(sizes, worth, large):
    truth = one_group(sum(sizes), np.arange(len(sizes)).repeat(sizes))
    found = Resamples(truth, 2).clustering(np.arange(sum(sizes)), truth.groups, 1)
    assert np.concatenate(found) == pytest.approx([worth, large])


def test_bundling_many_clusters_keeps_the_variance():
    count = 5 * BUNDLES
    wrong = (np.arange(count) < count // 4).repeat(3).astype(int)
    result = score_with_intervals(one_group(3 * count, np.arange(count).repeat(3)), wrong, None, NAMES[:2])
    assert width(result["intervals"]["accuracy"]) == pytest.approx(2 * 1.96 * (0.25 * 0.75 / count) ** 0.5, rel=0.07)


def test_an_auc_varies_as_it_does_when_scikit_learn_computes_it_on_each_resample():
    rng = np.random.default_rng(0)
    truth, (model,) = Population([0.6, 0.8], 120, clusters=60, across="labels", correlation=0.9).sample([0], rng)
    scores = model.probabilities.round(1)  # with ties
    rows = (truth.slices[0].ids == 0) != (truth.labels == 1)
    weights = rng.multinomial(120, np.full(120, 1 / 120), size=200)[:, truth.clusters[rows]]
    expected = np.std([roc_auc_score(truth.labels[rows], scores[rows, 1], sample_weight=each) for each in weights])
    ours = ResampledModel(truth, model._replace(probabilities=scores), 2, Resamples(truth, 1000)).by_slice("bpsn_auc")
    assert ours.values[0] == pytest.approx(roc_auc_score(truth.labels[rows], scores[rows, 1]))
    assert ours.errors[0].std() == pytest.approx(expected, rel=0.12)


def test_a_group_that_is_clearly_the_worst_gives_its_own_interval_and_tied_groups_a_higher_end():
    truth = replace(one_group(400), groups=np.arange(4).repeat(100), group_names=list("abcd"))
    clear, tied = (
        score_with_intervals(truth, (np.arange(400) % 100 >= np.repeat(right, 100)).astype(int), None, NAMES[:2], 50)
        for right in ([40, 95, 95, 95], [40] * 4)
    )
    assert clear["intervals"]["worst_group_accuracy"] == exact(40, 100)
    ends = [stats.binomtest(40, 100).proportion_ci(level)[end] for end, level in enumerate([0.95, 1 - 0.05 / 4])]
    assert tied["intervals"]["worst_group_accuracy"] == pytest.approx(ends)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.integers(0, 2)] * 4), min_size=1, max_size=15),
    st.sampled_from([None, 0, 2]),
    st.integers(1, 3),
    st.booleans(),
    st.booleans(),
)
@pytest.mark.filterwarnings("error")
def test_every_defined_figure_has_an_interval_that_holds_it(rows, positive, min_size, clustered, overlapping):
    labels, ids, predictions, clusters = np.array(rows).T
    slices = (Slicing("team", NAMES, ids), Slicing("flag", ["yes"], (clusters > 0) - 1, overlapping=True))
    masks = np.column_stack([ids > 0, clusters > 0, labels > 1]) if overlapping else None
    truth = GroundTruth(labels, ids, NAMES, np.ones(3), min_size, masks, slices=slices, positive=positive)
    truth = replace(truth, clusters=clusters if clustered else None)
    arguments, steps = (truth, predictions, np.eye(3)[predictions], NAMES), []
    result = score_with_intervals(*arguments, 20, lambda *step: steps.append(step))
    assert json.loads(json.dumps(result, allow_nan=False)) == result == score_with_intervals(*arguments, 20)
    assert result["metrics"] == score(*arguments)["metrics"]
    assert steps == [(done + 1, len(steps)) for done in range(len(steps))]
    pairs = [(value, result["intervals"][name]) for name, value in result["metrics"].items()]
    pairs += [(each[name], each["intervals"][name]) for each in result["slices"] for name in SLICE_FIGURES]
    pairs += [(each["accuracy"], each["intervals"]["accuracy"]) for each in result["groups"].values()]
    for value, interval in pairs:
        assert interval is None if value is None else 0 <= interval[0] <= value <= interval[1] <= 1
        assert value is None or width(interval) > 0


@pytest.mark.parametrize(
    ("name", "widest"),
    [("10 rows", 4), ("200 rows, 4 tied slices", 2.5), ("10 clusters, nearly copies", 2.5)],
)
def test_intervals_cover_without_being_needlessly_wide(name, widest):
    for kind, found in one_model(POPULATIONS[name], samples=60, resamples=100).items():
        assert found.share >= 0.9, kind  # 95%, less two standard errors
        assert found.width < widest * found.scatter, kind
