"""Chooses groups that are large enough to be measured."""

import re

import numpy as np

from orchestrator.wording import counted
from trainers.data.bins import PERIODS, equal_edges, holds_dates, written
from trainers.data.corpus import Corpus
from trainers.data.flags import is_flag_column
from trainers.data.formats.table import Table
from trainers.data.group_settings import BinRule, GroupSettings
from trainers.data.quantities import CellError, is_date, is_number, present, read_dates
from trainers.data.spelling import fold
from trainers.errors import InputError, listed

MOST_CROSSED_FLAGS = 2
MOST_VALUES, MOST_WHOLE_NUMBERS = 12, 20  # of a column that is not binned
ROWS_A_GROUP = 150  # of which about 20 are then test rows
MIN_SIZES = (20, 10, 5)
FOLDS = 5
FEW_TEST_ROWS = 100  # in a group, whose accuracy is then known to no better than about 10 points
MOST_FOLDED_ROWS = 20_000  # above which several times the trainings are too costly to suggest

_CODE_WORDS = frozenset({"id", "ids", "code", "zip", "zipcode", "postcode", "sku"})
_DATE_WORDS = frozenset({"date", "day", "time", "timestamp", "created", "at"})


def suited_groups(groups: GroupSettings, table: Table, label: str, choices: list[str]) -> GroupSettings:
    """Makes several yes-or-no columns overlapping groups, and bins numbers and dates that have many values."""
    bins = dict(groups.bins or {})
    columns = [name for name in dict.fromkeys(groups.columns) if fold(name) not in map(fold, bins)]
    flags = [name for name in columns if is_flag_column(table.columns[name])]
    if len(flags) <= MOST_CROSSED_FLAGS or groups.overlapping:
        flags = []
    columns = [name for name in columns if name not in flags]
    if flags:
        choices.append(
            f"data.groups.overlapping: {listed(flags, most=3)} say yes or no, so each is scored by itself. "
            "To cross them, pass --as-given."
        )
    if (flags or groups.overlapping) and (others := [*columns, *bins]):
        choices.append(f"data.groups: beside overlapping groups, {listed(others)} will serve training, not scoring.")

    count = int(np.clip(len(table) / len(set(map(fold, table.columns[label])) or {""}) / ROWS_A_GROUP, 3, 5))
    for name in columns:
        cells = table.columns[name]
        try:
            rule = _suited_bins(name, cells, count, groups, choices)
        except CellError as error:
            raise InputError(
                f"{table.place(cells.index(error.cell))}: {name!r} has many values, so it is to be binned, and "
                f"{error.cell[:60]!r} {error} For a group of each value, pass --as-given."
            ) from error
        if rule:
            bins[name] = rule
    changes = {"columns": [name for name in columns if name not in bins], "overlapping": groups.overlapping + flags}
    return groups.model_copy(update={**changes, "bins": bins or None})


def _suited_bins(name: str, cells: list[str], count: int, groups: GroupSettings, choices: list[str]) -> BinRule | None:
    values = present(cells)
    sample, words = values[:200], set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    whole = all(fold(value).isdecimal() for value in sample)
    dates = holds_dates(values) or (bool(words & _DATE_WORDS) and all(map(is_date, sample)))
    if len(values) <= (MOST_WHOLE_NUMBERS if whole and not dates else MOST_VALUES):
        return None
    if sum(map(is_date if dates else is_number, sample)) < 0.8 * len(sample):
        return None
    if not dates and whole and (words & _CODE_WORDS or _look_like_codes(list(map(fold, values)), len(cells))):
        choices.append(f"data.groups: {name!r} seems to hold codes, so it is not binned. If it should be, pass --bin.")
        return None
    said = f"data.groups.bins: {name!r} has {len(values):,} values, so it is binned"
    for period in ("month", "quarter", "year") if dates else ():
        meaning = PERIODS[period]
        if 2 <= len(set(map(meaning, read_dates(cells, groups.date_order, meaning).values()))) <= count + 1:
            choices.append(f"{said} by {period}. For other bins, pass --bin.")
            return period
    edges = equal_edges(cells, count, groups, slack=0.2)
    shown = ", ".join(edge if isinstance(edge, str) else written(edge) for edge in edges)
    if edges:
        choices.append(f"{said} at {shown}. For other bins, pass --bin.")
    return edges


def _look_like_codes(values: list[str], rows: int) -> bool:
    """Whether whole numbers have leading zeros, or are of one length, far apart, not round, and often repeated."""
    if any(len(value) > 2 and value.startswith("0") for value in values):
        return True
    alike = len(set(map(len, values))) == 1 and len(values[0]) >= 5 and not all(each.endswith("0") for each in values)
    return alike and rows >= 5 * len(values)


def suited_min_size(corpus: Corpus, choices: list[str]) -> int:
    """The largest of `MIN_SIZES` that most groups reach, and if possible a group of every class; or else 1."""
    held_out = [corpus.splits[split].truth for split in ("validation", "test")]
    # A limit that most groups fall below would leave the choice to the few large ones.
    fair = [size for size in MIN_SIZES if all((t.sizes >= size).sum() > (t.sizes > 0).sum() / 2 for t in held_out)]
    largest = np.full(len(corpus.classes), np.inf)  # of each class's groups, in the split where that is smaller
    for truth in held_out:
        own = np.zeros(len(corpus.classes))
        for group, size in enumerate(truth.sizes):
            np.maximum.at(own, truth.labels[truth.members(group)], size)
        largest = np.minimum(largest, np.where(own > 0, own, np.inf))
    size = next((size for size in fair if size <= largest.min()), fair[0] if fair else 1)

    small = np.any([(truth.sizes > 0) & (truth.sizes < size) for truth in held_out], axis=0)
    left_out = [name for name, is_small in zip(corpus.group_names, small, strict=True) if is_small]
    said = f"data.groups.min_size: {size}"
    if size < MIN_SIZES[0]:
        cause = "a whole class" if MIN_SIZES[0] in fair else "most groups"
        said += f", since {MIN_SIZES[0]} would leave out {cause}"
    if left_out:
        said += f". With fewer validation or test rows, {counted(len(left_out), 'group')} cannot be the worst there: "
        said += listed(left_out, most=4)
    if classes := [name for name, most in zip(corpus.classes, largest, strict=True) if most < size]:
        said += f". That leaves out the whole class {listed(classes)}: add rows of it, or lower the limit"
    choices.append(f"{said}.")
    return size


def needs_folds(corpus: Corpus, min_size: int, choices: list[str]) -> bool:
    """Whether the data is small, and a group that can be the worst has too few test rows."""
    sizes = corpus.splits["test"].truth.sizes
    smallest = int(sizes[sizes >= min_size].min())
    if smallest >= FEW_TEST_ROWS or sum(len(split.rows) for split in corpus.splits.values()) > MOST_FOLDED_ROWS:
        return False
    choices.append(
        f"data.folds: in a comment. A group has only {counted(smallest, 'test row')}, too few to tell methods apart. "
        f"`folds: {FOLDS}` tests every row, for {FOLDS} times the trainings."
    )
    return True
