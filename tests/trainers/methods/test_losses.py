"""Each method's loss, on logits that are given, against a hand calculation."""

from math import e, exp, log

import numpy as np
import pytest
import torch

from trainers.data.tokens import tokenize
from trainers.methods import METHODS
from trainers.models.building import load_tokenizer
from trainers.training.batch import Batch, Training
from trainers.training.objective import Objective


def logits_with(losses, labels):
    """Two-class logits whose cross-entropies are `losses`."""
    p = np.exp(-np.array(losses, dtype=float))
    return torch.tensor(np.log(np.where(np.array(labels)[:, None] == [0, 1], p[:, None], 1 - p[:, None]))).float()


def batch_of(logits, labels, rows=None, groups=None, state=None, twin=None, mixed=None, tokens=None):
    rows = np.arange(len(logits)) if rows is None else np.array(rows)

    def forward(request):
        return twin if request.twin else logits if request.partners is None else mixed(request), None

    objective = Objective(np.ones(len(labels)), np.ones(len(labels)), None if groups is None else np.array(groups))
    training = Training(objective, tokens, np.array(labels), forward, state={} if state is None else state)
    return Batch(rows, np.random.default_rng(0), training)


def of_losses(losses, labels=None, **rest):
    labels = labels or [0] * len(losses)
    return batch_of(logits_with(losses, [labels[row] for row in rest.get("rows", range(len(losses)))]), labels, **rest)


def test_erm_is_the_mean():
    assert METHODS["erm"]().loss(of_losses([1, 2, 6])).item() == pytest.approx(3)


def test_group_dro_updates_q_before_it_weights_and_counts_an_absent_group_as_zero():
    method, state = METHODS["group_dro"](step_size=0.5), {}
    data = {"labels": [0] * 4, "groups": [0, 0, 1, 2], "state": state}
    first = method.loss(of_losses([1, 3, 4], rows=[0, 1, 2], **data))  # group losses 2, 4 and 0
    assert first.item() == pytest.approx((2 * e + 4 * e**2) / (e + e**2 + 1))
    second = method.loss(of_losses([2], rows=[3], **data))
    assert second.item() == pytest.approx(2 * e / (e + e**2 + e))


def test_group_dros_adjustment_favours_small_groups_and_q_takes_no_gradient():
    logits = logits_with([1] * 5, [0] * 5).requires_grad_()
    batch = batch_of(logits, [0] * 5, groups=[0, 0, 0, 0, 1])
    loss = METHODS["group_dro"](step_size=1, adjustment=2).loss(batch)
    small = e**2 / (e + e**2)  # C / √n is 1 and 2
    assert torch.autograd.grad(loss, batch.losses)[0].tolist() == pytest.approx([(1 - small) / 4] * 4 + [small])


@pytest.mark.parametrize(("alpha", "expected"), [(0.5, (5 + 4 + 3 / 2) / 2.5), (0.4, 4.5), (0.1, 5), (1, 3)])
def test_cvar_is_the_mean_of_the_worst_share(alpha, expected):
    assert METHODS["cvar_dro"](alpha=alpha).loss(of_losses([2, 5, 1, 4, 3])).item() == pytest.approx(expected)


def test_spectral_decoupling_adds_half_the_penalty_on_the_squared_logits():
    loss = METHODS["spectral_decoupling"](penalty=0.1).loss(batch_of(torch.tensor([[3.0, 3], [1, 1]]), [0, 1]))
    assert loss.item() == pytest.approx(log(2) + 0.05 * (18 + 2) / 2)


def test_lff_weights_by_moving_averages_scaled_within_the_class():
    method, labels, state = METHODS["lff"](q=0.5), [0, 0, 1], {}
    first = method.loss(of_losses([2, 1, 3], labels, state=state, twin=logits_with([1, 4, 2], labels)))
    weights = [0.25 / (0.25 + 1), 1 / (1 + 0.5), 1 / (1 + 1)]
    generalised = np.mean([2 * (1 - exp(-loss / 2)) for loss in (1, 4, 2)])
    assert first.item() == pytest.approx(np.dot(weights, [2, 1, 3]) / 3 + generalised)

    second = method.loss(of_losses([0.5], labels, rows=[0], state=state, twin=logits_with([2], [0])))
    biased = (0.7 * 1 + 0.3 * 2) / 4  # the model's own average, 1.55, is still its class's largest
    assert second.item() == pytest.approx(0.5 * biased / (biased + 1) + 2 * (1 - exp(-1)))


def test_predict_interpolate_descends_only_the_worst_set():
    batch = of_losses([5, 1, 4, 2], groups=[0, 0, 1, 3])
    assert METHODS["predict_interpolate"]().loss(batch).item() == pytest.approx(4)


