"""How much of a slice the training rows had."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detection.slices.reasons.inputs import Searched, Slice
from detection.slices.reasons.shares import Share
from detection.slices.reasons.word_counts import WordCounts, rows_with_each

FEW_ROWS = 20
SCARCE_RATIO = 3.0  # a slice is scarce if its share of the searched rows is so many times that of the training rows
RARE_BELOW = 5  # a word is rare if fewer training rows have it
RARE_RATIO, RARE_GAP = 1.5, 0.1  # by which a slice's share of rare words must pass that of the other rows


@dataclass(frozen=True)
class Presence:
    """Some rows' share of the training rows, and of the searched rows."""

    training: Share
    searched: Share

    @property
    def is_scarce(self) -> bool:
        is_rarer = self.searched.rate >= SCARCE_RATIO * self.training.rate and self.searched.exceeds(self.training)
        return is_rarer or self.training.hits < FEW_ROWS


@dataclass(frozen=True)
class Coverage:
    """A part is None if the training rows lack its column."""

    cue: Presence | None
    slice: Presence | None  # the cue within the finding's class
    rare_words: tuple[Share, Share] | None  # among the words of the slice's rows, and of the rows without the cue

    @property
    def has_rare_words(self) -> bool:
        if self.rare_words is None or not self.rare_words[1].n:
            return False
        own, others = self.rare_words
        return own.rate >= max(RARE_RATIO * others.rate, others.rate + RARE_GAP) and own.exceeds(others)

    def as_json(self) -> dict[str, Any]:
        own, others = (each.figure for each in self.rare_words) if self.rare_words else (None, None)
        return {
            "n_with": self.cue.training.hits if self.cue else None,
            "n_in_slice": self.slice.training.hits if self.slice else None,
            "rare_words": own,
            "rest_rare_words": others,
        }


class TrainingCoverage:
    def __init__(self, searched: Searched, counts: WordCounts) -> None:
        self.searched = searched
        seen = None if counts.training is None else rows_with_each(counts.training)
        if searched.out_of_fold:
            seen = rows_with_each(counts.searched) - 1
        self.words = counts.searched @ counts.is_word.astype(np.float32)  # (rows,)
        self.rare = (
            None if seen is None else counts.searched @ (counts.is_word & (seen < RARE_BELOW)).astype(np.float32)
        )

    def of(self, part: Slice) -> Coverage | None:
        """None if nothing is known of the training rows."""
        searched = self.searched
        cued: np.ndarray | None
        if searched.out_of_fold:
            cued, labels = part.cued, searched.labels
        elif searched.training:
            cued, labels = part.cued_in_training, searched.training.labels
        else:
            return None
        rare = None if self.rare is None else (self._rare(part.rows), self._rare(~part.cued))
        if cued is None:
            return Coverage(None, None, rare)
        within = cued if part.label is None else cued & (labels == part.label)
        cue = Presence(Share.of(cued), Share.of(part.cued))
        return Coverage(cue, Presence(Share.of(within), Share(len(part.rows), len(part.cued))), rare)

    def _rare(self, rows: np.ndarray) -> Share:
        assert self.rare is not None
        return Share(int(self.rare[rows].sum(dtype=np.float64)), int(self.words[rows].sum(dtype=np.float64)))
