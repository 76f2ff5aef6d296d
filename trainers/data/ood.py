"""Reads an out-of-distribution test set, and matches its labels with the model's classes."""

from dataclasses import replace

import numpy as np

from trainers.data.bins import with_edges
from trainers.data.download import is_hub_id, local_file
from trainers.data.formats.hub import load_hub
from trainers.data.formats.table import Table, Wanted
from trainers.data.found_groups import with_findings
from trainers.data.groups import cluster_ids, encode_groups
from trainers.data.layouts.parts import Loaded, Part
from trainers.data.layouts.search import one_split
from trainers.data.ood_settings import OodSet
from trainers.data.searched import searched_warnings
from trainers.data.settings import DataSettings
from trainers.data.several_labels import read_cells
from trainers.data.sources import wanted_by
from trainers.data.spelling import fold
from trainers.data.split import Split, read_texts
from trainers.errors import InputError, listed, nearest
from trainers.metrics.truth import GroundTruth

_PAIRS = (("sentence1", "sentence2"), ("premise", "hypothesis"), ("evidence", "claim"))
_NLI = (("entailment", "supports"), ("contradiction", "refutes"), ("neutral", "not enough info"))
_SENTIMENT = (("negative", "0"), ("positive", "1"))


def load_ood(name: str, data: DataSettings, classes: list[str], positive: int | None, notes: list[str]) -> Split:
    """Reads the set `name` of `data.ood` as a split. Its groups are its labels, unless it has some of its own."""
    ood, key = data.ood[name], f"data.ood.{name}"
    text, label = ood.text or data.text, ood.label or data.label
    if len(text) != len(data.text):
        raise InputError(f"{key}.text: the model reads {len(data.text)} text columns, and this set has {len(text)}.")
    if ood.groups and ood.groups.findings:  # found on the sweep's data, they name its text columns
        findings = [each.reading(dict(zip(data.text, text, strict=True))) for each in ood.groups.findings]
        ood = ood.model_copy(update={"groups": ood.groups.model_copy(update={"findings": findings})})
    advice = f"Name this set's columns in {key}.text and {key}.label."
    columns = list(dict.fromkeys([*text, label, *ood.other_columns()]))
    wanted = replace(wanted_by(data, columns, notes), sheet=None, advice=advice)  # data.sheet is the source's
    table = _read(_part(key, ood), wanted, text)

    class_ids = _class_ids(classes, data)
    table = _single_labels(table, label, {*class_ids, *map(fold, ood.labels)}, name, notes)
    meanings = _meanings(key, ood, table, label, class_ids)
    rows = [row for row, value in enumerate(table.columns[label]) if meanings[value]]
    if not rows:
        raise InputError(f"{key}: {table.origin} has no labelled row.")
    if dropped := len(table) - len(rows):
        found = listed([value for value, own in meanings.items() if not own])
        notes.append(f"Dropped {dropped:,} of {len(table):,} {name} rows ({found}).")
    table = table.take(rows)

    # The set's own labels come first. A class that none of them covers follows, and is always a wrong answer.
    own = {ids: classes[ids[0]] if len(ids) == 1 else value.strip() for value, ids in meanings.items() if ids}
    covered = [i for ids in own for i in ids]
    if len(set(covered)) < len(covered):
        raise InputError(f"{key}.labels: a class is merged under one label and also counts for another.")
    labels = dict(sorted(own.items())) | {(i,): each for i, each in enumerate(classes) if i not in covered}
    merged = np.empty(len(classes), dtype=np.int64)
    for position, ids in enumerate(labels):
        merged[list(ids)] = position
    truth, names = merged[[meanings[value][0] for value in table.columns[label]]], list(labels.values())
    reading: list[str] = []
    texts = read_texts(table, text, data.normalize, name, reading)
    scoring = replace(
        _grouped(key, ood, table, dict(zip(text, texts, strict=True)), truth, names[: len(own)], notes),
        merged=merged,
        clusters=cluster_ids(table, ood.cluster) if ood.cluster else None,
        positive=None if positive is None else int(merged[positive]),
    )
    notes += reading
    for searched in (data.groups.searched, ood.groups.searched if ood.groups else None):
        notes += searched_warnings(searched, data.text, name, [[table.columns[each] for each in text], texts])
    return Split(np.array(rows), table.numbers or [], texts, scoring, names)


