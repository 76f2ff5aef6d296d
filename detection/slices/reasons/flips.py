"""How often a model changes its answer when a cue is removed or added, beside the same edit with other words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from detection.slices.reasons.edits import Place, with_words, without
from detection.slices.reasons.inputs import Searched, Slice, marks_of
from detection.slices.reasons.shares import Share
from detection.slices.rules import Range, Rule, Topic, Values, Words
from detection.slices.text import phrase, spans, tokens

Model = Callable[[Mapping[str, Sequence[str]]], np.ndarray]  # from text columns to class ids

ROWS = 80  # for each of the two edits. With the controls, the model reads four times as many.
LIKE_WORDS = 20  # an added control is one of so many words that are nearest to the cue in frequency
LEAST_EDITS = 20  # for their lack of effect to count against a shortcut
LEAST_RATE, LEAST_RATIO = 0.2, 2.0  # for a cue to count as moving the model: its flips, and those over the control's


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

    @classmethod
    def of(cls, changed: np.ndarray) -> "Effect":
        """`changed` is (edits, 2)."""
        return cls(Share.of(changed[:, 0]), Share.of(changed[:, 1]))

    @property
    def is_clear(self) -> bool:
        return self.cue.rate >= max(LEAST_RATE, LEAST_RATIO * self.control.rate) and self.cue.exceeds(self.control)

    def told(self, edit: str, verb: str, kind: str) -> str:
        return f"{edit} the cue {verb} {self.cue} {kind} answers ({self.control.hits:,} for other words as common)"

    def as_json(self) -> dict[str, Any] | None:
        cue, control = ({"n": each.n, "flipped": each.hits, "rate": each.figure} for each in self)
        return cue | {"control": control} if self.cue.n else None


@dataclass(frozen=True)
class Flips:
    removed: Effect
    added: Effect
    corrected: Effect  # the removals after which the answer is right

    @property
    def telling(self) -> list[Effect]:
        """What shows whether the cue causes the errors.

        A true cue changes answers too, but removing it corrects none. So additions count only where errors are few.
        """
        return [self.corrected] if self.corrected.cue.n >= LEAST_EDITS else [self.corrected, self.added]

    @property
    def moves_model(self) -> bool:
        return any(effect.is_clear for effect in self.telling)

    def clause(self, wrong: str) -> str:
        """The edit that a diagnosis rests on."""
        if self.corrected.is_clear or len(self.telling) == 1 or not self.added.cue.n:
            return self.corrected.told("removing", "corrects", wrong)
        return self.added.told("adding", "changes", "right")

    def as_json(self, wrong: str) -> dict[str, Any]:
        edits = [("removing", wrong, self.removed), ("adding", "right", self.added)]
        clauses = [effect.told(edit, "changes", kind) for edit, kind, effect in edits if effect.cue.n]
        summary = f"{', and '.join(clauses).capitalize()}."
        effects = {"removed": self.removed, "added": self.added, "corrected": self.corrected}
        return {name: effect.as_json() for name, effect in effects.items()} | {"summary": summary}


def can_edit(rule: Rule) -> bool:
    """Whether a rule's cue can be removed and added, so that a model is worth loading for it."""
    return isinstance(rule, Words) or marks_of(rule) is not None


def why_no_flips(part: Slice, model: Model | None) -> str:
    if isinstance(part.rule, Topic):
        return "A topic cannot be removed from a text or added to one without changing what the text says."
    if isinstance(part.rule, Values | Range):
        return "The model does not read this column, so there is no cue in the text to remove or add."
    if not can_edit(part.rule):
        return "A trait of the whole text cannot be removed or added as a word can, so no edits were tried."
    if model is None:
        return "The model is not at hand, so the cue was not removed or added."
    return "The texts have no other words to compare the cue with, so it was not removed or added."


def plan_edits(part: Slice, searched: Searched, random: np.random.Generator) -> Edits | None:
    """The texts that a model has to read for one slice, if its cue can be removed and added."""
    if not can_edit(part.rule) or not len(part.errors):
        return None
    editor = _Editor(part, searched, random)
    removed = list(islice(filter(None, map(editor.removed, part.errors[: 2 * ROWS].tolist())), ROWS))
    hosts = np.flatnonzero(searched.right & ~part.cued & np.isin(searched.labels, searched.labels[part.errors]))
    donors = np.resize(part.errors, ROWS).tolist()
    added = list(filter(None, map(editor.added, searched.one_per_cluster(hosts, random)[:ROWS].tolist(), donors)))
    return Edits(part.rule.column, removed, added) if removed or added else None


class _Editor:
    def __init__(self, part: Slice, searched: Searched, random: np.random.Generator) -> None:
        self.part, self.random = part, random
        self.texts, self.column = searched.fields.texts[part.rule.column], searched.fields.tokenized(part.rule.column)
        self.frequency = np.log(np.bincount(self.column.presence.indices))  # (vocabulary,)
        self.is_other = ~part.token_mask(self.column)
        self._like = cache(lambda token: self._by_likeness(np.flatnonzero(self.is_other), token)[:LIKE_WORDS])

    def removed(self, row: int) -> Edit | None:
        """The control loses as many tokens as the cue has, those of the row that are nearest to it in frequency."""
        text = self.texts[row]
        places = self.part.places(text)
        cue = [token for start, end in places for token in self._ids(text[start:end])]
        others = np.array([token for token in dict.fromkeys(self._ids(text)) if self.is_other[token]], dtype=int)
        if not cue or not len(others):
            return None
        nearest = self._by_likeness(others, cue[0]).tolist()
        control = (place for token in nearest for place in spans(text, [self.column.vocabulary[token]]))
        return Edit(row, without(text, places), without(text, sorted(islice(control, len(cue)))))

    def added(self, row: int, donor: int) -> Edit | None:
        """The cue is spelled and placed as in a wrong row of the slice, and the control takes the same place."""
        text, source = self.texts[row], self.texts[donor]
        places = self.part.places(source)
        if not places or not self.is_other.any():
            return None
        # One of a set of words is enough for its rule, but a count of digits or marks needs all that the row has.
        cue = " ".join(source[start:end] for start, end in (places if self.part.marks else places[:1]))
        position = Place.of(source, places[0]).position(text)
        alike = [self.random.choice(self._like(token)) for token in self._ids(cue)]
        if not alike:
            return None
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
    answers, done = np.asarray(model(columns)).reshape(-1, 2), 0
    changed, right = answers != searched.predictions[rows, None], answers == searched.labels[rows, None]
    flips: list[Flips | None] = []
    for planned_edits in planned:
        if planned_edits is None:
            flips.append(None)
            continue
        removed = slice(done, done + len(planned_edits.removed))
        added = slice(removed.stop, done := removed.stop + len(planned_edits.added))
        flips.append(Flips(Effect.of(changed[removed]), Effect.of(changed[added]), Effect.of(right[removed])))
    return flips
