"""Learning from Failure: a twin network is pushed toward easy rows, and the model toward those that the twin fails.

As in the authors' code, difficulty is a moving average of each row's loss, scaled by the largest in its class.
The twin's loss is the paper's; the code's has q times its gradient.
"""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from trainers.methods.base import Method

if TYPE_CHECKING:
    from torch import Tensor

    from trainers.training.batch import Batch

DECAY = 0.7  # the weight of the past in the moving averages


class LfF(Method):
    name = "lff"
    citation = "Nam et al. (2020), Learning from Failure"
    summary = "puts more weight on the rows that a deliberately biased model gets wrong"
    twin = True

    q: float = Field(default=0.7, gt=0, le=1)  # of the generalised cross-entropy; more makes the twin more biased

    def loss(self, batch: "Batch") -> "Tensor":
        biased, own = _difficulty(batch, "twin", batch.twin_losses), _difficulty(batch, "model", batch.losses)
        weights = batch.tensor(biased / (biased + own + 1e-8)).float()
        generalised = (1 - (-self.q * batch.twin_losses).exp()) / self.q  # (1 - p^q) / q
        return (weights * batch.losses).mean() + generalised.mean()


def _difficulty(batch: "Batch", network: str, losses: "Tensor") -> np.ndarray:
    labels, new = batch.training.labels, losses.detach().cpu().numpy()
    if network not in batch.state:
        batch.state[network] = np.full(len(labels), -1.0)  # until a row's first visit
    averages = batch.state[network]
    averages[batch.rows] = np.where(averages[batch.rows] < 0, new, DECAY * averages[batch.rows] + (1 - DECAY) * new)
    largest = np.full(labels.max() + 1, 1e-12)
    np.maximum.at(largest, labels, averages)
    return np.asarray(averages[batch.rows] / largest[labels[batch.rows]])
