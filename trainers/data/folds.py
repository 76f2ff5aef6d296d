"""`data.folds`: the splits of a cross-validation, in which every row is a test row once."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trainers.data.bins import with_edges
from trainers.data.corpus import Corpus, Ledger, subsample
from trainers.data.flags import binarized
from trainers.data.found_groups import with_findings
from trainers.data.groups import check_sizes, cluster_ids, encode_groups
from trainers.data.in_memory import named_by_key
from trainers.data.labels import MERGED_VOTE, SEVERAL, TIED, UNLABELLED, encode_labels
from trainers.data.ood import load_ood
from trainers.data.positive import positive_class
from trainers.data.searched import searched_warnings
from trainers.data.settings import SPLITS, DataSettings
from trainers.data.sources import read_pool
from trainers.data.spelling import fold
from trainers.data.split import Split, read_texts
from trainers.data.splitting.partition import row_units, unit_name
from trainers.data.splitting.shares import fold_rows, split_rows
from trainers.errors import InputError, listed


class FoldRows(NamedTuple):
    """One fold's splits, as positions among all the rows."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Folding:
    """The data of a cross-validation."""

    whole: Corpus  # its test split is every row; its training and validation splits are the first fold's
    corpora: list[Corpus]  # of each fold. They have the same classes and groups.
    rows: list[FoldRows]
    # For the whole test split and each out-of-distribution set: the position of the fold that predicts each row.
    tested_in: dict[str, np.ndarray]

    def pooled(self, split: str, by_fold: list[np.ndarray]) -> np.ndarray:
        """One value for each row of a split in `tested_in`, from each fold's values for its own split of that name."""
        folds = self.tested_in[split]
        values = np.empty((len(folds), *by_fold[0].shape[1:]), by_fold[0].dtype)
        for position, own in enumerate(by_fold):
            values[folds == position] = own if split == "test" else own[folds == position]
        return values


def load_folds(settings: DataSettings) -> Folding:
    """Reads the data of a `data` block that has `folds`. Raises `InputError` if it cannot be used."""
    assert settings.folds
    notes: list[str] = []
    with named_by_key(notes):
        pool, units, strata = _pool(settings, notes)
    every = pool.splits["test"]
    rows = _assign(every, units, strata, settings)
    corpora = [_corpus(pool, own, number) for number, own in enumerate(rows, start=1)]

    for split in SPLITS[:2]:  # the fold with the smallest group speaks for all
        found = [(c.splits[split].truth.sizes.min(), n, _sizes_of(c, split, n)) for n, c in enumerate(corpora, start=1)]
        notes += min(found)[2]
    notes += check_sizes("test", every.truth)
    # As training data, the folds together mix the groups as all the rows do.
    every = replace(every, truth=replace(every.truth, train_sizes=np.bincount(every.truth.groups)))
    whole = replace(corpora[0], splits=corpora[0].splits | {"test": every}, warnings=list(dict.fromkeys(notes)))

    tested_in = {"test": np.empty(len(every.rows), np.int64)}
    for position, own in enumerate(rows):
        tested_in["test"][own.test] = position
    tested_in |= {name: _shared_out(pool.splits[name], settings.folds) for name in pool.ood}
    return Folding(whole, corpora, rows, tested_in)


def take(split: Split, rows: np.ndarray) -> Split:
    """These rows of a split."""
    chosen = rows.tolist()
    return replace(
        split,
        rows=split.rows[rows],
        numbers=[split.numbers[row] for row in chosen],
        texts=[[column[row] for row in chosen] for column in split.texts],
        truth=split.truth.only(rows),
        attributes=None if split.attributes is None else split.attributes[rows],
    )


