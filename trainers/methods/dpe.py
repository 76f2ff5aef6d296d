"""Diverse Prototypical Ensembles: ERM's last layer gives way to many heads of prototypes, each fitted in turn on a new
balanced sample of the validation rows, and pushed away from the earlier ones.

Departures from the authors' code: each feature is standardised, and not each row. A head takes a fixed number of steps
at a falling rate, and no step is chosen by its score. The validation predictions that are reported come from ensembles
of the other half, so they can be compared with other methods'. The mean probabilities, which are nearly equal, are
raised to the power `scale`; that changes no row's class.
"""

from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import softmax

from trainers.methods.base import Evidence, GroupSource, Need, TakesGroups, stratified_folds
from trainers.methods.last_layer import (
    Embeddings,
    Ensemble,
    Head,
    LastLayerMethod,
    Refit,
    directions,
    distances,
    require_every_class,
)

BATCH_ROWS = 256
MOMENTUM = 0.9
START_SPREAD = 0.01  # of a new prototype's numbers
NORM_PENALTY = 10.0
LEAST_VARIANCE = 1e-3  # of the features' mean variance, so that one that barely varies does not magnify rounding
LEAST_SAMPLE = 32  # rows that a group may give to a head, however small the smallest group is


class DPE(LastLayerMethod, TakesGroups):
    name = "dpe"
    citation = "To et al. (2025), Diverse Prototypical Ensembles Improve Robustness to Subpopulation Shift"
    summary = "replaces an ordinary model's last layer by an ensemble of prototypes, fitted on balanced validation rows"
    needs = frozenset({"validation_labels"})

    groups: Literal["none", GroupSource] = "none"  # type: ignore[assignment]  # with none, the classes are balanced
    heads: int = Field(default=16, ge=1, le=256)
    diversity: float = Field(default=1e3, ge=0)  # λ, on the inner products with earlier heads' prototypes
    scale: float = Field(default=30.0, gt=0, le=1000)  # of the distances in the loss
    steps: int = Field(default=200, ge=1, le=100_000)  # of each head
    step_size: float = Field(default=1e-3, gt=0)

    def needs_in_force(self) -> frozenset[Need]:
        return self.needs if str(self.groups) == "none" else frozenset({"validation_groups", "min_size"})

    def check(self, evidence: Evidence) -> None:
        require_every_class(evidence)

    def refit(self, evidence: Evidence, head: Head, embeddings: Embeddings) -> Refit:
        assert evidence.validation
        features, rng = embeddings("validation", None).astype(np.float64), evidence.rng()
        labels, groups = evidence.validation.labels, evidence.validation.groups
        large = np.bincount(groups) >= evidence.min_size

        def fitted(rows: np.ndarray) -> Ensemble:
            centre, variance = features[rows].mean(axis=0), features[rows].var(axis=0)
            spread = np.sqrt(variance + LEAST_VARIANCE * variance.mean() + 1e-12)
            points = directions((features - centre) / spread)
            prototypes, scales = np.empty((0, len(head.bias), len(centre))), list[float]()
            for _ in range(self.heads):
                batches = rows[balanced_batches(groups[rows], large, self.steps, rng)]
                own, scale = self._fit_head(points, labels, batches, prototypes, rng)
                prototypes, scales = np.concatenate([prototypes, own[None]]), [*scales, abs(scale)]
            return Ensemble(centre, spread, directions(prototypes), np.array(scales), np.array(self.scale))

        first_half, logits = stratified_folds(groups, 2, rng) == 0, np.empty((len(labels), len(head.bias)))
        for half in (first_half, ~first_half):
            logits[~half] = fitted(np.flatnonzero(half)).logits(features[~half])
        return Refit({1: fitted(np.arange(len(labels)))}, logits[None])

    def _fit_head(
        self, points: np.ndarray, labels: np.ndarray, batches: np.ndarray, earlier: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """SGD with momentum and a rate that falls to 0, on the prototypes and their scale."""
        prototypes, scale = rng.normal(0, START_SPREAD, earlier.shape[1:]), 1.0
        velocity, scale_velocity = np.zeros_like(prototypes), 0.0
        for rows, rate in zip(batches, self.step_size * np.linspace(1, 0, len(batches), endpoint=False), strict=True):
            gradient, scale_gradient = self.gradients(prototypes, scale, points[rows], labels[rows], earlier)
            velocity, scale_velocity = MOMENTUM * velocity + gradient, MOMENTUM * scale_velocity + scale_gradient
            prototypes, scale = prototypes - rate * velocity, scale - rate * scale_velocity
        return prototypes, scale

    def gradients(
        self, prototypes: np.ndarray, scale: float, points: np.ndarray, labels: np.ndarray, earlier: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Those of one head's loss, by its prototypes p and its scale s. The loss is the sum of:

        - the mean cross-entropy of the logits -`scale` |s| ‖x - p / ‖p‖‖, for `points` x of length 1;
        - NORM_PENALTY × the classes' mean ‖p‖²;
        - `diversity` × the classes' mean Σ |p · q| / (width × heads so far), over the class's `earlier` prototypes q.
        """
        (classes, width), lengths = prototypes.shape, np.linalg.norm(prototypes, axis=1, keepdims=True)
        unit = prototypes / lengths
        apart = np.maximum(distances(points @ unit.T), 1e-6)
        residuals = softmax(-self.scale * abs(scale) * apart, axis=1)
        residuals[np.arange(len(labels)), labels] -= 1
        residuals *= self.scale / len(labels)
        by_unit = abs(scale) * (residuals / apart).T @ points
        gradient = (by_unit - unit * (unit * by_unit).sum(axis=1, keepdims=True)) / lengths

        sides = np.sign(np.einsum("hcw,cw->hc", earlier, prototypes))
        push = np.einsum("hc,hcw->cw", sides, earlier) / (width * (len(earlier) + 1))
        gradient += (2 * NORM_PENALTY * prototypes + self.diversity * push) / classes
        return gradient, float(-np.sign(scale) * (residuals * apart).sum())


def balanced_batches(groups: np.ndarray, large: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Rows, (steps, BATCH_ROWS), from one new sample in which the `large` groups count equally.

    Any other group counts for no more than its rows.
    """
    sizes = np.bincount(groups, minlength=len(large))
    smallest = sizes[large & (sizes > 0)].min()
    size = max(smallest, LEAST_SAMPLE)
    sample = np.concatenate([rng.permutation(np.flatnonzero(groups == group))[:size] for group in np.unique(groups)])
    chances = 1 / np.clip(sizes, smallest, size)[groups[sample]]
    return np.asarray(rng.choice(sample, (steps, BATCH_ROWS), p=chances / chances.sum()))
