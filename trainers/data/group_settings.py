"""A sweep file's `data.groups` block."""

import contextlib
import math
from datetime import date
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from trainers.data.finding_settings import FindingSettings
from trainers.data.searched import Searched
from trainers.settings import Names, SettingError, Settings

MAX_BINS = 100
MAX_FINDINGS = 100
FOUND_MIN_SIZE = 20  # the default `min_size` beside findings, which may be a handful of rows in a split

BinRule = int | str | list[float] | list[str]  # a number of bins, a period, or edges: numbers, or dates in ISO form


def _bin_rule(column: str, rule: Any) -> BinRule:
    if type(rule) is int and 2 <= rule <= MAX_BINS:
        return rule
    if isinstance(rule, str) and rule.lower() in ("year", "quarter", "month"):
        return rule.lower()
    if isinstance(rule, list | tuple) and 0 < len(rule) < MAX_BINS:
        edges: Any = None
        with contextlib.suppress(ValueError, OverflowError):
            if all(type(edge) in (int, float) and math.isfinite(edge) for edge in rule):
                edges = [float(edge) for edge in rule]
            elif all(isinstance(edge, str | date) for edge in rule):
                edges = [date.fromisoformat(str(edge)).isoformat() for edge in rule]
        if edges and any(start >= end for start, end in pairwise(edges)):
            raise SettingError(column, "the edges must rise from one to the next.")
        if edges:
            return list(edges)
    raise SettingError(
        column,
        f"must be a number of bins from 2 to {MAX_BINS}; year, quarter or month; or a list of up to {MAX_BINS - 1} "
        "edges, such as [30, 50] or [2024-01-01].",
    )


def _bin_rules(block: Any) -> dict[str, BinRule] | None:
    """Checked here so that a mistake gets one message, not one for each side of the union."""
    if not isinstance(block, dict):
        raise ValueError("must give each column its bins, as in {age: [30, 50], price: 4, opened: month}.")
    return {str(column): _bin_rule(str(column), rule) for column, rule in block.items()} or None


class Keywords(Settings):
    """An attribute for grouping: whether a column holds any of these words."""

    column: str
    words: Names = Field(min_length=1)

    @model_validator(mode="after")
    def _no_blank_word(self) -> Self:
        if not all(word.strip() for word in self.words):
            raise SettingError("words", "holds a blank word.")
        return self


class GroupSettings(Settings):
    """How rows are grouped.

    A group is a label with one value of each attribute given here. With none, groups are the classes.
    """

    negation: str | None = None  # the column in which to look for negation words
    negation_words: Literal["jttm", "sagawa"] = "jttm"
    columns: Names = Field(default_factory=list)
    keywords: Keywords | None = None
    bins: Annotated[dict[str, BinRule] | None, BeforeValidator(_bin_rules)] = None
    decimal: Literal["point", "comma"] | None = None  # this and the next are for binned cells that could be either
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    # Yes-or-no columns, each scored by itself. The attributes above then serve only for training.
    overlapping: Names = Field(default_factory=list)
    with_label: bool = True  # without it, a group is the attributes alone
    min_size: PositiveInt = 1  # a smaller group is shown, but is never the worst group
    # Loading a sweep puts what `file` holds in the next two, so results and exports never depend on that file.
    file: str | None = None
    findings: list[FindingSettings] | None = Field(default=None, max_length=MAX_FINDINGS)
    searched: Searched | None = Field(default=None, exclude=True)  # large, and read only before a run

    @model_validator(mode="before")
    @classmethod
    def _min_size_of_findings(cls, block: Any) -> Any:
        if isinstance(block, dict) and block.get("findings") and block.get("min_size") is None:
            return block | {"min_size": FOUND_MIN_SIZE}
        return block

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.file is not None:
            raise SettingError("file", "must be the path of a groups file, as `robust-sweep discover` writes one.")
        names = [finding.title for finding in self.findings or ()]
        if twice := [name for name in names if names.count(name) > 1]:
            raise SettingError("findings", f"two have the name {twice[0]!r}. Rename or delete one.")
        if self.negation_words != "jttm" and not self.negation:
            raise SettingError("negation_words", "has no effect without data.groups.negation.")
        for key in ("decimal", "date_order"):
            if getattr(self, key) and not self.bins and not self.findings:
                raise SettingError(key, "has no effect without data.groups.bins.")
        if len({name.casefold() for name in self.overlapping}) < len(self.overlapping):
            raise SettingError("overlapping", "lists a column twice.")
        return self

    @property
    def given(self) -> Self:
        """The settings without the findings. Only these stratify a split."""
        return self.model_copy(update={"findings": None, "searched": None})

    def source_columns(self) -> list[str]:
        searched = [self.negation, self.keywords.column if self.keywords else None]
        found = dict.fromkeys(column for finding in self.findings or () for column in finding.columns)
        return [*filter(None, searched), *self.columns, *(self.bins or ()), *self.overlapping, *found]
