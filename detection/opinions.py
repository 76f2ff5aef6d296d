"""What several models make of each training row and its label."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax


class Opinions(NamedTuple):
    predicted: np.ndarray  # the class with the highest mean probability
    loss: np.ndarray  # the given label's cross-entropy, averaged over models
    agreement: np.ndarray  # the share of models that give `predicted`


def opinions(logits: np.ndarray, labels: np.ndarray) -> Opinions:
    """`logits` is (models, rows, classes)."""
    logs = log_softmax(logits, axis=2)
    loss = -logs[:, np.arange(len(labels)), labels].mean(axis=0)
    predicted = np.exp(logs).mean(axis=0).argmax(axis=1)
    return Opinions(predicted, loss, (logs.argmax(axis=2) == predicted).mean(axis=0))
