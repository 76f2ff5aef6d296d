"""Rearranges a batch, which comes padded at its ends, for mixup and for the heads that read it."""

from collections.abc import Callable

import torch
from torch import Tensor

from trainers.models.pooling import Pooling

Inputs = dict[str, Tensor]  # each (rows, length), but `mix_shares`, (rows,), and `states`, which end in a width


def ends_aligned(inputs: Inputs, pad_left: bool) -> Inputs:
    """Moves rows to the right: each to the end of the row that it is mixed with or, with `pad_left`, of the batch."""
    mask = inputs["attention_mask"]
    own, theirs = mask.sum(dim=1), inputs.get("mix_mask", mask).sum(dim=1)
    end = mask.shape[1] if pad_left else torch.maximum(own, theirs)
    rows, columns = (
        torch.arange(len(mask), device=mask.device)[:, None],
        torch.arange(mask.shape[1], device=mask.device),
    )

    def moved(name: str, tensor: Tensor) -> Tensor:
        shift = end - (theirs if name.startswith("mix_") else own)
        return tensor[rows, (columns - shift[:, None]) % len(columns)] if tensor.ndim > 1 else tensor

    return {name: moved(name, tensor) for name, tensor in inputs.items()}


def mixed(inputs: Inputs, embed: Callable[[Tensor], Tensor]) -> Inputs:
    """The rows of `mix_ids` make up `mix_shares` of each row's word embeddings or, if it has them, of its states."""
    rest = dict(inputs)
    partners, shares = rest.pop("mix_ids"), rest.pop("mix_shares")
    rest["attention_mask"] = rest["attention_mask"] | rest.pop("mix_mask")
    if "states" in rest:
        name, own, theirs = "states", rest.pop("states"), rest.pop("mix_states")
    else:
        name, (own, theirs) = "inputs_embeds", embed(torch.stack([rest.pop("input_ids"), partners]))
    return {name: torch.lerp(own, theirs, shares.view(-1, *[1] * (own.ndim - 1))), **rest}


def pooled(states: Tensor, mask: Tensor, pooling: Pooling) -> Tensor:
    """Sums up each row's states at the places that `mask` marks: (rows, length, width) to (rows, width)."""
    if pooling == "first":
        return states[:, 0]
    if pooling == "last":
        last = (mask * torch.arange(mask.shape[1], device=mask.device)).argmax(dim=1)
        return states[torch.arange(len(states), device=states.device), last]
    if pooling == "max":
        return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(dim=1)
    return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
