"""How often a model changes its answer when a cue is removed or added, beside the same edit with other words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from detection.slices.reasons.edits import Place, with_words, without
from detection.slices.reasons.inputs import Searched, Slice
from detection.slices.reasons.shares import Share
from detection.slices.rules import Topic, Trait, Words
from detection.slices.text import phrase, spans, tokens

Model = Callable[[Mapping[str, Sequence[str]]], np.ndarray]  # from text columns to class ids

ROWS = 80  # for each of the two edits. With the controls, the model reads four times as many.
LIKE_WORDS = 20  # an added control is one of so many words that are nearest to the cue in frequency
LEAST_RATE, LEAST_RATIO = 0.15, 2.0  # for a cue to count as moving the model: its flips, and those over the control's


class Edit(NamedTuple):
    row: int
    cue: str  # the row's text with the cue removed or added
    control: str  # and with other words removed or added


class Edits(NamedTuple):
    column: str
    removed: list[Edit]
    added: list[Edit]


class Effect(NamedTuple):
    """The answers that one kind of edit changed."""

    cue: Share
    control: Share

    @property
    def is_clear(self) -> bool:
        return self.cue.rate >= max(LEAST_RATE, LEAST_RATIO * self.control.rate) and self.cue.exceeds(self.control)

    def as_json(self) -> dict[str, Any] | None:
        cue, control = ({"n": each.n, "flipped": each.hits, "rate": each.figure} for each in self)
        return cue | {"control": control} if self.cue.n else None


@dataclass(frozen=True)
class Flips:
    removed: Effect
    added: Effect

    @property
    def moves_model(self) -> bool:
        return self.removed.is_clear or self.added.is_clear

    def clauses(self, only_clear: bool = False) -> list[str]:
        edits = [("removing", "wrong", self.removed), ("adding", "right", self.added)]
        return [
            f"{verb} the cue changes {effect.cue} {kind} answers (other words: {effect.control.hits:,})"
            for verb, kind, effect in edits
            if effect.cue.n and (effect.is_clear or not only_clear)
        ]

    def as_json(self) -> dict[str, Any]:
        summary = f"{', and '.join(self.clauses()).capitalize()}."
        return {"removed": self.removed.as_json(), "added": self.added.as_json(), "summary": summary}


def why_no_flips(part: Slice, model: Model | None) -> str:
    if isinstance(part.rule, Topic):
        return "A topic cannot be removed from a text or added to one without changing what the text says."
    if isinstance(part.rule, Trait):
        return "A trait of the whole text cannot be removed or added as a word can, so no edits were tried."
    if not isinstance(part.rule, Words):
        return "The model does not read this column, so there is no cue in the text to remove or add."
    if model is None:
        return "The model is not at hand, so the cue was not removed or added."
    return "The texts have no other words to compare the cue with, so it was not removed or added."


def plan_edits(part: Slice, searched: Searched, random: np.random.Generator) -> Edits | None:
    """The texts that a model has to read for one slice, if its cue is words."""
    if not isinstance(part.rule, Words) or not len(part.errors):
        return None
    editor = _Editor(part, searched, random)
    removed = list(islice(filter(None, map(editor.removed, part.errors[: 2 * ROWS].tolist())), ROWS))
    hosts = np.flatnonzero(searched.right & ~part.cued & np.isin(searched.labels, searched.labels[part.errors]))
    donors = np.resize(part.errors, ROWS).tolist()
    added = list(filter(None, map(editor.added, searched.one_per_cluster(hosts, random)[:ROWS].tolist(), donors)))
    return Edits(part.rule.column, removed, added) if removed or added else None


class _Editor:
    def __init__(self, part: Slice, searched: Searched, random: np.random.Generator) -> None:
        self.words, self.random = part.words, random
        self.texts, self.column = searched.fields.texts[part.rule.column], searched.fields.tokenized(part.rule.column)
        self.frequency = np.log(np.bincount(self.column.presence.indices))  # (vocabulary,)
        self.is_other = np.ones(len(self.frequency), dtype=bool)
        self.is_other[self._ids(" ".join(part.words))] = False

    def removed(self, row: int) -> Edit | None:
        """The control loses as many tokens as the cue has, those of the row that are nearest to it in frequency."""
        text = self.texts[row]
        places = spans(text, self.words)
        cue = [token for start, end in places for token in self._ids(text[start:end])]
        others = np.array([token for token in dict.fromkeys(self._ids(text)) if self.is_other[token]], dtype=int)
        if not cue or not len(others):
            return None
        nearest = self._by_likeness(others, cue[0])[: len(cue)]
        control = [place for token in nearest for place in spans(text, [self.column.vocabulary[token]])]
        return Edit(row, without(text, places), without(text, sorted(control[: len(cue)])))

    def added(self, row: int, donor: int) -> Edit | None:
        """The cue is spelled and placed as in a wrong row of the slice, and the control takes the same place."""
        text, source, others = self.texts[row], self.texts[donor], np.flatnonzero(self.is_other)
        places = spans(source, self.words)
        if not places or not len(others):
            return None
        cue, position = source[slice(*places[0])], Place.of(source, places[0]).position(text)
        alike = [self.random.choice(self._by_likeness(others, token)[:LIKE_WORDS]) for token in self._ids(cue)]
        control = phrase([self.column.vocabulary[token] for token in alike])
        control = control.upper() if cue.isupper() else control.capitalize() if cue.istitle() else control
        return Edit(row, with_words(text, position, cue), with_words(text, position, control))

    def _ids(self, text: str) -> list[int]:
        return [self.column.index[token] for token in tokens(text) if token in self.column.index]

    def _by_likeness(self, candidates: np.ndarray, token: int) -> np.ndarray:
        """The nearest in frequency first, and words before punctuation if the token is a word."""
        distance = np.abs(self.frequency[candidates] - self.frequency[token])
        distance += 100 * (self.column.is_word[candidates] != self.column.is_word[token])
        if len(candidates) > 100 * LIKE_WORDS:  # a whole vocabulary is not worth sorting
            kept = np.argpartition(distance, LIKE_WORDS)[:LIKE_WORDS]
            candidates, distance = candidates[kept], distance[kept]
        return candidates[np.argsort(distance, kind="stable")]


def count_flips(planned: Sequence[Edits | None], searched: Searched, model: Model) -> list[Flips | None]:
    """Asks the model about the edits of all slices in one call."""
    columns: dict[str, list[str]] = {name: [] for name in searched.fields.texts}
    rows: list[int] = []
    for edits in filter(None, planned):
        for edit in (*edits.removed, *edits.added):
            rows.append(edit.row)
            for name, texts in searched.fields.texts.items():
                columns[name] += [edit.cue, edit.control] if name == edits.column else [texts[edit.row]] * 2
    if not rows:
        return [None] * len(planned)
    changed = iter(np.asarray(model(columns)).reshape(-1, 2) != searched.predictions[rows, None])

    def effect(edits: list[Edit]) -> Effect:
        own = np.array(list(islice(changed, len(edits)))).reshape(-1, 2)
        return Effect(Share.of(own[:, 0]), Share.of(own[:, 1]))

    return [Flips(effect(edits.removed), effect(edits.added)) if edits else None for edits in planned]
