"""Tokenised text, kept without padding and padded a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from trainers.data.long_texts import Shortener

_CHUNK_ROWS = 8192
_CHUNK_CHARACTERS = 2_000_000  # the tokenizer holds some hundred bytes for each


@dataclass(frozen=True)
class Tokens:
    """The token ids of a split's rows."""

    ids: np.ndarray  # (tokens,): all rows, end to end
    types: np.ndarray  # (tokens,), or empty for a model without token types
    lengths: np.ndarray  # (rows,)
    pad_id: int

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.asarray(np.cumsum(self.lengths) - self.lengths)

    def followed_by(self, other: "Tokens") -> "Tokens":
        """These rows, and then those of `other`."""
        pairs = ((self.ids, other.ids), (self.types, other.types), (self.lengths, other.lengths))
        ids, types, lengths = map(np.concatenate, pairs)
        return Tokens(ids, types, lengths, self.pad_id)

    def batch(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The model's inputs for `rows`, padded at their ends to the longest of them.

        A decoder's tokenizer gives no token for an empty text. Such a row is read as one padding token.
        """
        positions = np.arange(self.lengths[rows].max(initial=1))
        real = positions < self.lengths[rows, None]
        index = (self._starts[rows, None] + positions)[real]

        def padded(values: np.ndarray, padding: int) -> np.ndarray:
            table = np.full(real.shape, padding, np.int64)
            table[real] = values[index]
            return table

        inputs = {
            "input_ids": padded(self.ids, self.pad_id),
            "attention_mask": (real | (positions == 0)).astype(np.int64),
        }
        return inputs | ({"token_type_ids": padded(self.types, 0)} if len(self.types) else {})

    def inputs(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """As much of `batch` as a forward pass reads."""
        return self.batch(rows)


def tokenize(tokenizer: Any, texts: list[list[str]], max_length: int) -> Tokens:
    """Tokenises `texts`: one column or a pair. Of a pair that is too long, the longer text is cut first."""
    ids, types, lengths = [], [], []
    for rows in _chunks(map(Shortener(tokenizer, max_length).row, zip(*texts, strict=True))):
        columns = map(list, zip(*rows, strict=True))
        encoded = tokenizer(*columns, truncation="longest_first", max_length=max_length, return_attention_mask=False)
        ids.append(np.fromiter(chain.from_iterable(encoded["input_ids"]), dtype=np.int32))
        types.append(np.fromiter(chain.from_iterable(encoded.get("token_type_ids", [])), dtype=np.int8))
        lengths += [len(row) for row in encoded["input_ids"]]
    return Tokens(np.concatenate(ids), np.concatenate(types), np.array(lengths), tokenizer.pad_token_id)


def _chunks(rows: Iterable[tuple[str, ...]]) -> Iterator[list[tuple[str, ...]]]:
    chunk, characters = [], 0
    for row in rows:
        chunk.append(row)
        characters += sum(map(len, row))
        if len(chunk) == _CHUNK_ROWS or characters > _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
