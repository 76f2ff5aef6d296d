"""Brings a file and one or two models together. All that can be checked is, before any model runs."""

import difflib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.commands.scoring.columns import Columns, Predicted, read_answers, with_scores
from orchestrator.commands.scoring.grouping import given_groups, group_rows
from orchestrator.commands.scoring.matching import Side, match_labels, readings
from orchestrator.commands.scoring.models import Answers, Model, find_model
from orchestrator.commands.scoring.options import Answering, Grouping, Reading
from orchestrator.commands.scoring.progress import Status
from orchestrator.commands.scoring.rows import Rows, data_settings, read_rows, training_columns, training_rows_note
from orchestrator.commands.scoring.source import Source, open_source
from trainers.data.formats.table import Wanted
from trainers.data.groups import cluster_ids
from trainers.data.spelling import fold
from trainers.errors import InputError
from trainers.metrics.truth import GroundTruth


@dataclass(frozen=True)
class Case:
    """The rows of a file, with what one model, and perhaps a second, says of each."""

    name: str
    rows: Rows
    classes: list[str]
    truth: GroundTruth
    predicted: list[Predicted]


def load_case(
    data: Any, reading: Reading, grouping: Grouping, answering: Answering, status: Status, notes: list[str]
) -> Case:
    _check_flags(answering)
    groups, pairs = given_groups(grouping), [pair for each in answering.map for pair in readings(each)]
    mentioned, mapped = [label for label, _ in pairs] + [answering.positive or ""], [name for _, name in pairs]
    status.doing("Reading the rows")
    source = open_source(data, reading, notes)
    sources, header = _answer_sources(source, answering, status)
    models = [each for each in sources if isinstance(each, Model)]
    settings = data_settings(reading, groups, grouping, models, header, notes)
    columns = [each for each in sources if isinstance(each, Columns)]
    if any(fold(each.predictions) == fold(settings.label) for each in columns):
        raise InputError(f"Column {settings.label!r} cannot be both the labels and the predictions. Check --label.")
    rows = read_rows(source, settings, models, columns, mentioned, notes)
    notes += training_rows_note(source, header, settings.label) if models else []

    sources = [each.for_labels(rows.labels, mapped) if isinstance(each, Model) else each for each in sources]
    read = {i: read_answers(rows.table, each, rows.labels, notes) for i, each in enumerate(sources) if each in columns}
    sides = [_side(each) if isinstance(each, Model) else read[i][0] for i, each in enumerate(sources)]
    matching = match_labels(rows.labels, sides, answering.map, answering.positive, answering.unknown_is_wrong, notes)
    classes, labels = matching.classes, matching.of_labels[rows.ids]
    truth = group_rows(rows.table, settings.label, labels, classes, settings.groups, grouping, notes)
    clusters = cluster_ids(rows.table, settings.cluster) if settings.cluster else None

    def in_classes(i: int, answers: Answers) -> Predicted:
        merged, probabilities = matching.of_sides[i], answers.probabilities
        summed = None if probabilities is None else probabilities @ np.eye(len(classes))[merged]
        return Predicted(sides[i].name, merged[answers.ids], summed)

    predicted = {i: in_classes(i, answers) for i, (_, answers) in read.items()}
    for i, each in enumerate(sources):
        if isinstance(each, Columns) and each.score:
            predicted[i] = with_scores(predicted[i], rows.table, each, matching, answering.score_of, notes)
    scorers = {}
    for i, each in enumerate(sources):
        if isinstance(each, Model):
            status.doing(f"Loading {each.name}")
            scorers[i] = each, each.load()
    for i, (model, scorer) in scorers.items():
        status.doing(f"Scoring {len(rows.table):,} rows with {model.name}", is_slow=True)
        notes += model.notes
        answers = model.answer(scorer, [rows.table.columns[name] for name in settings.text], status.advance, notes)
        predicted[i] = replace(in_classes(i, answers), threshold=scorer.description.threshold)
    truth = replace(truth, clusters=clusters, positive=matching.positive)
    return Case(source.name, rows, classes, truth, [predicted[i] for i in sorted(predicted)])


def _check_flags(given: Answering) -> None:
    if (given.model is None) == (given.predictions is None):
        raise InputError("Give either --model, or --predictions with the column that holds a model's classes.")
    for flag, needed in {
        "score": "predictions",
        "against_score": "against",
        **dict.fromkeys(("method", "seed", "max_length"), "model"),
    }.items():
        if getattr(given, flag) is not None and getattr(given, needed) is None:
            raise InputError(f"--{flag.replace('_', '-')} has no effect without --{needed}. Remove it.")
    if given.score_of not in (None, "positive", "predicted") or (
        given.score_of and not (given.score or given.against_score)
    ):
        raise InputError("--score-of is positive or predicted, and says what --score and --against-score hold.")
    if given.max_length is not None and given.max_length < 8:
        raise InputError("--max-length must be at least 8 tokens.")


def _answer_sources(source: Source, given: Answering, status: Status) -> tuple[list[Model | Columns], list[str]]:
    """Where each model's answers come from; and the file's header, where that or a default depends on it."""
    reading, header = source.reading, list[str]()
    known = [name for name in (reading.label, given.predictions, *reading.text) if name]
    first: Model | Columns
    if given.model is None:
        first = Columns(str(given.predictions), given.score)
        if first.may_have_probabilities or given.against:
            header = source.header(known, list(filter(None, [given.against])))
    else:
        first = find_model(given.model, "--model", status.say, given.method, given.seed, given.max_length)
        known = known or (first.training.text if first.training else ["text"])
        header = source.header(known, [*training_columns(first.training), *filter(None, [given.against])])
    found: list[Model | Columns] = [first]
    if given.against is not None:
        found.append(_against(given.against, given.against_score, header, status))
    return [each.with_probabilities(header) if isinstance(each, Columns) else each for each in found], header


def _against(name: str, score: str | None, header: list[str], status: Status) -> Model | Columns:
    """A column comes before a folder of the same name, and a misspelled one is not looked for on the Hub."""
    if score or Wanted([name]).find(header):
        return Columns(name, score, "--against-score")
    if "/" not in name and not Path(name).exists() and difflib.get_close_matches(name, header, cutoff=0.75):
        return Columns(name)  # which the reader then finds to be missing
    try:
        return find_model(name, "--against", status.say)
    except InputError as error:
        raise InputError(f"{error} Nor is it a column of the file.") if "/" not in name else error from error


def _side(model: Model) -> Side:
    return Side(model.name, model.classes, True, model.positive, model.yes_or_no)
