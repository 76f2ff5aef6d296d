"""From `data.source` to one table for each split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from trainers.data.bins import with_edges
from trainers.data.download import is_hub_id, local_file
from trainers.data.formats.hub import load_hub
from trainers.data.formats.table import Table, Wanted
from trainers.data.layouts.parts import Loaded, Part
from trainers.data.layouts.search import Search, one_split
from trainers.data.missing import has_no_labels
from trainers.data.presets import PRESETS
from trainers.data.settings import SPLITS, DataSettings, SplitFiles, SplitNames
from trainers.data.splitting.partition import TooFewRowsError, partition
from trainers.data.splitting.resplit import resplit
from trainers.data.splitting.split_names import Candidate, choose_splits, split_by_column
from trainers.data.synthetic import generate
from trainers.errors import InputError, listed


class Source(NamedTuple):
    """The rows of a source, split."""

    tables: dict[str, Table]  # train, validation and test
    records: dict[str, int]  # in the file that each split comes from
    set_aside: dict[str, int]  # the rows of a split that had no labels, and was replaced


def read_source(settings: DataSettings, notes: list[str]) -> Source:
    """Reads the columns that the sweep needs. A split that is missing, or has no labels, is held out of train."""
    given, records, set_aside, column = _labelled_splits(settings, notes)
    lacking = {split: getattr(settings.split_rule, split) for split in SPLITS[1:] if split not in given}
    if lacking:
        # That rows with no splits at all are split needs no note.
        given |= _hold_out(given, lacking, settings, notes if len(given) > 1 or set_aside else [])
    elif settings.split:
        giver = f"the column {column!r}" if column else "the source"
        raise InputError(f"data.split has no effect, as {giver} gives all three splits. Remove it.")
    tables = {split: given[split] for split in SPLITS}
    records = {split: records["train" if column or split in lacking else split] for split in SPLITS}
    if settings.split_file:
        tables = resplit(tables, settings.split_file, settings.label)
        records = dict.fromkeys(SPLITS, sum(map(len, tables.values())))
    return Source(tables, records, set_aside)


class Pool(NamedTuple):
    """The rows of a source as one table, whatever splits it has."""

    table: Table
    records: int  # that its rows' positions count
    set_aside: int  # the rows of splits that had no labels


def read_pool(settings: DataSettings, notes: list[str]) -> Pool:
    """Reads the columns that the sweep needs. The rows of several files are numbered end to end."""
    given, records, set_aside, column = _labelled_splits(settings, notes)
    table, *others = tables = [given[split] for split in SPLITS if split in given]
    if others:
        columns = {name: [cell for each in tables for cell in each.columns[name]] for name in table.columns}
        sizes = ", ".join(f"{len(given[split]):,} {split}" for split in SPLITS if split in given)
        numbering = "" if column else " They are numbered in that order, end to end."
        notes.append(f"data.folds pools the source's own splits ({sizes} rows), so all are trained on.{numbering}")
        if column:
            positions = [each.position(row) for each in tables for row in range(len(each))]
            numbers = [each.number(row) for each in tables for row in range(len(each))]
            in_order = sorted(range(len(positions)), key=positions.__getitem__)
            table = Table(table.origin, columns, positions, numbers).take(in_order)
        else:
            table = Table("data.source", columns)
    return Pool(table, records["train"] if column else len(table), sum(set_aside.values()))


class _Given(NamedTuple):
    tables: dict[str, Table]  # of the splits that have labels
    records: dict[str, int]
    set_aside: dict[str, int]
    column: str | None  # that named each row's split


def _labelled_splits(settings: DataSettings, notes: list[str]) -> _Given:
    parts, column = source_parts(settings, notes), settings.split_column
    if len(parts) > 1 and column:
        if not settings.preset:
            raise InputError("data.split_column has an effect only on a source that is one file. Remove it.")
        column = None
    given, set_aside = _read(parts, column, settings, notes)
    records = {split: len(table) for split, table in given.items()}
    if not records["train"]:
        raise InputError(f"The train split is empty ({given['train'].origin}: no rows).")
    if column:
        given = split_by_column(given["train"], column, settings.splits)
        if not given["train"]:
            raise InputError(f"The train split is empty ({given['train'].origin}: no training rows).")
        given = {split: table for split, table in given.items() if table}
    for split in SPLITS[1:]:
        if split in given and has_no_labels(given[split], given["train"], settings):
            table = given.pop(split)
            found = listed(sorted(set(table.columns[settings.label])))
            notes.append(f"The {split} split has no labels ({table.origin}: {settings.label!r} holds only {found}).")
            set_aside[split] = len(table)
    return _Given(given, records, set_aside, column)


def source_parts(settings: DataSettings, notes: list[str]) -> Mapping[str, Part]:
    """The splits that a source has, not yet read. Rows that are not split count as the training split."""
    source = settings.source
    if settings.sheet and (source is None or (isinstance(source, str) and is_hub_id(source))):
        raise InputError("data.sheet has an effect only on a workbook. Remove it.")
    if isinstance(source, str) and is_hub_id(source):
        return _hub_parts(source, settings, notes)
    if settings.revision:
        raise InputError("data.revision has an effect only on a Hub id. Remove it.")
    if isinstance(source, str):
        search = Search(
            "data.source",
            notes,
            names=settings.splits,
            subset=settings.subset,
            one_file=bool(settings.split_column or settings.split or settings.folds),
            by_column=bool(settings.split_column),
        )
        return search.splits(local_file(source))
    if settings.subset:
        raise InputError("data.subset has an effect only on a Hub id, a folder or an archive. Remove it.")
    if isinstance(source, SplitFiles):
        return {split: one_split(local_file(own), split, f"data.source.{split}", notes) for split, own in source if own}
    return {split: _Generated(split) for split in SPLITS}


def _hub_parts(name: str, settings: DataSettings, notes: list[str]) -> dict[str, Part]:
    loaded = load_hub("data", name, settings.subset, revision=settings.revision)
    if len(loaded) == 1 and (settings.split_column or settings.splits == SplitNames()):
        chosen = {"train": str(next(iter(loaded)))}
    else:
        candidates = {str(each): Candidate(str(each), "hub") for each in loaded}
        chosen = choose_splits(candidates, settings.splits, f"data.source: {name}", notes)
    return {split: Loaded(loaded[own], f"{name} (split {own})") for split, own in chosen.items()}


def wanted_by(settings: DataSettings, names: list[str], notes: list[str]) -> Wanted:
    """These columns, to be read as the `data` block says."""
    aliases = PRESETS[settings.preset].aliases if settings.preset else {}
    return Wanted(
        names,
        aliases,
        settings.sheet,
        encoding=settings.encoding,
        class_names=settings.class_names,
        notes=notes,
        majority=settings.votes == "majority",
    )


def _read(
    parts: Mapping[str, Part], column: str | None, settings: DataSettings, notes: list[str]
) -> tuple[dict[str, Table], dict[str, int]]:
    """The table of each part, and the number of rows in each that is held out and has no label column."""
    names = [*settings.columns("train"), *filter(None, [column, settings.split_rule.by])]
    tables, set_aside = {"train": parts["train"].read(wanted_by(settings, names, notes))}, {}
    for split in (split for split in SPLITS[1:] if split in parts):
        # With a split file or folds, any row may become a training row.
        own = names if settings.split_file or settings.folds else settings.columns(split)
        wanted = wanted_by(settings, own, notes)
        try:
            tables[split] = parts[split].read(_with_unit(wanted, parts[split], settings.split_rule.by))
        except InputError:
            texts = replace(wanted, names=settings.text, optional=[settings.label], notes=[])
            if settings.label in wanted.find(header := parts[split].header(texts)):
                raise
            table = parts[split].read(replace(texts, optional=()))
            notes.append(
                f"The {split} split has no labels ({table.origin} has no column {settings.label!r}, "
                f"only {listed(header)})."
            )
            set_aside[split] = len(table)
    return tables, set_aside


def _with_unit(wanted: Wanted, part: Part, by: str | None) -> Wanted:
    """With the column `data.split.by` too, if the part has it. Intervals resample its rows together."""
    if by is None or by in wanted.names:
        return wanted
    more = replace(wanted, names=[*wanted.names, by])
    return more if by in more.find(part.header(replace(wanted, optional=[by], notes=[]))) else wanted


def _hold_out(
    given: Mapping[str, Table], shares: Mapping[str, float], settings: DataSettings, notes: list[str]
) -> dict[str, Table]:
    settings = settings.model_copy(update={"groups": with_edges(settings.groups, given.values())})
    try:
        tables = partition(given["train"], settings, shares)
    except TooFewRowsError as error:  # the notes say why rows had to be held out
        raise InputError(" ".join([*notes, str(error)])) from error
    notes += [
        f"The source has no labelled {split} split, so {len(tables[split]):,} of its {len(given['train']):,} "
        f"training rows are held out as one. data.split.{split} sets the share."
        for split in shares
    ]
    return tables


@dataclass(frozen=True)
class _Generated:
    """A split of the synthetic data."""

    split: str

    def header(self, wanted: Wanted) -> list[str]:
        return list(generate(self.split).columns)

    def read(self, wanted: Wanted) -> Table:
        table = generate(self.split)
        values = list(table.columns.values())
        places = wanted.locate(list(table.columns), table.origin)
        return Table(table.origin, {name: values[place] for name, place in places.items()})
