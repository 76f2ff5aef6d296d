"""Cross-Risk Minimization (Pezeshki et al., 2024), which finds groups for other methods.

Two twins each learn a random half of the training rows, and imitate each other's confident mistakes. So both come to
rely on shortcuts, and the rows that they get wrong are those that the shortcuts fail. Departures from the paper:

- There is one recipe, where the paper takes the one of many that flips the most labels.
- The twins train whatever `model.tune` trains, in the one loop, so with its schedule and clipping.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from detection.slices.rules import class_name
from trainers.data.grouping import Grouping

if TYPE_CHECKING:
    from torch import Tensor

    from trainers.training.batch import Batch


def held_in_by_first(rows: int, seed: int) -> np.ndarray:
    """A mask of the rows that the first twin learns. The second learns the others."""
    return np.random.default_rng([seed, 2**31, 1]).random(rows) < 0.5


def flip_chances(probabilities: np.ndarray) -> np.ndarray:
    """For each row, from 0 where the held-out twin guesses to 1 where it is certain."""
    classes = probabilities.shape[1]
    return np.asarray((probabilities.max(axis=1) - 1 / classes) * classes / (classes - 1))


class TwinLoss:
    """The twins' loss. It also flips the working labels, for the steps that follow."""

    def __init__(self, by_first: np.ndarray) -> None:
        self._by_first = by_first

    def __call__(self, batch: "Batch") -> "Tensor":
        from trainers.training.batch import Pass, cross_entropy

        if "labels" not in batch.state:
            batch.state["labels"] = batch.training.labels.copy()
        working, by_first = batch.state["labels"], batch.tensor(self._by_first[batch.rows])[:, None]
        first, second = batch.logits, batch.training.forward(Pass(batch.rows, twin=True))[0]
        held_in, held_out = first.where(by_first, second), second.where(by_first, first)

        labels = working[batch.rows]
        losses = cross_entropy(held_in, batch.tensor(labels).long())
        loss = losses @ batch.tensor(1 / np.bincount(labels)[labels]).float()  # the sum of the classes' means

        probabilities = held_out.detach().softmax(dim=1).cpu().numpy()
        flips = batch.rng.random(len(labels)) < flip_chances(probabilities)
        working[batch.rows[flips]] = probabilities.argmax(axis=1)[flips]
        return loss


def twins_classes(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The class that the twins give each row: its label if both are right, and else the surest wrong answer.

    `logits` is (twins, rows, classes).
    """
    answers, confidence = logits.argmax(axis=2), softmax(logits, axis=2).max(axis=2)
    twin = (confidence * (answers != labels)).argmax(axis=0)
    return np.asarray(answers[twin, np.arange(len(labels))])


def xrm_grouping(logits: np.ndarray, labels: np.ndarray, classes: Sequence[str], training_rows: int) -> Grouping:
    """Two groups for each class: the rows that both twins get right, and the others. A group may be empty."""
    given = twins_classes(logits, labels)
    return Grouping(
        names=[f"{class_name(name)}, {side}" for name in classes for side in ("both twins right", "a twin wrong")],
        groups=2 * labels + (given != labels),
        attributes=given,
        training_rows=training_rows,
    )