def _grouped(
    key: str,
    ood: OodSet,
    table: Table,
    seen: dict[str, list[str]],
    labels: np.ndarray,
    names: list[str],
    notes: list[str],
) -> GroundTruth:
    if ood.groups is None:
        return GroundTruth(labels, labels, names, np.zeros(len(names)))
    own: list[str] = []
    try:
        given = encode_groups({key: table}, {key: labels}, names, {}, with_edges(ood.groups, [table]), own)
        truth = with_findings(given, {key: table}, {key: seen}, names, ood.groups, own, every_label=False)[key].truth
    except InputError as error:
        raise InputError(str(error).replace("data.groups", f"{key}.groups")) from error
    notes += [note.replace("data.groups", f"{key}.groups") for note in own]
    if not len(truth.deciding):
        raise InputError(
            f"{key}.groups.min_size: no group has {truth.min_size:,} rows; the largest has {truth.sizes.max():,}. "
            "Lower it."
        )
    return truth


def _part(key: str, ood: OodSet) -> Part:
    if is_hub_id(ood.source):
        split = ood.split or "test"
        rows = load_hub(key, ood.source, ood.subset, split=split, revision=ood.revision)
        return Loaded(rows, f"{ood.source} (split {split})")
    if unused := [each for each in ("subset", "split", "revision") if getattr(ood, each)]:
        raise InputError(f"{key}.{unused[0]} has an effect only on a Hub id. Remove it.")
    return one_split(local_file(ood.source, f"{key}.source"), "test", f"{key}.source", [])


def _read(part: Part, wanted: Wanted, text: list[str]) -> Table:
    """Reads a set, in which a pair of texts may have the names that other NLI sets give them."""
    if len(text) == 2 and set(map(fold, text)) <= set().union(*_PAIRS):
        header = part.header(replace(wanted, names=[name for name in wanted.names if name not in text], notes=[]))
        roles = {name: next(pair.index(fold(name)) for pair in _PAIRS if fold(name) in pair) for name in text}
        others = [replace(wanted, aliases={name: pair[role] for name, role in roles.items()}) for pair in _PAIRS]
        wanted = max([wanted, *others], key=lambda each: len(each.find(header)))
    return part.read(wanted)


def _single_labels(table: Table, label: str, known: set[str], name: str, notes: list[str]) -> Table:
    """The table with a list of one label as that label, and a blank where a row has several."""
    single, several, _ = read_cells((cell for cell in table.columns[label] if fold(cell) not in known), known)
    if count := sum(cell in several for cell in table.columns[label]):
        notes.append(f"{count:,} {name} rows have several labels, such as {min(several)[:60]!r}, and count as blank.")
    cells = ["" if cell in several else single.get(cell, cell) for cell in table.columns[label]]
    return replace(table, columns=table.columns | {label: cells})


def _class_ids(classes: list[str], data: DataSettings) -> dict[str, int]:
    """Class ids by folded name, and by the names that other sets have for the same classes."""
    ids = {fold(name): i for i, name in enumerate(classes)}
    sentiment = data.preset in ("sst2", "biased_sst")  # elsewhere, 1 could mean anything
    for pair in _NLI + (_SENTIMENT if sentiment else ()):
        if known := [ids[name] for name in pair if name in ids]:
            ids = dict.fromkeys(pair, known[0]) | ids
    return ids


def _meanings(key: str, ood: OodSet, table: Table, label: str, ids: dict[str, int]) -> dict[str, tuple[int, ...]]:
    """For each label as it is spelled, the classes that count as right."""
    unlabelled = [""] if {"-", "-1"} & set(ids) else ["", "-", "-1"]
    mapping: dict[str, list[str]] = {value: [] for value in unlabelled}
    mapping |= {fold(value): names for value, names in ood.labels.items()}
    meanings, cells = {}, table.columns[label]
    for value in dict.fromkeys(cells):
        names: list[str] = mapping.get(fold(value), [value])
        if unknown := [name for name in names if fold(name) not in ids]:
            raise InputError(
                f"{table.place(cells.index(value))}: {unknown[0][:60]!r} is not one of the model's classes. "
                f"{nearest(unknown[0], ids)} Map the label {value[:60]!r} to a class in {key}.labels, "
                "or to [] to drop its rows."
            )
        meanings[value] = tuple(sorted({ids[fold(name)] for name in names}))
    return meanings
