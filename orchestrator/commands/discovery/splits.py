"""Which rows of a source are searched. A test split is left out unless it is asked for, so that it can judge a fix."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from orchestrator.commands.scoring.options import Answering, Reading
from orchestrator.commands.scoring.source import SPLIT_COLUMN, Source, Splits, open_splits, splits_in_memory
from orchestrator.wording import joined
from trainers.data.formats.kinds import name_parts
from trainers.data.formats.table import Table, Wanted
from trainers.data.layouts.parts import Part
from trainers.data.spelling import fold
from trainers.data.splitting.split_names import split_word
from trainers.errors import InputError, listed

EVERY_SPLIT = "all"


@dataclass(frozen=True)
class Chosen:
    """The rows to search, and the source's other rows."""

    name: str  # of the whole source
    searched: Source
    splits: list[str] = field(default_factory=list)  # the names of those that are searched, if the source has any
    others: dict[str, Source] = field(default_factory=dict)  # the splits that are not, by name
    column: str | None = None  # that names each row's split
    sizes: Mapping[str, int] = field(default_factory=dict)  # of the splits in that column
    starts: dict[str, int] = field(default_factory=dict)  # of several files, once they are read: their first positions

    @property
    def split(self) -> str | None:
        """The searched splits, in words."""
        return _in_words(self.splits) or None

    def other(self, split: str) -> str | None:
        """The source's own name for its train or test split, if that is not searched."""
        return next(iter(called(split, list(self.others))), None)

    def test_rows(self, column: str) -> int:
        """How many test rows are left out. A test file that cannot be read stops no search."""
        names = called("test", list(self.others))
        try:
            return sum(self.sizes.get(name) or len(self.others[name].read([column], [], False, [])) for name in names)
        except InputError:
            return 0


@dataclass(frozen=True)
class _Where:
    """The rows of a table that have one of `values` in a column."""

    part: Part
    column: str
    values: list[str]  # folded

    def header(self, wanted: Wanted) -> list[str]:
        return self.part.header(wanted)

    def read(self, wanted: Wanted) -> Table:
        table = self.part.read(replace(wanted, names=list(dict.fromkeys([*wanted.names, self.column]))))
        return table.take([row for row, cell in enumerate(table.columns[self.column]) if fold(cell) in self.values])


@dataclass(frozen=True)
class _EndToEnd:
    """Several splits as one table, with the columns that they all have."""

    parts: Mapping[str, Part]
    origin: str
    starts: dict[str, int]

    def header(self, wanted: Wanted) -> list[str]:
        first, *others = (part.header(wanted) for part in self.parts.values())
        return [name for name in first if all(Wanted([name]).find(header) for header in others)]

    def read(self, wanted: Wanted) -> Table:
        tables, numbers = [part.read(wanted) for part in self.parts.values()], list[int]()
        for name, table in zip(self.parts, tables, strict=True):
            self.starts[name] = len(numbers)
            numbers += map(table.number, range(len(table)))
        columns = {name: [cell for table in tables for cell in table.columns[name]] for name in tables[0].columns}
        return Table(self.origin, columns, numbers=numbers)


def _open(data: Any, reading: Reading, notes: list[str], flag: str = "FILE") -> Splits:
    if isinstance(data, Mapping) and data:  # as a `datasets.DatasetDict` is
        return splits_in_memory(f"the {type(data).__name__}", data)
    return open_splits(data, reading, notes, flag)


def choose_rows(data: Any, reading: Reading, answering: Answering, notes: list[str]) -> Chosen:
    splits, plain = _open(data, reading, notes), replace(reading, split=None, split_column=None)
    if len(splits.parts) > 1:
        if reading.split_column:
            raise InputError(f"--split-column has no effect, as {splits.name} has a file for each split. Remove it.")
        return _of_parts(splits, reading.split, plain, answering, notes)
    ((own, part),) = splits.parts.items()
    whole = Source(splits.name, part, plain)
    column = reading.split_column or SPLIT_COLUMN
    known = [name for name in (reading.label, answering.predictions, *reading.text) if name]
    asked = reading.split and fold(reading.split) not in (EVERY_SPLIT, splits.named and fold(own))
    if counts := _split_sizes(whole, column, known, needed=bool(asked or reading.split_column)):
        return _of_column(whole, column, counts, reading.split, answering, notes)
    if not reading.split and split_word(own if splits.named else name_parts(PurePath(splits.name).name)[0]) == "test":
        notes.append(_spent(f"{splits.name} seems to be a test split"))
    return Chosen(splits.name, whole)


