"""The commands to run after a search, ready to be pasted into a shell in the same folder."""

import os
import re
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from orchestrator.commands.discovery.splits import Chosen, called
from orchestrator.commands.discovery.subject import Subject
from orchestrator.commands.scoring.options import Answering
from orchestrator.commands.scoring.source import SPLIT_COLUMN
from orchestrator.config.groups_file import run_flags
from orchestrator.config.yaml_text import double_quoted
from orchestrator.report.publishing import sweep_text
from orchestrator.results.records import Results
from orchestrator.results.study import Study
from trainers.data.group_settings import FOUND_MIN_SIZE
from trainers.data.splitting.split_names import USUAL_NAMES, split_word
from trainers.errors import InputError

Step = dict[str, str]

DEFAULT_ROOT = "runs"
_FOR_INIT = ("subset", "sheet", "encoding", "class_names", "unlabelled", "binarize", "several_labels", "votes")
_FIX = "Train methods that use these groups, and compare them"


def plain_name(name: str) -> str:
    """A name for a folder or a sweep, from that of a file, a URL or a Hub id."""
    stem = re.split(r"[/\\]", name.rstrip("/\\"))[-1].lstrip(".").partition(".")[0]
    return re.sub(r"[\W_]+", "-", stem)[:60].strip("-") or "data"


def sweep_to_rerun(results: Results) -> str:
    """A run's sweep file, without what an earlier groups file gave it, and with the `min_size` that findings bring."""
    data = results.sweep["data"]
    groups = {key: value for key, value in data["groups"].items() if key not in ("findings", "searched")}
    groups["min_size"] = FOUND_MIN_SIZE if groups["min_size"] == 1 else groups["min_size"]
    if "findings" in data["groups"] and not groups.get("bins"):
        groups = {key: value for key, value in groups.items() if key not in ("decimal", "date_order")}
    shown = results.replace(sweep=results.sweep | {"data": data | {"groups": groups}})
    return f"# The sweep {results.name}, as its results record it.\n{sweep_text(shown)}"


def after_run(given: str, study: Study, sweep_file: Path, groups_file: Path) -> list[Step]:
    """The same sweep with the groups, under a new name in the same ROOT, so that its stored trainings are reused."""
    root, results = study.folder.parent, study.results
    existing = {name.casefold() for name in root.folders()}
    name = _free(results.name[:80].rstrip(" .(+-"), lambda each: each.casefold() in existing)
    flags = ["--set", f"name={name}", *run_flags(_argument(groups_file))]
    # A method that the sweep has already keeps its settings.
    kept = {f"methods.{label}={{}}" for label in results.methods}
    flags = [word for pair in zip(flags[::2], flags[1::2], strict=True) if pair[1] not in kept for word in pair]
    if results.selection.metric == "accuracy":  # in which the groups would decide nothing
        flags += ["--set", "select.metric=worst_group_accuracy"]
    out = root.location if root.remote or Path(given).is_absolute() else _argument(Path(os.path.relpath(root.location)))
    return [_step(_FIX, "run", _argument(sweep_file), *flags, *["--out", out] * (out != DEFAULT_ROOT))]


def after_file(data: Any, chosen: Chosen, subject: Subject, answering: Answering, groups_file: Path) -> list[Step]:
    """There are none for a table in memory."""
    if not isinstance(data, str | os.PathLike):
        return []
    file, groups = re.sub("^-", "./-", os.fspath(data)), ["--groups", _argument(groups_file)]
    reading = asdict(chosen.searched.reading)
    columns = {"text": list(subject.fields.texts), "label": subject.origin.label}
    shared = _flags(columns | {name: reading[name] for name in _FOR_INIT})
    steps = []
    if answering.model or answering.predictions:
        why, split = _to_score(chosen, subject, answering)
        own = {"cluster": subject.cluster, "split_column": chosen.column if chosen.column != SPLIT_COLUMN else None}
        steps.append(
            _step(why, "evaluate", file, *shared, *_flags(asdict(answering) | own | {"split": split}), *groups)
        )
    name = _free(
        plain_name(file.partition("?")[0]),
        lambda each: Path(f"{each}.yaml").exists() or Path(DEFAULT_ROOT, each).exists(),
    )
    init = ["init", file, *shared, *_splits_for_init(chosen), *groups, "-o", f"{name}.yaml"]
    together = ["--set", f"data.cluster={_yaml(subject.cluster)}"] if subject.cluster else []
    return [*steps, _step("Write a sweep file with these groups", *init), _step(_FIX, "run", f"{name}.yaml", *together)]


def _to_score(chosen: Chosen, subject: Subject, answering: Answering) -> tuple[str, str | None]:
    """The reason to run `evaluate`, and on which split: the test split, if it has labels and answers."""
    label, column = subject.origin.label, answering.predictions
    with suppress(InputError):
        if test := chosen.other("test"):
            cells = chosen.others[test].read([label, *filter(None, [column])], [], True, []).columns
            if len(set(cells[label])) > 1 and (column is None or all(map(str.strip, cells[column]))):
                return "Check that the findings hold on the test split, which was not searched", test
    why = "Score these groups. With new rows in place of the searched ones, that shows whether they hold"
    return why, next(iter(called("validation", chosen.splits) or chosen.splits), None)


def _splits_for_init(chosen: Chosen) -> list[str]:
    """The flags with which `init` follows the column of splits. There are none if it would by itself, or cannot."""
    names = {split_word(name): name for name in chosen.sizes}
    if "train" not in names or None in names or len(names) < len(chosen.sizes):
        return []
    unusual = [f"{split}={name}" for split, name in names.items() if name not in USUAL_NAMES[str(split)]]
    is_plain = chosen.column == SPLIT_COLUMN and not unusual
    return [] if is_plain else _flags({"split_column": chosen.column, "split_name": unusual})


def _free(base: str, is_taken: Callable[[str], bool]) -> str:
    base = re.sub(r"-groups(-\d+)?$", "", base)
    return next(name for i in count(1) if not is_taken(name := f"{base}-groups{f'-{i}' * (i > 1)}"))


def _flags(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "class_names" and value is not None:
            words.append(flag if value else "--class-numbers")
        elif isinstance(value, bool):
            words += [flag] * value
        elif value is not None:
            values: Iterable[Any] = value if isinstance(value, list | tuple) else [value]
            texts = ["=".join(each) if isinstance(each, tuple) else str(each) for each in values]
            words += [word for text in texts or [""] * (name == "unlabelled") for word in (flag, text)]
    return words


def _yaml(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", name) and name.lower() not in ("null", "true", "false")
    return name if is_plain else double_quoted(name)


def _argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith(("-", "~")) else str(path)


def _step(why: str, *words: str) -> Step:
    return {"why": why, "command": shlex.join(["robust-sweep", *words])}
