"""Groups of a sweep's training and validation rows that were found without group labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trainers.metrics.truth import GroundTruth

LEAST_DECIDING = 10  # validation rows. Nobody chose a found group, so a tiny one must not decide a selection.


@dataclass(frozen=True, eq=False, kw_only=True)
class Grouping:
    """Each array has the training rows and then the validation rows. Every group lies within one class."""

    names: list[str]
    groups: np.ndarray  # positions in `names`
    attributes: np.ndarray  # an id for what the row shows, whatever its label
    training_rows: int

    @classmethod
    def of_classes(cls, labels: np.ndarray, classes: Sequence[str], training_rows: int) -> "Grouping":
        return cls(names=list(classes), groups=labels, attributes=np.zeros_like(labels), training_rows=training_rows)

    @cached_property
    def spans(self) -> dict[str, slice]:
        return {"train": slice(self.training_rows), "validation": slice(self.training_rows, None)}

    def sizes(self, split: str) -> np.ndarray:
        return np.bincount(self.groups[self.spans[split]], minlength=len(self.names))

    def truth(self, validation: GroundTruth) -> GroundTruth:
        """The validation rows' truth, with these groups in place of any that were given."""
        least, sizes = validation.min_size, self.sizes("validation")
        if self.attributes.any():
            least = max(least, LEAST_DECIDING)
        return replace(
            validation,
            groups=self.groups[self.spans["validation"]],
            group_names=self.names,
            train_sizes=self.sizes("train"),
            min_size=least if least <= sizes.max() else 1,
            overlapping=None,
            slices=(),
        )
