"""Makes groups of the findings of `discover`: those that are scored, and the few that methods train on.

A finding's cue is its rule without its label, such as having “not”. It holds for rows of every class.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from detection.slices.fields import Fields
from detection.slices.rules import Range, Rule, Values, Words, slice_name
from trainers.data.fields import read_quantities
from trainers.data.finding_settings import FindingSettings
from trainers.data.formats.table import Table
from trainers.data.group_settings import GroupSettings
from trainers.data.groups import Grouped, check_count
from trainers.data.quantities import CellError
from trainers.data.spelling import fold
from trainers.errors import InputError, listed, nearest
from trainers.metrics.truth import GroundTruth, Slicing

LEAST_LINK = 0.1  # by which a cue must raise a class's share of the rows, to point to that class
MOST_CUES = 3  # that divide the training groups
LEAST_ROWS, LEAST_SHARE = 20, 0.001  # of the training rows, in a training group
LIKE_SIZE = 4  # a cue that is this many times as common as another would drown it
SAME_SIDE = 0.7  # the overlap from which two cues have one other side, which is scored once

Texts = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class _Found:
    settings: FindingSettings
    cue: np.ndarray  # masks of the rows of all the splits, end to end
    rows: np.ndarray
    points_to: int | None  # the class, other than the finding's own, that the cue makes likelier


def with_findings(
    grouped: Mapping[str, Grouped],
    tables: Mapping[str, Table],
    seen: Mapping[str, Texts],
    classes: Sequence[str],
    settings: GroupSettings,
    notes: list[str],
    *,
    every_label: bool = True,
) -> dict[str, Grouped]:
    """Adds the findings to each split's given groups.

    `seen` has each split's text columns as the model sees them, which rules read in place of the table's cells.
    Without `every_label`, a finding whose class the rows lack is left out, and is no error.
    """
    if not (findings := _of_classes(settings.findings or [], classes, every_label, notes)):
        return dict(grouped)
    truths = [each.truth for each in grouped.values()]
    ends = np.cumsum([0, *(len(truth.labels) for truth in truths)])
    spans = dict(zip(grouped, map(slice, ends, ends[1:]), strict=True))
    train, labels = spans.get("train", slice(None)), np.concatenate([truth.labels for truth in truths])
    reader, found = _Reader(tables, seen, settings), []
    for finding, label in findings:
        cue = reader.holds(finding.rule)
        rows = cue if label is None else cue & (labels == label)
        found.append(_Found(finding, cue, rows, _points_to(cue[train], labels[train], label)))
        notes += _doubts(found[-1])

    given = {}
    if truths[0].slices:  # or else the given groups are the classes
        given = {name: np.concatenate([t.members(i) for t in truths]) for i, name in enumerate(truths[0].group_names)}
    masks = _scored(found, given, labels, classes)
    check_count(len(masks))
    groups, attributes = np.concatenate([t.groups for t in truths]), np.concatenate([a for _, a in grouped.values()])
    train_sizes = truths[0].train_sizes
    if "train" in spans:
        cues = _training_cues(found, groups, train, notes)
        groups, attributes = (
            np.unique(ids * (MOST_CUES + 1) + cues, return_inverse=True)[1] for ids in (groups, attributes)
        )
        train_sizes = np.bincount(groups[train], minlength=groups.max() + 1)

    overlapping = np.stack(list(masks.values()), axis=1)
    sliced = {slice_name(each.settings.rule, None): np.where(each.cue, 0, -1) for each in found}

    def split_truth(truth: GroundTruth, rows: slice) -> GroundTruth:
        slices = (Slicing(name, ["yes"], ids[rows], overlapping=True) for name, ids in sliced.items())
        return replace(
            truth,
            groups=groups[rows],
            group_names=list(masks),
            train_sizes=train_sizes,
            overlapping=overlapping[rows],
            slices=(*truth.slices, *slices),
        )

    return {split: Grouped(split_truth(grouped[split].truth, rows), attributes[rows]) for split, rows in spans.items()}


def _of_classes(
    findings: Sequence[FindingSettings], classes: Sequence[str], every_label: bool, notes: list[str]
) -> list[tuple[FindingSettings, int | None]]:
    ids = {fold(name): i for i, name in enumerate(classes)}
    kept = []
    for finding in findings:
        if finding.label is None or fold(finding.label) in ids:
            kept.append((finding, None if finding.label is None else ids[fold(finding.label)]))
            continue
        fault = f"The finding {finding.title!r} is of the class {finding.label[:60]!r}, which the rows do not have"
        if every_label:
            raise InputError(f"{fault}. {nearest(finding.label, classes)}")
        notes.append(f"{fault}, so it is left out.")
    return kept


class _Reader:
    """Applies rules to the rows of all the splits, so that a column's numbers and dates are read in one way."""

    def __init__(self, tables: Mapping[str, Table], seen: Mapping[str, Texts], settings: GroupSettings) -> None:
        self.tables, self.settings, texts = tables, settings, {}
        views = {split: {fold(name): own for name, own in seen.get(split, {}).items()} for split in tables}
        for name in {name for finding in settings.findings or () for name in finding.columns}:
            texts[name] = [
                cell for s, table in tables.items() for cell in views[s].get(fold(name), table.columns[name])
            ]
        self.fields = Fields(texts)

    def holds(self, rule: Rule) -> np.ndarray:
        cells = self.fields.texts[rule.column]
        if isinstance(rule, Values):  # the commonest spelling of a value differs from file to file
            folded = replace(rule, values=tuple(map(fold, rule.values)))
            return folded.holds(Fields({}, categories={rule.column: list(map(fold, cells))}))
        if not isinstance(rule, Range):
            return rule.holds(self.fields)
        try:
            numbers = read_quantities(cells, rule.dates, self.settings.decimal, self.settings.date_order)
        except CellError as error:
            columns = ((table, table.columns[rule.column]) for table in self.tables.values())
            places = (table.place(own.index(error.cell)) for table, own in columns if error.cell in own)
            fault = f"a finding is a range of {rule.column!r}, and {error.cell[:60]!r} {error}"
            raise InputError(f"{next(places, 'data.groups')}: {fault}") from error
        return rule.holds(Fields({}, numbers={rule.column: numbers}))


