"""Reads the labelled rows of a file. Columns that the user does not name default to those of a model's training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from orchestrator.commands.scoring.columns import Columns, unmarked
from orchestrator.commands.scoring.grouping import training_groups
from orchestrator.commands.scoring.models import Model
from orchestrator.commands.scoring.options import Grouping, Reading
from orchestrator.commands.scoring.source import SPLIT_COLUMN, Source
from orchestrator.config.validation import validated
from trainers.data.flags import binarized, is_flag_column
from trainers.data.formats.table import Table, Wanted
from trainers.data.group_settings import GroupSettings
from trainers.data.labels import file_labels
from trainers.data.normalize import normalize_fever
from trainers.data.settings import DataSettings
from trainers.data.spelling import fold
from trainers.data.splitting.split_names import USUAL_NAMES
from trainers.errors import InputError
from trainers.models.exported import Description


@dataclass(frozen=True)
class Rows:
    """The rows that have a label."""

    table: Table
    settings: DataSettings  # as they are with the defaults filled in. Without a model, `text` may be empty.
    labels: list[str]
    ids: np.ndarray  # (rows,): positions in `labels`


def training_columns(about: Description | None) -> list[str]:
    """All the columns that a model's training named."""
    if about is None:
        return []
    groups = validated(GroupSettings, about.groups or {}, "The model's groups").source_columns()
    return [*about.text, *filter(None, [about.label, about.cluster]), *groups]


def data_settings(
    reading: Reading,
    groups: GroupSettings | None,
    grouping: Grouping,
    models: Sequence[Model],
    header: Sequence[str],
    notes: list[str],
) -> DataSettings:
    """What to read. `groups` are the given ones. `header` is needed only if a model has a training."""
    about = next((model.training for model in models if model.training), None)
    has = Wanted(training_columns(about)).find(header)
    text = list(reading.text or (about.text if about else ["text"] * bool(models or reading.votes)))
    if len(text) > 2:
        raise InputError(f"--text: a model reads one text or a pair, and you named {len(text)} columns.")
    for model in models:
        if model.training and len(model.training.text) != len(text):
            raise InputError(f"--text: {model.name} reads {len(model.training.text)} of the columns, not {len(text)}.")
    label = reading.label or (about.label if about and about.label in has else None) or "label"
    if groups is None and about and about.groups:
        groups = training_groups(about.groups, dict(zip(about.text, text, strict=True)), header, notes)
    spelling = {key: value for key in ("decimal", "date_order") if (value := getattr(grouping, key))}
    spelling |= {} if grouping.min_size is None else {"min_size": grouping.min_size}
    validated(GroupSettings, spelling | {"bins": {"any": 2}}, "data.groups")  # a column may yet be binned
    groups = (groups or GroupSettings()).model_copy(update=spelling)
    if fold(label) in map(fold, groups.source_columns()):
        raise InputError(f"--group: {label!r} is the label, which is part of every group already. Remove it.")

    block = {key: getattr(reading, key) for key in ("unlabelled", "several_labels", "votes")}
    cluster = reading.cluster or (about.cluster if about and about.cluster in has else None)
    checked = validated(DataSettings, block | {"source": "-", "text": text or f"not {label}", "label": label}, "data")
    settings = checked.model_copy(update={"text": text, "groups": groups, "cluster": cluster})
    return settings.model_copy(update={"binarize": list(reading.binarize)})


def read_rows(
    source: Source,
    settings: DataSettings,
    models: Sequence[Model],
    columns: Sequence[Columns],
    mentioned: Sequence[str],
    notes: list[str],
    more: Sequence[str] = (),
) -> Rows:
    """`columns` hold the answers of models that are not run. Without one that is run, the text is not kept, unless it
    is among the `more` columns to read.

    Numbered classes go by the file's names for them, unless the answers and the `mentioned` labels are numbers.
    """
    reading = source.reading
    if any(fold(each.predictions) == fold(settings.label) for each in columns):
        raise InputError(f"Column {settings.label!r} cannot be both the labels and the predictions. Check --label.")
    unkept = [] if models or settings.votes else [name for name in settings.text if name not in more]
    settings = settings.model_copy(update={"text": [] if unkept else settings.text})
    names = [*settings.columns("test"), *(name for each in columns for name in each.names), *more]
    if unread := [name for name in settings.binarize if name not in names]:
        raise InputError(f"--binarize has no effect on {unread[0]!r}, which no other flag names.")

    table = source.read(names, unkept, reading.class_names is not False, notes)
    answers = [model.classes for model in models] + [table.columns[each.predictions] for each in columns]
    spoken = [*(answers[0] if answers else ()), *mentioned]
    may_be_named = reading.class_names is None and source.can_name_classes and any(spoken)
    if may_be_named and _are_numbers(spoken) and not _are_numbers(table.columns[settings.label]):
        table = source.read(names, unkept, False, [])

    trained = {name for model in models if model.training for name in model.training.binarize or ()}
    scores = [name for name in table.columns if name in trained and _are_scores(table.columns[name])]
    table = binarized(table, [*settings.binarize, *scores])
    if spelled := {cell: plain for cell in set(table.columns[settings.label]) if (plain := unmarked(cell)) != cell}:
        cells = [spelled.get(cell, cell) for cell in table.columns[settings.label]]
        table = replace(table, columns=table.columns | {settings.label: cells})

    labels, ids = file_labels(table, settings, notes)
    if (ids < 0).any():
        table, ids = table.take(np.flatnonzero(ids >= 0).tolist()), ids[ids >= 0]
    for column in settings.text:
        if blank := sum(not cell.strip() for cell in table.columns[column]):
            notes.append(f"{blank:,} of {len(table):,} rows have no text in {column!r}.")
    return Rows(table, settings, labels, ids)


def texts_as_seen(table: Table, columns: Sequence[str], model: Model | None) -> dict[str, list[str]]:
    """The texts as the model reads them."""
    if model and model.training and model.training.normalize == "fever":
        return {name: list(map(normalize_fever, table.columns[name])) for name in columns}
    return {name: table.columns[name] for name in columns}


def training_rows_note(source: Source, header: Sequence[str], label: str) -> list[str]:
    """A warning for a file whose column `split` says that some of its rows are for training."""
    if source.reading.split or len(Wanted([SPLIT_COLUMN]).find(header).get(SPLIT_COLUMN, ())) != 1:
        return []
    cells = source.read([SPLIT_COLUMN], [label], True, []).columns[SPLIT_COLUMN]
    if not 0 < (count := sum(fold(cell) in USUAL_NAMES["train"] for cell in cells)) < len(cells):
        return []
    return [
        f"Column {SPLIT_COLUMN!r} marks {count:,} of the rows as training rows. If the model learned from them, these "
        "figures are too good: pass --split test."
    ]


def _are_numbers(cells: Sequence[str]) -> bool:
    return all(fold(cell).removeprefix("-").isdecimal() for cell in set(cells) if cell.strip())


def _are_scores(cells: list[str]) -> bool:
    """Whether `binarized` can read a column. One that says yes in every row is no `is_flag_column` by itself."""
    return is_flag_column([*cells, "no"])
