"""Writes a first sweep file, and tells which choices were made for it."""

import os
import re
from pathlib import Path
from typing import Any

from orchestrator.commands.starter.data import suited_data
from orchestrator.commands.starter.grouping import FOLDS, needs_folds, suited_min_size
from orchestrator.commands.starter.training import suited_training
from orchestrator.config.sweep import RESERVED_NAMES
from orchestrator.config.sweep_file import anchor_paths
from orchestrator.report.pages import render
from orchestrator.report.spreadsheet import checked_output, replacing
from trainers.data.corpus import Corpus
from trainers.errors import InputError


def write_starter(
    data: dict[str, Any], output: str, *, force: bool, model: str | None, as_given: bool
) -> tuple[Corpus, list[str]]:
    """Writes a sweep file that begins from a `data` block. Returns the data, and a sentence on each choice.

    The data is read as `run` will read it, so that a fault in it shows now.
    """
    path = checked_output(output, ".yaml", ".yml")
    if path.exists() and not force:
        raise InputError(f"{output} is there already. Name another file, or pass --force to replace it.")
    if re.fullmatch(r"\w[\w-]*", data["source"]) and not Path(data["source"]).exists():
        raise InputError(f"There is no file or folder {data['source']}. Write a Hub id with its owner, as OWNER/NAME.")
    given = {"data": dict(data), "model": {"name": model or None}}
    anchor_paths(given, Path.cwd())
    choices: list[str] = []
    settings, corpus = suited_data(given["data"], as_given, choices)
    groups_file = given["data"].get("groups", {}).get("file")
    if not settings.has_attributes:
        choices.append(
            "data.groups: none, so the classes are the groups. After a run, `robust-sweep discover ROOT/NAME` finds "
            "where its model fails, and writes groups for the next."
        )
    min_size = suited_min_size(corpus, choices)
    small = needs_folds(corpus, min_size, choices)

    from orchestrator.planning.resources import this_machine

    training = suited_training(corpus, given["model"]["name"], this_machine().gpus > 0, choices)
    name = re.sub(r"[\W_]+", "-", path.stem)[:90].strip("-")
    text = render(
        "starter.yaml",
        name=name if name and name.lower() not in RESERVED_NAMES else "sweep",
        source=_relative(str(settings.source), path),
        data=settings,
        groups_file=groups_file and _relative(groups_file, path),
        split_names=settings.splits.model_dump(exclude_none=True),
        bins={column: _plain_edges(rule) for column, rule in (settings.groups.bins or {}).items()},
        looks_like_votes=corpus.looks_like_votes,
        min_size=min_size,
        small=small,
        folds=FOLDS,
        positive=corpus.positive,
        model=_relative(training.model, path),
        training=training,
        setup=training.setup,
    )
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
    return corpus, choices


def _relative(place: str, sweep: Path) -> str:
    """A path as seen from the sweep file. A URL or a Hub id stays as it is."""
    if not Path(place).is_absolute():
        return place
    relative = Path(os.path.relpath(place, sweep.resolve().parent)).as_posix()
    return f"./{relative}" if relative.startswith("~") else relative


def _plain_edges(rule: Any) -> Any:
    if not isinstance(rule, list):
        return rule
    return [int(edge) if isinstance(edge, float) and edge.is_integer() else edge for edge in rule]
