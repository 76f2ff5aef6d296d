"""One of a table's other columns, with what several tests of it need worked out once."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trainers.data.quantities import present
from trainers.data.spelling import fold

FEW_VALUES = 30  # up to so many are categories, whatever they look like
FEW_ROWS = 10  # a column whose every value has fewer can describe no slice
SAMPLE = 200  # of a column's distinct values, which show its kind
MOST_FOLDED = 5000  # with more values, the spelling of a few decides nothing


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]

    @cached_property
    def words(self) -> str:
        """The name as words in lower case: `isCorrect_2` is "is correct 2"."""
        return name_words(self.name)

    @property
    def ids(self) -> np.ndarray:
        """(rows,): positions in `values`."""
        return self._coded[0]

    @property
    def values(self) -> list[str]:
        """The distinct values, folded."""
        return self._coded[1]

    @cached_property
    def sizes(self) -> np.ndarray:
        """The rows of each value but the empty one."""
        return np.bincount(self.ids)[list(map(bool, self.values))]

    @cached_property
    def distinct(self) -> list[str]:
        """The distinct cells as they are written, without blanks and marks such as NA."""
        return present(self.cells)

    @cached_property
    def sample(self) -> list[str]:
        return [cell.strip() for cell in self.distinct[:: max(1, len(self.distinct) // SAMPLE)]]

    @cached_property
    def _coded(self) -> tuple[np.ndarray, list[str]]:
        ids, cells = pd.factorize(np.array(self.cells, dtype=object))
        folded = list(map(fold if len(cells) <= MOST_FOLDED else str.strip, cells))
        merged, values = pd.factorize(np.array(folded, dtype=object))
        return merged[ids], values.tolist()


def name_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()
