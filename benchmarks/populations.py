"""Synthetic populations whose true figures are known, and samples of them.

A model's margin for a row's label is normal, with variance 1 and a mean that gives its slice's accuracy. The row is
right if the margin is above 0. A cluster shares a part of the margin, and so do two models.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from trainers.metrics.paired import Answers
from trainers.metrics.truth import GroundTruth, Slicing

_SHARED = 0.7  # the correlation of two models' margins


@dataclass(frozen=True)
class Population:
    accuracies: Sequence[float]  # of each slice
    rows: int  # of each group in a sample; on average, where rows are drawn singly
    classes: int = 2
    overconfidence: float = 1.0  # a factor on the logits. With two classes and 1, the model is calibrated.
    clusters: int = 0  # of each group. With `across`, of each label or slice.
    across: Literal["slices", "labels"] | None = None  # what a cluster spans
    correlation: float = 0.5  # of margins within a cluster
    unequal: bool = False  # clusters of log-normal sizes
    large: int = 0  # this many of the clusters have three times the rows, and only their rows are correlated

    @property
    def labels(self) -> list[str]:
        return [f"class {label}" for label in range(self.classes)]

    def whole(self, gains: Sequence[float]) -> tuple[GroundTruth, list[Answers]]:
        """The population itself, as a fine grid of quantiles, for models that add these gains to the margin."""
        rows = 400_000 // (self.classes * len(self.accuracies))
        truth = self._truth(rows)
        position = np.arange(len(truth.labels)) % rows
        noise = special.ndtri((position + 0.5) / rows)
        return truth, [self._answers(truth, noise, gain, position % (self.classes - 1)) for gain in gains]

    def sample(self, gains: Sequence[float], rng: np.random.Generator) -> tuple[GroundTruth, list[Answers]]:
        truth = self._truth(self.rows, rng)
        rows = len(truth.labels)

        def noise() -> np.ndarray:
            if truth.clusters is None:
                return rng.normal(size=rows)
            share = self.correlation * (truth.clusters % self.clusters < (self.large or self.clusters))
            of_cluster = rng.normal(size=truth.clusters.max() + 1)[truth.clusters]
            return np.asarray(share**0.5 * of_cluster + (1 - share) ** 0.5 * rng.normal(size=rows))

        shared, rivals = _SHARED**0.5 * noise(), rng.integers(self.classes - 1, size=rows)
        return truth, [self._answers(truth, shared + (1 - _SHARED) ** 0.5 * noise(), gain, rivals) for gain in gains]

    def _truth(self, rows: int, rng: np.random.Generator | None = None) -> GroundTruth:
        slices = len(self.accuracies)
        groups = np.arange(self.classes * slices).repeat(rows)
        if rng is not None and not self.clusters:
            groups = rng.choice(groups, len(groups))
        labels, ids = np.divmod(groups, slices)
        clusters = None
        if self.clusters and rng is not None:
            own = np.resize([*range(self.clusters), *range(self.large), *range(self.large)], rows)
            if self.unequal:
                shares = rng.lognormal(size=self.clusters)
                own = rng.choice(self.clusters, rows, p=shares / shares.sum())
            owner = {None: groups, "slices": labels, "labels": ids}[self.across]
            clusters = owner * self.clusters + np.tile(own, self.classes * slices)
        names = [f"{label}, slice {i}" for label in self.labels for i in range(slices)]
        slicing = Slicing("slice", [str(i) for i in range(slices)], ids)
        return GroundTruth(labels, groups, names, np.ones(len(names)), slices=(slicing,), clusters=clusters, positive=1)

    def _answers(self, truth: GroundTruth, noise: np.ndarray, gain: float, rivals: np.ndarray) -> Answers:
        means = special.ndtri(self.accuracies)[truth.slices[0].ids] + gain
        # For two classes of one size, twice the mean times the margin is the true log-odds.
        own = special.expit(self.overconfidence * 2 * np.abs(means) * (means + noise))[:, None]
        classes = np.eye(self.classes)
        probabilities = own * classes[truth.labels] + (1 - own) * classes[(truth.labels + 1 + rivals) % self.classes]
        return Answers(probabilities.argmax(axis=1), probabilities)
