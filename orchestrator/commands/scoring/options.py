"""What the user says about a file, its groups and a model. Each field is named as its flag is."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
