"""Each family of models and each `tune` on a GPU, held to the CPU's results. Nothing here needs a download or pydantic.

Without a GPU, the CPU stands in for it, on the stock path that a GPU takes.
"""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from tests.checkpointers import AtStep
from trainers.data.tokens import Tokens
from trainers.models.classifiers import PooledClassifier, StockClassifier
from trainers.models.tune import Tune
from trainers.training.batch import weighted_loss
from trainers.training.distributed import ProcessGroup
from trainers.training.encoding import encoded_in
from trainers.training.inference import infer
from trainers.training.loop import TrainingTask, train
from trainers.training.objective import Objective

CPU, GPU = torch.device("cpu"), ProcessGroup.alone().device
FAMILIES = ["bert", "bert with mean pooling", "distilbert", "roberta", "xlm-roberta", "gpt2", "llama"]
TUNES = [Tune(), Tune("head"), Tune("top", 1), Tune("lora", 2)]
ROWS = np.arange(16)
LENGTHS = 3 + ROWS * 7 % 40
TOKENS = Tokens(np.random.default_rng(0).integers(3, 50, LENGTHS.sum()), np.zeros(0, int), LENGTHS, pad_id=1)
LOSSES = {
    "erm": weighted_loss,
    "twin": lambda batch: (batch.losses * batch.twin_losses).mean(),
    "mixup": lambda batch: batch.mixed_losses(batch.rows[::-1], batch.rng.random(len(batch.rows))).mean(),
}


def classifier(family, tune, dropout=0.0):
    kind = family.split()[0]
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 50}
    sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 48}
    config = transformers.AutoConfig.for_model(kind, **sizes, pad_token_id=1, num_labels=3, initializer_range=0.1)
    for name, value in config.to_dict().items():
        if "drop" in name and isinstance(value, float):
            setattr(config, name, dropout)
    torch.manual_seed(0)
    if "pooling" in family:
        model = PooledClassifier(transformers.AutoModel.from_config(config), 3, dropout, "mean")
    else:
        model = StockClassifier(transformers.AutoModelForSequenceClassification.from_config(config))
    model.freeze(tune)
    return model


def recipe(**changed):
    """Stands in for `Recipe`. SGD, since Adam would magnify each device's rounding."""
    settings = {"optimizer": "sgd", "lr": 0.05, "weight_decay": 0.0, "schedule": "linear", "warmup": 0.0}
    settings |= {"clip_norm": 1.0, "batch_size": 8, "precision": "fp32", "steps": lambda rows: 4}
    return SimpleNamespace(**settings | changed)


def weights(model):
    return torch.cat([each.detach().cpu().flatten() for each in model.trained_state().values()]).numpy()


def moved(model, process_group, tokens=TOKENS, loss="erm", checkpointer=None, **changed):
    """How far a training moves each weight of a copy of the model."""
    trained, objective = copy.deepcopy(model), Objective.uniform(len(ROWS))
    task = TrainingTask(
        tokens=tokens,
        labels=ROWS % 3,
        objective=objective,
        recipe=recipe(**changed),
        seed=0,
        loss=LOSSES[loss],
        twin=loss == "twin",
    )
    list(train(trained, task, process_group, checkpointer))
    return weights(trained) - weights(model)


def gap(ours, expected):
    return np.linalg.norm(ours - expected) / np.linalg.norm(expected)


@pytest.fixture
def gpu(monkeypatch):
    """Call it after the CPU has had its turn."""

    def gpu(parts=1):
        if GPU == CPU:
            monkeypatch.setattr("trainers.models.classifiers.packs", lambda *_: False)
        return ProcessGroup(GPU, parts=parts)

    return gpu


@pytest.mark.parametrize("tune", TUNES, ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_gpu_takes_the_steps_of_a_cpu(gpu, tmp_path, family, tune):
    model = classifier(family, tune)
    expected, group = moved(model, ProcessGroup(CPU)), gpu(parts=2)
    tokens = encoded_in(tmp_path, copy.deepcopy(model), TOKENS, group.device) if tune.stores_states else TOKENS
    assert gap(moved(model, group, tokens), expected) < 2e-3


@pytest.mark.parametrize("loss", ["twin", "mixup"])
@pytest.mark.parametrize("tune", [Tune(), Tune("lora", 2)], ids=str)
def test_a_twin_and_mixup_do_too(gpu, tune, loss):
    model = classifier("bert", tune)
    expected = moved(model, ProcessGroup(CPU), loss=loss)
    assert gap(moved(model, gpu(), loss=loss), expected) < 2e-3


@pytest.mark.parametrize("tune", [Tune(), Tune("lora", 2)], ids=str)
@pytest.mark.parametrize("family", ["bert", "distilbert", "llama"])
def test_bf16_stays_near_fp32(gpu, family, tune):
    model = classifier(family, tune)
    expected, (exact, _) = moved(model, ProcessGroup(CPU)), infer(model, TOKENS, ROWS, recipe(), ProcessGroup(CPU))
    assert 1e-4 < gap(moved(model, gpu(), precision="bf16"), expected) < 0.15
    assert 1e-4 < gap(infer(model, TOKENS, ROWS, recipe(precision="bf16"), gpu())[0], exact) < 0.05


@pytest.mark.parametrize("tune", [Tune(), Tune("lora", 2)], ids=str)
def test_a_resumed_training_with_adam_drops_the_same_units(gpu, tune):
    checkpointer, adam = AtStep(2, GPU), {"optimizer": "adamw", "lr": 1e-3}
    model = classifier("bert", tune, dropout=0.2)
    unbroken, resumed = (moved(model, gpu(), checkpointer=checkpointer, **adam) for _ in range(2))
    assert checkpointer.content
    assert gap(resumed, unbroken) < 1e-2 < gap(moved(classifier("bert", tune), gpu(), **adam), unbroken) / 10
