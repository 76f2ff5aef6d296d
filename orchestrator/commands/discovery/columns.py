"""Chooses which of a table's other columns may describe a slice, by what they hold and by their names."""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from orchestrator.commands.discovery.ids import FEW_ROWS, FEW_VALUES, is_id, is_named_as_id, repeating_id, value_sizes
from orchestrator.commands.discovery.leaks import (
    ANSWERS,
    VERDICT,
    Outcomes,
    category_leak,
    coded,
    is_verdict_on,
    number_leak,
)
from orchestrator.commands.discovery.options import Searching
from trainers.data.bins import holds_dates
from trainers.data.formats.table import Wanted
from trainers.data.quantities import CellError, is_date, is_number, present, read_dates, read_numbers
from trainers.errors import InputError

T = TypeVar("T")

MAX_COLUMNS = 100
SAMPLE = 200  # of a column's distinct values, which show its kind
CLUSTER = "its rows count as one cluster"


@dataclass(frozen=True)
class OtherColumns:
    """The columns beside the text, the label and the model's answers."""

    cells: dict[str, list[str]] = field(default_factory=dict)  # of those to try
    skipped: dict[str, str] = field(default_factory=dict)  # with the reason


def read_others(
    read: Callable[[list[str]], T], header: Sequence[str], taken: Mapping[str, str | None], searching: Searching
) -> tuple[T, list[str], dict[str, str]]:
    """Calls `read` with the other columns to load. Returns its result, those columns, and why any others are left out.

    The `taken` columns have another use. Those with a reason are listed as skipped, and may still be named.
    """
    places = Wanted(list(taken)).find(header)
    reasons = {header[place]: taken[name] for name, own in places.items() for place in own}
    wanted = Wanted(searching.skip, advice="Check --skip.")
    if lacking := [name for name in searching.skip if name not in wanted.find(header)]:
        raise wanted.missing(lacking[0], header, "The data")
    named = list(dict.fromkeys(_in_header(searching.column, header)))
    if used := [name for name in named if reasons.get(name, "") is None]:
        raise InputError(f"--column: {used[0]!r} is the text, the label or the model's answer. Remove it.")
    if len(named) > MAX_COLUMNS:
        raise InputError(f"--column names {len(named):,} columns, and the limit is {MAX_COLUMNS}.")

    reasons = dict.fromkeys(_in_header(searching.skip, header), "--skip names it") | reasons
    names = [name for name in dict.fromkeys(header) if name not in reasons and name not in named]
    names = list(filter(is_named_as_id, names)) if named else names  # one of which may give the clusters
    skipped = {name: why for name, why in reasons.items() if why}
    skipped |= dict.fromkeys(names[MAX_COLUMNS:], f"only the first {MAX_COLUMNS} other columns are tried")
    names = names[:MAX_COLUMNS]
    while True:
        try:
            return read([*named, *names]), [*named, *names], {} if named else skipped
        except InputError as error:  # a column that nobody asked for must not stop the search
            if (name := next((each for each in names if _blames(str(error), each)), None)) is None:
                raise
            skipped[name] = "several columns have this name" if header.count(name) > 1 else "it holds no plain values"
            names.remove(name)


def _in_header(names: Sequence[str], header: Sequence[str]) -> list[str]:
    """The names as the header spells them. One that it lacks may be a nested field, and is left to the reader."""
    found = Wanted(names).find(header)
    return [header[found[name][0]] if name in found else name for name in names]


def _blames(message: str, name: str) -> bool:
    return any(each in message for each in (f": {name!r} holds ", f": {name!r} has ", f"columns named {name!r}"))


