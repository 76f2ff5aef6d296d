"""All that is known about one slice, and the questions that take more than one kind of evidence."""

from dataclasses import dataclass

import numpy as np

from detection.slices.reasons.coverage import FEW_ROWS, Coverage
from detection.slices.reasons.flips import LEAST_EDITS, Flips
from detection.slices.reasons.inputs import Searched, Slice
from detection.slices.reasons.link import Link, OtherSide
from detection.slices.reasons.second_opinion import Opinion
from detection.slices.reasons.shares import Share

MOST = 0.5  # of a slice's errors, that a cause has to account for
LEAST_DISSENT = 0.1  # rows with the cue and the answer as their label, for each error


@dataclass(frozen=True)
class Evidence:
    part: Slice
    searched: Searched
    link: Link
    other_side: OtherSide | None
    coverage: Coverage | None
    flips: Flips | None
    opinion: Opinion | None
    contradicted: Share

    @property
    def cue(self) -> str:
        """As in: rows with “not” in claim."""
        return self.part.rule.describe()

    @property
    def wrong(self) -> str:
        """The word for the errors, which are fewer than the slice's wrong rows if some share a cluster."""
        return "wrong" if len(self.part.errors) == (~self.searched.right[self.part.rows]).sum() else "independent wrong"

    @property
    def is_linked(self) -> bool:
        return self.link.explained.rate >= MOST

    @property
    def fails_without_cue(self) -> bool:
        """Whether the errors remain when the cue is taken away: from the model, or else from the second model."""
        if self.flips and self.flips.corrected.cue.n + self.flips.added.cue.n >= LEAST_EDITS:
            return not any(effect.cue.exceeds(effect.control) for effect in self.flips.telling)
        return bool(self.part.is_tokens and self.opinion and self.opinion.fails_without_cue)

    @property
    def labels_agree(self) -> bool:
        """Whether next to no row with the cue, searched or in training, has a wrong answer of the model as its label.

        Rows of one kind that were all labelled alike may be rows that word counts misread, such as veiled threats.
        """
        part, searched = self.part, self.searched
        labels = [searched.labels[part.cued]]
        if searched.training and part.cued_in_training is not None:
            labels.append(searched.training.labels[part.cued_in_training])
        dissent = np.isin(np.concatenate(labels), searched.predictions[part.errors]).sum()
        return bool(dissent < LEAST_DISSENT * len(part.errors))

    @property
    def is_unfamiliar(self) -> bool:
        """Whether training had too little of the cue, or of the slice's words, for a link to explain the errors."""
        coverage = self.coverage
        return bool(coverage and (coverage.has_rare_words or (coverage.cue and coverage.cue.training.hits < FEW_ROWS)))
