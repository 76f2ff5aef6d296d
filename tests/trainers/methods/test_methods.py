import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detection.detectors import Finding
from detection.mahalanobis import Distances
from detection.noise import Noise
from trainers.errors import TrainingError
from trainers.methods import JTT, JTTDenoised, JTTm
from trainers.methods.base import Evidence
from trainers.training.objective import Objective

LABELS = np.arange(12) % 2
PLANTED = [2, 5, 9]


def evidence(errors=PLANTED, far=()):
    predicted = LABELS.copy()
    predicted[list(errors)] ^= 1
    squared = np.ones(12)
    squared[list(far)] = 1e6
    return Evidence(LABELS, [np.eye(2)[predicted]], Distances(squared, squared))


def draws(objective, seed=0):
    return np.bincount(objective.draw(np.random.default_rng(seed)), minlength=12)


def test_exactly_the_planted_errors_are_drawn_lambda_up_times():
    objective = JTT(lambda_up=4).weigh(evidence()).objective
    assert draws(objective).tolist() == [1, 1, 4, 1, 1, 4, 1, 1, 1, 4, 1, 1]
    order = objective.draw(np.random.default_rng(0)).tolist()
    assert order != sorted(order)


@pytest.mark.parametrize("method", [JTT(), JTTm()])
def test_no_errors_give_a_warning_and_erms_objective(method):
    weighting = method.weigh(evidence(errors=[]))
    assert weighting.objective.fingerprint() == Objective.uniform(12).fingerprint()
    assert "no training errors" in weighting.warnings[0]


@given(lambda_up=st.floats(1, 30), seed=st.integers(0, 1000))
def test_a_fractional_lambda_up_is_met_as_nearly_as_whole_rows_allow(lambda_up, seed):
    counts = draws(JTT(lambda_up=lambda_up).weigh(evidence()).objective, seed)
    assert (np.delete(counts, PLANTED) == 1).all()
    assert (np.abs(counts[PLANTED] - lambda_up) < 1).all()
    assert abs(counts[PLANTED].sum() - 3 * lambda_up) <= 0.5 + 1e-9


def test_loss_weights_are_those_of_equation_4():
    objective = JTT(lambda_up=2.5, upweight_by="loss").weigh(evidence()).objective
    assert draws(objective).tolist() == [1] * 12
    expected = [(2.5 if row in PLANTED else 1) / (3 * 2.5 + 9) for row in range(12)]
    np.testing.assert_allclose(objective.loss_weights(np.arange(12)), expected)


@pytest.mark.parametrize("settings", [{"rule": "released"}, {"rule": "paper"}, {"rule": "quantile", "alpha": 0.2}])
def test_an_outlying_error_is_kept_once_and_a_far_row_that_is_right_is_no_outlier(settings):
    weighting = JTTm(lambda_up=3, **settings).weigh(evidence(far=[5, 6]))
    assert draws(weighting.objective).tolist() == [1, 1, 3, 1, 1, 1, 1, 1, 1, 3, 1, 1]
    assert np.flatnonzero(weighting.flags["outliers"]).tolist() == [5]
    assert weighting.warnings == []


@pytest.mark.parametrize(("far", "words"), [([], "flags none"), ([2, 5], "more than half")])
def test_a_rule_that_flags_nothing_or_most_names_the_other_rules(far, words):
    (warning,) = JTTm().weigh(evidence(far=far)).warnings
    assert words in warning
    assert "paper or quantile" in warning


def test_an_identification_model_that_learnt_nothing_is_pointed_out():
    (warning,) = JTT().weigh(evidence(errors=range(1, 12, 2))).warnings
    assert "predicts one class" in warning


DOUBTED = Finding("any", np.zeros(12), np.array([0.5, 0, 1, 0, 0, 0.5, 0, 0, 0, 0, 0, 0]), Noise(0.1, 0.2))


@pytest.mark.parametrize(
    ("settings", "totals"),
    [  # of a right row that is half believed, and of errors that are believed not at all, half and wholly
        ({"lambda_up": 4}, [0.5, 0, 2, 4]),
        ({"lambda_up": 4, "drop": False}, [1, 1, 2.5, 4]),
        ({"lambda_up": "Auto"}, [0.5, 0, 1.2 * 8.5 / 3, 1.2 * 8.5 / 1.5]),
    ],
)
def test_a_row_counts_as_far_as_its_label_is_believed(settings, totals):
    by_copies, by_loss = (
        JTTDenoised(**settings, upweight_by=by).weigh_by(DOUBTED, evidence()) for by in ("copies", "loss")
    )
    np.testing.assert_allclose(by_copies.objective.copies[[0, *PLANTED]], totals)
    np.testing.assert_array_equal(by_loss.objective.weights, by_copies.objective.copies)
    assert np.flatnonzero(by_copies.flags["outliers"]).tolist() == [2]


def test_errors_that_the_noise_may_explain_are_upweighted_only_on_request():
    finding = DOUBTED._replace(noise=Noise(0.1, 0.25))
    derived, given = (JTTDenoised(lambda_up=each).weigh_by(finding, evidence()) for each in (None, 4))
    np.testing.assert_array_equal(derived.objective.copies, 1 - finding.doubts)
    assert "nothing was upweighted" in derived.warnings[0]
    assert (given.objective.copies.max(), given.warnings) == (4, [])


def test_judges_that_answer_with_one_class_are_not_followed():
    judges = [np.tile([1.0, 0], (12, 1))] * 3
    weighting = JTTDenoised().weigh(Evidence(LABELS, [evidence().logits, *judges]))
    np.testing.assert_allclose(weighting.objective.copies, JTT(lambda_up=1.2 * 3).weigh(evidence()).objective.copies)
    assert "Raise judge_epochs" in weighting.warnings[0]


def test_each_row_is_kept_from_exactly_one_judge():
    method = JTTDenoised(folds=4)
    first, *judges = method.first_models(evidence())
    assert first.fingerprint() is None
    assert np.array_equal([judge.copies == 0 for judge in judges], method.unseen(evidence()))
    assert method.unseen(evidence()).sum(axis=0).tolist() == [1] * 12


@given(seed=st.integers(0, 1000), low=st.floats(0.01, 0.5))
def test_unequal_fractions_of_a_copy_are_each_met_on_average(seed, low):
    copies = np.where(np.arange(20_000) % 10, 0.99, low)
    counts = np.bincount(Objective(copies, np.ones(20_000)).draw(np.random.default_rng(seed)), minlength=20_000)
    assert counts.max() == 1
    assert counts[::10].mean() == pytest.approx(low, abs=0.04)


def test_an_epoch_past_the_limit_is_refused_before_it_is_built():
    with pytest.raises(TrainingError, match="upweight_by: loss"):
        draws(JTT(lambda_up=1e12).weigh(evidence()).objective)
