"""Turns a sweep that a program gave as a dict into what a sweep file would hold."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.config.yaml_text import MAX_DEPTH, MAX_VALUES
from trainers.data.formats.frames import is_frame, to_arrow
from trainers.data.in_memory import has_class_names, keep_splits, keep_table
from trainers.errors import InputError, nearest
from trainers.methods.class_plugins import keep_class
from trainers.settings import as_list


def plain_document(sweep: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with only YAML's types. Each table and plug-in class is kept in the cache, and stands as its path."""
    document = dict(sweep)
    if isinstance(data := document.get("data"), Mapping):
        document["data"] = _with_files(data)
    if (plugins := document.get("plugins")) is not None:
        document["plugins"] = [
            each if isinstance(each, str | os.PathLike) else keep_class(each) for each in as_list(plugins)
        ]
    return {key: _plain(value, [key]) for key, value in document.items()}


def _with_files(data: Mapping[str, Any]) -> dict[str, Any]:
    tables = []

    def kept(source: Any, key: str) -> Any:
        if is_frame(source):
            tables.append(to_arrow(source, key))
            return keep_table(tables[-1], key)
        if _is_dataset_dict(source):
            splits = {str(name): to_arrow(rows, f"{key}[{name!r}]") for name, rows in source.items()}
            tables.extend(splits.values())
            return keep_splits(splits, key)
        if isinstance(source, Mapping):
            return {
                split: own if isinstance(own, dict) else kept(own, f"{key}.{split}") for split, own in source.items()
            }
        return source

    def ood_set(block: Any, key: str) -> Any:
        if not isinstance(block, Mapping) or _is_dataset_dict(block):
            block = block if block is None else {"source": block}
        if not block or "source" not in block:
            return block
        source, rest = block["source"], {name: value for name, value in block.items() if name != "source"}
        if _is_dataset_dict(source) and (split := rest.pop("split", None)):
            if split not in source:
                raise InputError(f"{key}.split: the set has no split {split!r}. {nearest(str(split), source)}")
            source = source[split]
        return rest | {"source": kept(source, key)}

    changed = dict(data)
    if "source" in data:
        changed["source"] = kept(data["source"], "data.source")
    if isinstance(sets := data.get("ood"), Mapping):
        changed["ood"] = {name: ood_set(block, f"data.ood.{name}") for name, block in sets.items()}
    # As on the Hub, and in a folder that `datasets` has saved, classes go by name.
    return ({"class_names": True} if any(map(has_class_names, tables)) else {}) | changed


def _is_dataset_dict(value: Any) -> bool:
    return isinstance(value, dict) and hasattr(value, "column_names") and bool(value)


def _plain(value: Any, keys: list[Any]) -> Any:
    where = ".".join(map(str, keys[:4]))
    if len(keys) > MAX_DEPTH:
        raise InputError(f"{where} is nested more than {MAX_DEPTH} levels deep, which is the limit.")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key, keys): _plain(each, [*keys, key]) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        if len(value[: MAX_VALUES + 1]) > MAX_VALUES:
            raise InputError(f"{where} has more than {MAX_VALUES:,} values, which is the limit.")
        return [_plain(each, [*keys, place]) for place, each in enumerate(value)]
    if isinstance(value, os.PathLike):
        return str(Path(value).expanduser().absolute())  # so that it is never taken for a Hub id
    if value is None or isinstance(value, str | int | float):
        return value
    allowed = (
        "a path, a pandas DataFrame or a datasets.Dataset" if "source" in keys else "text, a number, a list or a dict"
    )
    raise InputError(f"{where}: must be {allowed}, not {type(value).__name__}.")
