"""Takes words out of a text and puts words in, in any script, and leaves the rest as it is."""

from collections.abc import Sequence
from typing import NamedTuple

import regex  # type: ignore[import-untyped]

from detection.slices.reasons.inputs import Span
from detection.slices.text import UNSPACED, spans, tokens

_UNSPACED = regex.compile(rf"[{UNSPACED}\u3001-\u303f\uff01-\uff0f\uff1a-\uff1f]", regex.V1)  # with their punctuation
_CLOSING = regex.compile(r"[.,;:!?)\]]+(?:\s|$)")
_CLITIC = regex.compile(r"['\u2019]\w{1,2}\b")
_WORD_START = regex.compile(rf"(?<=\s)(?=\S)|(?<={_UNSPACED.pattern}\p{{M}}*)(?={UNSPACED})(?!\p{{M}})", regex.V1)
_LAST_MARKS = regex.compile(r"(?r)[\s\p{Terminal_Punctuation}]*\Z")


def without(text: str, places: Sequence[Span]) -> str:
    """The text without these places, which are in order. No double space is left, and no two words are joined."""
    for start, end in reversed(places):
        before, after = text[:start], text[end:]
        if not before.strip() or not after.strip():
            text = (before + after).strip()
        elif before[-1].isspace() and (after[0].isspace() or _CLOSING.match(after)):
            text = before.rstrip() + after
        elif before[-1].isspace() or after[0].isspace() or _CLOSING.match(after):
            text = before + after
        else:
            text = _joined(before, after)
    return text


class Place(NamedTuple):
    """Where a cue stands in a text, so that it can be put at a like place in another."""

    previous: str | None  # the token before it, or None at the start
    depth: float  # the share of the other text that is before it, or 1 if only punctuation follows

    @classmethod
    def of(cls, text: str, span: Span) -> "Place":
        before, after = text[: span[0]], text[span[1] :]
        if not (earlier := tokens(before)):
            return cls(None, 0.0)
        is_last = not any(map(str.isalnum, after))
        return cls(earlier[-1], 1.0 if is_last else len(before) / (len(before) + len(after)))

    def position(self, text: str) -> int:
        """At the same end of the text; or else after the same token; or else between words, as far in."""
        end: int = _LAST_MARKS.search(text).start()
        if self.previous is None or self.depth == 1:
            return 0 if self.previous is None else end
        starts = [match.start() for match in _WORD_START.finditer(text, endpos=end)]
        ends = {last for _, last in spans(text, [self.previous])}
        alike = [start for start in starts if start in ends or start - 1 in ends]
        return int(min(alike or starts or [end], key=lambda start: abs(start - self.depth * len(text))))


def with_words(text: str, position: int, words: str) -> str:
    """The text with `words` at a position between tokens, and with spaces around them if the script has any."""
    before, after = text[:position], text[position:]
    if before.strip() and (_CLITIC.match(words) or _CLOSING.fullmatch(words)):
        before, after = before.rstrip() + words, before[len(before.rstrip()) :] + after
    else:
        before = _joined(before, words)
    return before + after if _CLOSING.match(after) else _joined(before, after)


def _joined(left: str, right: str) -> str:
    if not left or not right or left[-1].isspace() or right[0].isspace():
        return left + right
    return left + right if _UNSPACED.match(left[-1]) or _UNSPACED.match(right[0]) else f"{left} {right}"
