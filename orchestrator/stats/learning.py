"""Whether a training learnt anything, and whether it had finished learning. It reads no test row."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detection.wilson import Z_95
from orchestrator.stats.significance import mcnemar
from orchestrator.wording import LEVEL
from trainers.metrics.truth import GroundTruth

LEAST_FALL = 0.03  # of the loss, from the first fifth of a training to the last
LEAST_SKILL = 0.1  # of the way from guessing to every row right
LEAST_RISE = 0.02  # of validation accuracy


class Rise(NamedTuple):
    """Validation accuracy after an earlier epoch and after the last. Epochs are counted from 1."""

    earlier_epoch: int
    earlier: float
    last_epoch: int
    last: float


def gives_one_class(predictions: np.ndarray, validation: GroundTruth) -> bool:
    return bool(np.ptp(predictions) == 0 and np.ptp(validation.labels) > 0)


def loss_never_fell(losses: Sequence[float], predictions: np.ndarray, validation: GroundTruth) -> bool:
    """A flat loss counts only in a model that guesses: a model may start well, and some methods' losses rise."""
    fifth = math.ceil(len(losses) / 5)
    if len(losses) < 2 or np.mean(losses[-fifth:]) < np.mean(losses[:fifth]) - LEAST_FALL * abs(
        np.mean(losses[:fifth])
    ):
        return False
    classes = [predictions[validation.labels == label] == label for label in np.unique(validation.labels)]
    chance = 1 / len(classes)
    luck = Z_95 * chance * math.sqrt(sum(chance * (1 - chance) / len(rows) for rows in classes))
    return bool(np.mean([rows.mean() for rows in classes]) < chance + max(luck, LEAST_SKILL * (1 - chance)))


def final_rise(predictions: np.ndarray, validation: GroundTruth) -> Rise | None:
    """The rise over the last quarter of the epochs, if it is clear and ends at the peak. `predictions`: (epochs, rows).

    The very last epoch of many says little, since a decaying rate is near 0 by then.
    """
    right = predictions == validation.labels
    accuracy, earlier = right.mean(axis=1), len(right) - 1 - max(1, len(right) // 4)
    if earlier < 0 or accuracy[-1] < accuracy.max() or accuracy[-1] - accuracy[: earlier + 1].max() < LEAST_RISE:
        return None
    if mcnemar(right[-1], right[earlier], validation.clusters) >= LEVEL:
        return None
    return Rise(earlier + 1, float(accuracy[earlier]), len(right), float(accuracy[-1]))
