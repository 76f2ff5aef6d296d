"""Automatic Feature Reweighting: train ERM on most rows, then tune its last layer on the rest, with the weight on
those that it finds unlikely.

The paper takes the step with the best validation score, which here is `select.checkpoint: best`, among 20 evenly
spaced steps.
"""

import math

import numpy as np
from pydantic import Field
from scipy.special import softmax

from trainers.errors import InputError
from trainers.methods.base import Evidence
from trainers.methods.last_layer import Embeddings, Head, LastLayerMethod, Refit
from trainers.training.objective import Objective

CHECKPOINTS = 20


class AFR(LastLayerMethod):
    name = "afr"
    citation = "Qiu et al. (2023), Simple and Fast Group Robustness by Automatic Feature Reweighting"
    summary = "tunes an ordinary model's last layer on the held-out rows that it finds hard"
    fits_on_training_rows = True
    first_settings = ("holdout",)

    gamma: float = Field(default=4.0, ge=0)  # how sharply the weight falls with the label's probability
    penalty: float = Field(default=0.0, ge=0)  # λ, on the squared distance from ERM's layer
    holdout: float = Field(default=0.2, gt=0, lt=1)  # the share of rows kept for the last layer
    steps: int = Field(default=200, ge=1, le=100_000)
    step_size: float = Field(default=0.01, gt=0)

    def check(self, evidence: Evidence) -> None:
        if not 0 < round(self.holdout * len(evidence.labels)) < len(evidence.labels):
            raise InputError(f"has too few training rows to hold out a share of {self.holdout:g}.")

    def first_models(self, evidence: Evidence) -> list[Objective]:
        return [Objective.only(~self._held(evidence))]

    def refit(self, evidence: Evidence, head: Head, embeddings: Embeddings) -> Refit:
        held = self._held(evidence)
        features, labels = embeddings("train", held).astype(np.float64), evidence.labels[held]
        one_hot = np.eye(len(head.bias))[labels]
        likelihood = (softmax(head.logits(features), axis=1) * one_hot).sum(axis=1)
        mu = softmax(-self.gamma * likelihood - np.log(np.bincount(labels)[labels]))

        features = np.column_stack([features, np.ones(len(labels))])  # so that the bias is one more column
        start = layer = np.column_stack(head).astype(np.float64)
        heads, gap = {}, math.ceil(self.steps / CHECKPOINTS)
        for step in range(1, self.steps + 1):
            residuals = mu[:, None] * (softmax(features @ layer.T, axis=1) - one_hot)
            gradient = residuals.T @ features + 2 * self.penalty * (layer - start)
            layer = layer - self.step_size * gradient / max(1.0, float(np.linalg.norm(gradient)))
            if step % gap == 0 or step == self.steps:
                heads[step] = Head(layer[:, :-1], layer[:, -1])
        return Refit(heads)

    def _held(self, evidence: Evidence) -> np.ndarray:
        rows = len(evidence.labels)
        return np.asarray(evidence.rng().permutation(rows) < round(self.holdout * rows))
