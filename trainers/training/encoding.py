"""Runs a model's frozen layers over rows, once, so that no training has to."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from trainers.data.states import EncodedTokens, StatesFile, vector_counts, with_states
from trainers.data.tokens import Tokens
from trainers.errors import TrainingError
from trainers.models.classifiers import Classifier
from trainers.training.inference import BATCH_TOKENS, length_batches, model_inputs

FILE_VECTORS = 16_384  # about so many are in memory at a time


def encode(
    model: Classifier, tokens: Tokens, rows: np.ndarray, device: torch.device
) -> Iterator[tuple[int, np.ndarray]]:
    """For one run of `rows` after another: their number, and their states end to end, (vectors, width).

    It computes in fp32 and without dropout, as an exported model does.
    """
    model.to(device).eval()
    counts = vector_counts(tokens.lengths[rows], model.tune.mode == "top")
    run_of_row = (np.cumsum(counts) - counts) // FILE_VECTORS
    for run in np.split(rows, np.flatnonzero(np.diff(run_of_row)) + 1):
        by_row: dict[int, np.ndarray] = {}
        for places in length_batches(tokens.lengths[run], BATCH_TOKENS[device.type]):
            with torch.no_grad():
                states = model.frozen_states(model_inputs(tokens, run[places], device)).cpu().numpy()
            for place, own in zip(places, states, strict=True):
                by_row[place] = (own[: max(1, tokens.lengths[run[place]])] if own.ndim == 2 else own[None]).copy()
        vectors = np.concatenate([by_row[place] for place in range(len(run))])
        if not np.isfinite(vectors).all():
            raise TrainingError("the outputs of the model's frozen layers are NaN.")
        yield len(run), vectors


def encoded_in(folder: Path, model: Classifier, tokens: Tokens, device: torch.device) -> EncodedTokens:
    """All the rows with their states, which it writes to `folder`."""
    files = []
    for number, (rows, vectors) in enumerate(encode(model, tokens, np.arange(len(tokens)), device)):
        np.save(path := folder / f"{number}.npy", vectors)
        files.append(StatesFile.at(path, rows))
    return with_states(tokens, files, model.tune.mode == "top")
