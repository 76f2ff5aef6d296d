"""What the reasons are worked out from: the searched rows, and one finding's place among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import regex  # type: ignore[import-untyped]

from detection.slices.fields import Fields, Labelled
from detection.slices.rules import Range, Rule, Topic, Trait, Values, Words
from detection.slices.text import TokenizedColumn, spans, tokens

Span = tuple[int, int]

# The traits that count tokens of some kind, which can be marked, hidden and removed as words can.
MARKS = {
    "digits": regex.compile(r"\d"),
    "punctuation": regex.compile(r"^\p{P}+$"),
    "emoji": regex.compile(r"\p{Extended_Pictographic}"),
}


class Found(Protocol):
    """A finding: the rows for which a rule holds, in one class or in all."""

    @property
    def rule(self) -> Rule: ...

    @property
    def label(self) -> int | None: ...


@dataclass(frozen=True)
class Searched:
    fields: Fields
    labels: np.ndarray  # (rows,)
    predictions: np.ndarray  # (rows,)
    classes: Sequence[str]
    probabilities: np.ndarray | None  # (rows, classes)
    clusters: np.ndarray  # (rows,): numbered from 0
    training: Labelled | None
    out_of_fold: bool  # whether the model learned from the other searched rows

    @property
    def right(self) -> np.ndarray:
        return np.asarray(self.labels == self.predictions)

    def name(self, label: int) -> str:
        """A class, as it stands in a sentence."""
        return f"“{self.classes[label]}”"

    def one_per_cluster(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A random one of these rows from each cluster, in a random order."""
        rows = random.permutation(rows)
        return rows[np.sort(np.unique(self.clusters[rows], return_index=True)[1])]

    def training_has(self, column: str) -> bool:
        return self.training is not None and column in self.training.fields.texts


@dataclass(frozen=True)
class Slice:
    """A finding's rows. Its *cue* is what its rule looks for, whatever a row's class."""

    rule: Rule
    label: int | None
    cued: np.ndarray  # a mask of the searched rows that have the cue
    cued_in_training: np.ndarray | None  # None without training rows, or if they lack the rule's column
    rows: np.ndarray  # positions
    errors: np.ndarray  # the positions of its wrong rows, one from each cluster, in a random order

    @classmethod
    def of(cls, found: Found, searched: Searched, random: np.random.Generator) -> "Slice":
        rule, training = found.rule, searched.training
        cued = rule.holds(searched.fields)
        in_training = rule.holds(training.fields) if training and _can_read(rule, training.fields) else None
        rows = np.flatnonzero(cued if found.label is None else cued & (searched.labels == found.label))
        errors = searched.one_per_cluster(rows[~searched.right[rows]], random)
        return cls(rule, found.label, cued, in_training, rows, errors)

    @property
    def words(self) -> tuple[str, ...]:
        return self.rule.words if isinstance(self.rule, Words | Topic) else ()

    @property
    def marks(self) -> regex.Pattern | None:
        return marks_of(self.rule)

    @property
    def is_tokens(self) -> bool:
        """Whether the cue stands at places in the text."""
        return bool(self.words or self.marks)

    def places(self, text: str) -> list[Span]:
        return spans(text, filter(self.marks.search, tokens(text)) if self.marks else self.words)

    def token_mask(self, column: TokenizedColumn) -> np.ndarray:
        """(vocabulary,): the tokens that the cue is made of."""
        mask = np.zeros(len(column.vocabulary), dtype=bool)
        own = filter(self.marks.search, column.vocabulary) if self.marks else tokens(" ".join(self.words))
        mask[[column.index[token] for token in own if token in column.index]] = True
        return mask


def marks_of(rule: Rule) -> regex.Pattern | None:
    """What the cue's tokens match, if the rule asks for so many of them or more."""
    return MARKS.get(rule.trait) if isinstance(rule, Trait) and rule.at_least and rule.below is None else None


def _can_read(rule: Rule, fields: Fields) -> bool:
    if isinstance(rule, Values):
        return rule.column in fields.categories
    if isinstance(rule, Range):
        return rule.column in fields.numbers
    return rule.column in fields.texts and (not isinstance(rule, Trait) or rule.other in (None, *fields.texts))
