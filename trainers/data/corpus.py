"""The splits of a sweep, read, checked, subsampled and grouped."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from trainers.data.bins import with_edges
from trainers.data.flags import binarized
from trainers.data.formats.table import Table
from trainers.data.found_groups import with_findings
from trainers.data.groups import check_sizes, cluster_ids, encode_groups
from trainers.data.in_memory import named_by_key
from trainers.data.labels import MERGED_VOTE, SEVERAL, TIED, UNLABELLED, encode_labels
from trainers.data.ood import load_ood
from trainers.data.planting import distracted_rows
from trainers.data.positive import positive_class
from trainers.data.presets import PRESETS
from trainers.data.searched import searched_warnings
from trainers.data.settings import SPLITS, DataSettings
from trainers.data.sources import read_source
from trainers.data.spelling import fold
from trainers.data.split import Split, read_texts
from trainers.errors import InputError


class Ledger(NamedTuple):
    """Counts of a split's records: those read, those dropped for each reason, and those kept."""

    read: int
    unlabelled: int
    repeats_test: int  # validation rows, dropped for that reason
    moved: int  # the training rows that take their place: below zero in the split that loses them
    over_limit: int
    kept: int
    several_labels: int = 0
    merged_votes: int = 0  # votes on a text that another row stands for
    tied_votes: int = 0


@dataclass(frozen=True)
class Corpus:
    """All the data of a sweep: its classes, its splits, and what was noticed in reading them."""

    classes: list[str]
    splits: dict[str, Split]  # train, validation, test, and then the out-of-distribution sets
    environments: np.ndarray | None  # (training rows,): ids
    warnings: list[str]
    ledger: dict[str, Ledger]
    records: dict[str, int]  # in the file that each split comes from
    groups_have_label: bool
    # Where a class looks like a mark for a missing label, such as NA: the `data.unlabelled` that drops its rows.
    suggested_unlabelled: list[str] = field(default_factory=list)
    looks_like_votes: bool = False  # whether `data.votes` seems called for; `warnings` then offers it
    text_columns: list[str] = field(default_factory=list)  # the names of each split's `texts`

    @property
    def group_names(self) -> list[str]:
        return self.splits["train"].truth.group_names

    @property
    def positive(self) -> str | None:
        """The class that error rates and a threshold refer to."""
        position = self.splits["train"].truth.positive
        return None if position is None else self.classes[position]

    @property
    def scored(self) -> list[str]:
        """The names of the splits that models are scored on."""
        return [name for name in self.splits if name != "train"]

    @property
    def ood(self) -> list[str]:
        """The names of the out-of-distribution sets."""
        return [name for name in self.splits if name not in SPLITS]


def load_corpus(settings: DataSettings) -> Corpus:
    """Reads the data that a sweep's `data` block describes. Raises `InputError` if it cannot be used."""
    notes: list[str] = []
    with named_by_key(notes):
        corpus = _load(settings, notes)
    return replace(corpus, warnings=list(dict.fromkeys(notes)))


