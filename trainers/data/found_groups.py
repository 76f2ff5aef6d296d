"""Makes groups of the findings of `discover`: those that are scored, and the few that methods train on.

A finding's cue is its rule without its label, such as having “not”. It holds for rows of every class.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from detection.slices.fields import Fields
from detection.slices.rules import Range, Rule, Values, Words, class_name, slice_name
from trainers.data.fields import read_quantities
from trainers.data.finding_settings import FindingSettings
from trainers.data.formats.table import Table
from trainers.data.group_settings import GroupSettings
from trainers.data.grouping import Grouping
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


@dataclass
class _Pool:
    """Findings whose cues act alike."""

    members: list[_Found]
    cue: np.ndarray  # a mask of the rows that have any of them

    def name(self, label: str) -> str:
        first, *others = dict.fromkeys(each.settings.rule.describe() for each in self.members)
        more = f", or {others[0]}" if len(others) == 1 else f", or with one of {len(others)} like cues" * bool(others)
        return f"{class_name(label)} {first}{more}"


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
        cues = _without_tiny_parts(_cues(_pools(found, train, notes), len(groups), train), groups, train)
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


def grouping_by(
    findings: Sequence[FindingSettings], fields: Fields, labels: np.ndarray, classes: Sequence[str], training_rows: int
) -> Grouping | None:
    """The training groups that `with_findings` would make of the classes, with names. None if they are the classes.

    `fields` and `labels` have the training rows and then the validation rows.
    """
    train, found = slice(training_rows), []
    for finding, label in _of_classes(findings, classes, True, []):
        cue = finding.rule.holds(fields)
        rows = cue if label is None else cue & (labels == label)
        found.append(_Found(finding, cue, rows, _points_to(cue[train], labels[train], label)))
    pools = _pools(found, train, [])
    cues = _cues(pools, len(labels), train)
    pairs, groups = np.unique(np.c_[labels, _without_tiny_parts(cues, labels, train)], axis=0, return_inverse=True)
    parts = np.bincount(pairs[:, 0])
    if parts.max() == 1:
        return None
    names: list[str] = []
    for label, cue in pairs.tolist():
        name = classes[label]
        if parts[label] > 1:
            name = pools[cue - 1].name(name) if cue else f"{class_name(name)}, other rows"
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    return Grouping(names=names, groups=groups.ravel(), attributes=cues, training_rows=training_rows)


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


def _least_rows(training_rows: int) -> float:
    return max(LEAST_ROWS, LEAST_SHARE * training_rows)


def _pools(found: Sequence[_Found], train: slice, notes: list[str]) -> list[_Pool]:
    """The cues that divide the training groups.

    Crossing ten cues would leave a few rows in each group. So those that act alike are pooled, and the first few are
    kept.
    """
    pools: list[_Pool] = []
    least, left_out = _least_rows(len(found[0].cue[train]) if found else 0), []
    for each in found:
        if alike := next((pool for pool in pools if _act_alike(pool.members[0], each, train)), None):
            alike.members.append(each)
            alike.cue |= each.cue
        elif len(pools) < MOST_CUES and each.rows[train].sum() >= least:
            pools.append(_Pool([each], each.cue.copy()))
        else:
            left_out.append(each.settings.title)
    if left_out:
        notes.append(
            f"Scored, but with no training group of its own: {listed(left_out)}. Methods train on the first "
            f"{MOST_CUES} unlike findings that have {np.ceil(least):,.0f} training rows or more."
        )
    return pools


def _cues(pools: Sequence[_Pool], rows: int, train: slice) -> np.ndarray:
    """For each row, its one cue, from 1, or else 0. Of several it has the first, unless a later one is much rarer."""
    cues = np.zeros(rows, dtype=np.int64)
    counts = np.array([np.inf, *(pool.cue[train].sum() for pool in pools)])
    for number, pool in enumerate(pools, start=1):
        cues[pool.cue & (counts[cues] > LIKE_SIZE * counts[number])] = number
    return cues


def _without_tiny_parts(cues: np.ndarray, groups: np.ndarray, train: slice) -> np.ndarray:
    """The cue by which each row divides its group. A part of a group that is tiny joins that group's largest part."""
    sizes = np.zeros((groups.max() + 1, MOST_CUES + 1), dtype=np.int64)
    np.add.at(sizes, (groups[train], cues[train]), 1)
    return np.where(sizes[groups, cues] >= _least_rows(len(groups[train])), cues, sizes.argmax(axis=1)[groups])


def _act_alike(first: _Found, other: _Found, train: slice) -> bool:
    """Whether two cues are on much the same rows, or point to one class and are about as common."""
    ours, theirs = first.cue[train], other.cue[train]
    fewer, more = sorted([ours.sum(), theirs.sum()])
    same_way = first.points_to is not None and first.points_to == other.points_to and more <= LIKE_SIZE * fewer
    return bool(same_way or _overlap(ours, theirs) >= 0.5)


def _overlap(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The Jaccard overlap of two masks."""
    return float((ours & theirs).sum() / max(1, (ours | theirs).sum()))
