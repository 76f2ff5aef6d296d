"""Finds the slices on which a model fails, in a file or in a run's validation rows, and names them."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.commands.discovery.embedding import Encoder
from orchestrator.commands.discovery.from_file import file_subject
from orchestrator.commands.discovery.from_run import run_subject
from orchestrator.commands.discovery.in_run import default_method
from orchestrator.commands.discovery.next_steps import Step, after_file, after_run, plain_name, sweep_to_rerun
from orchestrator.commands.discovery.options import Searching
from orchestrator.commands.discovery.record import findings_record, search_subject
from orchestrator.commands.discovery.splits import choose_rows
from orchestrator.commands.discovery.subject import Subject
from orchestrator.commands.scoring.options import Answering, Location, Names, Reading, sorted_options, with_flags
from orchestrator.commands.scoring.output import OutputFolder
from orchestrator.commands.scoring.progress import Status
from orchestrator.config.groups_file import GROUPS_NAME, groups_text
from orchestrator.report.discovery.page import discovery_page, is_discovery_page
from orchestrator.report.publishing import PAGE_NAME
from orchestrator.results.files import RESULTS_NAME
from orchestrator.results.study import Study
from orchestrator.store.claims import CLAIM_NAME
from orchestrator.store.stages import STORE
from trainers.errors import InputError

FINDINGS_NAME = "findings.json"
SWEEP_NAME = "rerun.yaml"  # a run's sweep file, as its results record it
DEFAULT_FOLDER = "found"

_OF_A_RUN = {"method", "seed", "cluster"}  # the flags of a file and a model that a run takes too
_OF_EVALUATE = ("against", "against_score")


def discover(
    data: Any,
    *,
    text: Names = (),
    label: str | None = None,
    model: Location | None = None,
    predictions: str | None = None,
    column: Names = (),
    embed: Location | None = None,
    cluster: str | None = None,
    train: Any = None,
    map: Mapping[Any, Any] | Names = (),
    output: Location | None = None,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """The slices of labelled rows on which a model fails, most important first: what `findings.json` holds.

    `data` and `train` are each a pandas DataFrame, a `datasets` object or a path. `data` may also be a run, ROOT/NAME.
    The other arguments are the flags of `robust-sweep discover`, and `options` are its rarer ones, such as `split` and
    `encoding`. With neither `model` nor `predictions`, a quick model of our own is searched. Files are written only if
    `output` names a folder.

    Bad input raises `InputError`.
    """
    if foreign := options.keys() & _OF_EVALUATE:
        raise TypeError(f"discover() got an unexpected keyword argument {min(foreign)!r}")
    options |= {"text": text, "label": label, "model": model, "predictions": predictions, "column": column}
    options |= {"embed": embed, "cluster": cluster, "train": train, "map": map}
    reading, answering, searching = sorted_options("discover", options, Reading, Answering, Searching)
    names = [FINDINGS_NAME, PAGE_NAME, GROUPS_NAME, SWEEP_NAME]
    folder, notes = None if output is None else OutputFolder.checked(Path(output), names), list[str]()
    of_run = is_run(data)
    worded = str if of_run else with_flags  # a run's messages name the keys of its sweep file
    with Status(progress) as status:
        encoder = None if searching.embed is None else Encoder(searching.embed)
        status.doing("Reading the rows")
        try:
            load = _of_run if of_run else _of_file
            subject, next_steps = load(data, reading, answering, searching, status, notes)
        except InputError as error:
            raise InputError(worded(str(error))) from error
        search = search_subject(subject, encoder, status)
        record = findings_record(subject, search, searching.embed, status)
        record["warnings"] = list(dict.fromkeys(worded(note) for note in notes))
        for each in record["columns"]["skipped"]:
            each["why"] = with_flags(each["why"])
        if folder is None:
            return record

        status.doing("Writing the report")
        if search.findings:
            spelling = {"decimal": searching.decimal, "date_order": searching.date_order}
            groups = groups_text(search.findings, subject.classes, subject.fields.texts, **spelling)
            _write_keeping(folder, GROUPS_NAME, groups, status)
            record |= {"groups_file": str(folder.path / GROUPS_NAME), "next": next_steps(folder)}
        else:
            folder.set_aside(GROUPS_NAME, status.say)
        folder.write_json(FINDINGS_NAME, record, _is_findings, status.say)
        folder.write(PAGE_NAME, discovery_page(record), is_discovery_page, status.say)
    return record


def is_run(data: Any) -> bool:
    """Whether `data` is ROOT/NAME, and not a source of rows."""
    if not isinstance(data, str | os.PathLike):
        return False
    if "://" in (name := os.fspath(data)):
        return name.lower().startswith("s3:")
    path = Path(data).expanduser()
    return any((path / name).is_file() for name in (RESULTS_NAME, CLAIM_NAME)) and (
        (path / "rows").is_dir() or (path.parent / STORE).is_dir()
    )


def default_output(data: str) -> str:
    """A folder for each file or run, so that one search does not replace the groups that another's sweep reads."""
    name = data.partition("?")[0] if "://" in data else str(Path(data).resolve())
    return str(Path(DEFAULT_FOLDER, Path(name).name if is_run(data) else plain_name(name)))


