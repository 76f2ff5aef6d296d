"""The base of methods that keep a trained encoder and fit only its last layer anew."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from trainers.errors import InputError
from trainers.methods.base import Evidence, Method
from trainers.settings import Released
from trainers.training.recipe import Recipe

# The embeddings of a split's rows, or of those in a mask.
Embeddings = Callable[[str, np.ndarray | None], np.ndarray]


class Head(NamedTuple):
    weight: np.ndarray  # (classes, width)
    bias: np.ndarray  # (classes,)

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        return np.asarray(embeddings @ self.weight.T + self.bias)


class Ensemble(NamedTuple):
    """Heads that each score a class by a row's distance from its prototype. `models.prototypes` is its torch module."""

    centre: np.ndarray  # (width,): it and `spread` standardise the embeddings
    spread: np.ndarray
    prototypes: np.ndarray  # (heads, classes, width), of length 1
    scales: np.ndarray  # (heads,)
    sharpness: np.ndarray  # one number. It spreads the probabilities, and changes no row's class.

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        points = directions((embeddings - self.centre) / self.spread)
        total = sum(
            softmax(-scale * distances(points @ prototypes.T), axis=1)
            for prototypes, scale in zip(self.prototypes, self.scales, strict=True)
        )
        return np.asarray(self.sharpness * np.log(total / len(self.scales)))


def directions(vectors: np.ndarray) -> np.ndarray:
    """The same vectors, at length 1."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def distances(cosines: np.ndarray) -> np.ndarray:
    """Those between vectors of length 1."""
    return np.asarray(np.sqrt(np.maximum(2 - 2 * cosines, 0)))


@dataclass(frozen=True)
class Refit:
    heads: dict[int, Head] | dict[int, Ensemble]  # the checkpoints, by step
    # (checkpoints, rows, classes), from a method that fits on validation rows and so must predict them otherwise
    validation_logits: np.ndarray | None = None


class LastLayerMethod(Method):
    """A method that fits a new last layer on the first of its first models."""

    fits_on_training_rows: ClassVar[bool] = False

    # The model whose layer it is: one that is trained as ERM's is, or the given one as it stands.
    start: Annotated[Literal["erm", "untouched"], Released("erm")] = "erm"

    def stage_names(self) -> tuple[str, ...]:
        if self.start == "untouched":
            return "prepare", "untouched_first", "infer", "refit", "score"
        return "prepare", "encode", "identify", "infer", "refit", "score"

    def first_model_recipe(self, index: int, identify: Recipe, train: Recipe) -> Recipe:
        return train  # so that ERM's model can serve

    def embedded_splits(self, splits: Sequence[str]) -> list[str]:
        return [split for split in splits if split != "train" or self.fits_on_training_rows]

    def refit(self, evidence: Evidence, head: Head, embeddings: Embeddings) -> Refit:
        raise NotImplementedError


def require_every_class(evidence: Evidence) -> None:
    """For a method that fits on each half of the validation rows, to predict the other."""
    assert evidence.validation
    if np.bincount(evidence.validation.labels, minlength=evidence.labels.max() + 1).min() < 2:
        raise InputError("fits on the validation rows, and needs at least two of every class there.")
