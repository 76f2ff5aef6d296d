"""What a method's loss is given at each step.

Every worker sees the whole global batch, so a loss is written as for one process. Only the worker's own rows
carry gradients, and these add up to the gradient of that loss.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainers.data.tokens import Tokens
from trainers.training.objective import Objective


class Pass(NamedTuple):
    """A request for a forward pass."""

    rows: np.ndarray
    twin: bool = False
    partners: np.ndarray | None = None  # rows to mix with
    shares: np.ndarray | None = None  # of `rows` in each mixture


@dataclass(frozen=True)
class Training:
    """The parts of a running training that a loss can reach, and that last from step to step."""

    objective: Objective
    tokens: Tokens
    labels: np.ndarray  # (rows,): class ids
    forward: Callable[[Pass], tuple[Tensor, Tensor]]  # gives logits and embeddings
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    state: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """One step's rows. The model's outputs for them are computed when they are first read."""

    rows: np.ndarray  # (batch,): positions among the training rows
    rng: np.random.Generator  # gives the same draws on every worker
    training: Training

    @property
    def state(self) -> dict[str, Any]:
        """The loss's own memory, empty at the first step."""
        return self.training.state

    @cached_property
    def _outputs(self) -> tuple[Tensor, Tensor]:
        return self.training.forward(Pass(self.rows))

    @property
    def logits(self) -> Tensor:
        return self._outputs[0]

    @property
    def embeddings(self) -> Tensor:
        """The input of the last linear layer, without gradients."""
        return self._outputs[1]

    @cached_property
    def labels(self) -> Tensor:
        return self.tensor(self.training.labels[self.rows]).long()

    @cached_property
    def groups(self) -> Tensor:
        """Each row's group id, as the method put it in its objective."""
        if self.training.objective.groups is None:
            raise ValueError("batch.groups needs an objective with groups, from the method's `weigh`.")
        return self.tensor(self.training.objective.groups[self.rows]).long()

    @cached_property
    def weights(self) -> Tensor:
        """Each row's weight in the loss: 1 / batch size, unless the method's objective has others."""
        return self.tensor(self.training.objective.loss_weights(self.rows)).float()

    @cached_property
    def losses(self) -> Tensor:
        """Each row's cross-entropy, with the objective's offsets and soft labels if it has any."""
        offsets, soft = self.training.objective.offsets, self.training.objective.soft_labels
        logits = self.logits if offsets is None else self.logits + self.tensor(offsets[self.rows]).float()
        return cross_entropy(logits, self.labels if soft is None else self.tensor(soft[self.rows]).float())

    @cached_property
    def twin_losses(self) -> Tensor:
        """Each row's cross-entropy under the second network of a method with `twin = True`."""
        return cross_entropy(self.training.forward(Pass(self.rows, twin=True))[0], self.labels)

    def mixed_losses(self, partners: np.ndarray, shares: np.ndarray) -> Tensor:
        """Mixup of word embeddings and labels: `shares` of each row, and the rest of its partner, a training row."""
        logits, _ = self.training.forward(Pass(self.rows, partners=partners, shares=shares))
        own, theirs = (
            cross_entropy(logits, self.tensor(self.training.labels[each]).long()) for each in (self.rows, partners)
        )
        return torch.lerp(theirs, own, self.tensor(shares).float())

    def token_sets(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's token ids, (batch, length), and a mask that leaves out padding and repeats."""
        inputs = self.training.tokens.batch(self.rows)
        ids = np.sort(np.where(inputs["attention_mask"], inputs["input_ids"], -1), axis=1)
        return ids.clip(min=0), np.diff(ids, axis=1, prepend=-1) > 0

    def tensor(self, array: np.ndarray) -> Tensor:
        """The array as a tensor on the model's device."""
        return torch.as_tensor(array, device=self.training.device)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits, labels, reduction="none")


Loss = Callable[[Batch], Tensor]


def weighted_loss(batch: Batch) -> Tensor:
    """The default loss: the rows' cross-entropies under the objective's weights."""
    return batch.losses @ batch.weights
