"""The rows that are searched, wherever they come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from detection.slices import MAX_TRAINING_ROWS
from detection.slices.fields import Fields, Labelled
from orchestrator.commands.discovery.options import Searching
from orchestrator.commands.discovery.other_columns import OtherColumns
from trainers.data.corpus import subsample
from trainers.data.fields import fields_like, read_fields

Answerer = Callable[[Mapping[str, Sequence[str]]], np.ndarray]  # from texts by column to class ids


class NoModelError(Exception):
    """Why the model cannot answer for edited texts."""


class Answered(NamedTuple):
    """What a model says of the rows."""

    kind: Literal["run", "model", "predictions", "quick"]
    name: str
    ids: np.ndarray  # (rows,)
    probabilities: np.ndarray | None = None  # (rows, classes)
    note: str | None = None  # that every view must show
    load: Callable[[], Answerer] | None = None  # may raise `NoModelError`


class Training(NamedTuple):
    """The rows in which a cue's link to the label is counted."""

    name: str
    rows: Labelled
    cells: Mapping[str, list[str]]  # of those other columns that the rows have

    def only(self, rows: np.ndarray) -> "Training":
        def taken(columns: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
            return {name: [cells[row] for row in rows.tolist()] for name, cells in columns.items()}

        texts = Fields(taken(self.rows.fields.texts))
        return Training(self.name, Labelled(texts, self.rows.labels[rows]), taken(self.cells))

    def sampled(self) -> "Training":
        count = len(self.rows.labels)
        return self.only(subsample(np.arange(count), MAX_TRAINING_ROWS)) if count > MAX_TRAINING_ROWS else self


class Origin(NamedTuple):
    """Where the rows are from."""

    name: str
    label: str  # the column
    positions: np.ndarray  # (rows,): among the source's records
    numbers: Sequence[int]  # as a spreadsheet or an editor shows the rows
    split: str | None = None
    left_out: int = 0  # rows of the test split
    run: str | None = None
    starts: Mapping[str, int] | None = None  # where several files are numbered end to end: each one's first position


@dataclass(frozen=True, kw_only=True)
class Subject:
    origin: Origin
    fields: Fields
    others: OtherColumns
    classes: list[str]
    labels: np.ndarray  # (rows,): positions in `classes`
    answered: Answered
    cluster: str | None  # the column
    clusters: np.ndarray | None  # (rows,): ids
    training: Training | None


def with_columns(
    texts: Fields, training: Training | None, others: OtherColumns, searching: Searching, notes: list[str]
) -> tuple[Fields, Training | None]:
    """Adds the other columns to the searched rows' texts, and to those of the training rows."""
    # What the readers noticed in a column that is skipped does not matter.
    marks = [mark for name in others.skipped for mark in (f" in {name!r}", f": {name!r} holds lists")]
    notes[:] = [note for note in notes if not any(mark in note for mark in marks)]
    decimal, order = searching.decimal, searching.date_order
    fields = read_fields(texts.texts, others.cells, notes, decimal=decimal, date_order=order)
    if training is None:
        return fields, None
    own = {name: training.cells[name] for name in others.cells if name in training.cells}
    alike = fields_like(fields, training.rows.fields.texts, own, decimal=decimal, date_order=order)
    return fields, training._replace(rows=Labelled(alike, training.rows.labels))
