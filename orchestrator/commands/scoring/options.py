"""What the user says about a file, its groups and a model. Each field is named as its flag is."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.commands.scoring.matching import Pair, readings
from trainers.data.formats.cells import spelled
from trainers.errors import InputError

Names = str | Sequence[str]
Location = str | os.PathLike[str]

_SEVERAL = {"text", "group", "overlapping", "binarize", "unlabelled", "column", "skip"}
_ONE = {"label", "cluster", "model", "predictions", "score", "against", "positive", "embed"}

_KEY = re.compile(
    r"(?<![\w./'-])data\.(?:groups\.)?(text|label|subset|sheet|encoding|class_names|unlabelled|binarize|several_labels"
    r"|votes|cluster|bins|min_size|decimal|date_order|overlapping)(?![\w/])"
)
_LIST = re.compile(r'(?<= to )\[(-1|("([^"\\]|\\.)*"(, )?)*)\]')  # as the readers suggest a value of `unlabelled`


@dataclass(frozen=True, kw_only=True)
class Reading:
    text: Sequence[str] = ()
    label: str | None = None
    cluster: str | None = None
    subset: str | None = None
    split: str | None = None
    split_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    class_names: bool | None = None  # by default, unless the model's classes are numbers
    unlabelled: Sequence[str] | None = None
    binarize: Sequence[str] = ()
    several_labels: str | None = None
    votes: str | None = None


@dataclass(frozen=True, kw_only=True)
class Grouping:
    group: Sequence[str] = ()
    overlapping: Sequence[str] = ()
    groups: str | Path | Mapping[str, Any] | None = None  # a `data.groups` block, or a YAML file of one
    bin: Mapping[str, Any] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None
    min_size: int | None = None
    as_given: bool = False


@dataclass(frozen=True, kw_only=True)
class Answering:
    model: str | None = None
    method: str | None = None
    seed: int | None = None
    max_length: int | None = None
    predictions: str | None = None
    score: str | None = None
    score_of: str | None = None  # "positive" or "predicted"; by default the first, and checked
    against: str | None = None
    against_score: str | None = None
    map: Sequence[str | tuple[str, str]] = ()
    positive: str | None = None
    unknown_is_wrong: bool = False

    @property
    def pairs(self) -> list[Pair]:
        """Every way to read `map`."""
        return [pair for each in self.map for pair in readings(each)]

    @property
    def mentioned(self) -> list[str]:
        """The file's labels that the flags name."""
        return [label for label, _ in self.pairs] + [self.positive or ""]


def sorted_options(function: str, given: Mapping[str, Any], *kinds: Any) -> list[Any]:
    """An instance of each of the dataclasses `kinds`, from the arguments that a program gave to `function`."""
    if unknown := given.keys() - {name for kind in kinds for name in kind.__dataclass_fields__}:
        raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")
    options = {name: value for name, value in given.items() if value is not None}
    options |= {name: strings(value) for name, value in options.items() if name in _SEVERAL}
    options |= {name: _one(name, value) for name, value in options.items() if name in _ONE}
    if isinstance(meanings := options.get("map"), Mapping):
        options["map"] = [(spelled(ours), name) for ours, theirs in meanings.items() for name in strings(theirs)]
    else:
        options["map"] = strings(meanings)
    return [kind(**{name: options[name] for name in options.keys() & kind.__dataclass_fields__}) for kind in kinds]


def strings(given: Any) -> list[str]:
    """One value or several, as a file would spell them."""
    several = given is None or (hasattr(given, "__iter__") and not isinstance(given, str))
    return [spelled(each) for each in (() if given is None else given if several else [given])]


def _one(name: str, given: Any) -> str:
    if hasattr(given, "__len__") and not isinstance(given, str):
        raise InputError(f"{name} must be one name, not a {type(given).__name__}. Put values in a column of the data.")
    return spelled(given)


def with_flags(message: str) -> str:
    """A reader's message, with the flags in place of the sweep file's keys that it names."""
    for phrase, flags in {
        "data.sheet, or --sheet": "--sheet",
        "--encoding or data.encoding": "--encoding",
        "set data.class_names to true": "pass --class-names",
        "Remove data.class_names": "Pass --class-numbers",
        "data.groups makes": "The grouping makes",
        "data.source": "FILE",
        "data.groups.bins.": "--bin ",
    }.items():
        message = message.replace(phrase, flags)
    if "data.unlabelled to [" in message:
        message = _LIST.sub(lambda items: shlex.join(map(str, json.loads(items[0]) or [""])), message)
    return _KEY.sub(lambda key: "--bin" if key[1] == "bins" else f"--{key[1].replace('_', '-')}", message)
