"""The ways to train a model that `init` chooses among. docs/init.md has the measurements behind the rules."""

import math
from typing import NamedTuple

import numpy as np

from trainers.models.tune import Tune

TINY, SMALL, BASE = (
    "google/bert_uncased_L-2_H-128_A-2",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-uncased",
)
SMALL_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL = "FacebookAI/xlm-roberta-base"

WARMUP = 0.1
LEAST_STEPS, STEPS_A_CLASS = 400, 30  # before which a whole model with a new head has learnt little
LEAST_TOP_STEPS = 300
LEAST_HEAD_STEPS = 600
MOST_EPOCHS = 20
MANY_CLASSES = 20  # are topics or intents as a rule, which a sentence embedding tells apart
FEW_TOKENS = 150_000  # in the training rows, up to which a second trained layer costs little
MOST_STORED_TOKENS = 5e6  # whose states take 8 GB


class Shape(NamedTuple):
    """What the rules know of the training rows."""

    rows: int
    classes: int
    tokens: float  # in all
    pairs: bool


class Setup(NamedTuple):
    """How a model is trained."""

    tune: Tune
    lr: str
    epochs: int
    batch_size: int = 32
    warmup: float = WARMUP
    pooling: str | None = None
    reason: str = ""  # for a `tune` other than all
    most_tokens: float = 0  # over all epochs, for a CPU to finish the whole grid within about an hour


def laptop_model(shape: Shape) -> str:
    """For English. Past a size, the stored states of a larger model would fill the disk."""
    return SMALL if shape.tokens <= MOST_STORED_TOKENS or _needs_only_a_head(shape) else TINY


def suited_setup(model: str, shape: Shape, gpu: bool) -> Setup:
    steps = max(LEAST_STEPS, STEPS_A_CLASS * shape.classes)
    if model == TINY:
        lr = "1e-3" if steps > LEAST_STEPS else "5e-4"  # or the rare classes lag
        return Setup(Tune(), lr, _epochs(shape, steps), warmup=0, most_tokens=5e6)
    if model == SMALL and not gpu:
        return _frozen_in_part(shape)
    if model == SMALL_MULTILINGUAL:  # a language that it has seen little of needs new word embeddings
        return Setup(Tune(), "1e-4", _epochs(shape, steps))
    return Setup(Tune(), "2e-5", _epochs(shape, steps, least=3 if gpu else 2))


def _frozen_in_part(shape: Shape) -> Setup:
    if _needs_only_a_head(shape):
        epochs = _epochs(shape, LEAST_HEAD_STEPS, batch_size=128, least=10, most=100)
        reason = "since a sentence embedding tells many classes apart, and a training takes seconds"
        return Setup(Tune("head"), "1e-2", epochs, batch_size=128, reason=reason, most_tokens=math.inf)
    # The stock head reads the first token alone, so the last layer costs a fraction of any other.
    epochs = _epochs(shape, max(LEAST_TOP_STEPS, STEPS_A_CLASS * shape.classes))
    if shape.pairs:
        reason = "since comparing two texts takes several"
        return Setup(Tune("top", 4), "2e-4", epochs, pooling="stock", reason=reason, most_tokens=7e5)
    if shape.tokens <= FEW_TOKENS:
        reason = "since there is little text"
        return Setup(Tune("top", 2), "5e-4", epochs, pooling="stock", reason=reason, most_tokens=2e6)
    reason = "which takes a third of the time of two layers"
    return Setup(Tune("top", 1), "1e-3", epochs, pooling="stock", reason=reason, most_tokens=7e6)


def _needs_only_a_head(shape: Shape) -> bool:
    return shape.classes >= MANY_CLASSES and not shape.pairs


def _epochs(shape: Shape, steps: int, batch_size: int = 32, least: int = 2, most: int = MOST_EPOCHS) -> int:
    return int(np.clip(math.ceil(steps * batch_size / shape.rows), least, most))
