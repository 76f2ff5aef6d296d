"""Groups: the values of the attributes, by default together with a label."""

import json
import string
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from detection.wilson import wilson_interval
from trainers.data.bins import Bin, read_bins
from trainers.data.flags import read_flags
from trainers.data.formats.table import Table
from trainers.data.group_settings import GroupSettings
from trainers.data.keywords import find_keywords
from trainers.data.spelling import fold, spellings
from trainers.errors import InputError, listed
from trainers.metrics.truth import GroundTruth, Slicing

MAX_GROUPS = 1000
SMALL_GROUP = 100  # below this, a group's accuracy is uncertain by 10 points or so

_SAGAWA_WORDS = frozenset({"no", "never", "nothing", "nobody"})
NEGATION_WORDS = {
    "sagawa": _SAGAWA_WORDS,  # Sagawa et al. (2020)
    "jttm": _SAGAWA_WORDS  # Chen, Kruengkrai and Yamagishi (2022)
    | {"not", "yet", "only", "neither", "none", "incapable", "unable"}
    | {"refuse", "refuses", "refused", "fail", "fails", "failed"},
}
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def has_negation(text: str, words: str = "jttm") -> bool:
    """Whether a text holds a negation word.

    As in the papers' code, "don't" becomes "dont", which does not count, and nor does "cannot".
    """
    return not NEGATION_WORDS[words].isdisjoint(text.translate(_NO_PUNCTUATION).lower().split(" "))


class Grouped(NamedTuple):
    """The labels, groups and attributes of one split's rows."""

    truth: GroundTruth
    attributes: np.ndarray  # (rows,): an id for the group without its label


def encode_groups(
    tables: Mapping[str, Table],
    labels: Mapping[str, np.ndarray],
    classes: list[str],
    distracted: Mapping[str, np.ndarray],
    settings: GroupSettings,
    notes: list[str],
) -> dict[str, Grouped]:
    """Gives each row its group and its slices, without the findings: see `found_groups.py` for those.

    The tables, such as a sweep's splits, are grouped together, so that a group has one id and one spelling.
    """
    own_labels = np.concatenate([labels[split] for split in tables])
    names = settings.given.source_columns()
    columns = {name: [cell for table in tables.values() for cell in table.columns[name]] for name in names}
    named = _named_attributes(columns, settings, notes)
    if distracted:
        named.append(("distractor", ["distractor" if on else "no distractor" for s in tables for on in distracted[s]]))
    flags = {name: np.concatenate([read_flags(t, name) for t in tables.values()]) for name in settings.overlapping}
    slices = [_slicing(name, values) for name, values in named]
    slices += [Slicing(name, ["yes"], np.where(flag, 0, -1), overlapping=True) for name, flag in flags.items()]
    attributes = [values for _, values in named]
    if flags and not attributes:
        attributes.append(["any" if each else "none" for each in np.any(list(flags.values()), axis=0)])

    all_labels, prefixes = own_labels, [f"{_quoted(name)}, " for name in classes]
    if not settings.with_label:
        all_labels, prefixes = np.zeros_like(all_labels), [""]

    keys = list(zip(all_labels.tolist(), *attributes, strict=True))
    distinct, groups = _ids(keys)
    check_count(max(len(distinct), len(flags) * len(prefixes)))
    names = [(prefixes[int(label)] + ", ".join(map(str, parts))).removesuffix(", ") for label, *parts in distinct]
    attribute_ids = _ids([key[1:] for key in distinct])[1][groups]
    overlapping = None
    if flags:
        masks = {
            prefix + _quoted(column): mask
            for label, prefix in enumerate(prefixes)
            for column, flag in flags.items()
            if (mask := flag & (all_labels == label)).any()
        }
        if not masks:
            raise InputError("data.groups.overlapping: no row says yes in any of these columns.")
        if empty := [column for column, flag in flags.items() if not flag.any()]:
            notes.append(f"data.groups.overlapping: no row says yes in {listed(empty, most=len(empty))}.")
        names, overlapping = list(masks), np.stack(list(masks.values()), axis=1)

    ends = np.cumsum([0, *(len(labels[split]) for split in tables)])
    spans = dict(zip(tables, map(slice, ends, ends[1:]), strict=True))
    train_sizes = np.bincount(groups[spans.get("train", slice(0))], minlength=len(distinct))
    whole = GroundTruth(own_labels, groups, names, train_sizes, settings.min_size, overlapping, slices=tuple(slices))
    return {split: Grouped(whole.only(rows), attribute_ids[rows]) for split, rows in spans.items()}


