"""The rows of a file to search, with a model's answers: from the model, from a column, or from our own quick one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from detection.slices.fields import Fields
from orchestrator.commands.discovery import quick
from orchestrator.commands.discovery.leaks import Outcomes
from orchestrator.commands.discovery.options import Searching, check_size
from orchestrator.commands.discovery.other_columns import (
    CLUSTER,
    checked_columns,
    choose_columns,
    default_cluster,
    read_others,
)
from orchestrator.commands.discovery.splits import Chosen
from orchestrator.commands.discovery.subject import Answered, Answerer, Origin, Subject, Training, with_columns
from orchestrator.commands.discovery.training import rows_of_run_note, training_of_file, training_of_run
from orchestrator.commands.scoring.answers import Matched, answer_sources, check_flags
from orchestrator.commands.scoring.columns import Columns
from orchestrator.commands.scoring.models import Model
from orchestrator.commands.scoring.options import Answering, Grouping
from orchestrator.commands.scoring.progress import Status
from orchestrator.commands.scoring.rows import Rows, data_settings, read_rows, texts_as_seen
from trainers.data.group_settings import GroupSettings
from trainers.data.groups import cluster_ids
from trainers.data.spelling import fold
from trainers.errors import InputError


def file_subject(
    chosen: Chosen, answering: Answering, searching: Searching, status: Status, notes: list[str]
) -> Subject:
    _check_flags(answering)
    source = chosen.searched
    sources, header = (
        answer_sources(source, answering, status) if answering.model or answering.predictions else ([], [])
    )
    model = next((each for each in sources if isinstance(each, Model)), None)
    rows, cells, skipped = _read(chosen, sources, header, answering, searching, notes)
    settings, table = rows.settings, rows.table
    check_size(len(table), source.name)

    matched = Matched.of(rows, sources, answering, notes) if sources else None
    classes = matched.matching.classes if matched else rows.labels
    of_labels = matched.matching.of_labels if matched else np.arange(len(classes))
    labels = of_labels[rows.ids]
    fields = Fields(texts_as_seen(table, settings.text, model))
    columns = checked_columns(cells, searching)
    cluster = settings.cluster or default_cluster(columns, searching, notes)
    clusters = None if cluster is None else cluster_ids(table, cluster)
    class_of = {fold(name): i for i, name in enumerate(classes)}
    class_of |= dict(zip(map(fold, rows.labels), of_labels.tolist(), strict=True))
    notes += rows_of_run_note(model.run[0], fields) if model and model.run else []
    training: Training | None
    if matched and model and model.run and searching.train is None:
        training = training_of_run(*model.run, settings.text, matched.matching.of_sides[0], {})
    else:
        training = training_of_file(chosen, searching, rows, list(cells), class_of, model, notes)

    if matched:
        answered = _given_answers(matched, answering, status, notes)
    elif len(classes) < 2:
        raise InputError(f"Every row has the label {classes[0]!r}, so no model can be fitted. Check --label.")
    else:
        status.doing("Fitting a quick model")
        if training := training and quick.unseen(training, fields, notes):
            answered = quick.held_out(fields, training, len(classes))
        else:
            answered = quick.out_of_fold(fields, labels, len(classes), clusters, status.advance)

    status.doing("Looking at the other columns")
    others = choose_columns(columns, skipped, cluster, Outcomes(classes, labels, answered.ids), searching)
    fields, training = with_columns(fields, training, others, searching, notes)
    every, left_out = range(len(table)), chosen.test_rows(settings.text[0])
    positions, numbers = np.array(list(map(table.position, every))), list(map(table.number, every))
    return Subject(
        origin=Origin(chosen.name, settings.label, positions, numbers, chosen.split, left_out, None, chosen.starts),
        fields=fields,
        others=others,
        classes=classes,
        labels=labels,
        answered=answered,
        cluster=cluster,
        clusters=clusters,
        training=training,
    )


def _check_flags(given: Answering) -> None:
    if given.model is not None and given.predictions is not None:
        raise InputError("Give either --model or --predictions, and not both.")
    if given.model == "" or given.predictions == "":
        raise InputError(f"--{'model' if given.model == '' else 'predictions'} is blank. Name one, or remove the flag.")
    check_flags(given)
    if given.model is None and given.predictions is None and (given.map or given.unknown_is_wrong):
        flag = "--map" if given.map else "--unknown-is-wrong"
        raise InputError(f"{flag} has no effect without --model or --predictions. Remove it.")


def _read(
    chosen: Chosen,
    sources: Sequence[Model | Columns],
    header: list[str],
    answering: Answering,
    searching: Searching,
    notes: list[str],
) -> tuple[Rows, dict[str, list[str]], dict[str, str]]:
    """The labelled rows, the cells of their other columns, and the reason for each column that was not read."""
    source = chosen.searched
    models = [each for each in sources if isinstance(each, Model)]
    columns = [each for each in sources if isinstance(each, Columns)]
    reading = source.reading
    if not reading.text and not any(each.training for each in models):
        reading = replace(reading, text=["text"])
    settings = data_settings(reading, GroupSettings(), Grouping(), models, header, notes)
    if len(set(map(fold, settings.text))) < len(settings.text):
        raise InputError(f"--text names {settings.text[0]!r} twice.")
    if settings.cluster and fold(settings.cluster) == fold(settings.label):
        raise InputError(f"--cluster: {settings.label!r} is the label. Name a column of ids, such as a template's.")

    taken: dict[str, str | None] = {}
    taken |= {chosen.column: "it names the splits"} if chosen.column else {}
    taken |= {settings.cluster: CLUSTER} if settings.cluster else {}
    taken |= {name: "it is the model's score" for each in columns for name in each.names}
    taken |= dict.fromkeys([*settings.text, settings.label, *(each.predictions for each in columns)])

    def read(names: list[str]) -> tuple[Rows, list[str]]:
        own: list[str] = []
        return read_rows(source, settings, models, columns, answering.mentioned, own, [*settings.text, *names]), own

    header = header or source.header([*settings.text, settings.label])
    (rows, own), names, skipped = read_others(read, header, taken, searching)
    notes += own
    return rows, {name: rows.table.columns[name] for name in names}, skipped


def _given_answers(matched: Matched, answering: Answering, status: Status, notes: list[str]) -> Answered:
    (predicted,) = matched.predict(answering, status, notes)
    probabilities = None if predicted.undefined else predicted.probabilities
    if answering.model is None:
        return Answered("predictions", predicted.name, predicted.ids, probabilities)

    def answer(texts: Mapping[str, Sequence[str]]) -> np.ndarray:
        columns = [list(texts[name]) for name in matched.rows.settings.text]
        return matched.answer(0, columns, status.advance, []).ids

    def load() -> Answerer:
        return answer

    return Answered("model", predicted.name, predicted.ids, probabilities, load=load)
