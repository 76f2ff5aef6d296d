"""Finds keywords as whole words, also in scripts that have no spaces between words."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import regex  # type: ignore[import-untyped]

from detection.slices.text import UNSPACED

_FREE = rf"[{UNSPACED}\p{{Hangul}}\p{{Extended_Pictographic}}]"  # a word may end right beside one of these
_LETTER = rf"[[\p{{L}}\p{{N}}_]--{_FREE}]"
_OPTIONAL = r"[\p{M}&&[\u0590-\u06ff]]"  # the vowel points of Hebrew and Arabic, which leave a word the same
_MARK = r"[[\p{Mn}\p{Mc}]--\p{Variation_Selector}]"  # an accent or a vowel sign: a part of the letter before it
# Korean has spaces before its words, but joins particles and endings on.
_START = rf"(?!(?<={_LETTER}{_MARK}{{0,4}})(?!{_FREE})|(?<=\p{{Hangul}})\p{{Hangul}})"
_END = rf"{_OPTIONAL}*+(?!{_MARK}|(?<!{_FREE}{_MARK}{{0,4}}){_LETTER})"

# Full-width Latin and half-width kana. NFKC of everything would join a word to the ™ after it.
_OTHER_WIDTH = regex.compile(r"[[\uff00-\uffef]&&[\p{L}\p{N}]]+", regex.V1)
_UNSEEN_SPACE = regex.compile(rf"\u200b(?<={UNSPACED}.)(?={UNSPACED})", regex.V1)


def find_keywords(texts: Sequence[str], words: Sequence[str]) -> tuple[list[bool], list[str]]:
    """For each text, whether it has one of the words or phrases, in any letter case; and those that no text has."""
    texts, search = [_plain(text) for text in texts], _pattern(words).search
    found = [search(text) is not None for text in texts]
    matching = "\n".join(text for text, has in zip(texts, found, strict=True) if has)
    return found, [word for word in dict.fromkeys(words) if not _pattern([word]).search(matching)]


def _pattern(words: Sequence[str]) -> Any:
    choices = "|".join(regex.escape(_plain(word.strip())) for word in words)
    return regex.compile(rf"{_START}(?i-f:{choices}){_END}", regex.V1)


def _plain(text: str) -> str:
    """The text with one spelling for what reads the same."""
    if text.isascii():
        return text
    text = _OTHER_WIDTH.sub(lambda match: unicodedata.normalize("NFKC", match[0]), _UNSEEN_SPACE.sub("", text))
    return unicodedata.normalize("NFC", text).replace("\u0131", "i").replace("\u0130", "i")  # Turkish letter case