def cluster_ids(table: Table, column: str) -> np.ndarray:
    """The same id for the rows that share a value in `column`. A row where it is blank stands alone."""
    ids: dict[str | int, int] = {}
    return np.array([ids.setdefault(fold(cell) or row, len(ids)) for row, cell in enumerate(table.columns[column])])


def _slicing(column: str, values: list[str]) -> Slicing:
    """`values` are spelled as in a group's name."""
    distinct = sorted(set(values), key=_rank)
    ids = {value: i for i, value in enumerate(distinct)}
    bare = [str(value).removeprefix(f"{column}=") for value in distinct]
    plain = [json.loads(value) if value.startswith('"') else value for value in bare]
    return Slicing(column, plain, np.array([ids[value] for value in values], dtype=np.int64))


def _ids(keys: list[tuple[int | str, ...]]) -> tuple[list[tuple[int | str, ...]], np.ndarray]:
    distinct = sorted(set(keys), key=lambda key: [_rank(part) for part in key])
    ids = {key: i for i, key in enumerate(distinct)}
    return distinct, np.array([ids[key] for key in keys], dtype=np.int64)


def _rank(part: int | str) -> int | str:
    return part.rank if isinstance(part, Bin) else part.casefold() if isinstance(part, str) else part


def read_attributes(columns: Mapping[str, list[str]], settings: GroupSettings, notes: list[str]) -> list[list[str]]:
    """For each attribute that defines the groups, every row's value, spelled as in a group's name."""
    return [values for _, values in _named_attributes(columns, settings, notes)]


def _named_attributes(
    columns: Mapping[str, list[str]], settings: GroupSettings, notes: list[str]
) -> list[tuple[str, list[str]]]:
    attributes = []
    if settings.negation:
        negated = [has_negation(text, settings.negation_words) for text in columns[settings.negation]]
        attributes.append((settings.negation, ["negation" if each else "no negation" for each in negated]))
        if not any(negated):
            notes.append(
                f"data.groups.negation: no row of {settings.negation!r} has a negation word. "
                "The words are English; for others, use data.groups.keywords."
            )
    if keywords := settings.keywords:
        found, unmatched = find_keywords(columns[keywords.column], keywords.words)
        attributes.append((keywords.column, ["keyword" if each else "no keyword" for each in found]))
        if unmatched:
            notes.append(
                f"data.groups.keywords: no row of {keywords.column!r} has {listed(unmatched, most=len(unmatched))}. "
                "A keyword must be a whole word or phrase."
            )
    binned = {fold(column) for column in settings.bins or ()}
    for column in (column for column in settings.columns if fold(column) not in binned):
        names = {key: f"{column}={_quoted(name)}" for key, name in spellings(columns[column], column, notes).items()}
        attributes.append((column, [names[fold(value)] for value in columns[column]]))
    return attributes + [(column, read_bins(columns, column, settings, notes)) for column in settings.bins or ()]


def _quoted(value: str) -> str:
    """Quotes a value that could make two groups' names read the same, or that would not be seen."""
    plain = value and value.isprintable() and not set(value) & set(',"')
    return value if plain else json.dumps(value, ensure_ascii=False)


def check_count(groups: int) -> None:
    """Refuses more groups than the limit."""
    if groups > MAX_GROUPS:
        raise InputError(
            f"data.groups makes {groups:,} groups, and the limit is {MAX_GROUPS:,}. Group by columns with fewer "
            "values, or put numbers and dates in data.groups.bins."
        )


def check_sizes(split: str, truth: GroundTruth) -> list[str]:
    """Warnings about a split's absent and small groups. Refuses one in which no group could be the worst."""
    sizes = dict(zip(truth.group_names, truth.sizes.tolist(), strict=True))
    warnings = []
    if absent := [name for name, size in sizes.items() if not size]:
        warnings.append(f"Absent from the {split} split: {listed(absent)}.")
    if split == "train":
        return warnings
    if not len(truth.deciding):
        raise InputError(
            f"data.groups.min_size: no {split} group has {truth.min_size:,} rows; "
            f"the largest has {max(sizes.values()):,}. Lower it."
        )
    small = sorted((size, name) for name, size in sizes.items() if 0 < size < SMALL_GROUP)
    if small:
        shown = [f"{name!r} (n={n}, ±{100 * (wilson_interval(0.5, n)[1] - 0.5):.0f})" for n, name in small[:6]]
        more = f" and {len(small) - 6:,} more" if small[6:] else ""
        purpose = "tell methods apart" if split == "test" else "choose grid points reliably"
        warnings.append(
            f"{split.capitalize()} groups too small to {purpose} (rows, 95% margin in points): "
            f"{', '.join(shown)}{more}."
        )
    return warnings
