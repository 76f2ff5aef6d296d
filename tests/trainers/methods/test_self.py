from math import log

import numpy as np
import pytest
import torch

from trainers.errors import InputError
from trainers.methods import SELF
from trainers.methods.base import Evidence, Validation
from trainers.methods.last_layer import Head
from trainers.methods.selective import disagreement, tune
from trainers.training.recipe import Recipe


def evidence_of(labels, **more):
    return Evidence(labels, validation=Validation(labels, np.zeros_like(labels)), **more)


def test_disagreement_is_the_divergence_of_the_first_from_the_second():
    first, second = np.log([[0.5, 0.5], [0.2, 0.8]]), np.log([[0.9, 0.1], [0.2, 0.8]]) + 3
    assert disagreement(first, second) == pytest.approx([0.5 * log(0.5 / 0.9) + 0.5 * log(0.5 / 0.1), 0])


def test_each_class_counts_equally_in_the_loss():
    # At zero, class 1's gradient is ½ × mean(x of class 0) × ½ - ½ × mean(x of class 1) × ½ = (2 - 3) / 4, and that
    # of its bias is 0. Unbalanced, they would be (6 - 3) / 8 and 1 / 4. Adam's first step is minus the sign.
    features, labels = np.array([[1.0], [2], [3], [3]]), np.array([0, 0, 0, 1])
    head = tune(Head(np.zeros((2, 1)), np.zeros(2)), features, labels, steps=1, rate=0.1)
    np.testing.assert_allclose(np.column_stack(head), [[-0.1, 0], [0.1, 0]], atol=1e-6)


def test_its_steps_are_those_of_adam():
    rng, labels = np.random.default_rng(0), np.array([0] * 12 + [1] * 5 + [2] * 3)
    features, start = rng.normal(size=(20, 4)), rng.normal(size=(3, 5))
    layer = torch.tensor(start, requires_grad=True)
    adam, weight = torch.optim.Adam([layer], lr=0.05), 1 / torch.tensor([12.0, 5, 3]).double()
    for _ in range(30):
        adam.zero_grad()
        logits = torch.tensor(features) @ layer[:, :4].T + layer[:, 4]
        torch.nn.functional.cross_entropy(logits, torch.tensor(labels), weight).backward()
        adam.step()
    head = tune(Head(start[:, :4], start[:, 4]), features, labels, 30, 0.05)
    np.testing.assert_allclose(np.column_stack(head), layer.detach(), atol=1e-6)


def test_it_tunes_on_the_rows_about_which_the_early_model_disagrees():
    labels, disputed = np.arange(400) % 2, np.arange(400) < 80
    features = np.where(disputed, 1, -1)[:, None] * (2.0 * labels[:, None] - 1)  # the other rows say the opposite
    evidence = evidence_of(labels, early_logits=np.outer(disputed, [3.0, 0]))
    for rows, right in ((20, disputed), (200, ~disputed)):
        refit = SELF(against="early", rows=rows).refit(
            evidence, Head(np.zeros((2, 1)), np.zeros(2)), lambda *_: features
        )
        assert ((refit.heads[1].logits(features).argmax(axis=1) == labels) == right).all()


def test_the_early_model_is_a_short_training_beside_erms():
    method, train = SELF(against="early", keep=0.25), Recipe(epochs=2, lr=1e-3)
    assert [each.fingerprint() for each in method.first_models(Evidence(np.arange(4)))] == [None, None]
    assert [method.first_model_recipe(i, Recipe(), train) for i in (0, 1)] == [train, Recipe(epochs=0.5, lr=1e-3)]
    assert len(SELF().first_models(Evidence(np.arange(4)))) == 1


def test_its_validation_predictions_come_from_rows_that_it_did_not_fit():
    labels, noise = np.arange(80) % 2, np.random.default_rng(0).normal(size=(80, 400))
    refit = SELF().refit(evidence_of(labels), Head(np.zeros((2, 400)), np.zeros(2)), lambda *_: noise)
    assert (refit.heads[1].logits(noise).argmax(axis=1) == labels).mean() > 0.95
    assert (refit.validation_logits[0].argmax(axis=1) == labels).mean() < 0.7


def test_a_class_with_one_validation_row_is_refused():
    with pytest.raises(InputError, match="at least two of every class"):
        SELF().check(evidence_of(np.array([0, 0, 1])))
