"""Turns a table's cells into the fields that slices are searched in, and that their rules read."""

import contextlib
from collections.abc import Mapping, Sequence

import numpy as np

from detection.slices.fields import Fields
from trainers.data.bins import holds_dates
from trainers.data.quantities import CellError, is_date, is_number, present, read_dates, read_numbers
from trainers.data.spelling import fold, spellings

MOST_CODES = 30  # whole numbers with no more values may be ratings or codes, so they are categories too

Columns = Mapping[str, Sequence[str]]


def read_fields(
    texts: Columns, others: Columns, notes: list[str], *, decimal: str | None = None, date_order: str | None = None
) -> Fields:
    """Reads each of the `others` as numbers, dates or categories, by what it holds. `texts` stay as they are."""
    categories, numbers, dates = {}, {}, set()
    for name, cells in others.items():
        distinct = present(cells)
        sample, are_dates = distinct[:200], holds_dates(distinct)
        if len(distinct) > 2 and sum(map(is_date if are_dates else is_number, sample)) >= 0.8 * len(sample):
            try:
                numbers[name] = read_quantities(cells, are_dates, decimal, date_order)
            except CellError as error:
                notes.append(f"Column {name!r} is searched by value, not by range: {error.cell[:60]!r} {error}")
            else:
                dates |= {name} if are_dates else set()
                if are_dates or not _may_be_codes(numbers[name]):
                    continue
        categories[name] = _spelled_alike(cells, spellings(cells, name, notes))
    return Fields(texts, categories, numbers, frozenset(dates))


def fields_like(
    model: Fields, texts: Columns, others: Columns, *, decimal: str | None = None, date_order: str | None = None
) -> Fields:
    """Other rows, with the kinds and spellings of `model`. A column that cannot be read so is left out."""
    categories, numbers = {}, {}
    for name, cells in others.items():
        if name in model.categories:
            known = {fold(value): value for value in set(model.categories[name])}
            categories[name] = _spelled_alike(cells, spellings(cells, name, []) | known)
        if name in model.numbers:
            with contextlib.suppress(CellError):
                numbers[name] = read_quantities(cells, name in model.dates, decimal, date_order)
    return Fields(texts, categories, numbers, model.dates.intersection(numbers))


def read_quantities(cells: Sequence[str], dates: bool, decimal: str | None, date_order: str | None) -> np.ndarray:
    """Each cell's number, or the ordinal of its date, and NaN for a blank. Raises `CellError`."""
    values: Mapping[str, float]
    if dates:
        values = {cell: day.toordinal() for cell, day in read_dates(cells, date_order).items()}
    else:
        values = read_numbers(cells, decimal)
    return np.array([values.get(cell, np.nan) for cell in cells], dtype=np.float64)


def _may_be_codes(numbers: np.ndarray) -> bool:
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return len(distinct) <= MOST_CODES and bool((distinct == distinct.round()).all())


def _spelled_alike(cells: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    spelled = {cell: chosen[fold(cell)] for cell in set(cells)}
    return [spelled[cell] for cell in cells]
