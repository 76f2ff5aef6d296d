"""An exact test of two models on the same rows, and Holm's correction."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, special

_SMALLEST_P = 1e-12  # below it, the Fourier transform's rounding would show


def sign_flip_test(leads: np.ndarray) -> float:
    """The exact two-sided p-value, if each cluster's lead could as well have gone to the other model.

    A lead is the rows that one model gets right less those that the other does. With a row for a cluster, this is
    McNemar's exact test.
    """
    leads = leads[leads != 0].astype(np.int64)
    if not leads.sum():
        return 1.0
    sizes, counts = np.unique(np.abs(leads), return_counts=True)
    if len(sizes) == 1:
        return min(1.0, 2 * float(special.bdtr(min((leads > 0).sum(), (leads < 0).sum()), len(leads), 0.5)))
    # The distribution of the leads that go to one model is a convolution, and so a product of transforms.
    total = int(sizes @ counts)
    length = fft.next_fast_len(total + 1, real=True)
    angles = np.pi * np.arange(length // 2 + 1) / length
    transform = np.exp(-1j * total * angles)
    for size, count in zip(sizes, counts, strict=True):
        transform *= np.cos(size * angles) ** count
    fewer = (total - abs(int(leads.sum()))) // 2
    return float(np.clip(2 * fft.irfft(transform, length)[: fewer + 1].sum(), _SMALLEST_P, 1))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction. An undefined test is not counted."""
    ranked = sorted((p, i) for i, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    largest = 0.0
    for rank, (p, i) in enumerate(ranked):
        adjusted[i] = largest = max(largest, min(1.0, (len(ranked) - rank) * p))
    return adjusted