def test_ssa_accepts_confident_pseudo_labels_only_up_to_the_smallest_groups_size():
    # One class. Rows 0 to 2 are labelled: attribute 0 twice and attribute 1 once.
    targets = np.array([0, 0, 1, -1, -1, -1, -1, -1])
    confidence = np.array([0.8, 0.8, 0.5, 0.99, 0.97, 0.98, 0.96, 0.9])
    logits = logits_with(-np.log(confidence), [0, 0, 1, 0, 0, 1, 1, 1])
    loss = METHODS["ssa"]().first_loss(batch_of(logits, targets, groups=[0] * 8))
    # Attribute 1 reaches 1 + 2 rows, without the 0.9. That leaves room for one more of attribute 0: the 0.99.
    assert loss.item() == pytest.approx(-log(0.8 * 0.8 * 0.5) / 3 - log(0.99 * 0.98 * 0.96) / 5)


@pytest.mark.parametrize("signal", [True, False])
def test_q_diversitys_assigner_loss(signal):
    method = METHODS["q_diversity"](label_balance=2, minority_share=0.25, predictor_signal=signal)
    scores, losses = torch.tensor([0.9, 0.6, 0.4, 0.1]).logit(), torch.tensor([2.0, 4, 2, 1])
    divergence = 0.75 * log(0.75 / 0.5) + 0.25 * log(0.25 / 0.5)  # of either side
    missed = -log(0.6) - log(0.1 * 0.6 * 0.9) / 3  # the second row belongs in the minority, and the others do not
    loss = method.assigner_loss(scores, losses, torch.tensor([0, 0, 1, 1]), torch.tensor([0.5, 0.5]))
    assert loss.item() == pytest.approx(signal * missed + 2 * 2 * divergence, abs=1e-4)


def test_q_diversitys_assigner_learns_the_high_loss_rows_from_words_and_labels(tiny):
    method, state, labels = METHODS["q_diversity"](minority_share=0.13), {}, [0, 1] * 16
    hard = np.arange(32) < 4
    texts = ["so good" if cue else "good" for cue in np.array(labels) ^ hard]  # says nothing without the label
    tokens = tokenize(load_tokenizer(tiny), [texts], 8)
    for _ in range(100):
        minority = method.modelling_round(of_losses(np.where(hard, 2, 0.1), labels, state=state, tokens=tokens))
    assert minority.tolist() == hard.tolist()

    state["assigner"].neg_()
    del state["recent"]
    minority = method.modelling_round(of_losses(np.ones(32), labels, state=state, tokens=tokens))
    assert minority.tolist() == hard.tolist()  # by the mean of its past weights


def test_q_diversity_mixes_every_row_with_a_minority_row_of_any_batch_which_outweighs_a_majority_one():
    labels, requests, state = [0, 1] * 64, [], {}

    def mixed(request):
        requests.append(request)
        return logits_with([log(4)] * 64, [0] * 64)  # a loss of log 4 for class 0, and log 4/3 for class 1

    def step(rows, minority):
        batch = of_losses(np.where(minority, 3, 1), labels, rows=rows, mixed=mixed, state=state)
        return METHODS["q_diversity"](mix_weight=0.25, step_size=0).predicting_round(batch, minority)

    step(range(64, 128), np.arange(64) == 1)  # row 65, of class 1
    minority = np.isin(np.arange(64), range(0, 16, 2))  # all of class 0
    loss = step(range(64), minority)

    _, _, partners, shares = requests[-1]
    assert set(partners) <= {65, *range(0, 16, 2)}
    assert 20 < (partners == 65).sum() < 44
    assert shares[~minority].max() <= 0.5 < shares[minority].max()
    by_class = np.array([log(4), log(4 / 3)])
    losses = shares * by_class[labels[:64]] + (1 - shares) * by_class[partners % 2]
    heavier = np.where(shares >= 0.5, labels[:64], partners % 2)  # always a minority row
    minorities = 0.75 * 3 + 0.25 * losses[heavier == 0].mean() + losses[heavier == 1].mean()
    assert loss.item() == pytest.approx((1 + 1 + minorities) / 4)


@pytest.mark.parametrize(("mixing", "minority", "expected"), [(False, [1, 0, 0], (3 + 1 + 2) / 4), (True, [0] * 3, 1)])
def test_q_diversity_without_mixing_or_a_minority_is_group_dro(mixing, minority, expected):
    method = METHODS["q_diversity"](mixing=mixing, step_size=0)
    loss = method.predicting_round(of_losses([3, 1, 2], [0, 0, 1]), np.array(minority, dtype=bool))
    assert loss.item() == pytest.approx(expected)
