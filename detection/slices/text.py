"""Cuts text into tokens, in any script. Stop words and punctuation are kept, since shortcuts hide in them.

A script without spaces is cut into single characters, so that its words are short phrases. So is Korean, which joins
particles and endings on.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain, count, pairwise

import numpy as np
import regex  # type: ignore[import-untyped]
from scipy import sparse

# Chinese, Japanese, Thai, Lao, Khmer, Burmese and their like.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー〆\p{Bopomofo}\p{Yi}\p{Javanese}\p{Balinese}\p{Line_Break=SA}]"

_ALONE = rf"[{UNSPACED}\p{{Hangul}}]"
_LETTER = rf"[[\p{{L}}\p{{N}}_]--{_ALONE}]"
_INSIDE = rf"[{_LETTER}\p{{M}}\u200c\u200d]"
_CLITIC = rf"['\u2019]{_LETTER}{{1,2}}(?!{_INSIDE})"  # don't is don + 't, so that one token stands for all such words
_TOKEN = regex.compile(rf"{_CLITIC}|{_LETTER}{_INSIDE}*|(?![\s\p{{C}}\p{{M}}])\X", regex.V1)
_JOINS_ON = regex.compile(_CLITIC, regex.V1)
_STANDS_ALONE = regex.compile(_ALONE, regex.V1)
_BATCH = 8192  # rows whose chunks are held as strings at a time


def tokens(text: str) -> list[str]:
    """The words and punctuation marks of a text, in lower case."""
    return [_folded(token) for chunk in text.split() for token in _TOKEN.findall(chunk)]


def phrase(parts: Sequence[str]) -> str:
    """Tokens as a person would write them, and as `tokens` reads them back."""
    spaced = " ".join(parts)
    joined = parts[0]
    for before, token in pairwise(parts):
        close = (_JOINS_ON.fullmatch(token) and before.isalnum()) or (
            _STANDS_ALONE.match(token) and _STANDS_ALONE.match(before)
        )
        joined += token if close else f" {token}"
    return joined if tokens(joined) == list(parts) else spaced


def spans(text: str, words: Iterable[str]) -> list[tuple[int, int]]:
    """Where the words or phrases start and end in a text, in order. Those that overlap are joined."""
    places = [
        (chunk.start() + match.start(), chunk.start() + match.end(), _folded(match[0]))
        for chunk in regex.finditer(r"[^\s\x1c-\x1f]+", text)
        for match in _TOKEN.finditer(chunk[0])
    ]
    own, wanted = [token for _, _, token in places], {_parts(word) for word in words} - {()}
    found: list[tuple[int, int]] = []
    sizes = sorted(set(map(len, wanted)))
    for first, (start, _, _) in enumerate(places):
        for size in sizes:
            if first + size <= len(own) and tuple(own[first : first + size]) in wanted:
                end = places[first + size - 1][1]
                if found and start < found[-1][1]:
                    found[-1] = (found[-1][0], max(end, found[-1][1]))
                else:
                    found.append((start, end))
    return found


@lru_cache(maxsize=4096)
def _parts(word: str) -> tuple[str, ...]:
    return tuple(tokens(word))


def _folded(token: str) -> str:
    if token.isascii():
        return token.lower()
    plain = unicodedata.normalize("NFKC", token.replace("\u0130", "i").casefold()).casefold().replace("\u2019", "'")
    return plain if _TOKEN.fullmatch(plain) else token  # "…" is to stay one token


def offsets(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each of several runs starts when they are laid end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def presence_matrix(ids: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_array:
    """A one for each distinct id of a row. Row i has `ids[starts[i] : starts[i + 1]]`."""
    matrix = sparse.csr_array(
        (np.ones(len(ids), dtype=np.float32), ids.astype(np.int32), starts.astype(np.int32)), (len(starts) - 1, width)
    )
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix


class TokenizedColumn:
    """The tokens of all the rows of a column, end to end."""

    def __init__(self, texts: Sequence[str]) -> None:
        # A chunk is what stands between spaces. Each distinct one is cut into tokens only once.
        chunks: dict[str, int] = defaultdict(count().__next__)
        sizes: list[int] = []
        batches = [np.zeros(0, dtype=np.int32)]
        for start in range(0, len(texts), _BATCH):
            rows = [text.split() for text in texts[start : start + _BATCH]]
            sizes += map(len, rows)
            batches.append(np.fromiter(map(chunks.__getitem__, chain.from_iterable(rows)), dtype=np.int32))
        self._chunks, self._chunk_ids, self._chunk_starts = list(chunks), np.concatenate(batches), offsets(sizes)

        index: dict[str, int] = defaultdict(count().__next__)
        own = [[index[token] for token in tokens(chunk)] for chunk in self._chunks]
        lengths = np.array(list(map(len, own)), dtype=np.int32)[self._chunk_ids]
        in_chunks, in_rows = offsets(list(map(len, own))).astype(np.int32), offsets(lengths).astype(np.int32)
        places = np.repeat(in_chunks[self._chunk_ids] - in_rows[:-1], lengths) + np.arange(in_rows[-1], dtype=np.int32)
        self.index = dict(index)
        self.vocabulary = list(index)
        self.ids = np.fromiter(chain.from_iterable(own), dtype=np.int32)[places]
        self.starts = in_rows[self._chunk_starts]  # (rows + 1,)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def presence(self) -> sparse.csr_array:
        """(rows, vocabulary): a one where the row has the token."""
        return presence_matrix(self.ids, self.starts, len(self.vocabulary))

    @cached_property
    def row_counts(self) -> np.ndarray:
        """(vocabulary,): how many rows have each token."""
        return np.bincount(self.presence.indices, minlength=len(self.vocabulary))

    @cached_property
    def is_word(self) -> np.ndarray:
        """(vocabulary,): false for punctuation and symbols."""
        return np.array([any(map(str.isalnum, token)) for token in self.vocabulary], dtype=bool)

    @property
    def characters(self) -> set[str]:
        return set("".join(self._chunks))

    def total(self, measure: Callable[[str], float]) -> np.ndarray:
        """(rows,): the sum of a count over what stands between the row's spaces, in its own letter case."""
        each = np.array([measure(chunk) for chunk in self._chunks], dtype=np.float64)
        sums = np.concatenate([[0], np.cumsum(each[self._chunk_ids])])
        return np.asarray(np.diff(sums[self._chunk_starts]))

    def has(self, words: Iterable[str]) -> np.ndarray:
        """A mask of the rows that have any of these words or phrases."""
        known = [[self.index[each] for each in parts] for parts in map(_parts, words) if self._knows(parts)]
        single = np.zeros(len(self.vocabulary), dtype=np.float32)
        single[[ids[0] for ids in known if len(ids) == 1]] = 1
        mask = np.asarray(self.presence @ single > 0)
        for ids in (ids for ids in known if len(ids) > 1):
            places = np.flatnonzero(self.ids[: max(0, len(self.ids) - len(ids) + 1)] == ids[0])
            for step, token in enumerate(ids[1:], 1):
                places = places[self.ids[places + step] == token]
            rows = np.searchsorted(self.starts, places, side="right") - 1
            mask[rows[places + len(ids) <= self.starts[rows + 1]]] = True
        return mask

    def _knows(self, parts: Sequence[str]) -> bool:
        return bool(parts) and all(each in self.index for each in parts)
