"""The rules that say which rows are in a slice. Each reads one row alone, so it applies to any other file too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil
from typing import ClassVar

import numpy as np

from detection.slices.fields import Fields
from detection.slices.text import TokenizedColumn, tokens
from detection.slices.traits import OVERLAP, measure, trait_values

MOST_NAMED = 4  # words or values in a description


@dataclass(frozen=True)
class Words:
    """The text has any of these words or phrases. Those that matter most come first."""

    kind: ClassVar[str] = "words"
    column: str
    words: tuple[str, ...]

    def holds(self, fields: Fields) -> np.ndarray:
        return fields.tokenized(self.column).has(self.words)

    def describe(self) -> str:
        return f"with {_any_of(self.words, 'word')} in {self.column}"


@dataclass(frozen=True)
class Values:
    """The column has one of these values."""

    kind: ClassVar[str] = "column"
    column: str
    values: tuple[str, ...]

    def holds(self, fields: Fields) -> np.ndarray:
        wanted = set(self.values)
        return np.array([cell in wanted for cell in fields.categories[self.column]], dtype=bool)

    def describe(self) -> str:
        return f"where {self.column} is {_any_of(self.values, 'value')}"


@dataclass(frozen=True)
class Range:
    """The column's number, or the ordinal of its date, is in this range. A blank is in none."""

    kind: ClassVar[str] = "column"
    column: str
    at_least: float | None
    below: float | None
    dates: bool = False

    def holds(self, fields: Fields) -> np.ndarray:
        return _within(fields.numbers[self.column], self.at_least, self.below)

    def describe(self) -> str:
        if not self.dates:
            return f"where {self.column} is {_span(self.at_least, self.below, _number)}"
        if self.below is None:
            return f"where {self.column} is {_day(self.at_least or 1)} or later"
        if self.at_least is None:
            return f"where {self.column} is before {_day(self.below)}"
        return f"where {self.column} is from {_day(self.at_least)} to {_day(self.below - 1)}"


@dataclass(frozen=True)
class Trait:
    """A trait of the text, such as its length, is in this range."""

    kind: ClassVar[str] = "trait"
    column: str
    trait: str
    at_least: float | None
    below: float | None
    other: str | None = None  # the second column of an overlap

    def holds(self, fields: Fields) -> np.ndarray:
        return _within(trait_values(fields, self.column, self.trait, self.other), self.at_least, self.below)

    def describe(self) -> str:
        if self.trait == OVERLAP:
            return (
                f"where {_span(self.at_least, self.below, _percent)} of the words of {self.column} are in {self.other}"
            )
        noun, is_share, _ = measure(self.trait)
        if is_share:
            return f"with {_span(self.at_least, self.below, _percent)} {noun} in {self.column}"
        return f"with {_count(ceil(self.at_least or 0), self.below, noun)} in {self.column}"


@dataclass(frozen=True)
class Topic:
    """The text's score reaches a cut. The score is the sum of its words' weights, over the root of their number."""

    kind: ClassVar[str] = "topic"
    column: str
    weights: Mapping[str, float]  # of single words, the most telling first
    at_least: float

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word for word, weight in self.weights.items() if weight > 0)

    def scores(self, column: TokenizedColumn) -> np.ndarray:
        weights = np.zeros(len(column.vocabulary))
        for word, weight in self.weights.items():
            weights[[column.index[token] for token in tokens(word) if token in column.index]] = weight
        return np.asarray(column.presence @ weights / np.sqrt(np.maximum(np.diff(column.presence.indptr), 1)))

    def holds(self, fields: Fields) -> np.ndarray:
        return self.scores(fields.tokenized(self.column)) >= self.at_least

    def describe(self) -> str:
        return f"on the topic of {', '.join(f'“{word}”' for word in self.words[:MOST_NAMED])} in {self.column}"


Rule = Words | Values | Range | Trait | Topic


def slice_name(rule: Rule, label: str | None) -> str:
    """As in: SUPPORTS with “not” or “only” in claim. `label` is None for a slice of every class."""
    return f"{'Rows' if label is None else class_name(label)} {rule.describe()}"


def class_name(label: str) -> str:
    """The label as the subject of a name, where a bare number would not do."""
    return label if any(map(str.isalpha, label)) else f"Class {label}"


def _within(values: np.ndarray, at_least: float | None, below: float | None) -> np.ndarray:
    return np.asarray(
        (values >= (-np.inf if at_least is None else at_least)) & (values < (np.inf if below is None else below))
    )


def _any_of(items: Sequence[str], noun: str) -> str:
    shown = [f"“{item}”" if item else "blank" for item in items]
    if len(shown) > MOST_NAMED + 1:
        shown[MOST_NAMED:] = [f"{len(shown) - MOST_NAMED:,} other {noun}s"]
    return " or ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _span(at_least: float | None, below: float | None, written: Callable[[float], str]) -> str:
    if below is None:
        return f"at least {written(at_least or 0)}"
    return f"under {written(below)}" if at_least is None else f"{written(at_least)} to under {written(below)}"


def _count(least: int, below: float | None, noun: str) -> str:
    plural = noun if noun == "emoji" else f"{noun}s"
    if below is None:
        return plural if least <= 1 else f"{least:,} or more {plural}"
    most = ceil(below) - 1
    counted = f"{most:,} {noun if most == 1 else plural}"
    if most <= 0:
        return f"no {plural}"
    return counted if least == most else f"at most {counted}" if least <= 0 else f"{least:,} to {counted}"


def _number(value: float) -> str:
    return f"{value:.15g}"


def _percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def _day(ordinal: float) -> str:
    return date.fromordinal(ceil(ordinal)).isoformat()