def _points_to(cue: np.ndarray, labels: np.ndarray, own: int | None) -> int | None:
    if cue.all() or cue.sum() < LEAST_ROWS:
        return None
    with_cue, without = (np.bincount(labels[rows], minlength=labels.max() + 1) / rows.sum() for rows in (cue, ~cue))
    likelier = int((with_cue - without).argmax())
    return likelier if likelier != own and with_cue[likelier] - without[likelier] >= LEAST_LINK else None


def _doubts(found: _Found) -> list[str]:
    finding, doubts = found.settings, []
    if not found.rows.any():
        doubts.append(f"No row is in the finding {finding.title!r}. Check its label, its column and its rule.")
    if kept := finding.words or finding.values:
        quoted = re.findall(r"“([^“”]+)”", finding.title)
        if struck := [word for word in quoted if not any(word in each for each in kept)]:
            doubts.append(
                f"The finding {finding.title!r} no longer has {listed(struck)}. Change its name, or delete that line."
            )
    return doubts


def _scored(
    found: Sequence[_Found], given: Mapping[str, np.ndarray], labels: np.ndarray, classes: Sequence[str]
) -> dict[str, np.ndarray]:
    """The findings, the given groups, and the groups at whose cost a method could otherwise gain unseen."""
    masks = {each.settings.title: each.rows for each in found}
    masks |= {f"{name} (given)" if name in masks else name: rows for name, rows in given.items()}
    others: list[tuple[str, np.ndarray]] = []
    for each in found:
        if each.points_to is not None:
            rows = ~each.cue & (labels == each.points_to)
            if not any(_overlap(rows, earlier) >= SAME_SIDE for _, earlier in others):
                others.append((_without(each.settings.rule, classes[each.points_to]), rows))
            if each.settings.label is None:  # in which the rows that the cue helps would hide those that it harms
                name = f"{each.settings.title}, other than {classes[each.points_to]}"
                others.append((name, each.cue & (labels != each.points_to)))
    in_any = np.any([each.rows for each in found], axis=0)
    for label, name in enumerate(classes):
        own = labels == label
        others.append((f"{name}, in no finding" if (own & in_any).any() else name, own & ~in_any))
    for name, rows in others:
        if rows.any() and not any(np.array_equal(rows, other) for other in masks.values()):
            masks[f"{name} ({len(masks) + 1})" if name in masks else name] = rows
    return masks


def _without(rule: Rule, label: str) -> str:
    subject = slice_name(rule, label).removesuffix(described := rule.describe())
    if isinstance(rule, Words):
        return subject + described.replace("with", "without", 1)
    return f"{subject.rstrip()}, other than those {described}"


def _training_cues(found: Sequence[_Found], groups: np.ndarray, train: slice, notes: list[str]) -> np.ndarray:
    """For each row, the one cue by which it divides its given group, from 1, or else 0.

    Crossing ten cues would leave a few rows in each group. So those that act alike are pooled, and the first few are
    kept. A row with several has the first, unless a later one is much rarer. A part of a group that is still tiny joins
    that group's largest part.
    """
    least = max(LEAST_ROWS, LEAST_SHARE * len(groups[train]))
    pools: list[tuple[_Found, np.ndarray]] = []  # each with the finding that began it
    left_out = []
    for each in found:
        alike = next((cue for first, cue in pools if _act_alike(first, each, train)), None)
        if alike is not None:
            alike |= each.cue
        elif len(pools) < MOST_CUES and each.rows[train].sum() >= least:
            pools.append((each, each.cue.copy()))
        else:
            left_out.append(each.settings.title)
    if left_out:
        notes.append(
            f"Scored, but with no training group of its own: {listed(left_out)}. Methods train on the first "
            f"{MOST_CUES} unlike findings that have {np.ceil(least):,.0f} training rows or more."
        )
    cues = np.zeros(len(groups), dtype=np.int64)
    counts = np.array([np.inf, *(cue[train].sum() for _, cue in pools)])
    for number, (_, cue) in enumerate(pools, start=1):
        cues[cue & (counts[cues] > LIKE_SIZE * counts[number])] = number
    sizes = np.zeros((groups.max() + 1, MOST_CUES + 1), dtype=np.int64)
    np.add.at(sizes, (groups[train], cues[train]), 1)
    return np.where(sizes[groups, cues] >= least, cues, sizes.argmax(axis=1)[groups])


def _act_alike(first: _Found, other: _Found, train: slice) -> bool:
    """Whether two cues are on much the same rows, or point to one class and are about as common."""
    ours, theirs = first.cue[train], other.cue[train]
    fewer, more = sorted([ours.sum(), theirs.sum()])
    same_way = first.points_to is not None and first.points_to == other.points_to and more <= LIKE_SIZE * fewer
    return bool(same_way or _overlap(ours, theirs) >= 0.5)


def _overlap(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The Jaccard overlap of two masks."""
    return float((ours & theirs).sum() / max(1, (ours | theirs).sum()))
