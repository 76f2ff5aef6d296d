"""Turns labels into class ids. The training split alone decides which classes there are."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from trainers.data.formats.table import Table
from trainers.data.missing import likely_missing, unlabelled_values
from trainers.data.odd_classes import odd_classes
from trainers.data.settings import DataSettings
from trainers.data.several_labels import read_cells
from trainers.data.spelling import fold, spellings
from trainers.data.votes import ballots, look_like_votes, winner
from trainers.errors import InputError, listed

MAX_CLASSES = 1000
# In place of a class id, why a row is dropped.
UNLABELLED, SEVERAL, MERGED_VOTE, TIED = -1, -2, -3, -4
WHOLE_FILE = ""  # in place of a split's name


class Labels(NamedTuple):
    """The classes and each split's labels, with what the label column suggests for the settings."""

    classes: list[str]
    ids: dict[str, np.ndarray]  # for each split, a row's class id or, below zero, why it is dropped
    suggested_unlabelled: list[str]
    looks_like_votes: bool


class _Values(NamedTuple):
    names: dict[str, str]  # each folded value's commonest spelling
    markers: set[str]  # the folded values that mean "no label"
    values: dict[str, list[str | None]]  # for each table, a row's folded label, or None if it is dropped
    fates: dict[str, list[int]]  # and, if so, why
    look_like_votes: bool


def encode_labels(tables: Mapping[str, Table], settings: DataSettings, notes: list[str]) -> Labels:
    """Reads the label column of each split. Raises `InputError` if it does not give usable classes."""
    column = settings.label
    names, markers, values, fates, voted = _read_values(tables, settings, notes)
    classes = sorted({value for value in values["train"] if value is not None})
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{tables['train'].origin}: a classifier needs 2 to {MAX_CLASSES:,} classes, and column {column!r} "
            f"has {len(classes):,}: {listed(classes, most=3)}. Check data.label."
            + (" Texts whose votes tie were dropped." if TIED in fates["train"] else "")
        )
    ids, labels = {value: i for i, value in enumerate(classes)}, {}
    for split, own in values.items():
        if new := sorted({value for value in own if value is not None} - set(ids)):
            raise InputError(
                f"{tables[split].place(own.index(new[0]))}: the {split} split has the class "
                f"{listed([names[value] for value in new])}, which the training split lacks. "
                "Add training rows for it, or drop its rows by listing it in data.unlabelled."
            )
        pairs = zip(own, fates[split], strict=True)
        labels[split] = np.array([fate if value is None else ids[value] for value, fate in pairs], dtype=np.int64)

    class_names = [names[value] for value in classes]
    return Labels(class_names, labels, _check_classes(class_names, names, markers, settings, notes), voted)


def file_labels(table: Table, settings: DataSettings, notes: list[str]) -> tuple[list[str], np.ndarray]:
    """The classes of a table that is only scored, which may be just one, and each row's id, or -1 if it has none."""
    names, markers, values, _, _ = _read_values({WHOLE_FILE: table}, settings, notes)
    classes = sorted({value for value in values[WHOLE_FILE] if value is not None})
    if not 1 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{table.origin}: column {settings.label!r} has {len(classes):,} classes, "
            + (f"and the limit is {MAX_CLASSES:,}. Check data.label." if classes else "since all its votes tie.")
        )
    class_names, ids = [names[value] for value in classes], {None: -1} | {value: i for i, value in enumerate(classes)}
    _check_classes(class_names, names, markers, settings, notes)
    return class_names, np.array([ids[value] for value in values[WHOLE_FILE]], dtype=np.int64)


def _read_values(tables: Mapping[str, Table], settings: DataSettings, notes: list[str]) -> _Values:
    column = settings.label
    cells = _single_labels(tables, settings, notes)
    names = spellings((cell for own in cells.values() for cell in own if cell is not None), column, notes)
    markers = unlabelled_values(names, settings)

    values, fates = {}, {}
    for split, table in tables.items():
        folded = [None if cell is None else fold(cell) for cell in cells[split]]
        own = values[split] = [None if value in markers else value for value in folded]
        fates[split] = [SEVERAL if value is None else UNLABELLED for value in folded]
        if not any(own):
            reason = f"none of its {len(table):,} rows has a label in {column!r}" if len(table) else "no rows"
            what = "There is nothing to score" if split == WHOLE_FILE else f"The {split} split is empty"
            raise InputError(f"{what} ({table.origin}: {reason}).")
        if dropped := [value for value in folded if value is not None and value in markers]:
            found, rows = listed([names[value] for value in sorted(set(dropped))]), f"{split} rows".strip()
            notes.append(f"Dropped {len(dropped):,} of {len(table):,} {rows} as unlabelled ({found}).")
    return _Values(names, markers, values, fates, _count_votes(tables, values, fates, settings, notes))


