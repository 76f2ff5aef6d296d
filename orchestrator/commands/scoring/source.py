"""The one table that is scored: a file, a split of a folder or of a Hub data set, or a table in memory."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from orchestrator.commands.scoring.options import Reading
from orchestrator.config.sweep_file import anchor_paths
from trainers.data.download import is_hub_id, local_file
from trainers.data.formats.frames import table_records, to_arrow
from trainers.data.formats.hub import load_hub
from trainers.data.formats.kinds import FORMATS, name_parts
from trainers.data.formats.readers import collect
from trainers.data.formats.table import Table, Wanted
from trainers.data.layouts.parts import Part
from trainers.data.layouts.search import Search
from trainers.data.spelling import fold
from trainers.data.splitting.split_names import USUAL_NAMES
from trainers.errors import InputError, listed

ADVICE = "Check the columns that you named, as with --text and --label."
SPLIT_COLUMN = "split"


@dataclass(frozen=True)
class _InMemory:
    table: pa.Table
    origin: str

    def header(self, wanted: Wanted) -> list[str]:
        return list(next(table_records(self.table, wanted, self.origin, whole=True))[1])

    def read(self, wanted: Wanted) -> Table:
        return collect(table_records(self.table, wanted, self.origin, named=wanted.class_names), wanted, self.origin)


@dataclass(frozen=True)
class Source:
    name: str  # for titles
    part: Part
    reading: Reading  # whose `split` is set only if a column is to say which rows are in it

    @property
    def can_name_classes(self) -> bool:
        """Whether the format can hold names for a column's numbers."""
        return FORMATS.get(name_parts(self.name)[1]) not in ("text", "json", "workbook")

    def header(self, known: Sequence[str], nested: Sequence[str] = ()) -> list[str]:
        """The columns. `known` ones tell the header from any title above it. `nested` are listed if they exist."""
        return self.part.header(replace(self._wanted(known, []), optional=nested))

    def read(self, names: Sequence[str], unkept: Sequence[str], class_names: bool, notes: list[str]) -> Table:
        """The columns `names` of the rows to score. The `unkept` must only exist."""
        column = [self.reading.split_column or SPLIT_COLUMN] if self.reading.split else []
        kept = [*names, *column]
        wanted = self._wanted([*kept, *unkept], notes)
        table = self.part.read(replace(wanted, class_names=class_names, unkept=set(unkept) - set(kept)))
        if not self.reading.split:
            return table
        cells, spellings = table.columns[column[0]], split_spellings(self.reading.split)
        if not (rows := [row for row, cell in enumerate(cells) if fold(cell) in spellings]):
            raise InputError(
                f"--split: no row of {table.origin} has {self.reading.split!r} in {column[0]!r}, "
                f"which holds {listed(sorted(set(cells)))}."
            )
        return table.take(rows)

    def _wanted(self, names: Sequence[str], notes: list[str]) -> Wanted:
        reading, names = self.reading, list(dict.fromkeys(names))
        majority = reading.votes == "majority"
        return Wanted(
            names, sheet=reading.sheet, advice=ADVICE, encoding=reading.encoding, notes=notes, majority=majority
        )


def open_source(data: Any, reading: Reading, notes: list[str]) -> Source:
    """Of several splits, the one that `reading` names is taken, or else the test split."""
    if reading.split_column and not reading.split:
        reading = replace(reading, split="test")
    return open_splits(data, reading, notes).one(reading, "test")


@dataclass(frozen=True)
class Splits:
    """The parts of a source, not yet read. Rows that are not split are one part."""

    name: str
    parts: dict[str, Part]
    named: bool = False  # whether even a single part has a name of its own, as on the Hub

    def one(self, reading: Reading, default: str) -> Source:
        """The split that `reading` names, or else the `default` of several."""
        name, parts = self.name, self.parts
        if len(parts) == 1:
            only = next(iter(parts))
            is_named = self.named and fold(only) in split_spellings(reading.split or "")
            return Source(name, parts[only], replace(reading, split=None) if is_named else reading)
        split = reading.split or default
        if (found := next((each for each in parts if fold(each) in split_spellings(split)), None)) is None:
            raise InputError(f"{name} has no {split} split, only {listed(list(parts))}. Choose one with --split.")
        return Source(f"{name} ({found})", parts[found], replace(reading, split=None))


def open_splits(data: Any, reading: Reading, notes: list[str], flag: str = "FILE") -> Splits:
    """`flag` is what errors call `data`."""
    if not isinstance(data, str | os.PathLike):
        name = f"the {type(data).__name__}"
        return Splits(name, {"train": _InMemory(to_arrow(data, "data"), name)})
    document = {"data": {"source": (name := str(os.fspath(data)))}}
    anchor_paths(document, Path.cwd())
    if not (source := document["data"]["source"]):
        raise InputError(f"{flag} is blank. Name a file, a folder, a URL or a Hub id.")
    if is_hub_id(source):
        return splits_in_memory(name, load_hub("data", source, reading.subset))
    path = Path(name) if Path(name).exists() else local_file(source, flag)  # messages then name it as typed
    if not path.exists():
        raise InputError(f"There is no file {name}.")
    return Splits(name, Search(flag, notes, subset=reading.subset).splits(path))


def splits_in_memory(name: str, tables: Mapping[Any, Any]) -> Splits:
    """`tables` may be a `datasets.DatasetDict`."""
    parts = {str(each): _InMemory(to_arrow(tables[each], name), f"{name} (split {each})") for each in tables}
    return Splits(name, dict(parts), named=True)


def split_spellings(split: str) -> Sequence[str]:
    return next((names for names in USUAL_NAMES.values() if fold(split) in names), [fold(split)])
