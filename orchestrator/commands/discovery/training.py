"""The training rows of a model that is searched on a file: `--train`, the source's own split, or a run's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from detection.slices.fields import Fields, Labelled
from orchestrator.commands.discovery.options import Searching
from orchestrator.commands.discovery.splits import Chosen, training_split
from orchestrator.commands.discovery.subject import Training
from orchestrator.commands.scoring.models import Model
from orchestrator.commands.scoring.rows import Rows, read_rows, texts_as_seen
from orchestrator.commands.scoring.source import Source
from orchestrator.results.records import TrialRecord
from orchestrator.results.study import Study
from trainers.data.formats.table import Wanted
from trainers.data.spelling import fold, text_keys
from trainers.errors import InputError, listed


def training_of_run(
    study: Study, trial: TrialRecord, columns: Sequence[str], classes: np.ndarray, cells: Mapping[str, list[str]]
) -> Training:
    """`columns` name its texts, and `classes` has the id to give each of its classes. `cells` are other columns."""
    texts = Fields(dict(zip(columns, study.train.texts, strict=True)))
    rows = Labelled(texts, classes[study.training_labels(trial)])
    return Training(f"the training rows of {study.results.name}", rows, cells).sampled()


def rows_of_run_note(study: Study, searched: Fields) -> list[str]:
    """A warning for a file that is largely the run's own training and test rows, as its source is."""
    own = {key for split in (study.train, study.test) for key in text_keys(split.texts)}
    if (count := sum(key in own for key in text_keys(list(searched.texts.values())))) < len(searched) / 4:
        return []
    return [
        f"{count:,} of the {len(searched):,} rows are training or test rows of {study.results.name}. The first hide "
        "its failures, and the second can no longer judge a fix. To search its validation rows alone, give the run in "
        "place of the file."
    ]


def training_of_file(
    chosen: Chosen,
    searching: Searching,
    searched: Rows,
    others: list[str],
    class_of: Mapping[str, int],
    model: Model | None,
    notes: list[str],
) -> Training | None:
    """The rows of `--train`, or else of the source's own training split. `class_of` has each folded label's class."""
    given, source = searching.train is not None, chosen.others.get(chosen.other("train") or "train")
    try:
        source = training_split(searching.train, chosen.searched.reading, notes) if given else source
        return _read(source, searched, others, class_of, model, notes) if source else None
    except InputError as error:
        if given:
            raise InputError(f"--train: {str(error).removeprefix('--train: ')}") from error
        notes.append(f"The training split is not used. {error}")
        return None


def _read(
    source: Source,
    searched: Rows,
    others: list[str],
    class_of: Mapping[str, int],
    model: Model | None,
    notes: list[str],
) -> Training:
    settings = searched.settings
    has = list(Wanted(others).find(source.header([*settings.text, settings.label], others)))
    needed = [*settings.text, *has]
    binarize = [name for name in settings.binarize if name in (settings.label, *has)]
    settings = settings.model_copy(update={"cluster": None, "binarize": binarize})
    # With no classes to answer in, it only says which scores the model's training read as 0 and 1.
    models = [replace(model, classes=[])] if model else []
    rows = read_rows(source, settings, models, [], searched.labels, [], needed)
    labels = np.array([class_of.get(fold(name), -1) for name in rows.labels])[rows.ids]
    unknown = [name for name in rows.labels if fold(name) not in class_of]
    if len(unknown) == len(rows.labels):
        raise InputError(
            f"{source.name} has the labels {listed(unknown)}, and the searched rows have {listed(searched.labels)}. "
            "Spell them alike."
        )
    texts = Fields(texts_as_seen(rows.table, settings.text, model))
    training = Training(source.name, Labelled(texts, labels), {name: rows.table.columns[name] for name in has})
    if unknown:
        notes.append(f"No searched row has the label {listed(unknown)}, so those rows of {source.name} are left out.")
        training = training.only(np.flatnonzero(labels >= 0))
    return training.sampled()
