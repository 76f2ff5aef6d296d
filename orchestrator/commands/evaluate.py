"""Scores any model on any file, by group, and checks it against requirements."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.commands.requirements import parse_requirement
from orchestrator.commands.scoring.case import Case, load_case
from orchestrator.commands.scoring.options import (
    Answering,
    Grouping,
    Location,
    Names,
    Reading,
    sorted_options,
    strings,
    with_flags,
)
from orchestrator.commands.scoring.output import OutputFolder
from orchestrator.commands.scoring.progress import Status
from orchestrator.report.evaluation.page import evaluation_page, is_evaluation_page
from orchestrator.report.publishing import PAGE_NAME
from trainers.errors import InputError
from trainers.metrics.intervals import score_with_intervals
from trainers.metrics.paired import Answers, compare_models
from trainers.metrics.slices import AUCS, WORST

EVALUATION_FORMAT = 1
EVALUATION_NAME = "evaluation.json"


def evaluate(
    data: Any,
    *,
    text: Names = (),
    label: str | None = None,
    model: Location | None = None,
    predictions: str | None = None,
    score: str | None = None,
    group: Names = (),
    overlapping: Names = (),
    positive: Any = None,
    map: Mapping[Any, Any] | Names = (),
    groups: Location | Mapping[str, Any] | None = None,
    against: Location | None = None,
    require: Names = (),
    cluster: str | None = None,
    output: Location | None = None,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """A model's figures on labelled rows, overall and by group: what `evaluation.json` holds.

    `data` is a pandas DataFrame, a `datasets.Dataset` or a path. The other arguments are the flags of
    `robust-sweep evaluate`, and `options` are its rarer ones, such as `min_size` and `encoding`. `map` may be a dict
    from each label of the data to one or more of the model's. Files are written only if `output` names a folder.

    A requirement that does not hold raises nothing: see `requirements`. Bad input raises `InputError`.
    """
    options |= {"text": text, "label": label, "cluster": cluster, "group": group, "overlapping": overlapping}
    options |= {"groups": groups, "model": model, "predictions": predictions, "score": score, "against": against}
    options |= {"positive": positive, "map": map}
    reading, grouping, answering = sorted_options("evaluate", options, Reading, Grouping, Answering)

    requirements, notes = [parse_requirement(each) for each in strings(require)], list[str]()
    folder = None if output is None else OutputFolder.checked(Path(output), [EVALUATION_NAME, PAGE_NAME])
    with Status(progress) as status:
        try:
            case = load_case(data, reading, grouping, answering, status, notes)
        except InputError as error:
            raise InputError(with_flags(str(error))) from error
        evaluation = _figures(case, status)
        evaluation["requirements"] = [each.checked(evaluation) for each in requirements]
        evaluation["warnings"] = list(dict.fromkeys(with_flags(note) for note in notes))
        if folder:
            status.doing("Writing the report")
            folder.write_json(EVALUATION_NAME, evaluation, _is_evaluation, status.say)
            folder.write(PAGE_NAME, evaluation_page(evaluation), is_evaluation_page, status.say)
    return evaluation


def _figures(case: Case, status: Status) -> dict[str, Any]:
    def advance(done: int, total: int) -> None:
        status.advance(done / total)

    (first, *others), settings = case.predicted, case.rows.settings
    status.doing("Working out the intervals")
    figures = score_with_intervals(case.truth, first.ids, first.probabilities, case.classes, progress=advance)
    _leave_out(figures, first.undefined)
    if (lowest := figures["metrics"]["worst_group_accuracy"]) is not None:  # of tied groups, the largest says most
        tied = {n: g["n"] for n, g in figures["groups"].items() if g["accuracy"] == lowest and not g["small"]}
        figures["worst"]["worst_group_accuracy"] = max(tied, key=tied.__getitem__)
    evaluation = {
        "format": EVALUATION_FORMAT,
        "data": case.name,
        "model": first.name,
        "threshold": first.threshold,
        "columns": {"text": settings.text, "label": settings.label, "cluster": settings.cluster},
        "min_size": case.truth.min_size,
        **figures,
        "against": None,
    }
    for other in others:
        status.doing("Comparing the two models")
        ours, theirs = (Answers(each.ids, each.probabilities) for each in (first, other))
        compared = compare_models(case.truth, ours, theirs, case.classes, progress=advance)
        _leave_out_of_comparison(compared, "against", other.undefined)
        _leave_out_of_comparison(compared, "model", first.undefined)
        evaluation["against"] = {"name": other.name, "threshold": other.threshold, **compared}
    return evaluation


def _leave_out(figures: dict[str, Any], undefined: Mapping[str, str]) -> None:
    """Makes null what a single column of scores cannot give."""
    for name, reason in undefined.items():
        figures["metrics"][name] = figures["intervals"][name] = None
        figures["reasons"][name] = reason
        figures["worst"].pop(name, None)
        for each in figures["slices"] if WORST.get(name) in AUCS else ():
            each[WORST[name]] = each["intervals"][WORST[name]] = None
            each["reasons"][WORST[name]] = reason
    if "ece" in undefined:
        figures["calibration"] = []


def _leave_out_of_comparison(compared: dict[str, Any], side: str, undefined: Mapping[str, str]) -> None:
    for name, reason in undefined.items():
        in_slices = [each["auc"] for each in compared["slices"] if WORST.get(name) == "auc"]
        for difference in (compared["metrics"][name], *in_slices):
            difference |= dict.fromkeys((side, "difference", "interval")) | {"reason": reason}


def _is_evaluation(path: Path) -> bool:
    return {"format", "metrics", "slices", "requirements", "resampling"} <= set(json.loads(path.read_bytes()))
