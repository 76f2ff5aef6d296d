"""From class probabilities to a predicted class."""

from typing import NamedTuple

import numpy as np


class Threshold(NamedTuple):
    positive: int  # a class id
    value: float  # the least probability at which that class is predicted


def decide(probabilities: np.ndarray, threshold: Threshold | None) -> np.ndarray:
    """Class ids: the most probable, or with a threshold, the positive class from there up and else the best other."""
    if threshold is None:
        return np.asarray(probabilities.argmax(axis=1))
    others = np.where(np.arange(probabilities.shape[1]) == threshold.positive, -1, probabilities).argmax(axis=1)
    return np.where(probabilities[:, threshold.positive] >= threshold.value, threshold.positive, others)
