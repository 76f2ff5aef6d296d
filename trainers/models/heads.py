"""Matches the head of a fine-tuned classifier to the data's classes. It needs no torch."""

import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from safetensors import safe_open

from trainers.data.spelling import fold
from trainers.errors import InputError, listed, nearest
from trainers.models.families import last_layer_names

# What becomes of a last layer in the model's files: for each class the row that it starts from, or "new". With
# None, transformers does the right thing alone: it keeps one that has as many rows as there are classes.
HeadRows = list[int] | Literal["new"] | None

_PICKLE_START = 2**22  # bytes, within which a pickle names its tensors
_OTHER_TASKS = ("ForTokenClassification", "ForMultipleChoice")
_SHOWN = 6  # classes in a note


@dataclass(frozen=True)
class StoredHead:
    """The last layer in a model's files."""

    labels: list[str]  # one for each row
    scores_texts: bool  # and not tokens or choices
    exclusive: bool  # its outputs are the classes of one question, and not several tags or a regression's targets


@dataclass(frozen=True)
class HeadMatch:
    """How a classifier's head starts, and the sentence that tells the user."""

    rows: HeadRows = None
    note: str | None = None
    kept: list[int] | None = None  # for each class its row of the stored head, if that is kept


def stored_head(config: Mapping[str, Any], weights: Sequence[Path]) -> StoredHead | None:
    """The head that the weights hold. config.json alone does not tell: a language model's often names labels."""
    labels = output_names(config)
    rows = next(filter(None, (_last_layer_rows(file, last_layer_names(config), len(labels)) for file in weights)), 0)
    if not rows:
        return None
    return StoredHead(
        labels=labels if len(labels) == rows else _unnamed(rows),
        scores_texts=not any(name.endswith(_OTHER_TASKS) for name in config.get("architectures") or ()),
        exclusive=config.get("problem_type") in (None, "single_label_classification"),
    )


def output_names(config: Mapping[str, Any]) -> list[str]:
    """The outputs' names in order. Some scripts save them in `label2id` alone."""
    by_id = {int(place): str(name) for place, name in (config.get("id2label") or {}).items()}
    unnamed = _unnamed(len(by_id) or config.get("num_labels") or config.get("_num_labels") or 2)
    inverted = {int(place): name for name, place in (config.get("label2id") or {}).items() if str(place).isdecimal()}
    for names in (by_id, inverted):
        if names.keys() == set(range(len(unnamed))) and (labels := [names[i] for i in sorted(names)]) != unnamed:
            return labels
    return unnamed


def match_head(head: StoredHead | None, classes: Sequence[str], given: Mapping[str, str] | None) -> HeadMatch:
    """Decides how the stock head starts. `given` is `model.labels`. Raises `InputError` if that does not fit."""
    if given:
        if head is None or not head.scores_texts:
            raise InputError("model.labels: the model has no fine-tuned head that classifies texts. Remove the key.")
        return _kept(head, classes, _given_rows(head.labels, classes, given), "by model.labels")
    if head is None:
        return HeadMatch()
    same_size = len(head.labels) == len(classes)
    if same_size and head.scores_texts:
        if rows := _rows_by_name(head.labels, classes):
            return _kept(head, classes, rows, "by name")
        if head.exclusive and (rows := _rows_by_name([str(row) for row in range(len(classes))], classes)):
            return _kept(head, classes, rows, "by taking the labels for its own ids")
    return HeadMatch("new" if same_size else None, f"The model gets a new head, since {_mismatch(head, classes)}")


def _mismatch(head: StoredHead, classes: Sequence[str]) -> str:
    if not head.scores_texts:
        return "its own does not classify whole texts."
    if len(head.labels) == 1:
        return "its own gives one score and not classes."
    reason = f"its own labels ({listed(head.labels, _SHOWN)}) are not the data's ({listed(classes, _SHOWN)})."
    if len(head.labels) < len(classes):
        return reason
    return f"{reason} To keep its own, map each of the data's labels to one of the model's in model.labels."


