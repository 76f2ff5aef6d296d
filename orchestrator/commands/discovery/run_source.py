"""Goes back to a run's source, for what its folder lacks: other columns, and an earlier release's validation rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from orchestrator.commands.discovery.options import Searching
from orchestrator.commands.discovery.other_columns import CLUSTER, read_others
from orchestrator.config.validation import validated
from orchestrator.results.records import TrialRecord
from orchestrator.results.rows import read_parquet, read_rows
from orchestrator.results.study import Study
from orchestrator.store.stages import digest
from trainers.data.corpus import load_corpus
from trainers.data.flags import binarized
from trainers.data.folds import load_folds
from trainers.data.formats.table import Table, Wanted
from trainers.data.in_memory import named_by_key
from trainers.data.presets import PRESETS
from trainers.data.settings import DataSettings
from trainers.data.sources import read_pool, read_source, source_parts, wanted_by
from trainers.data.split import Split, read_texts
from trainers.errors import InputError

_CHANGED = "it has changed since the sweep ran."


class _WithColumns(DataSettings):
    """A `data` block that reads more columns. They change no split, as they are in no group."""

    more: list[str]

    def columns(self, split: str) -> list[str]:
        return list(dict.fromkeys([*super().columns(split), *self.more * (split != "test" or bool(self.folds))]))


@dataclass(frozen=True)
class SourceColumns:
    """Other columns of the source, for the rows of a run."""

    validation: dict[str, list[str]] = field(default_factory=dict)
    train: dict[str, list[str]] = field(default_factory=dict)  # empty if those rows have changed
    skipped: dict[str, str] = field(default_factory=dict)
    cluster: list[str] | None = None  # the validation rows' cells


def validation_rows(study: Study, trial: TrialRecord) -> Split:
    """The rows as the model saw them: from the sweep's folder, or else from a source that has not changed."""
    if "validation" in study.results.rows:
        return read_rows(study.folder, study.results, "validation")
    try:
        settings = validated(DataSettings, study.results.sweep["data"] | {"ood": {}}, "data")
        splits = (load_folds(settings).corpora[0] if settings.folds else load_corpus(settings)).splits
        if not _is_unchanged(study, trial, splits):
            raise InputError(_CHANGED)
    except InputError as error:
        raise InputError(
            f"An earlier release made {study.results.name}, and kept no validation rows, so they must be read from "
            f"its source, but {error} Restore the source, or run the sweep again."
        ) from error
    return splits["validation"]


def _is_unchanged(study: Study, trial: TrialRecord, splits: Mapping[str, Split]) -> bool:
    own = splits["validation"]
    positions = read_parquet(study.folder, trial.predictions["validation"], lambda table: table["row"].to_numpy())
    labels = study.predictions(trial, "validation", "label")
    if not (np.array_equal(positions, own.rows) and np.array_equal(labels, own.truth.labels)):
        return False
    # Only the store has a hash of these texts.
    tokens = study.store.find("prepare", study.encoder_training(trial).spec["prepare"])
    return tokens is not None and bool(tokens.spec["texts"]["validation"] == digest(own.texts))


def source_columns(
    block: Mapping[str, Any], validation: Split, train: Split | None, cluster: str | None, searching: Searching
) -> SourceColumns:
    """`block` is the sweep's `data`, and `cluster` a column to read beside the others.

    Raises `InputError` if the source is gone, or no longer has the validation rows.
    """
    with named_by_key([]):
        settings = validated(_WithColumns, {**block, "ood": {}, "more": []}, "data")
        parts = source_parts(settings, [])
        known = wanted_by(settings, [*settings.text, settings.label], [])
        pooled = settings.folds or settings.split_file  # and then the test file's rows may be validation rows
        header, *others = (part.header(known) for split, part in parts.items() if pooled or split != "test")
        header = [name for name in header if all(Wanted([name]).find(each) for each in others)]

        aliases = PRESETS[settings.preset].aliases if settings.preset else {}
        own = [header[places[0]] for places in Wanted(known.names, aliases).find(header).values()]
        taken: dict[str, str | None] = {}
        taken |= {settings.split_column: "it names the splits"} if settings.split_column else {}
        taken |= {name: CLUSTER} if (name := cluster or settings.cluster_column) else {}
        taken |= dict.fromkeys(own)

        def read(names: list[str]) -> list[Table]:
            wider = settings.model_copy(update={"more": [*names, *filter(None, [cluster])]})
            if not wider.more:
                return []
            tables = {"": read_pool(wider, []).table} if wider.folds else read_source(wider, []).tables
            return [table for split, table in tables.items() if split != "test"]

        tables, names, skipped = read_others(read, header, taken, searching)
    if not tables:
        return SourceColumns(skipped=skipped)
    if (searched := _rows_of(validation, tables[::-1], settings)) is None:
        raise InputError(_CHANGED)
    learned = train and _rows_of(train, tables, settings)
    return SourceColumns(
        {name: searched.columns[name] for name in names},
        {name: learned.columns[name] for name in names} if learned else {},
        skipped,
        searched.columns[cluster] if cluster else None,
    )


def _rows_of(split: Split, tables: list[Table], settings: DataSettings) -> Table | None:
    """The split's rows, from the first table that has its texts at its positions."""
    prefix = settings.distractor.prefix if settings.distractor else ""
    for table in tables:
        places = {table.position(row): row for row in range(len(table))}
        if set(positions := split.rows.tolist()) <= places.keys():
            own = table.take([places[position] for position in positions])
            texts = read_texts(own, settings.text, settings.normalize, "", [])
            pairs = (pair for columns in zip(split.texts, texts, strict=True) for pair in zip(*columns, strict=True))
            if all(seen in (text, prefix + text) for seen, text in pairs):
                return binarized(own, settings.binarize)
    return None