def training_split(data: Any, reading: Reading, notes: list[str]) -> Source:
    """All the rows of `--train`, or its training split if it has several."""
    source = _open(data, replace(reading, subset=None), notes, "--train").one(replace(reading, sheet=None), "train")
    known = [name for name in (reading.label, *reading.text) if name]
    if train := called("train", list(_split_sizes(source, SPLIT_COLUMN, known, needed=False))):
        return replace(source, part=_Where(source.part, SPLIT_COLUMN, train))
    return source


def _split_sizes(whole: Source, column: str, known: list[str], needed: bool) -> Counter[str]:
    """The rows of each folded value of the column. Unless it is `needed`, none if it is absent or names no split."""
    try:
        header = [column] if needed else whole.header(known or [column])
    except InputError:  # the column is absent, or the file has a fault that reading its rows will name
        header = []
    if len(Wanted([column]).find(header).get(column, ())) != 1:
        return Counter()
    counts = Counter(map(fold, whole.read([column], known, True, []).columns[column]))
    return counts if needed or any(map(split_word, counts)) else Counter()


def _of_parts(splits: Splits, asked: str | None, plain: Reading, answering: Answering, notes: list[str]) -> Chosen:
    # A column of predictions in the training file would be of rows that the model has learned.
    names = _searched(list(splits.parts), asked, splits.name, held_out=bool(answering.model or answering.predictions))
    chosen = _chosen(splits.name, splits.parts, names, plain, answering, notes)
    if not names[1:]:
        return chosen
    part = _EndToEnd({name: splits.parts[name] for name in names}, chosen.searched.name, chosen.starts)
    return replace(chosen, searched=replace(chosen.searched, part=part))


def _of_column(
    whole: Source, column: str, counts: Counter[str], asked: str | None, answering: Answering, notes: list[str]
) -> Chosen:
    held_out = bool(answering.model)
    if answering.predictions and not asked and (train := called("train", list(counts))):
        cells = replace(whole, part=_Where(whole.part, column, train)).read([answering.predictions], [], True, [])
        held_out = not any(map(str.strip, cells.columns[answering.predictions]))
    names = _searched(list(counts), asked, f"Column {column!r} of {whole.name}", held_out)
    parts = {value: _Where(whole.part, column, [value]) for value in counts}
    chosen = _chosen(whole.name, parts, names, whole.reading, answering, notes)
    searched = replace(chosen.searched, part=_Where(whole.part, column, names))
    return replace(chosen, searched=searched, column=column, sizes=counts)


def called(split: str, names: list[str]) -> list[str]:
    """Those of the names that stand for train, validation or test, as `dev` does for validation."""
    return [name for name in names if split_word(name) == split]


def _searched(names: list[str], asked: str | None, origin: str, held_out: bool) -> list[str]:
    """The splits to search: the one that is asked for; or all but the test split, and if `held_out` but training's."""
    if asked is None:
        unspent = [name for name in names if split_word(name) != "test"] or names
        return [name for name in unspent if not held_out or split_word(name) != "train"] or unspent
    exact = [name for name in names if fold(name) == fold(asked)]
    found = exact or (names if fold(asked) == EVERY_SPLIT else called(split_word(asked) or "", names))
    if not found:
        raise InputError(f"--split: {origin} has no split {asked!r}, only {listed(names)}.")
    return found


def _chosen(
    name: str, parts: Mapping[str, Part], searched: list[str], plain: Reading, answering: Answering, notes: list[str]
) -> Chosen:
    if called("test", searched):
        notes.append(_spent(f"The test split of {name} was searched"))
    if called("train", searched) and (answering.model or answering.predictions):
        instead = next(iter(called("validation", searched)), None)
        notes.append(
            "The training split was searched. If the model learned from those rows, they hide its failures"
            + (f": pass --split {instead}." if instead else ".")
        )
    others = {each: Source(f"{name} ({each})", part, plain) for each, part in parts.items() if each not in searched}
    return Chosen(name, Source(f"{name} ({_in_words(searched)})", parts[searched[0]], plain), searched, others)


def _in_words(splits: list[str]) -> str:
    return joined([each or "unnamed" for each in splits[:4]] + ["other"] * (len(splits) > 4))


def _spent(cause: str) -> str:
    return f"{cause}. Groups that are found in test rows can no longer judge a fix on those rows."
