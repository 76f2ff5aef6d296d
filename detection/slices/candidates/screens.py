"""Every kind of candidate in every scope, each with its share of the significance level."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from detection.slices.candidates.base import Screen
from detection.slices.candidates.cues import CueScreen, find_cues
from detection.slices.candidates.ranges import RangeScreen, binned
from detection.slices.candidates.topics import TopicScreen, find_topics
from detection.slices.candidates.values import MatchedValueScreen, ValueScreen, one_hot
from detection.slices.candidates.words import PhraseScreen, WordScreen, common_phrases
from detection.slices.fields import Fields, Labelled
from detection.slices.passages import shared_passages
from detection.slices.rules import Range, Trait
from detection.slices.scope import Scope
from detection.slices.traits import OVERLAP, trait_names, trait_values

# Of the level. A kind's share is split equally among its columns, and half of that goes to the scope of all rows.
SHARES = {"words": 0.2, "phrases": 0.1, "cues": 0.15, "topics": 0.1, "traits": 0.15, "columns": 0.3}
MOST_TRAINING_ROWS = 100_000  # that cues are counted in


class Priced(NamedTuple):
    screen: Screen
    scope: Scope
    price: float  # of the whole screen
    is_column: bool  # and not of the text


def all_screens(
    rows: Labelled,
    passages: np.ndarray,
    scopes: Sequence[Scope],
    training: Labelled | None,
    vectors: Mapping[str, np.ndarray],
) -> list[Priced]:
    made = [*_of_texts(rows, passages, scopes, training, vectors), *_of_traits(rows.fields, scopes)]
    made += _of_columns(rows.fields, scopes)
    counts = Counter((kind, scope.label is None) for kind, _, scope in made)
    total = sum(SHARES[kind] for kind, _ in counts)
    return [
        Priced(
            screen, scope, float(np.log(total * counts[kind, scope.label is None] / SHARES[kind])), kind == "columns"
        )
        for kind, screen, scope in made
    ]


def _of_texts(
    rows: Labelled,
    passages: np.ndarray,
    scopes: Sequence[Scope],
    training: Labelled | None,
    vectors: Mapping[str, np.ndarray],
) -> Iterator[tuple[str, Screen, Scope]]:
    if training is not None:
        training = _sampled(training)
    counted, counted_passages = (rows, passages) if training is None else (training, shared_passages(training.fields))
    for column in rows.fields.texts:
        text = rows.fields.tokenized(column)
        phrases, topics = common_phrases(text), find_topics(column, text, vectors.get(column))
        cues = find_cues(counted.fields.tokenized(column), counted.labels, counted_passages)
        for scope in scopes:
            yield "words", WordScreen(column, text, cues, scope), scope
            yield "phrases", PhraseScreen(column, text.vocabulary, phrases, scope), scope
            yield "topics", TopicScreen(column, topics, scope), scope
            if scope.label is not None:
                yield "cues", CueScreen(column, text, cues, scope), scope


def _sampled(training: Labelled) -> Labelled:
    if len(training.labels) <= MOST_TRAINING_ROWS:
        return training
    rows = np.random.default_rng(0).permutation(len(training.labels))[:MOST_TRAINING_ROWS]
    texts = {name: [cells[row] for row in rows] for name, cells in training.fields.texts.items()}
    return Labelled(Fields(texts), training.labels[rows])


def _of_traits(fields: Fields, scopes: Sequence[Scope]) -> Iterator[tuple[str, Screen, Scope]]:
    traits: list[tuple[str, str, str | None]] = [
        *((column, name, None) for column in fields.texts for name in trait_names(fields.tokenized(column))),
        *((column, OVERLAP, other) for column, other in permutations(fields.texts, 2)),
    ]
    for column, name, other in traits:
        if len((bins := binned(trait_values(fields, column, name, other))).edges):
            rule = partial(Trait, column, name, other=other)
            yield from (("traits", RangeScreen(rule, bins, scope), scope) for scope in scopes)


def _of_columns(fields: Fields, scopes: Sequence[Scope]) -> Iterator[tuple[str, Screen, Scope]]:
    for column, cells in fields.categories.items():
        ids, values = pd.factorize(np.array(cells, dtype=object))
        presence = one_hot(ids, len(values))
        yield from (("columns", ValueScreen(column, values, presence, scope), scope) for scope in scopes)
        matched = (MatchedValueScreen(column, values, ids, scope) for scope in scopes)
        yield from (("columns", each, each.scope) for each in matched if each.applies)
    for column, numbers in fields.numbers.items():
        bins = binned(numbers, whole=(dates := column in fields.dates))
        rule = partial(Range, column, dates=dates)
        yield from (("columns", RangeScreen(rule, bins, scope), scope) for scope in scopes)
