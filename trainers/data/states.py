"""Tokenised text together with the outputs of a model's frozen layers, which are read from disk a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trainers.data.tokens import Tokens

HELD_BYTES = 64 * 2**20  # up to which a head's states stay in memory: reading its rows takes as long as its step


class StatesFile(NamedTuple):
    """A `.npy` file of float32, (vectors, width), for a run of rows."""

    path: Path
    rows: int
    width: int
    offset: int  # of its first number, in bytes

    @classmethod
    def at(cls, path: Path, rows: int) -> "StatesFile":
        array = np.load(path, mmap_mode="r")
        return cls(path, rows, array.shape[1], array.offset)


@dataclass(frozen=True)
class EncodedTokens(Tokens):
    """Its batches also have "states": (rows, width) or, with `per_token`, (rows, length, width) with 0 at padding."""

    files: Sequence[StatesFile]  # in the order of the rows
    per_token: bool

    @cached_property
    def _places(self) -> np.ndarray:
        """For each row: its file, its first vector there, and how many it has."""
        counts, rows = vector_counts(self.lengths, self.per_token), np.array([file.rows for file in self.files])
        starts, files = np.cumsum(counts) - counts, np.repeat(np.arange(len(rows)), rows)
        return np.stack([files, starts - starts[np.cumsum(rows) - rows][files], counts], axis=1)

    @cached_property
    def _held(self) -> np.ndarray | None:
        if self.per_token or 4 * len(self) * self.files[0].width > HELD_BYTES:
            return None
        return np.concatenate([np.load(file.path) for file in self.files])

    def followed_by(self, other: Tokens) -> "EncodedTokens":
        assert isinstance(other, EncodedTokens)
        return with_states(super().followed_by(other), [*self.files, *other.files], self.per_token)

    def batch(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return super().batch(rows) | {"states": self._states(rows)}

    def inputs(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return self.batch(rows) if self.per_token else {"states": self._states(rows)}

    def _states(self, rows: np.ndarray) -> np.ndarray:
        if self._held is not None:
            return self._held.take(rows, axis=0)
        # A memory map would be shorter, but every page that it has read counts towards the process's memory.
        places = self._places[rows]
        states = np.zeros((len(rows), places[:, 2].max(initial=1), self.files[0].width), np.float32)
        by_file: dict[int, list[tuple[int, int, int]]] = {}
        for row, (number, start, count) in enumerate(places.tolist()):
            by_file.setdefault(number, []).append((row, start, count))
        for number, wanted in by_file.items():
            file = self.files[number]
            with file.path.open("rb", buffering=0) as stream:
                for row, start, count in wanted:
                    stream.seek(file.offset + 4 * file.width * start)
                    if stream.readinto(states[row, :count].data) != 4 * file.width * count:
                        raise OSError(f"{file.path} was cut short while it was in use")
        return states if self.per_token else states[:, 0]


def with_states(tokens: Tokens, files: Sequence[StatesFile], per_token: bool) -> EncodedTokens:
    return EncodedTokens(tokens.ids, tokens.types, tokens.lengths, tokens.pad_id, files, per_token)


def vector_counts(lengths: np.ndarray, per_token: bool) -> np.ndarray:
    """How many vectors each row has. An empty row is read as one token."""
    return np.maximum(lengths, 1) if per_token else np.ones_like(lengths)
