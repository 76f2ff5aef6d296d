"""The validation rows of a finished run, with one trial's stored predictions. Its test rows are never searched."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from detection.slices.fields import Fields
from orchestrator.commands.discovery.leaks import Outcomes
from orchestrator.commands.discovery.options import Searching, check_size
from orchestrator.commands.discovery.other_columns import checked_columns, choose_columns, default_cluster
from orchestrator.commands.discovery.run_source import SourceColumns, source_columns, validation_rows
from orchestrator.commands.discovery.subject import (
    Answered,
    Answerer,
    NoModelError,
    Origin,
    Subject,
    with_columns,
)
from orchestrator.commands.discovery.training import training_of_run
from orchestrator.commands.scoring.models import run_scorer
from orchestrator.results.records import TrialRecord
from orchestrator.results.study import Study, describe_trial
from trainers.data.formats.table import Table
from trainers.data.groups import cluster_ids
from trainers.errors import InputError, TrainingError


def run_subject(
    name: str,
    study: Study,
    trial: TrialRecord,
    cluster: str | None,
    searching: Searching,
    notes: list[str],
) -> Subject:
    """`cluster` is a column to take in place of the run's own."""
    results, validation = study.results, validation_rows(study, trial)
    check_size(len(validation.rows), name)
    if study.whole:
        notes.append(
            "Under data.folds every row is a test row once. The first fold's validation rows were searched, with "
            "that fold's model. They are test rows of the other folds, so a new run's figures on these groups are not "
            "from unseen rows alone. Confirm a fix on new rows, with `evaluate --groups`."
        )
    if validation.texts == study.test.texts:
        notes.append("This run's validation rows repeat its test rows, so those can no longer judge a fix fairly.")
    try:
        found = source_columns(results.sweep["data"], validation, study.train, cluster, searching)
    except InputError as error:
        if searching.column or searching.skip or cluster:
            raise InputError(f"The columns are read from the sweep's source, but {error}") from error
        notes.append(f"Only the text was searched. Any other columns are in the sweep's source, but {error}")
        found = SourceColumns()

    data, labels = results.settings.data, validation.truth.labels
    predictions = study.predictions(trial, "validation")
    columns = checked_columns(found.validation, searching)
    cluster = cluster or results.cluster_column or default_cluster(columns, searching, notes)
    cells = found.cluster or (None if results.cluster_column or cluster is None else found.validation[cluster])
    outcomes = Outcomes(results.classes, labels, predictions)
    others = choose_columns(columns, found.skipped, cluster, outcomes, searching)
    learned = training_of_run(study, trial, data.text, np.arange(len(results.classes)), found.train)
    texts = Fields(dict(zip(data.text, validation.texts, strict=True)))
    fields, training = with_columns(texts, learned, others, searching, notes)
    probabilities, load = study.probabilities(trial, "validation"), partial(_stored_model, study, trial)
    test_rows = len(study.test.rows)
    return Subject(
        origin=Origin(name, data.label, validation.rows, validation.numbers, "validation", test_rows, results.name),
        fields=fields,
        others=others,
        classes=results.classes,
        labels=labels,
        answered=Answered("run", describe_trial(trial), predictions, probabilities, load=load),
        cluster=cluster,
        clusters=cluster_ids(Table("", {"": cells}), "") if cells else validation.truth.clusters,
        training=training,
    )


def _stored_model(study: Study, trial: TrialRecord) -> Answerer:
    """The trial's model, only if its weights are in the store: a few flips are not worth a training."""

    def refuse(message: str) -> None:  # which is told of a training before it starts
        raise NoModelError("The store no longer has this trial's weights whole, and it is not trained again for this.")

    try:
        scorer = run_scorer(study, trial, refuse)
    except (InputError, TrainingError) as error:
        raise NoModelError(f"The trial's model does not load. {error}") from error

    def answer(texts: Mapping[str, Sequence[str]]) -> np.ndarray:
        about = scorer.description
        return about.decide(scorer.probabilities([list(texts[name]) for name in about.text], normalized=True))

    return answer
