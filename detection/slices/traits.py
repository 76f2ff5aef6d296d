"""Numbers that describe a text's form: its length, digits, capitals and script, and the overlap of a pair."""

import unicodedata
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import regex  # type: ignore[import-untyped]
from scipy import sparse

from detection.slices.fields import Fields
from detection.slices.text import TokenizedColumn, offsets

OVERLAP = "overlap"  # the share of a text's distinct words that the other text of its pair has too
SCRIPT = "script_"  # as in script_cyrillic: the share of the letters that are in that script


class Measure(NamedTuple):
    noun: str
    is_share: bool
    of: Callable[[TokenizedColumn], np.ndarray]


def _counter(pattern: str) -> Callable[[str], int]:
    find = regex.compile(pattern, regex.V1).findall
    return lambda chunk: len(find(chunk))


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.asarray(part / np.maximum(whole, 1))


def _words(column: TokenizedColumn) -> np.ndarray:
    return np.asarray(np.diff(offsets(column.is_word[column.ids])[column.starts]), dtype=np.float64)


def _characters(column: TokenizedColumn) -> np.ndarray:
    """White space counts as one character between chunks, whatever it is."""
    return np.asarray(np.maximum(column.total(lambda chunk: len(chunk) + 1) - 1, 0))


def _of_letters(part: Callable[[str], int]) -> Callable[[TokenizedColumn], np.ndarray]:
    return lambda column: _share(column.total(part), column.total(_letters))


def _letters(chunk: str) -> int:
    return sum(map(str.isalpha, chunk))


_digits, _marks, _emoji = _counter(r"\d"), _counter(r"\p{P}"), _counter(r"\p{Extended_Pictographic}")

TRAITS = {
    "words": Measure("word", False, _words),
    "characters": Measure("character", False, _characters),
    "digits": Measure("digit", False, lambda column: column.total(_digits)),
    "punctuation": Measure("punctuation mark", False, lambda column: column.total(_marks)),
    "emoji": Measure("emoji", False, lambda column: column.total(_emoji)),
    "capital_words": Measure("all-capital word", False, lambda c: c.total(lambda w: w.isupper() and _letters(w) > 1)),
    "capitals": Measure("capital letters", True, _of_letters(lambda chunk: sum(map(str.isupper, chunk)))),
    "accents": Measure(
        "accented letters", True, _of_letters(lambda chunk: 0 if chunk.isascii() else sum(map(_is_accented, chunk)))
    ),
}


def _is_accented(character: str) -> bool:
    return script_of(character) == "latin" and not character.isascii()


@cache
def script_of(character: str) -> str | None:
    """A letter's script: the first word of its Unicode name, as in "latin", "cyrillic" and "cjk"."""
    if not character.isalpha():
        return None
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "")
    return name.replace("-", " ").split(" ")[0].lower() or None


def is_trait(name: str) -> bool:
    return name in TRAITS or name == OVERLAP or regex.fullmatch(f"{SCRIPT}[a-z]+", name) is not None


def measure(name: str) -> Measure:
    """Any trait but the overlap."""
    if name in TRAITS:
        return TRAITS[name]
    script = name.removeprefix(SCRIPT)
    noun = f"{'Chinese' if script == 'cjk' else script.title()} letters"
    return Measure(noun, True, _of_letters(lambda chunk: sum(script_of(each) == script for each in chunk)))


def trait_names(column: TokenizedColumn) -> list[str]:
    """The traits of one column that could differ between its rows."""
    scripts = {script for character in column.characters if (script := script_of(character))}
    return [*TRAITS, *(f"{SCRIPT}{script}" for script in sorted(scripts) if len(scripts) > 1)]


def trait_values(fields: Fields, column: str, name: str, other: str | None = None) -> np.ndarray:
    """(rows,): the trait of each row. `other` is the second column of the overlap."""
    own = fields.tokenized(column)
    if name != OVERLAP:
        return measure(name).of(own)
    assert other is not None
    theirs = fields.tokenized(other)
    shared = [(i, own.index[token]) for i, token in enumerate(theirs.vocabulary) if token in own.index]
    places = np.array(shared, dtype=np.int32).reshape(-1, 2).T
    renumber = sparse.csr_array(
        (np.ones(len(shared), dtype=np.float32), tuple(places)), (len(theirs.vocabulary), len(own.vocabulary))
    )
    words = own.is_word.astype(np.float64)
    return _share(own.presence.multiply(theirs.presence @ renumber) @ words, own.presence @ words)