def _check_classes(
    classes: list[str], names: Mapping[str, str], markers: set[str], settings: DataSettings, notes: list[str]
) -> list[str]:
    """Warns of odd classes. If one seems to mark a missing label, returns the `data.unlabelled` that drops it."""
    notes.extend(odd_classes(classes, settings.label))
    if settings.unlabelled is not None or not (missing := likely_missing(classes)):
        return []
    suggested = missing + [names[value] for value in sorted(markers & set(names)) if value]
    notes.append(
        f"Column {settings.label!r} has {listed(missing)}, which counts as a class but may mean that a row has no "
        f"label. To drop those rows, set data.unlabelled to {json.dumps(suggested)}. If it is a class, set it to "
        f"{json.dumps(suggested[len(missing) :])}."
    )
    return suggested


def _single_labels(
    tables: Mapping[str, Table], settings: DataSettings, notes: list[str]
) -> Mapping[str, list[str] | list[str | None]]:
    """Each split's labels, with None for a row that has several."""
    cells = {split: table.columns[settings.label] for split, table in tables.items()}
    if settings.several_labels == "keep":
        return cells
    counts = Counter(cell for own in cells.values() for cell in own)
    declared = set(map(fold, settings.unlabelled or []))
    single, several, doubtful = read_cells(cell for cell in counts if fold(cell) not in declared)
    if settings.several_labels == "drop":
        several, doubtful = several | doubtful, set()

    def described(found: set[str]) -> tuple[str, bool]:
        """How many rows have one of these cells, and whether that is most of the labelled ones."""
        rows = sum(counts[cell] for cell in found)
        labelled = sum(count for cell, count in counts.items() if single.get(cell, cell).strip())
        examples = listed([cell for cell, _ in counts.most_common() if cell in found][:2])
        return f"{rows:,} of {counts.total():,} rows ({examples})", 2 * rows > labelled

    if several:
        rows, most = described(several)
        if most and (settings.several_labels is None or not set(counts) - several):
            origin = next(iter(tables.values())).origin
            raise InputError(
                f"{origin}: {rows} have several labels in {settings.label!r}, and this tool trains "
                "single-label classifiers. Make a yes-or-no column for each label, and run a sweep on each. Or set "
                "data.several_labels to drop, for only the rows with one label, or to keep, for a class for each "
                "combination."
            )
        notes.append(
            f"Dropped {rows} that have several labels in {settings.label!r}. Give each one label, or set "
            "data.several_labels to keep, which makes each combination a class."
        )
    if doubtful:
        notes.append(
            f"{described(doubtful)[0]} may have several labels in {settings.label!r}. This tool trains single-label "
            "classifiers, so each such value counts as one class. Set data.several_labels to drop to leave those "
            "rows out, or to keep if they are classes."
        )
    return {
        split: [None if cell in several else single.get(cell, cell) for cell in own] for split, own in cells.items()
    }


def _count_votes(
    tables: Mapping[str, Table],
    values: Mapping[str, list[str | None]],
    fates: Mapping[str, list[int]],
    settings: DataSettings,
    notes: list[str],
) -> bool:
    """Under `data.votes`, leaves one labelled row of each text. Otherwise, returns whether the rows look like votes."""
    if (settings.preset or not settings.text) and not settings.votes:
        return False
    texts = [
        (split, rows)
        for split, table in tables.items()
        for rows in ballots([table.columns[name] for name in settings.text], values[split])
    ]
    total = sum(len(rows) for _, rows in texts)
    if not settings.votes:
        if voted := look_like_votes([[values[split][row] for row in rows] for split, rows in texts]):
            notes.append(
                f"The {total:,} rows hold only {len(texts):,} texts, some under different labels. If each row is one "
                "annotator's vote, set data.votes to majority: a text then becomes one row, with its commonest label."
            )
        return voted
    ties = 0
    for split, rows in texts:
        kept = winner(rows, values[split])
        ties += kept is None
        for row in rows:
            if row != kept:
                values[split][row], fates[split][row] = None, TIED if kept is None else MERGED_VOTE
    tied = f" Dropped {ties:,} of the texts, whose votes tie." if ties else ""
    notes.append(f"Took the majority of {total:,} votes on {len(texts):,} texts.{tied}")
    return False