def default_cluster(cells: Mapping[str, list[str]], searching: Searching, notes: list[str]) -> str | None:
    """The column to take for `--cluster` where the user names none."""
    named = Wanted(searching.column).find(list(cells)).values()
    places = {place for own in named for place in own}
    name = repeating_id({name: own for place, (name, own) in enumerate(cells.items()) if place not in places})
    if name is not None:
        notes.append(
            f"Column {name!r} looks like an id, and its values repeat, so the rows of one value count as one, as with "
            f"--cluster. If they do not belong together, pass --skip {shlex.quote(name)}."
        )
    return name


def choose_columns(
    cells: Mapping[str, list[str]],
    skipped: Mapping[str, str],
    cluster: str | None,
    outcomes: Outcomes,
    searching: Searching,
) -> OtherColumns:
    """Of the columns that `read_others` gave, those to try."""
    if searching.column:
        named = {name: cells[name] for name in _in_header(searching.column, list(cells))}
        for name, own in named.items():
            try:
                _quantities(present(own), searching)
            except CellError as error:
                raise InputError(f"--column {name!r}: {error.cell[:60]!r} {error}") from error
        return OtherColumns(named)

    codes = {name: coded(own) for name, own in cells.items()}
    reasons = {
        name: CLUSTER if name == cluster else _why_not(name, own, *codes[name], outcomes, searching)
        for name, own in cells.items()
    }
    answers = [outcomes.class_ids(*codes[name]) for name, why in reasons.items() if why == ANSWERS]
    for name in (name for name, why in reasons.items() if not why):
        if any(is_verdict_on(each, *codes[name], outcomes) for each in answers):
            reasons[name] = VERDICT
    tried = {name: own for name, own in cells.items() if not reasons[name]}
    return OtherColumns(tried, {name: why for name, why in reasons.items() if why} | dict(skipped))


def _why_not(
    name: str, cells: list[str], ids: np.ndarray, values: list[str], outcomes: Outcomes, searching: Searching
) -> str | None:
    if len(values) == 1:
        return "it has the same value in every row" if values[0] else "it is blank"
    if is_id(name, cells):
        return "it looks like an id"
    distinct, sizes = present(cells), value_sizes(ids, values)
    try:
        numbers = _quantities(distinct, searching)
    except CellError as error:
        return f"{error.cell[:60]!r} {str(error).rstrip('.')}"
    if numbers:
        own = np.array([numbers.get(cell, np.nan) for cell in cells])
        if len(distinct) > FEW_VALUES:
            return number_leak(name, own, outcomes)
        are_whole = all(value.is_integer() for value in numbers.values())
        return (None if are_whole else number_leak(name, own, outcomes)) or category_leak(name, ids, values, outcomes)
    if len(distinct) > FEW_VALUES or (distinct and sizes.max() == 1):
        # A script without spaces has a word in every few characters.
        words = [max(len(cell.split()), 0 if cell.isascii() else len(cell) // 6) for cell in _sample(distinct)]
        if np.mean(words) >= (3 if sizes.mean() < 2 else 6):
            return "it is free text"
        if sizes.max() < FEW_ROWS:
            return f"none of its {len(distinct):,} values has {FEW_ROWS} rows"
    return category_leak(name, ids, values, outcomes)


def _quantities(distinct: list[str], searching: Searching) -> dict[str, float] | None:
    """The number, or the ordinal of the date, that each value stands for; or None for a column of other values.

    Raises `CellError` for one that cannot be read, or not in one way alone, unless they are few enough for categories.
    """
    sample = _sample(distinct)
    try:
        if not holds_dates(sample) and _mostly(is_number, sample):
            return read_numbers(distinct, searching.decimal)
        if _mostly(is_date, sample):
            return {cell: float(day.toordinal()) for cell, day in read_dates(distinct, searching.date_order).items()}
    except CellError:
        if len(distinct) > FEW_VALUES:
            raise
    return None


def _sample(distinct: list[str]) -> list[str]:
    return distinct[:: max(1, len(distinct) // SAMPLE)]


def _mostly(test: Callable[[str], bool], cells: Collection[str]) -> bool:
    return sum(map(test, cells)) > 0.9 * len(cells)
