"""The columns that a slice can be described by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from detection.slices.text import TokenizedColumn


@dataclass(frozen=True)
class Fields:
    texts: Mapping[str, Sequence[str]]  # one column, or a pair
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)  # with one spelling for each value
    numbers: Mapping[str, np.ndarray] = field(default_factory=dict)  # NaN where blank. A date is its ordinal.
    dates: frozenset[str] = frozenset()  # those of `numbers` that are dates
    _tokenized: dict[str, TokenizedColumn] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return next(len(cells) for kind in (self.texts, self.categories, self.numbers) for cells in kind.values())

    def tokenized(self, column: str) -> TokenizedColumn:
        if column not in self._tokenized:
            self._tokenized[column] = TokenizedColumn(self.texts[column])
        return self._tokenized[column]


class Labelled(NamedTuple):
    """Rows with their labels, such as those that a model was trained on."""

    fields: Fields
    labels: np.ndarray  # (rows,): class ids
