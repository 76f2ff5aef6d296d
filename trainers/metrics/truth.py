"""What predictions are scored against."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Slicing:
    """The rows by one attribute. A slice is the rows of every label that share a value; a group has one label."""

    column: str
    values: list[str]
    ids: np.ndarray  # (rows,): a position in `values`, or -1 for a row in none of these slices
    overlapping: bool = False  # a yes-or-no column. Its one slice is compared with those of the others like it.


@dataclass(frozen=True)
class GroundTruth:
    """The labels and groups of one split: all that is needed to score its predictions."""

    labels: np.ndarray  # (rows,): class ids
    groups: np.ndarray  # (rows,): each row's one group. These are the scored groups, unless `overlapping` is set.
    group_names: list[str]  # of the scored groups
    train_sizes: np.ndarray  # for each id in `groups`, its rows in the training split
    min_size: int = 1
    overlapping: np.ndarray | None = None  # (rows, scored groups): a mask
    merged: np.ndarray | None = None  # (classes,): for a set with labels of its own, the one that each class means
    slices: tuple[Slicing, ...] = ()
    clusters: np.ndarray | None = None  # (rows,): the same id for rows that belong together, such as a template's
    positive: int | None = None  # the label that false positives and false negatives refer to

    def answers(self, predictions: np.ndarray) -> np.ndarray:
        """Predicted classes as this split's labels, which an out-of-distribution set may merge."""
        return predictions if self.merged is None else self.merged[predictions]

    def answer_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Class probabilities, (rows, classes), as those of this split's labels."""
        return probabilities if self.merged is None else probabilities @ np.eye(self.merged.max() + 1)[self.merged]

    def right(self, predictions: np.ndarray) -> np.ndarray:
        """A mask of the correct predictions."""
        return np.asarray(self.answers(predictions) == self.labels)

    def count(self, rows: np.ndarray | slice) -> np.ndarray:
        """How many of these rows each scored group has."""
        if self.overlapping is not None:
            return np.asarray(self.overlapping[rows].sum(axis=0))
        return np.bincount(self.groups[rows], minlength=len(self.group_names))

    def members(self, group: int) -> np.ndarray:
        """A mask of a scored group's rows."""
        return np.asarray(self.groups == group if self.overlapping is None else self.overlapping[:, group])

    def group_of(self, row: int) -> str:
        """The names of the scored groups that a row is in."""
        ids = [self.groups[row]] if self.overlapping is None else np.flatnonzero(self.overlapping[row]).tolist()
        return "; ".join(self.group_names[i] for i in ids)

    def only(self, rows: np.ndarray | slice) -> "GroundTruth":
        """The truth of some of the rows."""
        return replace(
            self,
            labels=self.labels[rows],
            groups=self.groups[rows],
            overlapping=None if self.overlapping is None else self.overlapping[rows],
            slices=tuple(replace(each, ids=each.ids[rows]) for each in self.slices),
            clusters=None if self.clusters is None else self.clusters[rows],
        )

    @property
    def sizes(self) -> np.ndarray:
        return self.count(slice(None))

    @property
    def deciding(self) -> np.ndarray:
        """Ids of the groups that can be the worst group."""
        return np.flatnonzero(self.sizes >= self.min_size)