def _of_file(
    data: Any, reading: Reading, answering: Answering, searching: Searching, status: Status, notes: list[str]
) -> tuple[Subject, Callable[[OutputFolder], list[Step]]]:
    is_root = isinstance(data, str | os.PathLike) and "://" not in str(data) and Path(data, STORE).is_dir()
    if is_root and (runs := sorted(Path(data).glob(f"*/{RESULTS_NAME}"))):
        raise InputError(f"{data} is a ROOT. Name one of its sweeps, such as {runs[0].parent}.")
    chosen = choose_rows(data, reading, answering, notes)
    subject = file_subject(chosen, answering, searching, status, notes)
    return subject, lambda folder: after_file(data, chosen, subject, answering, folder.path / GROUPS_NAME)


def _of_run(
    data: Location, reading: Reading, answering: Answering, searching: Searching, status: Status, notes: list[str]
) -> tuple[Subject, Callable[[OutputFolder], list[Step]]]:
    name = os.fspath(data).partition("?")[0] if "://" in os.fspath(data) else os.fspath(data)
    if reading.split and reading.split != "validation":
        raise InputError("--split: of a run, only the validation rows are searched, so that its test rows stay unseen.")
    given = asdict(reading) | asdict(answering) | {"train": searching.train is not None, "split": None}
    if unused := [flag for flag, value in given.items() if value and flag not in _OF_A_RUN]:
        raise InputError(
            f"--{unused[0].replace('_', '-')} has no effect on {name}, a run, which has its own rows and models. "
            "Remove it. To search a file with the run's model, give that file, and the run as --model."
        )
    study = Study.at(os.fspath(data))
    trial = study.model(answering.method or default_method(study.results), answering.seed)
    subject = run_subject(name.rstrip("/"), study, trial, reading.cluster, searching, notes)
    return subject, partial(_steps_after_run, os.fspath(data), study, status)


def _steps_after_run(given: str, study: Study, status: Status, folder: OutputFolder) -> list[Step]:
    """The results do not say where the sweep's own file is, or whether it has changed, so a copy is written."""
    _write_keeping(folder, SWEEP_NAME, sweep_to_rerun(study.results), status)
    return after_run(given, study, folder.path / SWEEP_NAME, folder.path / GROUPS_NAME)


def _write_keeping(folder: OutputFolder, name: str, text: str, status: Status) -> None:
    """Any other text there is kept as a backup: the user may have edited it, or a sweep may read it."""
    folder.write(name, text, lambda path: path.read_text("utf-8") == text, status.say)


def _is_findings(path: Path) -> bool:
    return {"format", "findings", "searched", "detectable"} <= set(json.loads(path.read_bytes()))
