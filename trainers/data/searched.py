"""Tells by their text which rows `discover` searched, so that a sweep can warn if they are its test rows."""

import base64
import hashlib
import zlib
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from trainers.data.spelling import fold
from trainers.settings import Names, SettingError, Settings

HASH_BYTES = 6  # against 100,000 hashes, a row matches by accident with a chance of 4 in 10 billion
MOST_HASHES = 100_000  # which take under 600 kB of a groups file
SEARCHED_TEST = "Test rows were searched"  # how the warning begins

Columns = Mapping[str, Sequence[str]]


class Searched(Settings):
    """The hashes of the searched rows' texts. Of more than `MOST_HASHES` texts, the lowest are a random sample."""

    rows: int = Field(ge=0)
    text: Names  # the columns that were hashed
    share: float = Field(default=1.0, gt=0, le=1)  # of the distinct texts, that have their hash here
    fingerprints: str

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        try:
            self.hashes()
        except (ValueError, zlib.error) as error:
            raise SettingError(
                "fingerprints",
                "is damaged. Run discover again, or delete `searched` and do without the check of the test rows.",
            ) from error
        return self

    @classmethod
    def of(cls, texts: Columns, most: int = MOST_HASHES) -> Self:
        every = _hashes(list(texts.values()))
        distinct = np.unique(every)
        # The gaps between sorted hashes begin with zero bytes, which compress once they stand together.
        gaps = np.diff(distinct[:most], prepend=0).astype(">u8").view(np.uint8).reshape(-1, 8)
        packed = base64.b64encode(zlib.compress(gaps.T.tobytes())).decode()
        return cls(rows=len(every), text=list(texts), share=most / max(most, len(distinct)), fingerprints=packed)

    def hashes(self) -> np.ndarray:
        stream = zlib.decompressobj()
        planes = stream.decompress(base64.b64decode(self.fingerprints), 8 * MOST_HASHES + 1)
        if not stream.eof:
            raise ValueError("the hashes are cut short, or are too many")
        gaps = np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view(">u8")
        return np.cumsum(gaps.ravel().astype(np.int64))

    def columns_among(self, text: Sequence[str]) -> list[int] | None:
        """The positions of the text columns that can be compared with the searched ones, if any can."""
        own = [i for i, name in enumerate(text) if fold(name) in map(fold, self.text)]
        chosen = own if len(own) == len(self.text) else list(range(len(text)))
        return chosen if len(chosen) == len(self.text) else None


# A split's text columns in each form that may have been searched: as in the file, and as the model sees them.
Forms = Sequence[Sequence[Sequence[str]]]


def searched_warnings(
    searched: Searched | None, text: Sequence[str], name: str, tested: Forms, others: Sequence[Forms] = ()
) -> list[str]:
    """Warnings about the rows of the split `name` that were searched. `others` are the splits that may be."""
    if searched is None:
        return []
    if (columns := searched.columns_among(text)) is None:
        return [
            f"The findings come from a search of other text columns than those of the {name} rows, so it is not known "
            "whether these rows were searched. If they were, their figures cannot confirm a finding or its fix."
        ]

    def hashed(forms: Forms) -> np.ndarray:
        """(forms, rows)"""
        chosen = [[form[i] for i in columns] for form in forms]
        return np.stack([_hashes(form) for i, form in enumerate(chosen) if form not in chosen[:i]])

    own = hashed(tested)
    found = np.asarray(np.isin(own, searched.hashes()).any(axis=0))
    if not found.any():
        return []
    elsewhere = np.concatenate([own[0, :0], *(hashed(forms).ravel() for forms in others)])
    only_here = found & ~np.isin(own, elsewhere).any(axis=0)
    sampled = searched.share < 1
    share = f"{'At least ' * sampled}{found.sum():,} of the {len(found):,} {name} rows"
    if not only_here.any():
        return [
            f"{share} repeat the text of a training or validation row that discover searched. Nothing shows that the "
            f"{name} split itself was searched, but these rows are no fresh check of the findings."
        ]
    estimate = f", and probably about {min(len(found), round(found.sum() / searched.share)):,}," * sampled
    return [
        f"{SEARCHED_TEST}: discover saw {share[0].lower()}{share[1:]}{estimate} when it made the findings. The groups "
        "were chosen for a model's errors on these very rows, so a gain on them is likely to look too large. Search "
        "other rows, such as the validation rows of a sweep without folds, or test on new ones."
    ]


def _hashes(columns: Sequence[Sequence[str]]) -> np.ndarray:
    """(rows,). Letter case, white space and the order of a pair make no difference."""
    keys = ("\t".join(sorted(" ".join(text.casefold().split()) for text in row)) for row in zip(*columns, strict=True))
    digests = (hashlib.blake2b(key.encode(errors="replace"), digest_size=HASH_BYTES).digest() for key in keys)
    return np.fromiter(map(int.from_bytes, digests), dtype=np.int64)
