"""Completes the `data` block that `init` is given, from what the source holds."""

import json
from dataclasses import replace
from typing import Any

from orchestrator.commands.starter.grouping import suited_groups
from orchestrator.config.groups_file import with_file
from orchestrator.config.validation import validated
from trainers.data.corpus import Corpus, load_corpus
from trainers.data.formats.table import Table, Wanted
from trainers.data.layouts.parts import Part
from trainers.data.settings import DataSettings
from trainers.data.sources import source_parts
from trainers.data.spelling import fold
from trainers.data.splitting.split_names import USUAL_NAMES
from trainers.errors import InputError, listed


def suited_data(block: dict[str, Any], as_given: bool, choices: list[str]) -> tuple[DataSettings, Corpus]:
    """The settings that suit a source, and the data that they give. `as_given` leaves the groups alone."""
    groups = dict(with_file(block.get("groups", {}), "data.groups"))
    # These two are refused without bins, which may be chosen below.
    spelling = {key: groups.pop(key) for key in ("decimal", "date_order") if key in groups}
    settings = validated(DataSettings, block | {"groups": groups}, "data")
    if fold(settings.label) in map(fold, settings.groups.source_columns()):
        raise InputError(f"--group: {settings.label!r} is the label, which is part of every group already. Remove it.")
    parts = source_parts(settings, [])
    names = [*settings.columns("train"), *filter(None, [settings.split_column, settings.split_rule.by])]
    wanted = Wanted(names, sheet=settings.sheet, encoding=settings.encoding, advice="Check the names that you gave.")
    unsplit = len(parts) == 1 and not settings.split_column
    if unsplit and Wanted(["split"]).find(parts["train"].header(wanted)):
        wanted = replace(wanted, names=[*names, "split"])
    table = parts["train"].read(wanted)

    changes: dict[str, Any] = {"groups": settings.groups.model_copy(update=spelling)}
    if "class_names" not in block and (named := _with_class_names(parts["train"], wanted, table)):
        column = next(name for name in named.columns if named.columns[name] != table.columns[name])
        found = listed(sorted(set(named.columns[column]) - {""}), most=3)
        choices.append(f"data.class_names: the source names the numbers in {column!r}, so they are read as {found}.")
        table, changes["class_names"] = named, True
    if unsplit:
        changes |= _splitting(settings, table.columns.get("split"), choices)
    if not as_given:
        changes["groups"] = suited_groups(changes["groups"], table, settings.label, choices)

    settings = settings.model_copy(update=changes)
    corpus = load_corpus(settings)
    if missing := corpus.suggested_unlabelled:
        choices.append(
            f"data.unlabelled: {json.dumps(missing, ensure_ascii=False)} seems to mean that a row has no label, so "
            "those rows are dropped. If it is a class, pass --unlabelled ''."
        )
        settings = settings.model_copy(update={"unlabelled": missing})
        corpus = load_corpus(settings)
    return settings, corpus


def _with_class_names(part: Part, wanted: Wanted, table: Table) -> Table | None:
    """The table with the source's own names for numbered values, if it has any."""
    numbered = (all(cell.removeprefix("-").isdecimal() for cell in set(own) - {""}) for own in table.columns.values())
    named = part.read(replace(wanted, class_names=True)) if any(numbered) else table
    return named if named.columns != table.columns else None


def _splitting(settings: DataSettings, cells: list[str] | None, choices: list[str]) -> dict[str, Any]:
    """How to split rows that come in one table. `cells` are those of its column `split`, if it has one."""
    values = set(map(fold, cells or []))
    usual = {name for names in USUAL_NAMES.values() for name in names}
    if not settings.split and len(values) > 1 and values <= usual and not values.isdisjoint(USUAL_NAMES["train"]):
        choices.append("data.split_column: the column 'split' holds only the names of splits, so it is followed.")
        return {"split_column": "split"}
    if len(values) > 1:
        choices.append(
            f"data.split: the rows are split at random, and the column 'split' ({listed(sorted(values), most=4)}) is "
            "not followed. To follow it, pass --split-column, with --split-name for any unusual names."
        )
    return {"split": settings.split_rule}
