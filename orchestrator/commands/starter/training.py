"""Chooses a model, a recipe and a size of sweep that suit the data and this machine."""

import math
from dataclasses import dataclass

import numpy as np

from orchestrator.commands.starter.language import english_vocabulary, foreign_text, token_counts
from orchestrator.commands.starter.setups import (
    BASE,
    MULTILINGUAL,
    SMALL,
    SMALL_MULTILINGUAL,
    TINY,
    Setup,
    Shape,
    laptop_model,
    suited_setup,
)
from orchestrator.wording import counted
from trainers.data.corpus import Corpus

ENGLISH = (TINY, SMALL, BASE)  # which have the same vocabulary


@dataclass(frozen=True)
class Training:
    """What the sweep file says about the model and the methods."""

    model: str
    max_length: int
    setup: Setup
    gpu: bool
    short: bool  # whether the grids and the costly methods are left out
    refits: bool  # whether validation has the rows that DFR needs


def suited_training(corpus: Corpus, model: str | None, gpu: bool, choices: list[str]) -> Training:
    """`model` is the user's own choice, if there is one."""
    vocabulary = english_vocabulary(TINY) if model in (None, *ENGLISH) else None
    foreign, train = foreign_text(corpus, vocabulary), corpus.splits["train"]
    tokens, rows = token_counts(corpus, english=not foreign), len(train.rows)
    max_length = next((length for length in (64, 128, 256) if np.quantile(tokens, 0.95) <= length), 512)
    shape = Shape(rows, len(corpus.classes), rows * np.minimum(tokens, max_length).mean(), pairs=len(train.texts) > 1)
    if model is None:
        model = (MULTILINGUAL if gpu else SMALL_MULTILINGUAL) if foreign else BASE if gpu else laptop_model(shape)
        reader = f"is multilingual, since an English model cannot read {foreign}," if foreign else "is for English,"
        suited = "so much text on " if model == TINY else ""
        machine = f"a machine {'with' if gpu else 'without'} a GPU"
        choices.append(f"model.name: {model} {reader} and suits {suited}{machine}.")
        if vocabulary is None and not foreign:
            choices[-1] += " Its vocabulary could not be downloaded, so only the text's script was checked."
    elif foreign and model in ENGLISH:
        choices.append(f"model.name: {model} is for English, and cannot read {foreign}. Leave out --model.")

    setup = suited_setup(model, shape, gpu)
    if setup.reason:
        trained = {0: "a linear layer", 1: "the last layer"}.get(setup.tune.size, f"the last {setup.tune.size} layers")
        choices.append(f"model.tune: {setup.tune} trains only {trained}, {setup.reason}. The rest is run once.")
    fitting = (tokens <= max_length).mean()
    choices.append(f"model.max_length: {max_length} tokens, estimated to hold {fitting:.0%} of the texts whole.")
    steps = counted(setup.epochs * math.ceil(rows / setup.batch_size), "step")
    warmup = f", after a warm-up over {setup.warmup:.0%} of them" if setup.warmup else ""
    choices.append(f"train: {setup.epochs} epochs, or {steps}, at lr {setup.lr}{warmup}.")
    short = not gpu and setup.epochs * shape.tokens > setup.most_tokens
    if short:
        choices.append(
            "methods: a short list with no grids, since each training is slow without a GPU. The others are in "
            "comments. `plan` estimates the time, and data.limit.train shortens it."
        )
    held_out = np.bincount(corpus.splits["validation"].truth.labels, minlength=len(corpus.classes))
    return Training(
        model=model,
        max_length=max_length,
        setup=setup,
        gpu=gpu,
        short=bool(short),
        refits=bool(held_out.min() >= 2),
    )
