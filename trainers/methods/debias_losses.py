"""The ways in which `debias` keeps a model from learning what a bias model knows. Each is an objective."""

from typing import Literal

import numpy as np
from scipy.special import log_softmax, softmax

from trainers.training.objective import Objective

LossName = Literal["mixed", "poe", "focal", "reweight", "resample", "confidence"]

MOST_COPIES = 100  # of a row, against the median. Above it, a few wrong labels could fill the batches.


def product_of_experts(log_bias: np.ndarray, strength: float) -> Objective:
    """CE(z + strength × log b). `log_bias` is (rows, classes), here and below."""
    plain = np.ones(len(log_bias))
    return Objective(plain, plain, offsets=(strength * log_bias).astype(np.float32))


def focal(log_bias: np.ndarray, labels: np.ndarray, gamma: float) -> Objective:
    """(1 - b_y)^gamma × CE. With a gamma of 1, it is reweighting."""
    return Objective(np.ones(len(labels)), (-np.expm1(_of_label(log_bias, labels))) ** gamma)


def resampling(log_bias: np.ndarray, labels: np.ndarray, strength: float) -> Objective:
    """Draws each row in proportion to b_y^-strength, in an epoch of the usual length."""
    logs = -strength * _of_label(log_bias, labels)
    return Objective(
        len(labels) * softmax(np.minimum(logs, np.median(logs) + np.log(MOST_COPIES))), np.ones(len(labels))
    )


def mixed(log_bias: np.ndarray, labels: np.ndarray, strength: float, resampled: float) -> Objective:
    """Removes a share of the bias by resampling, and what is left in the drawn rows by a product of experts."""
    drawn = resampling(log_bias, labels, strength * resampled)
    offsets = product_of_experts(log_bias, strength * (1 - resampled)).offsets
    return Objective(drawn.copies, drawn.weights, offsets=offsets)


def confidence_regularisation(log_bias: np.ndarray, labels: np.ndarray, teacher_logits: np.ndarray) -> Objective:
    """Soft labels in proportion to teacher^(1 - b_y)."""
    power, plain = -np.expm1(_of_label(log_bias, labels))[:, None], np.ones(len(labels))
    soft = softmax(power * log_softmax(teacher_logits.astype(np.float64), axis=1), axis=1)
    return Objective(plain, plain, soft_labels=soft.astype(np.float32))


def _of_label(log_bias: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.asarray(log_bias[np.arange(len(labels)), labels], dtype=np.float64)
