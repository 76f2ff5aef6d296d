"""A model's outputs in evaluation mode, in the order of the rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn

from trainers.data.tokens import Tokens
from trainers.errors import TrainingError
from trainers.training.distributed import ProcessGroup

if TYPE_CHECKING:  # benchmarks/training.py runs this module without pydantic
    from trainers.training.recipe import Recipe

SHARD_ROWS = 2048
BATCH_TOKENS = {"cpu": 2048, "cuda": 16_384}  # with padding. On a CPU, a larger batch falls out of the cache.
CLOSE_CALL = 0.2  # between the two highest logits; bf16 rounding is well below it


def model_inputs(tokens: Tokens, rows: np.ndarray, device: torch.device) -> dict[str, torch.Tensor]:
    """The padded tensors that a model takes for `rows`."""
    return {name: torch.as_tensor(array, device=device) for name, array in tokens.inputs(rows).items()}


def shards(rows: int) -> list[np.ndarray]:
    """Runs of consecutive rows. They do not depend on the number of workers, so no output does."""
    return np.split(np.arange(rows), range(SHARD_ROWS, rows, SHARD_ROWS))


def length_batches(lengths: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
    """Rows of similar length, which need little padding. The longest come first, so a lack of memory shows at once."""
    order, start = np.argsort(-lengths, kind="stable"), 0
    while start < len(order):
        size = max(1, tokens // max(int(lengths[order[start]]), 8))
        yield order[start : start + size]
        start += size


@torch.no_grad()
def infer(
    model: nn.Module,
    tokens: Tokens,
    rows: np.ndarray,
    recipe: "Recipe",
    process_group: ProcessGroup,
    exact: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Logits and embeddings of `rows`, computed by this worker alone. `exact` is fp32, whatever the recipe."""
    model.to(process_group.device).eval()
    order = np.argsort(tokens.lengths[rows], kind="stable")  # rows of similar length need little padding
    size = max(1, 2 * max(recipe.batch_size, 16) // process_group.parts)
    with process_group.autocast(not exact and process_group.uses_bf16(recipe.precision)):
        outputs = [
            model(model_inputs(tokens, rows[order[start : start + size]], process_group.device))
            for start in range(0, len(rows), size)
        ]
    restore = np.argsort(order)
    logits, embeddings = (torch.cat(part).float().cpu().numpy()[restore] for part in zip(*outputs, strict=True))
    return logits, embeddings


def predict(model: nn.Module, tokens: Tokens, recipe: "Recipe", process_group: ProcessGroup) -> np.ndarray:
    """Logits of every row, once each. The workers share the work, and each gets the whole result."""
    parts = shards(len(tokens))
    mine = [
        _predict_shard(model, tokens, rows, recipe, process_group)
        for rows in parts[process_group.rank :: process_group.size]
    ]
    return join_shards(mine, process_group)


def _predict_shard(
    model: nn.Module, tokens: Tokens, rows: np.ndarray, recipe: "Recipe", process_group: ProcessGroup
) -> np.ndarray:
    """One shard's logits.

    Close calls are decided in fp32, so that an exported model gives the predictions that were reported.
    """
    logits = infer(model, tokens, rows, recipe, process_group)[0]
    close = np.ptp(np.sort(logits, axis=1)[:, -2:], axis=1) < CLOSE_CALL
    if close.any() and process_group.uses_bf16(recipe.precision):
        logits[close] = infer(model, tokens, rows[close], recipe, process_group, exact=True)[0]
    return logits


def join_shards(mine: list[np.ndarray], process_group: ProcessGroup) -> np.ndarray:
    """Joins the workers' logits in row order, where worker r holds shards r, r + size, …"""
    by_worker = process_group.gather(mine)
    logits = np.concatenate(
        [by_worker[i % process_group.size][i // process_group.size] for i in range(sum(map(len, by_worker)))]
    )
    if not np.isfinite(logits).all():
        raise TrainingError("the trained model's outputs are NaN. Lower lr.")
    return logits
