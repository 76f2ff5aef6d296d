import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

from trainers.data.tokens import Tokens, tokenize
from trainers.errors import TrainingError
from trainers.models.building import build_classifier, load_tokenizer
from trainers.training.distributed import ProcessGroup
from trainers.training.inference import infer, join_shards, predict
from trainers.training.loop import TrainingTask, train
from trainers.training.objective import Objective
from trainers.training.recipe import Recipe

TEXTS = [f"{'very ' * (row % 5)}{'good' if row % 2 else 'bad'} film number {row}" for row in range(12)]
LABELS = np.arange(12) % 2
UNIFORM = Objective.uniform(12)


@pytest.fixture(scope="module")
def tokens(tiny):
    return tokenize(load_tokenizer(tiny), [TEXTS], 32)


def fit(tiny, tokens, objective=UNIFORM, seed=0, **recipe):
    model = build_classifier(tiny, 2, seed)
    recipe = Recipe(**{"precision": "fp32", "epochs": 1, **recipe})
    task = TrainingTask(tokens=tokens, labels=LABELS, objective=objective, recipe=recipe, seed=seed)
    return model, list(train(model, task, ProcessGroup()))


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_the_loop_equals_a_textbook_one_on_the_stock_model(tiny, tokens, optimizer):
    ours, _ = fit(tiny, tokens, optimizer=optimizer, lr=1e-3, epochs=3, batch_size=12)

    torch.manual_seed(0)
    theirs = AutoModelForSequenceClassification.from_pretrained(tiny.folder, num_labels=2).eval()
    inputs = load_tokenizer(tiny)(TEXTS, padding=True, return_tensors="pt")
    if optimizer == "adamw":
        stepper = torch.optim.AdamW(theirs.parameters(), lr=1e-3, weight_decay=0)
        schedule = get_linear_schedule_with_warmup(stepper, 0, 3)
    else:
        stepper = torch.optim.SGD(theirs.parameters(), lr=1e-3, momentum=0.9)
    before = theirs(**inputs).logits.detach()
    for _ in range(3):
        theirs(**inputs, labels=torch.tensor(LABELS)).loss.backward()
        if optimizer == "adamw":
            torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        stepper.step()
        stepper.zero_grad()
        if optimizer == "adamw":
            schedule.step()

    after = theirs(**inputs).logits.detach()
    assert (after - before).abs().max() > 1e-3
    np.testing.assert_allclose(predict(ours, tokens, Recipe(precision="fp32"), ProcessGroup()), after, atol=2e-5)


def test_the_model_meets_each_error_lambda_up_times_an_epoch(tiny, tokens):
    seen = []

    class Watched(Tokens):
        def batch(self, rows):
            seen.extend(rows.tolist())
            return super().batch(rows)

    copies = np.where(np.isin(np.arange(12), [2, 5, 9]), 4.0, 1.0)
    watched = Watched(tokens.ids, tokens.types, tokens.lengths, tokens.pad_id)
    fit(tiny, watched, Objective(copies, np.ones(12)), epochs=2, batch_size=5)
    first, second = seen[:21], seen[21:]
    assert np.bincount(first).tolist() == np.bincount(second).tolist() == copies.tolist()
    assert first != second


def test_copies_and_loss_weights_give_the_same_full_batch_step(tiny, tokens):
    raised, plain = np.where(np.arange(12) < 3, 3.0, 1.0), np.ones(12)
    objectives = (Objective(raised, plain), Objective(plain, raised), UNIFORM)
    copied, weighted, uniform = (
        fit(tiny, tokens, each, optimizer="sgd", lr=0.1, batch_size=64)[0].network.classifier.weight
        for each in objectives
    )
    torch.testing.assert_close(copied, weighted)
    assert not torch.allclose(copied, uniform, atol=1e-4)


def test_fractional_epochs_stop_midway_and_the_rate_decays_over_them(tiny, tokens):
    _, reports = fit(tiny, tokens, epochs=1.25, batch_size=3, lr=1e-4)
    assert [report.step for report in reports if report.epoch_ended] == [4, 5]
    assert [report.lr for report in reports] == pytest.approx([1e-4, 8e-5, 6e-5, 4e-5, 2e-5])


def test_a_seed_decides_the_training_dropout_included(tiny, tokens):
    noisy = type(tiny)(tiny.settings.model_copy(update={"dropout": 0.2}), tiny.folder, tiny.fingerprint)
    first, again, other = ([r.loss for r in fit(noisy, tokens, seed=seed, batch_size=4)[1]] for seed in (1, 1, 2))
    assert first == again != other
    assert first != [report.loss for report in fit(tiny, tokens, seed=1, batch_size=4)[1]]


def test_bf16_trains_close_to_fp32(tiny, tokens):
    low, full = ([r.loss for r in fit(tiny, tokens, precision=each, batch_size=4)[1]] for each in ("bf16", "fp32"))
    assert low != full
    assert low == pytest.approx(full, abs=0.02)


def test_a_nan_loss_stops_the_training_with_its_cause(tiny, tokens):
    with pytest.raises(TrainingError, match=r"loss became NaN.*Lower lr"):
        fit(tiny, tokens, optimizer="sgd", lr=1e30, batch_size=2)


def test_nan_outputs_after_the_last_step_are_not_scored():
    with pytest.raises(TrainingError, match="NaN"):
        join_shards([np.array([[0.0, np.nan]])], ProcessGroup())


def test_inference_returns_rows_in_the_order_asked_whatever_their_lengths(tiny, tokens):
    model, recipe, rows = build_classifier(tiny, 2, 0), Recipe(precision="fp32"), np.array([4, 0, 9, 3])
    together, _ = infer(model, tokens, rows, recipe, ProcessGroup())
    alone = [infer(model, tokens, np.array([row]), recipe, ProcessGroup())[0][0] for row in rows]
    np.testing.assert_allclose(together, alone, atol=1e-5)
