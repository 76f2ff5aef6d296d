"""The groups and slices of the rows that are scored."""

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.commands.scoring.options import Grouping
from orchestrator.commands.starter.grouping import suited_groups
from orchestrator.config.groups_file import holds_findings, read_groups, with_file
from orchestrator.config.validation import validated
from orchestrator.config.yaml_text import MAX_BYTES, compose_yaml, parse_yaml
from orchestrator.wording import counted
from trainers.data.bins import with_edges
from trainers.data.formats.table import Table, Wanted
from trainers.data.found_groups import with_findings
from trainers.data.group_settings import GroupSettings
from trainers.data.groups import Grouped, encode_groups
from trainers.data.spelling import fold
from trainers.errors import InputError, listed
from trainers.metrics.truth import GroundTruth

MANY_VALUES, FEW_ROWS = 100, 5  # numbers and dates are binned if they have more values, or fewer rows for each
MAX_MASK_CELLS = 200_000_000  # rows times groups, where a row is in several
SWEEP_GROUP = "group"

_PART = re.compile(r'(?:^|(?<=, ))(?:[^,"]|"(?:[^"\\]|\\.)*+")++')  # of a group's name


def given_groups(options: Grouping) -> GroupSettings | None:
    """The groups that the flags and the `--groups` file give together, or None if they name no column."""
    block = {} if options.groups is None else _block(options.groups)
    block["columns"] = _distinct([*block.get("columns", ()), *options.group])
    block["overlapping"] = _distinct([*block.get("overlapping", ()), *options.overlapping])
    block["bins"] = {**block.get("bins", {}), **options.bin} or None
    settings = validated(GroupSettings, block, "data.groups")
    return settings if settings.source_columns() or options.groups is not None else None


def _distinct(names: Sequence[str]) -> list[str]:
    return list({fold(name): name for name in names}.values())


def _block(groups: str | Path | Mapping[str, Any]) -> dict[str, Any]:
    origin, document, folder = "groups", groups, Path()
    if not isinstance(groups, Mapping):
        origin, folder = str(groups), Path(groups).expanduser().parent
        try:
            with Path(groups).expanduser().open("rb") as stream:
                text = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(
                f"--groups {origin}: {error.strerror}. It names a YAML file. For a column, write --group."
            ) from error
        if holds_findings(nodes := compose_yaml(text, origin)):
            return read_groups(nodes, origin)
        document = parse_yaml(text, origin)
    for key in ("data", "groups"):
        document = document[key] if isinstance(document, Mapping) and key in document else document
    try:
        if not isinstance(document, Mapping):
            raise InputError("it must hold the keys of a sweep's groups, as in `columns: [segment]`.")
        block = dict(document)
        if has_file := isinstance(block.get("file"), str | Path):
            block["file"] = str(folder / Path(block["file"]).expanduser())
        settings = validated(GroupSettings, with_file(block, "groups"))
        if not settings.source_columns() and not has_file:
            raise InputError("it names no column to group by.")
    except InputError as error:
        raise InputError(f"--groups {origin}: {error}") from error
    return settings.model_dump(exclude_unset=True, exclude_none=True)


def training_groups(
    block: Mapping[str, Any], renamed: Mapping[str, str], header: Sequence[str], notes: list[str]
) -> GroupSettings:
    """The groups of a model's training, as far as the file has their columns. `renamed` has its text columns."""
    groups = validated(GroupSettings, dict(block), "The model's groups")
    own = {name: renamed.get(name, name) for name in groups.source_columns()}
    found = Wanted(list(own.values())).find(header)
    kept = {name: column for name, column in own.items() if column in found}
    if lacking := [name for name in own if name not in kept]:
        notes.append(
            f"The model was trained with groups by {listed(lacking)}, which the file lacks, so its worst group there "
            "is not measured. Name other columns with --group."
        )
    words = groups.keywords if groups.keywords and groups.keywords.column in kept else None
    changes = {
        "negation": kept.get(groups.negation or ""),
        "keywords": words and words.model_copy(update={"column": kept[words.column]}),
        "columns": [kept[name] for name in groups.columns if name in kept],
        "bins": {kept[name]: rule for name, rule in (groups.bins or {}).items() if name in kept} or None,
        "overlapping": [kept[name] for name in groups.overlapping if name in kept],
        "findings": [each.reading(kept) for each in groups.findings or () if kept.keys() >= set(each.columns)] or None,
        "with_label": groups.with_label or not kept,
    }
    return groups.model_copy(update=changes)


def group_rows(
    table: Table,
    label: str,
    labels: np.ndarray,
    classes: list[str],
    groups: GroupSettings,
    options: Grouping,
    notes: list[str],
    seen: Mapping[str, Sequence[str]] | None = None,
) -> GroundTruth:
    """The given groups and the findings. `seen` has the text columns as the model sees them, if it changes them."""
    truth = _given_rows(table, label, labels, classes, groups.given, options, notes)
    given, is_named = {"": Grouped(truth, truth.groups)}, options.groups is not None
    return with_findings(given, {"": table}, {"": seen or {}}, classes, groups, notes, every_label=is_named)[""].truth


