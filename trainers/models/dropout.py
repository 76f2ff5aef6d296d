"""Faster dropout for CPUs, where torch's own calls its generator once for each unit."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch

_LEVELS = 2**16  # a unit takes 16 random bits, so the rate is rounded to a multiple of 1 / 65,536


def drop(values: torch.Tensor, module: torch.nn.Dropout | None) -> torch.Tensor:
    """Applies dropout, in place of `module(values)`."""
    mask = draw_mask(values.shape, values.dtype, module)
    return values if mask is None else values * mask


def draw_mask(shape: Sequence[int], dtype: torch.dtype, module: torch.nn.Dropout | None) -> torch.Tensor | None:
    """What dropout multiplies by, or None if it is off.

    Torch's generator seeds the mask, so its state still decides every draw.
    """
    dropped = min(round(module.p * _LEVELS), _LEVELS - 1) if module and module.training else 0
    if not dropped:
        return None
    units, scale = math.prod(shape), _LEVELS / (_LEVELS - dropped)
    draws = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-units // 4)).view(np.uint16)[:units]
    if dtype.itemsize != 2:
        return torch.from_numpy((draws >= dropped).view(np.uint8)).view(*shape).to(dtype).mul_(scale)
    # Writing the scale's bits over the draws saves a new array and a pass over it.
    np.multiply(draws >= dropped, _bits(scale, dtype), out=draws)
    return torch.from_numpy(draws).view(dtype).view(*shape)


@cache
def _bits(value: float, dtype: torch.dtype) -> np.uint16:
    return np.uint16(torch.tensor(value, dtype=dtype).view(torch.uint16).item())
