"""Splits the rows of one table, with every group in the same proportions."""

from collections.abc import Mapping

from trainers.data.flags import binarized, read_flags
from trainers.data.formats.table import Table
from trainers.data.groups import check_count, read_attributes
from trainers.data.labels import encode_labels
from trainers.data.settings import DataSettings
from trainers.data.spelling import fold, text_keys
from trainers.data.splitting.shares import split_rows
from trainers.errors import InputError


class TooFewRowsError(InputError):
    """A table cannot fill every split."""


def row_units(table: Table, settings: DataSettings) -> list[str]:
    """For each row, a name that it shares with the rows that must be in its split."""
    texts = [f"text {key}" for key in text_keys([table.columns[name] for name in settings.text])]
    if (by := settings.unit_column) is None:
        return texts
    return [f"by {fold(own)}" if own.strip() else text for own, text in zip(table.columns[by], texts, strict=True)]


def unit_name(settings: DataSettings) -> str:
    """What a message calls those units."""
    key = "data.split.by" if settings.split_rule.by else "data.cluster"
    return f"values of {settings.unit_column!r} ({key})" if settings.unit_column else "different texts"


def partition(table: Table, settings: DataSettings, shares: Mapping[str, float]) -> dict[str, Table]:
    """Splits a table. `shares` gives the share of each held-out split, and the other rows are for training."""
    rule, groups = settings.split_rule, settings.groups
    read = binarized(table, settings.binarize)
    columns, labels = read.columns, encode_labels({"train": read}, settings, []).ids["train"].tolist()
    keys = list(zip(labels, *read_attributes(columns, groups, []), strict=True))
    check_count(
        len({key if groups.with_label else key[1:] for key, label in zip(keys, labels, strict=True) if label >= 0})
    )
    flags = [read_flags(table, name).tolist() for name in groups.overlapping]
    strata = list(zip(keys, *flags, strict=True)) if flags else keys
    units = row_units(read, settings)

    shares = {"train": 1 - sum(shares.values()), **shares}
    # Of the votes on a text only the winning row is placed, and the others follow it.
    placed = [row for row, label in enumerate(labels) if label >= 0 or not settings.votes]
    sides = split_rows(
        [units[row] for row in placed],
        [strata[row] for row in placed],
        [labels[row] for row in placed],
        list(shares.values()),
        rule.seed,
    )
    rows_by_split = {split: [placed[i] for i in side] for split, side in zip(shares, sides, strict=True)}
    if settings.votes:
        texts = list(text_keys([columns[name] for name in settings.text]))
        homes = {texts[row]: split for split, rows in rows_by_split.items() for row in rows}
        for row in set(range(len(table))) - set(placed):
            rows_by_split[homes.get(texts[row], "train")].append(row)
    if empty := [split for split, rows in rows_by_split.items() if not any(labels[row] >= 0 for row in rows)]:
        raise TooFewRowsError(
            f"The {empty[0]} split is empty: {table.origin} has {len(table):,} rows to split, with "
            f"{len(set(units)):,} {unit_name(settings)}. That is too few to give every class a place in each split."
        )
    return {split: table.take(sorted(rows)) for split, rows in rows_by_split.items()}