def _kept(head: StoredHead, classes: Sequence[str], rows: list[int], how: str) -> HeadMatch:
    pairs = [f"{name[:60]!r} is its {head.labels[row][:60]!r}" for name, row in zip(classes, rows, strict=True)]
    shown = ", ".join(pairs[:_SHOWN]) + (f" and {len(pairs) - _SHOWN:,} more" if pairs[_SHOWN:] else "")
    note = f"The model's fine-tuned head is kept, and matched to the classes {how}: {shown}."
    return HeadMatch(None if rows == list(range(len(head.labels))) else rows, note, rows)


def _loose(name: str) -> str:
    """`not_toxic`, `Not toxic` and `not-toxic` are one name, and so are `01` and `1`."""
    name = re.sub(r"(?<=[^\W_])[-_ ]+(?=[^\W_])", " ", fold(name))
    return name.lstrip("0") or "0" if name.isdecimal() else name


_SPELLINGS: tuple[Callable[[str], str], ...] = (str, fold, _loose)


def _places(names: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """For each wanted name, the one place in `names` that has it, in the closest spelling that any has."""
    found: list[int | None] = [None] * len(wanted)
    for spelled in reversed(_SPELLINGS):
        places: dict[str, int | None] = {}
        for place, name in enumerate(map(spelled, names)):
            places[name] = None if name in places else place
        found = [places.get(spelled(name), looser) for name, looser in zip(wanted, found, strict=True)]
    return found


def _rows_by_name(labels: Sequence[str], classes: Sequence[str]) -> list[int] | None:
    rows = [row for row in _places(labels, classes) if row is not None]
    return rows if len(set(rows)) == len(classes) else None


def _given_rows(labels: Sequence[str], classes: Sequence[str], given: Mapping[str, str]) -> list[int]:
    """Classes that `given` leaves out go by name, and a last one takes the last output."""
    rows, numbers = dict[int, int](), [str(row) for row in range(len(labels))]
    ours, theirs = list(given), list(given.values())
    found = zip(given.items(), _places(classes, ours), _places(labels, theirs), _places(numbers, theirs), strict=True)
    for (name, label), place, by_name, by_id in found:
        if place is None:
            raise InputError(f"model.labels: the data has no class {name!r}. {nearest(name, classes)}")
        if (row := by_id if by_name is None else by_name) is None:
            raise InputError(f"model.labels: the model has no label {label!r}. {nearest(label, labels)}")
        if row in rows.values():
            raise InputError(f"model.labels: two classes are mapped to {labels[row]!r}. Give each its own label.")
        if rows.setdefault(place, row) != row:
            raise InputError(f"model.labels: the class {classes[place]!r} is mapped twice. Remove one.")
    for place, row in enumerate(_places(labels, classes)):
        if row is not None and row not in rows.values():
            rows.setdefault(place, row)
    left, spare = sorted(set(range(len(classes))) - set(rows)), set(range(len(labels))) - set(rows.values())
    if len(left) == len(spare) == 1:
        rows[left[0]] = spare.pop()
    elif left:
        raise InputError(
            f"model.labels: no label of the model is given for {listed([classes[place] for place in left])}. "
            f"Map every class to one of {listed(labels)}, or remove the key to get a new head."
        )
    return [rows[place] for place in range(len(classes))]


def _unnamed(count: int) -> list[str]:
    return [f"LABEL_{row}" for row in range(count)]


def _last_layer_rows(file: Path, names: Sequence[str], declared: int) -> int:
    """0 if the file has no last layer. A pickle's shapes are known only by running it, so `declared` stands in."""
    if file.suffix == ".safetensors":
        with safe_open(file, "numpy") as tensors:
            held = set(tensors.keys())
            return next((tensors.get_slice(name).get_shape()[0] for name in names if name in held), 0)
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            index = next(name for name in archive.namelist() if name.endswith("data.pkl"))
            start = archive.open(index).read(_PICKLE_START)
    else:
        with file.open("rb") as stream:
            start = stream.read(_PICKLE_START)
    # A pickled string follows its length.
    return declared if any(len(name).to_bytes(4, "little") + name.encode() in start for name in names) else 0
