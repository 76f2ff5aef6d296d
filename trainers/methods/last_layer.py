"""The base of methods that keep a trained encoder and fit only its last linear layer anew."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from trainers.methods.base import Evidence, Method
from trainers.training.recipe import Recipe

# The embeddings of a split's rows, or of those in a mask.
Embeddings = Callable[[str, np.ndarray | None], np.ndarray]


class Head(NamedTuple):
    weight: np.ndarray  # (classes, width)
    bias: np.ndarray  # (classes,)

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        return np.asarray(embeddings @ self.weight.T + self.bias)


@dataclass(frozen=True)
class Refit:
    heads: dict[int, Head]  # the checkpoints, by step
    # (checkpoints, rows, classes), from a method that fits on validation rows and so must predict them otherwise
    validation_logits: np.ndarray | None = None


class LastLayerMethod(Method):
    """A method that fits a new last layer on its one first model."""

    fits_on_training_rows: ClassVar[bool] = False

    def stage_names(self) -> tuple[str, ...]:
        return "prepare", "encode", "identify", "infer", "refit", "score"

    def first_model_recipe(self, index: int, identify: Recipe, train: Recipe) -> Recipe:
        return train  # so that ERM's model can serve

    def embedded_splits(self, splits: Sequence[str]) -> list[str]:
        return [split for split in splits if split != "train" or self.fits_on_training_rows]

    def refit(self, evidence: Evidence, head: Head, embeddings: Embeddings) -> Refit:
        raise NotImplementedError