def _load(settings: DataSettings, notes: list[str]) -> Corpus:
    source = read_source(settings, notes)
    tables = {split: binarized(table, settings.binarize) for split, table in source.tables.items()}
    groups = with_edges(settings.groups, tables.values())
    encoded = encode_labels(tables, settings, notes)
    classes = encoded.classes
    tables, labels, ledger = _kept_rows(tables, encoded.ids, settings, notes)
    for split, count in source.set_aside.items():
        own = ledger[split]
        ledger[split] = own._replace(read=own.read + count, unlabelled=own.unlabelled + count)

    texts = {split: read_texts(tables[split], settings.text, settings.normalize, split, notes) for split in SPLITS}
    distracted = {}
    if distractor := settings.distractor:
        for split in SPLITS:
            mask = distracted[split] = distracted_rows(labels[split], classes, distractor, split)
            texts[split][0] = [distractor.prefix * on + t for t, on in zip(texts[split][0], mask.tolist(), strict=True)]

    grouped = encode_groups(tables, labels, classes, distracted, groups, notes)
    seen = {split: settings.by_name(texts[split]) for split in SPLITS}
    grouped = with_findings(grouped, tables, seen, classes, groups, notes)
    *earlier, tested = ([[tables[split].columns[name] for name in settings.text], texts[split]] for split in SPLITS)
    notes += searched_warnings(groups.searched, settings.text, "test", tested, earlier)
    notes += [note for split, (truth, _) in grouped.items() for note in check_sizes(split, truth)]
    positive, splits = positive_class(classes, settings.positive, "data.positive"), {}
    for split, (truth, attributes) in grouped.items():
        table, column = tables[split], settings.cluster_column
        clusters = cluster_ids(table, column) if column and column in table.columns else None
        truth = replace(truth, clusters=clusters, positive=positive)
        splits[split] = Split(np.array(table.positions), table.numbers or [], texts[split], truth, classes, attributes)
    splits |= {name: load_ood(name, settings, classes, positive, notes) for name in settings.ood}
    environments = None
    if settings.environment:
        values = [fold(value) for value in tables["train"].columns[settings.environment]]
        ids = {value: i for i, value in enumerate(sorted(set(values)))}
        environments = np.array([ids[value] for value in values])
    return Corpus(
        classes=classes,
        splits=splits,
        environments=environments,
        warnings=notes,
        ledger=ledger,
        records=source.records,
        groups_have_label=settings.groups.with_label,
        suggested_unlabelled=encoded.suggested_unlabelled,
        looks_like_votes=encoded.looks_like_votes,
        text_columns=settings.text,
    )


def _kept_rows(
    tables: dict[str, Table], labels: dict[str, np.ndarray], settings: DataSettings, notes: list[str]
) -> tuple[dict[str, Table], dict[str, np.ndarray], dict[str, Ledger]]:
    rows = {split: np.flatnonzero(labels[split] >= 0) for split in SPLITS}
    fates, ledger = {split: Counter(np.minimum(labels[split], 0).tolist()) for split in SPLITS}, {}
    moved = dict.fromkeys(SPLITS, 0)
    if all(tables["validation"].columns[name] == tables["test"].columns[name] for name in settings.text):
        if share := PRESETS[settings.preset].holdout if settings.preset else 0:
            held = _held_out(tables["train"], settings.text[-1], share)[rows["train"]]
            tables, labels = tables | {"validation": tables["train"]}, labels | {"validation": labels["train"]}
            rows["validation"], rows["train"] = rows["train"][held], rows["train"][~held]
            moved |= {"train": -int(held.sum()), "validation": int(held.sum())}
            notes.append(f"The validation file repeats the test file, so {held.sum():,} training rows replace it.")
        else:
            notes.append("Validation and test hold the same text, so the test figures are too good.")
    for split in SPLITS:
        if not len(rows[split]):
            raise InputError(f"The {split} split is empty: there are too few rows to hold some out.")
        fate, offered = fates[split], len(rows[split])
        rows[split] = subsample(rows[split], getattr(settings.limit, split))
        ledger[split] = Ledger(
            read=fate.total(),
            unlabelled=fate[UNLABELLED],
            several_labels=fate[SEVERAL],
            merged_votes=fate[MERGED_VOTE],
            tied_votes=fate[TIED],
            repeats_test=fate[0] + moved[split] - offered,
            moved=moved[split],
            over_limit=offered - len(rows[split]),
            kept=len(rows[split]),
        )
    return {s: tables[s].take(rows[s].tolist()) for s in SPLITS}, {s: labels[s][rows[s]] for s in SPLITS}, ledger


def _held_out(table: Table, column: str, share: float) -> np.ndarray:
    """A mask of the rows to hold out, by a hash of the text, so that the rows of one premise stay in one split."""
    hashes = [int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) for text in table.columns[column]]
    return np.array(hashes) < share * 2**32


def subsample(rows: np.ndarray, limit: int | None) -> np.ndarray:
    # RandomState's stream is frozen across NumPy versions, and stored stages are found by these rows.
    return rows if limit is None else np.sort(np.random.RandomState(0).permutation(rows)[:limit])
