"""What a training is given for each row: how often it is drawn, and how much its loss counts."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from trainers.errors import TrainingError

MAX_EPOCH_ROWS = 100_000_000
_BY_CLASS = ("offsets", "soft_labels")

# shuffle: each row `copies` times an epoch, as nearly as whole rows allow.
# replacement: independent draws, with chances in proportion to `copies`.
# stratified: the groups take turns, so that every batch has as many rows of one as of another.
Sampling = Literal["shuffle", "replacement", "stratified"]


@dataclass(frozen=True)
class Objective:
    """How often a training draws each row, and how much its loss counts.

    Each array has one entry for each training row. A first model that learns `targets` may go on, past the training
    rows, to the validation rows.
    """

    copies: np.ndarray  # expected draws in an epoch
    weights: np.ndarray  # relative weight in the loss
    groups: np.ndarray | None = None  # ids from 0, which the loss finds in its batch
    sampling: Sampling = "shuffle"
    targets: np.ndarray | None = None  # ids to predict in place of the classes; -1 where there is none
    offsets: np.ndarray | None = None  # (rows, classes): added to the logits in the loss, and never in a prediction
    soft_labels: np.ndarray | None = None  # (rows, classes): probabilities to learn in place of the classes

    def __post_init__(self) -> None:
        shapes = (np.shape(array)[: -1 if name in _BY_CLASS else None] for name, array in self.arrays().items())
        if any(shape != (len(self.copies),) for shape in shapes):
            raise TrainingError("an objective's arrays must each have one value for each row.")
        values = np.concatenate([self.copies, self.weights])
        if not np.isfinite(values).all() or values.min() < 0 or not self.epoch_rows or not self._mean_weight:
            raise TrainingError("an objective's copies and weights must be finite, at least 0, and not all 0.")

    @classmethod
    def uniform(cls, rows: int) -> "Objective":
        """Every row once an epoch, with equal weights: ordinary training."""
        return cls(np.ones(rows), np.ones(rows))

    @classmethod
    def only(cls, mask: np.ndarray) -> "Objective":
        """The rows of `mask` once each, and the others never."""
        return cls(mask.astype(float), np.ones(len(mask)))

    @classmethod
    def balanced(cls, groups: np.ndarray, sampling: Sampling = "replacement") -> "Objective":
        """Every group is drawn equally often, in an epoch of the usual length."""
        _, ids, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return cls(len(ids) / (len(sizes) * sizes[ids]), np.ones(len(ids)), ids, sampling)

    @cached_property
    def epoch_rows(self) -> int:
        return round(float(self.copies.sum()))

    @cached_property
    def _mean_weight(self) -> float:
        return float(np.average(self.weights, weights=self.copies))

    def arrays(self) -> dict[str, np.ndarray]:
        named = {"copies": self.copies, "weights": self.weights, "groups": self.groups, "targets": self.targets}
        named |= {name: getattr(self, name) for name in _BY_CLASS}
        return {name: array for name, array in named.items() if array is not None}

    def fingerprint(self) -> str | None:
        """A hash that is equal for objectives that train the same model, and None for ERM's."""
        arrays = self.arrays()
        values = np.concatenate(list(arrays.values()), axis=None).astype("<f8")
        if len(arrays) == 2 and self.sampling == "shuffle" and (values == 1).all():
            return None
        return hashlib.sha256(" ".join([self.sampling, *arrays]).encode() + values.tobytes()).hexdigest()

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """One epoch's rows, in order."""
        if self.epoch_rows > MAX_EPOCH_ROWS:
            raise TrainingError(
                f"the copies make an epoch longer than the limit of {MAX_EPOCH_ROWS:,} rows. "
                "Lower lambda_up, or set upweight_by: loss."
            )
        if self.sampling == "replacement":
            return _independent(self.copies, self.epoch_rows, rng)
        return self._stratified(rng) if self.sampling == "stratified" else self._shuffled(rng)

    def _shuffled(self, rng: np.random.Generator) -> np.ndarray:
        """Each row `copies` times, shuffled. With 2.5 copies each, a random half of the rows come three times."""
        fraction, whole = np.modf(self.copies)
        rows = np.repeat(np.arange(len(whole)), whole.astype(np.int64))
        if missing := self.epoch_rows - len(rows):
            rows = np.concatenate([rows, _distinct(fraction, missing, rng)])
        return rng.permutation(rows)

    def _stratified(self, rng: np.random.Generator) -> np.ndarray:
        if self.groups is None:
            raise TrainingError("stratified sampling needs groups.")
        groups, rows = np.unique(self.groups[self.copies > 0]), np.empty(self.epoch_rows, dtype=np.int64)
        for turn, group in enumerate(rng.permutation(groups)):
            places = rows[turn :: len(groups)]
            places[:] = _independent(self.copies * (self.groups == group), len(places), rng)
        return rows

    def loss_weights(self, batch: np.ndarray) -> np.ndarray:
        """The wᵢ of Σ wᵢℓᵢ for a global batch.

        Dividing by the mean weight of the data, not of the batch, keeps this an unbiased estimate of
        JTT-m's Eq. 4.
        """
        return np.asarray(self.weights[batch] / (self._mean_weight * len(batch)))


def _distinct(chances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` rows, each taken with its own chance. The chances add up to `count`, but for rounding."""
    if np.ptp(chances[chances > 0]) == 0:  # another draw would change the trainings that a store holds
        return rng.choice(len(chances), size=count, replace=False, p=chances / chances.sum())
    # Drawing one by one, as `choice` does, would use up the likely rows and then take far too many unlikely ones.
    order = rng.permutation(np.flatnonzero(chances))
    ends = chances[order].cumsum(dtype=np.float64)
    return np.asarray(order[np.searchsorted(ends, (np.arange(count) + rng.random()) * (ends[-1] / count))])


def _independent(chances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(chances), size=count, p=chances / chances.sum(dtype=np.float64))
