"""Brings a file and one or two models together. All that can be checked is, before any model runs."""

from dataclasses import dataclass, replace
from typing import Any

from orchestrator.commands.scoring.answers import Matched, answer_sources, check_flags
from orchestrator.commands.scoring.columns import Columns, Predicted
from orchestrator.commands.scoring.grouping import given_groups, group_rows
from orchestrator.commands.scoring.models import Model
from orchestrator.commands.scoring.options import Answering, Grouping, Reading
from orchestrator.commands.scoring.progress import Status
from orchestrator.commands.scoring.rows import Rows, data_settings, read_rows, texts_as_seen, training_rows_note
from orchestrator.commands.scoring.source import open_source
from trainers.data.groups import cluster_ids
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
    if (answering.model is None) == (answering.predictions is None):
        raise InputError("Give either --model, or --predictions with the column that holds a model's classes.")
    check_flags(answering)
    groups, mentioned = given_groups(grouping), answering.mentioned
    status.doing("Reading the rows")
    source = open_source(data, reading, notes)
    sources, header = answer_sources(source, answering, status)
    models = [each for each in sources if isinstance(each, Model)]
    settings = data_settings(reading, groups, grouping, models, header, notes)
    columns = [each for each in sources if isinstance(each, Columns)]
    rows = read_rows(source, settings, models, columns, mentioned, notes)
    notes += training_rows_note(source, header, settings.label) if models else []

    matched = Matched.of(rows, sources, answering, notes)
    classes = matched.matching.classes
    seen = texts_as_seen(rows.table, rows.settings.text, next(iter(models), None))
    truth = group_rows(rows.table, settings.label, matched.labels, classes, settings.groups, grouping, notes, seen)
    clusters = cluster_ids(rows.table, settings.cluster) if settings.cluster else None
    truth = replace(truth, clusters=clusters, positive=matched.matching.positive)
    return Case(source.name, rows, classes, truth, matched.predict(answering, status, notes))