def _given_rows(
    table: Table,
    label: str,
    labels: np.ndarray,
    classes: list[str],
    groups: GroupSettings,
    options: Grouping,
    notes: list[str],
) -> GroundTruth:
    """As in a sweep, a group is a label with one value of every attribute. If that makes too many, of each in turn."""
    if groups.source_columns() == groups.columns == [SWEEP_GROUP] and (own := _sweep_groups(table, labels, classes)):
        table, groups = own, groups.model_copy(update={"columns": list(own.columns)})
    groups = with_edges(groups if options.as_given else _binned(table, label, groups, notes), [table])

    def encoded(parts: list[GroupSettings]) -> GroundTruth:
        truths = [encode_groups({"": table}, {"": labels}, classes, {}, each, notes)[""].truth for each in parts]
        return _side_by_side(truths) if truths[1:] else truths[0]

    parts = [groups]
    if groups.overlapping and (options.group or options.bin):  # a sweep would only train on these, and not score them
        parts = [groups.model_copy(update={"overlapping": []}), _each_alone(groups)[-1]]
    try:
        truth = encoded(parts)
    except InputError:  # any other fault than their number is met again
        if len(parts := _each_alone(groups)) < 2:
            raise
        truth = encoded(parts)
        notes.append("Crossed, the columns make too many groups. So a group is a label with a value of one column.")
    others = [each.column for each in truth.slices if not each.overlapping]
    if groups.overlapping and others and len(parts) == 1:
        notes.append(f"As in a sweep, only the overlapping columns give groups. {listed(others)} can give only slices.")
    for each in truth.slices:
        if "" in each.values:
            rows = counted(int((each.ids == each.values.index("")).sum()), "row")
            notes.append(f"{each.column!r} is blank in {rows}. That counts as one more value.")
    return truth


def _sweep_groups(table: Table, labels: np.ndarray, classes: list[str]) -> Table | None:
    """The columns behind `group` in a sweep's predictions, whose cells are names such as `toxic, segment=SMB`."""
    cells, values = table.columns[SWEEP_GROUP], {}
    for cell, label in set(zip(cells, labels.tolist(), strict=True)):
        first, *parts = _PART.findall(cell) or [""]
        if ", ".join([first, *parts]) != cell or _unquoted(first) != classes[label] or not parts:
            return None
        pairs = [part.split("=", 1) if "=" in part else (SWEEP_GROUP, part) for part in parts]
        values[cell] = {column: _unquoted(value) for column, value in pairs}
        if len(values[cell]) < len(parts):
            return None
    if len(names := {tuple(each) for each in values.values()}) > 1:
        return None
    return replace(table, columns={name: [values[cell][name] for cell in cells] for name in names.pop()})


def _unquoted(value: str) -> str:
    with contextlib.suppress(ValueError):
        return str(json.loads(value)) if value.startswith('"') else value
    return value


def _binned(table: Table, label: str, groups: GroupSettings, notes: list[str]) -> GroupSettings:
    """Bins a column of numbers or dates whose values are too many to be groups."""
    bins = dict(groups.bins or {})
    for name in (name for name in groups.columns if fold(name) not in map(fold, bins)):
        if len(set(table.columns[name])) > min(MANY_VALUES, len(table) / FEW_ROWS):
            alone = groups.model_copy(update={"columns": [name], "bins": None, "overlapping": []})
            bins |= suited_groups(alone, table, label, notes).bins or {}
    return groups.model_copy(update={"bins": bins or None})


def _each_alone(groups: GroupSettings) -> list[GroupSettings]:
    bins = groups.bins or {}
    attributes: list[dict[str, Any]] = [
        *({key: value} for key in ("negation", "keywords") if (value := getattr(groups, key))),
        *({"columns": [name]} for name in groups.columns if fold(name) not in map(fold, bins)),
        *({"bins": {name: rule}} for name, rule in bins.items()),
        *[{"overlapping": groups.overlapping}] * bool(groups.overlapping),
    ]
    nothing: dict[str, Any] = {"negation": None, "keywords": None, "columns": [], "bins": None, "overlapping": []}
    return [groups.model_copy(update=nothing | each) for each in attributes]


def _side_by_side(parts: list[GroundTruth]) -> GroundTruth:
    count, rows = sum(len(part.group_names) for part in parts), len(parts[0].labels)
    if count * rows > MAX_MASK_CELLS:
        raise InputError(
            f"The columns make {count:,} groups that overlap, and for {rows:,} rows the limit is "
            f"{MAX_MASK_CELLS // rows:,}. Group by fewer columns at a time."
        )
    masks = [part.members(group) for part in parts for group in range(len(part.group_names))]
    return replace(
        parts[0],
        group_names=[name for part in parts for name in part.group_names],
        overlapping=np.stack(masks, axis=1),
        slices=tuple(each for part in parts for each in part.slices),
    )
