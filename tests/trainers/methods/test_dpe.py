from math import dist, exp, hypot, log, sqrt

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax

from trainers.methods import DPE
from trainers.methods.base import Evidence, Validation, group_source
from trainers.methods.dpe import balanced_batches
from trainers.methods.last_layer import Ensemble, Head

QUICK = {"heads": 3, "steps": 60}


def refit(features, labels, attributes=None, **settings):
    validation = Validation(labels, np.zeros_like(labels) if attributes is None else attributes)
    head = Head(np.zeros((labels.max() + 1, features.shape[1])), np.zeros(labels.max() + 1))
    return DPE(**QUICK | settings).refit(Evidence(labels, validation=validation), head, lambda *_: features)


def test_the_gradients_are_those_of_the_loss_written_out():
    def loss(numbers):
        a, b, c, d, s = numbers  # the prototypes (a, b) and (c, d), and their scale
        first, second = (a / hypot(a, b), b / hypot(a, b)), (c / hypot(c, d), d / hypot(c, d))
        lead = [3 * abs(s) * (dist(x, second) - dist(x, first)) for x in ((0.6, 0.8), (0, -1))]  # of class 0
        cross_entropy = (log(1 + exp(-lead[0])) + log(1 + exp(lead[1]))) / 2
        norms = (a * a + b * b + c * c + d * d) / 2
        products = (abs(1 * a + 2 * b) + abs(-3 * c + 1 * d)) / 2
        return cross_entropy + 10 * norms + 7 * products / (2 * 2)

    start, points = np.array([0.2, 0.1, 0.3, -0.1, -1.5]), np.array([[0.6, 0.8], [0, -1]])
    earlier = np.array([[[1.0, 2], [-3, 1]]])
    found = DPE(scale=3, diversity=7).gradients(start[:4].reshape(2, 2), start[4], points, np.array([0, 1]), earlier)
    np.testing.assert_allclose(np.append(*found), approx_fprime(start, loss), atol=1e-5)


def test_the_ensemble_averages_its_heads_probabilities_and_then_sharpens_them():
    prototypes = np.array([[[1.0, 0], [0, 1]], [[-1, 0], [0, 1]]])
    ensemble = Ensemble(np.array([1.0, 5]), np.array([2.0, 1]), prototypes, np.array([1.0, 3]), np.array(2.0))
    # The row (7, 5) is (1, 0) once standardised: 0 and √2 from the first head's, and 2 and √2 from the second's.
    mean = (1 / (1 + exp(-sqrt(2))) + 1 / (1 + exp(3 * (2 - sqrt(2))))) / 2
    found = softmax(ensemble.logits(np.array([[7.0, 5]]))[0])
    assert found[0] == pytest.approx(mean**2 / (mean**2 + (1 - mean) ** 2))


def test_diversity_turns_a_classs_prototypes_apart():
    labels = np.arange(200) % 2
    features = np.random.default_rng(0).normal(size=(200, 32)) + 3 * labels[:, None] * (np.arange(32) < 16)

    def likeness(diversity):
        first, second, _ = refit(features, labels, diversity=diversity).heads[1].prototypes
        return np.abs((first * second).sum(axis=1)).mean()

    assert likeness(1e4) < 0.2 < 0.5 < likeness(0)


def test_with_groups_it_drops_a_feature_that_works_only_for_the_majority():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 2
    attributes = labels ^ (rng.random(2000) < 0.08)
    features = np.column_stack([labels + rng.normal(0, 0.5, 2000), attributes, rng.normal(size=(2000, 6))])

    def minority_accuracy(attributes_told):
        predicted = refit(features, labels, attributes_told, diversity=0).validation_logits[0].argmax(axis=1)
        return (predicted == labels)[attributes != labels].mean()

    assert minority_accuracy(None) < 0.55 < 0.75 < minority_accuracy(attributes)  # the best rules have 0.41 and 0.84


def test_it_is_told_groups_only_if_it_asks_for_them():
    sources = ("none", "given", "discovered", "xrm")
    assert [group_source(DPE(groups=each)) for each in sources] == [None, *sources[1:]]
    assert DPE().needs_in_force() == {"validation_labels"}


def test_large_groups_are_drawn_equally_and_one_below_min_size_by_its_rows():
    groups, rng = np.repeat([0, 1, 2], [900, 50, 5]), np.random.default_rng(0)
    rows = balanced_batches(groups, np.array([True, True, False]), 200, rng)
    assert np.bincount(groups[np.unique(rows)]).tolist() == [50, 50, 5]
    assert np.bincount(groups[rows.ravel()]) / rows.size == pytest.approx(np.array([50, 50, 5]) / 105, abs=0.01)
    rows = balanced_batches(groups, np.ones(3, bool), 200, rng)
    assert np.bincount(groups[np.unique(rows)]).tolist() == [32, 32, 5]
    assert np.bincount(groups[rows.ravel()]) / rows.size == pytest.approx([1 / 3] * 3, abs=0.01)


def test_its_validation_predictions_come_from_rows_that_it_did_not_fit():
    labels, noise = np.arange(80) % 2, np.random.default_rng(0).normal(size=(80, 200))
    found = refit(noise, labels)
    assert (found.heads[1].logits(noise).argmax(axis=1) == labels).mean() > 0.95
    assert (found.validation_logits[0].argmax(axis=1) == labels).mean() < 0.7


def test_embeddings_that_never_vary_give_numbers():
    assert np.isfinite(refit(np.ones((8, 4)), np.arange(8) % 2).validation_logits).all()