def _pool(settings: DataSettings, notes: list[str]) -> tuple[Corpus, list[str], list[tuple[int, ...]]]:
    """A corpus in which all three splits are every row; the unit that each row must stay with; and its stratum."""
    source = read_pool(settings, notes)
    table = binarized(source.table, settings.binarize)
    groups = with_edges(settings.groups, [table])
    encoded = encode_labels({"train": table}, settings, notes)
    classes, ids = encoded.classes, encoded.ids["train"]
    kept, fates = subsample(np.flatnonzero(ids >= 0), settings.limit.test), Counter(np.minimum(ids, 0).tolist())
    if len(kept) < fates[0]:
        notes.append(f"data.limit.test: the folds share {len(kept):,} of the {fates[0]:,} rows, for training too.")
    ledger = Ledger(
        read=len(ids) + source.set_aside,
        unlabelled=fates[UNLABELLED] + source.set_aside,
        several_labels=fates[SEVERAL],
        merged_votes=fates[MERGED_VOTE],
        tied_votes=fates[TIED],
        repeats_test=0,
        moved=0,
        over_limit=fates[0] - len(kept),
        kept=len(kept),
    )

    table, positive = table.take(kept.tolist()), positive_class(classes, settings.positive, "data.positive")
    given = encode_groups({"train": table}, {"train": ids[kept]}, classes, {}, groups, notes)
    flags = [] if (masks := given["train"].truth.overlapping) is None else masks.T.tolist()
    strata = list(zip(ids[kept].tolist(), given["train"].attributes.tolist(), *flags, strict=True))
    texts = read_texts(table, settings.text, settings.normalize, "labelled", notes)
    seen = {"train": settings.by_name(texts)}
    truth, attributes = with_findings(given, {"train": table}, seen, classes, groups, notes)["train"]
    forms = [[table.columns[name] for name in settings.text], texts]
    notes += searched_warnings(groups.searched, settings.text, "test", forms)
    column = settings.cluster_column
    truth = replace(truth, positive=positive, clusters=cluster_ids(table, column) if column else None)
    every = Split(np.array(table.positions), table.numbers or [], texts, truth, classes, attributes)
    environments = None
    if settings.environment:
        environments = np.unique([fold(cell) for cell in table.columns[settings.environment]], return_inverse=True)[1]
    ood = {name: load_ood(name, settings, classes, positive, notes) for name in settings.ood}
    corpus = Corpus(
        text_columns=settings.text,
        classes=classes,
        splits=dict.fromkeys(SPLITS, every) | ood,
        environments=environments,
        warnings=[],
        ledger={"test": ledger},
        records=dict.fromkeys(SPLITS, source.records),
        groups_have_label=settings.groups.with_label,
    )
    return corpus, row_units(table, settings), strata


def _assign(every: Split, units: list[str], strata: list[tuple[int, ...]], settings: DataSettings) -> list[FoldRows]:
    """Makes the folds, and holds each one's validation rows out of the other folds."""
    assert settings.folds
    rule, truth, labels = settings.split_rule, every.truth, every.truth.labels.tolist()
    assigned = []
    for test in fold_rows(units, strata, labels, settings.folds, rule.seed):
        rest = np.setdiff1d(np.arange(len(labels)), test)
        sides = split_rows(
            [units[row] for row in rest],
            [strata[row] for row in rest],
            [labels[row] for row in rest],
            [1 - rule.validation, rule.validation],
            rule.seed,
        )
        train, validation = (rest[side] for side in sides)
        if not (test and len(validation)):
            raise InputError(
                f"data.folds: {len(labels):,} rows, with {len(set(units)):,} {unit_name(settings)}, are too few to "
                f"give each of {settings.folds} folds its test and validation rows. Use fewer folds, or add rows."
            )
        if lacking := sorted(set(labels) - set(truth.labels[rest].tolist())):
            raise InputError(
                f"data.folds: every row of the class {listed([every.label_names[label] for label in lacking])} is in "
                f"one fold, whose model would never see it. A class needs two or more {unit_name(settings)}. "
                "Add rows, or drop the class by listing it in data.unlabelled."
            )
        limit = settings.limit
        assigned.append(
            FoldRows(subsample(train, limit.train), subsample(validation, limit.validation), np.array(test))
        )
    return assigned


def _corpus(pool: Corpus, rows: FoldRows, number: int) -> Corpus:
    every = pool.splits["test"]
    train_sizes = np.bincount(every.truth.groups[rows.train], minlength=len(every.truth.train_sizes))
    every = replace(every, truth=replace(every.truth, train_sizes=train_sizes))
    splits = {split: take(every, own) for split, own in rows._asdict().items()}
    test = splits["test"].truth
    if not test.sizes.any():
        raise InputError(f"data.folds: no test row of fold {number} is in any group. Use fewer folds.")
    # `min_size` counts a group's test rows in all folds. In one fold's own figures, a group needs its share of that.
    least = min(max(1, test.min_size * len(rows.test) // len(every.rows)), int(test.sizes.max()))
    splits["test"] = replace(splits["test"], truth=replace(test, min_size=least))
    environments = pool.environments
    if environments is not None:
        environments = np.unique(environments[rows.train], return_inverse=True)[1]
    return replace(pool, splits=pool.splits | splits, environments=environments)


def _sizes_of(corpus: Corpus, split: str, number: int) -> list[str]:
    try:
        return [f"Fold {number}: {note}" for note in check_sizes(split, corpus.splits[split].truth)]
    except InputError as error:
        raise InputError(f"Fold {number}: {error}") from error


def _shared_out(split: Split, folds: int) -> np.ndarray:
    """Gives each row of an out-of-distribution set to one fold, with its cluster, and each group in equal parts."""
    truth = split.truth
    units = list(map(str, (split.rows if truth.clusters is None else truth.clusters).tolist()))
    tested_in = np.empty(len(units), np.int64)
    for position, rows in enumerate(fold_rows(units, truth.groups.tolist(), truth.labels.tolist(), folds, seed=0)):
        tested_in[rows] = position
    return tested_in
