"""Selective Last-layer Finetuning (SELF): ERM's last layer is tuned, with the classes balanced, on the validation rows
about which it disagrees most with a weaker model.

Departures from the paper: each half of the validation rows tunes a layer, and the result is their mean. The validation
predictions that are reported come from the other half's layer. An early model is a short training of its own. A step
takes all the chosen rows, and its size follows that of the embeddings.
"""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import log_softmax, softmax

from trainers.methods.base import Evidence, stratified_folds
from trainers.methods.last_layer import Embeddings, Head, LastLayerMethod, Refit, require_every_class
from trainers.settings import SettingError
from trainers.training.objective import Objective
from trainers.training.recipe import Recipe

BETAS, EPSILON = (0.9, 0.999), 1e-8  # Adam's


class SELF(LastLayerMethod):
    name = "self"
    citation = "LaBonte, Muthukumar and Kumar (2023), Towards Last-layer Retraining for Group Robustness"
    summary = "tunes an ordinary model's last layer on the validation rows that a weaker model judges most differently"
    needs = frozenset({"validation_labels"})

    # The weaker model: the same one with most of its embedding dropped, or one that is trained for a short time.
    against: Literal["dropout", "early"] = "dropout"
    keep: float = Field(default=0.1, gt=0, lt=1)  # the share of the embedding, or of the epochs, that it has
    rows: int = Field(default=500, ge=2)  # that are chosen from each half
    steps: int = Field(default=500, ge=1, le=100_000)
    step_size: float = Field(default=0.05, gt=0)  # about the most that one step moves a logit

    @model_validator(mode="after")
    def _an_early_model_needs_a_training(self) -> Self:
        if (self.against, self.start) == ("early", "untouched"):
            raise SettingError("against", "the untouched model has no early one. Use dropout, or remove `start`.")
        return self

    def check(self, evidence: Evidence) -> None:
        require_every_class(evidence)

    def first_models(self, evidence: Evidence) -> list[Objective]:
        return [Objective.uniform(len(evidence.labels))] * (2 if self.against == "early" else 1)

    def first_model_recipe(self, index: int, identify: Recipe, train: Recipe) -> Recipe:
        return train.model_copy(update={"epochs": self.keep * train.epochs}) if index else train

    def refit(self, evidence: Evidence, head: Head, embeddings: Embeddings) -> Refit:
        assert evidence.validation
        features, rng = embeddings("validation", None).astype(np.float64), evidence.rng()
        labels, logits = evidence.validation.labels, head.logits(features)
        if evidence.early_logits is not None:
            scores = disagreement(evidence.early_logits, logits)
        else:
            scores = disagreement(logits, head.logits(features * (rng.random(features.shape) < self.keep) / self.keep))

        first_half, layers = stratified_folds(labels, 2, rng) == 0, []
        for half in (first_half, ~first_half):
            chosen = np.flatnonzero(half)[np.argsort(-scores[half], kind="stable")[: self.rows]]
            rate = self.step_size / (1 + np.abs(features[chosen]).sum(axis=1).mean())  # Adam moves every weight alike
            layers.append(tune(head, features[chosen], labels[chosen], self.steps, rate))
            logits[~half] = layers[-1].logits(features[~half])
        return Refit({1: Head(*(np.mean(each, axis=0) for each in zip(*layers, strict=True)))}, logits[None])


def disagreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each row's KL(first ‖ second), from logits."""
    return np.asarray((softmax(first, axis=1) * (log_softmax(first, axis=1) - log_softmax(second, axis=1))).sum(axis=1))


def tune(head: Head, features: np.ndarray, labels: np.ndarray, steps: int, rate: float) -> Head:
    """Adam on the mean, over the classes, of each class's mean cross-entropy."""
    sizes, one_hot = np.bincount(labels), np.eye(len(head.bias))[labels]
    weights = 1 / (sizes[labels] * np.count_nonzero(sizes))
    features = np.column_stack([features, np.ones(len(labels))])  # so that the bias is one more column
    layer = np.column_stack(head).astype(np.float64)
    mean, square = np.zeros_like(layer), np.zeros_like(layer)
    for step in range(1, steps + 1):
        gradient = (weights[:, None] * (softmax(features @ layer.T, axis=1) - one_hot)).T @ features
        mean += (1 - BETAS[0]) * (gradient - mean)
        square += (1 - BETAS[1]) * (gradient**2 - square)
        layer -= rate * mean / (1 - BETAS[0] ** step) / (np.sqrt(square / (1 - BETAS[1] ** step)) + EPSILON)
    return Head(layer[:, :-1], layer[:, -1])
