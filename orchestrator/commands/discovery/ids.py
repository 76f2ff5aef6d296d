"""Recognises a column of ids, and among those one whose rows belong together."""

import re
from collections.abc import Iterable

import numpy as np

from orchestrator.commands.discovery.column import FEW_ROWS, FEW_VALUES, Column, name_words
from trainers.data.bins import holds_dates
from trainers.data.quantities import is_date, is_number

LEAST_CLUSTERS, LARGEST_CLUSTER = 50, 0.05  # values, and a share of the rows, of an id that is taken for clusters

_ID = re.compile(r"\b(ids?|idx|uid|uuid|guid|pk|key)( \d+)?$|^id\b|^(index|row|unnamed( \d+)?|)$|\w (no|nr|number)$")
_QUANTITY = re.compile(
    r"\b(price|cost|amount|total|revenue|salary|income|age|count|length|size|weight|duration|year|day|date|time\w*"
    r"|created|updated|ts|epoch)\b"
)
_WHOLE = re.compile(r"\d{1,30}(\.0+)?")
_UNIX_TIMES = [(9e8 * scale, 2.3e9 * scale) for scale in (1, 1000)]  # 1998 to 2042, in seconds and milliseconds


def is_named_as_id(name: str) -> bool:
    return bool(_ID.search(name_words(name)))


def is_id(column: Column) -> bool:
    distinct, sizes, sample = column.distinct, column.sizes, column.sample
    if len(distinct) < 2 or (len(distinct) <= FEW_VALUES and sizes.max() > 1):
        return False
    if is_named_as_id(column.name):
        return True
    if _QUANTITY.search(column.words) or holds_dates(sample):
        return False
    if all(_WHOLE.fullmatch(cell.strip()) for cell in distinct):
        return _are_given_out(np.array(list(map(float, distinct))), repeat=sizes.max() > 1)
    are_codes = all(cell.isascii() and " " not in cell and re.search(r"\d", cell) for cell in sample)
    return are_codes and sizes.max() < FEW_ROWS and not any(is_number(cell) or is_date(cell) for cell in sample[::10])


def repeating_id(columns: Iterable[Column]) -> str | None:
    """An id with many values, which most rows share with a few others. Of several, that with the largest clusters.

    A model is right or wrong on such rows together, as on the translations of one text. Counted one by one, a few
    unlucky ids would pass for a slice.
    """
    joined = {}
    for column in columns:
        sizes, rows = column.sizes, len(column.cells)
        is_shared = len(sizes) >= LEAST_CLUSTERS and sizes[sizes > 1].sum() > rows / 2
        if is_shared and sizes.max() <= LARGEST_CLUSTER * rows and is_id(column):
            joined[column.name] = int((sizes - 1).sum())
    return max(joined, key=joined.__getitem__, default=None)


def _are_given_out(numbers: np.ndarray, repeat: bool) -> bool:
    """Whether distinct whole numbers were given out one after another, and not measured."""
    if any(low <= numbers.min() and numbers.max() <= high for low, high in _UNIX_TIMES):
        return False
    if numbers.min() >= 1e11:  # nothing is counted so high
        return True
    # Of so many measurements in so narrow a range, this many pairs would be equal.
    expected_ties = len(numbers) ** 2 / (2 * (np.ptp(numbers) + 1))
    return not repeat and bool(expected_ties >= 7 or (len(numbers) > FEW_VALUES and (np.diff(numbers) > 0).all()))
