"""Reads a sweep file and applies `--set` to it."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from orchestrator.config.sweep import Sweep, build_sweep
from orchestrator.config.sweep_dict import plain_document
from orchestrator.config.yaml_text import MAX_BYTES, parse_yaml
from trainers.data.download import is_url
from trainers.data.formats.readers import split_name
from trainers.data.layouts.folder import is_archive
from trainers.errors import InputError, first_line, nearest
from trainers.settings import as_list

DEFAULT_NAME = "sweep"  # of one that has no file
_DATA_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MODEL_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


def ready_sweeps() -> dict[str, Path]:
    """The sweep files that ship with the project: inside this package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "ready_sweeps" if (package / "ready_sweeps").is_dir() else package.parent / "sweeps"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def load_sweep(sweep: str | Path | Mapping[str, Any], overrides: Iterable[str] = ()) -> Sweep:
    """Checks a sweep: a file, the name of a ready one, or a dict with a file's keys.

    In a dict, a source may be a pandas DataFrame or a `datasets` object, and `plugins` may hold classes. Each override
    is `KEY=VALUE`, as for `--set`.
    """
    if isinstance(sweep, Mapping):
        document = plain_document(sweep)
        anchor_paths(document, Path.cwd())
        return build_sweep({"name": DEFAULT_NAME, **reduce(_override, overrides, document)})
    if not isinstance(sweep, str | os.PathLike):
        raise InputError(
            f"A sweep is a path, a name or a dict, not {type(sweep).__name__}. "
            'Data goes inside a dict, as in {"data": {"source": frame, "text": "review"}, ...}.'
        )
    path, ready = Path(sweep).expanduser(), ready_sweeps()
    if not path.is_file():
        if str(sweep) not in ready:
            raise InputError(f"{sweep} is neither a file nor a ready sweep. {nearest(path.stem, ready)}")
        path = ready[str(sweep)]
    try:
        with path.open("rb") as stream:
            document = parse_yaml(stream.read(MAX_BYTES + 1), str(sweep))
    except OSError as error:
        raise InputError(f"{sweep} cannot be read: {error.strerror}.") from error
    if not isinstance(document, dict):
        raise InputError(f"{sweep} must hold keys such as data, model and methods.")
    anchor_paths(document, path.parent)
    document = reduce(_override, overrides, document)
    try:
        return build_sweep({"name": path.stem, **document})
    except InputError as error:
        raise InputError(f"{sweep}: {error}") from error


def _override(document: dict[str, Any], override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    path = key.strip().split(".")
    if not equals or not all(path) or not text.strip():
        raise InputError(f"--set {override}: write KEY=VALUE, as in --set train.lr=3e-5. The value null removes a key.")
    value = parse_yaml(text, f"--set {override}: the value")
    change = _with({}, path, value)
    anchor_paths(change, Path.cwd())
    if value is not None:
        for part in path:
            change = change[part] if isinstance(change, dict) else value
        value = change
    return _with(document, path, value)


def _with(block: Any, path: list[str], value: Any) -> dict[str, Any]:
    """A changed copy, since YAML anchors may share a block between keys. None removes the key."""
    changed = dict(block) if isinstance(block, dict) else {}
    key, *rest = path
    if key == "model" and rest and isinstance(blocks := changed.get(key), list):
        changed[key] = [_with(each, rest, value) for each in blocks]
    elif value is not None or (rest and key in changed):
        changed[key] = _with(changed.get(key), rest, value) if rest else value
    else:
        changed.pop(key, None)
    return changed


def anchor_paths(document: dict[str, Any], base: Path) -> None:
    """Makes paths absolute. What stays relative is a Hub id."""
    data, methods = document.get("data"), document.get("methods")
    if isinstance(data, dict) and isinstance(source := data.get("source"), dict):
        data["source"] = {split: _anchored(file, base, None) for split, file in source.items()}
    elif isinstance(data, dict) and "source" in data:
        data["source"] = _anchored(data["source"], base, _DATA_ID)
    if isinstance(data, dict) and "split_file" in data:
        data["split_file"] = _anchored(data["split_file"], base, None)
    if isinstance(data, dict):
        data |= _groups_anchored(data, base)
    if isinstance(data, dict) and isinstance(sets := data.get("ood"), dict):
        for name, ood in sets.items():
            if isinstance(ood, dict):
                ood = ood | _groups_anchored(ood, base)
            if isinstance(ood, dict) and "source" in ood:
                sets[name] = ood | {"source": _anchored(ood["source"], base, _DATA_ID)}
            else:
                sets[name] = _anchored(ood, base, _DATA_ID)
    if plugins := document.get("plugins"):
        document["plugins"] = [_anchored(file, base, None) for file in as_list(plugins)]
    for holder in (document, *(methods.values() if isinstance(methods, dict) else ())):
        for model in as_list(holder.get("model")) if isinstance(holder, dict) else ():
            if isinstance(model, dict) and isinstance(names := model.get("name"), list):
                model["name"] = [_anchored(name, base, _MODEL_ID) for name in names]
            elif isinstance(model, dict) and "name" in model:
                model["name"] = _anchored(model["name"], base, _MODEL_ID)


def _groups_anchored(block: dict[str, Any], base: Path) -> dict[str, Any]:
    if isinstance(groups := block.get("groups"), dict) and "file" in groups:
        return {"groups": groups | {"file": _anchored(groups["file"], base, None)}}
    return {}


def _anchored(value: Any, base: Path, hub_id: re.Pattern[str] | None) -> Any:
    if not isinstance(value, str) or not value or is_url(value):
        return value
    try:
        path = base / Path(value).expanduser()
        local = (base / value.split("/")[0]).exists() or split_name(value) or is_archive(value)
        return value if hub_id and hub_id.fullmatch(value) and not local else str(path.resolve())
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{value!r} is not a usable path: {first_line(error)}") from error
