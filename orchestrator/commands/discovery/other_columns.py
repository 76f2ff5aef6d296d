"""Chooses which of a table's other columns may describe a slice, by what they hold and by their names."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from orchestrator.commands.discovery.column import FEW_ROWS, FEW_VALUES, Column
from orchestrator.commands.discovery.ids import is_id, is_named_as_id, repeating_id
from orchestrator.commands.discovery.leaks import ANSWERS, VERDICT, Outcomes, category_leak, is_verdict_on, number_leak
from orchestrator.commands.discovery.options import Searching
from trainers.data.bins import holds_dates
from trainers.data.fields import read_quantities
from trainers.data.formats.table import Wanted
from trainers.data.quantities import CellError, is_date, is_number
from trainers.errors import InputError

T = TypeVar("T")

MAX_COLUMNS = 100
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
    header = [name.strip() for name in header]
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


def checked_columns(cells: Mapping[str, list[str]], searching: Searching) -> dict[str, Column]:
    """The columns that `read_others` gave. One that is named is refused if its numbers or dates cannot be read."""
    columns = {name: Column(name, own) for name, own in cells.items()}
    for name in _in_header(searching.column, list(columns)):
        try:
            _quantities(columns[name], searching)
        except CellError as error:
            raise InputError(f"--column {name!r}: {error.cell[:60]!r} {error}") from error
    return columns


def default_cluster(columns: Mapping[str, Column], searching: Searching, notes: list[str]) -> str | None:
    """The column to take for `--cluster` where the user names none."""
    named = _in_header(searching.column, list(columns))
    if (name := repeating_id(each for each in columns.values() if each.name not in named)) is not None:
        notes.append(
            f"Column {name!r} looks like an id, and its values repeat, so the rows of one value count as one, as with "
            f"--cluster. If they do not belong together, pass --skip {shlex.quote(name)}."
        )
    return name


def choose_columns(
    columns: Mapping[str, Column],
    skipped: Mapping[str, str],
    cluster: str | None,
    outcomes: Outcomes,
    searching: Searching,
) -> OtherColumns:
    """The columns to try, and the reason for each other one."""
    if named := _in_header(searching.column, list(columns)):
        return OtherColumns({name: columns[name].cells for name in named})

    reasons = {
        name: CLUSTER if name == cluster else _why_not(own, outcomes, searching) for name, own in columns.items()
    }
    answers = [outcomes.class_ids(columns[name]) for name, why in reasons.items() if why == ANSWERS]
    for name, column in columns.items():
        if not reasons[name] and any(is_verdict_on(each, column, outcomes) for each in answers):
            reasons[name] = VERDICT
    tried = {name: column.cells for name, column in columns.items() if not reasons[name]}
    return OtherColumns(tried, {name: why for name, why in reasons.items() if why} | dict(skipped))


def _why_not(column: Column, outcomes: Outcomes, searching: Searching) -> str | None:
    if len(column.values) == 1:
        return "it has the same value in every row" if column.values[0] else "it is blank"
    if is_id(column):
        return "it looks like an id"
    try:
        numbers = _quantities(column, searching)
    except CellError as error:
        return f"{error.cell[:60]!r} {str(error).rstrip('.')}"
    count, sizes = len(column.distinct), column.sizes
    if numbers:
        are_codes = count <= FEW_VALUES and all(value.is_integer() for value in numbers.values())
        own = np.array([numbers.get(cell, np.nan) for cell in column.cells])
        why = None if are_codes else number_leak(column, own, outcomes)
        return why or (category_leak(column, outcomes) if count <= FEW_VALUES else None)
    if count > FEW_VALUES or (count and sizes.max() == 1):
        # A script without spaces has a word in every few characters.
        words = [max(len(cell.split()), 0 if cell.isascii() else len(cell) // 6) for cell in column.sample]
        if np.mean(words) >= (3 if sizes.mean() < 2 else 6):
            return "it is free text"
        if sizes.max() < FEW_ROWS:
            return f"none of its {count:,} values has {FEW_ROWS} rows"
    return category_leak(column, outcomes)


def _quantities(column: Column, searching: Searching) -> dict[str, float] | None:
    """The number, or the ordinal of the date, that each value stands for; or None for a column of other values.

    Raises `CellError` for one that cannot be read, or not in one way alone, unless they are few enough for categories.
    """
    are_dates = holds_dates(column.sample)
    if sum(map(is_date if are_dates else is_number, column.sample)) < 0.8 * len(column.sample):
        return None
    try:
        values = read_quantities(column.distinct, are_dates, searching.decimal, searching.date_order)
    except CellError:
        if len(column.distinct) > FEW_VALUES:
            raise
        return None
    return dict(zip(column.distinct, values.tolist(), strict=True))
