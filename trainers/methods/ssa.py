"""Spread Spurious Attribute: learn the attribute from validation rows, predict it for the training rows, and run
Group DRO on class × predicted attribute.

Each fold of the training rows is labelled by a classifier that has not seen it. Departures from the paper:

- The classifiers fit half of the validation rows, and stop after `identify.epochs`. The paper stops them by the
  other half; here that is left to the sweep's selection.
- Half of each batch is labelled, with its groups drawn equally often.
- Thresholds come from each row's confidence at its latest visit, not from a pass over all rows.
"""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from trainers.errors import InputError
from trainers.methods.base import Evidence, Weighting, cross, stratified_folds
from trainers.methods.group_dro import GroupDRO
from trainers.training.objective import Objective

if TYPE_CHECKING:
    from torch import Tensor

    from trainers.training.batch import Batch


def _one_attribute(evidence: Evidence) -> bool:
    assert evidence.validation
    return len(np.unique(evidence.validation.attributes)) < 2


class SSA(GroupDRO):
    name = "ssa"
    citation = "Nam et al. (2022), Spread Spurious Attribute"
    summary = "learns groups from validation rows, then shifts weight to the worst"
    needs = frozenset({"identification", "validation_groups"})
    first_settings = ("folds", "threshold")

    folds: int = Field(default=3, ge=2, le=20)
    threshold: float = Field(default=0.95, gt=0, lt=1)  # the confidence that a pseudo-label needs, at least

    def check(self, evidence: Evidence) -> None:
        assert evidence.validation
        if self.groups == "given" and _one_attribute(evidence):
            raise InputError("learns the groups from the validation rows, where they do not differ within a class.")

    def first_models(self, evidence: Evidence) -> list[Objective]:
        assert evidence.validation
        if _one_attribute(evidence):  # no groups were found, so there is nothing to learn
            return []
        validation, rows = evidence.validation, len(evidence.labels)
        labelled = stratified_folds(validation.groups, 2, evidence.rng()) == 0
        shares = np.zeros(len(labelled))
        shares[labelled] = Objective.balanced(validation.groups[labelled]).copies / labelled.sum()
        attributes = np.unique(validation.attributes, return_inverse=True)[1]
        targets = np.concatenate([np.full(rows, -1), np.where(labelled, attributes, -1)])
        classes, folds = np.concatenate([evidence.labels, validation.labels]), self._folds(evidence)
        objectives = []
        for unlabelled in (folds != fold for fold in range(self.folds)):
            copies = np.concatenate([unlabelled / unlabelled.sum(), shares]) * rows / 2
            objectives.append(Objective(copies, np.ones(len(copies)), classes, "replacement", targets))
        return objectives

    def first_loss(self, batch: "Batch") -> "Tensor":
        log_p = batch.logits.log_softmax(dim=1)
        confidence, guesses = (each.cpu().numpy() for each in log_p.detach().double().exp().max(dim=1))
        given = batch.training.labels[batch.rows]
        labelled = given >= 0
        accepted = self._accepted(batch, confidence, guesses, ~labelled)
        weights = labelled / max(1, labelled.sum()) + accepted / max(1, (~labelled).sum())
        losses = -log_p.gather(1, batch.tensor(np.where(labelled, given, guesses))[:, None])[:, 0]
        return losses @ batch.tensor(weights).float()

    def _accepted(
        self, batch: "Batch", confidence: np.ndarray, guesses: np.ndarray, unlabelled: np.ndarray
    ) -> np.ndarray:
        """A mask of the pseudo-labels to learn from.

        A group takes its most confident rows, until it is as large as the smallest group.
        """
        classes, targets, width = batch.training.objective.groups, batch.training.labels, batch.logits.shape[1]
        assert classes is not None
        if not batch.state:
            known = np.bincount((classes * width + targets)[targets >= 0], minlength=(classes.max() + 1) * width)
            batch.state.update(known=known, group=np.zeros(len(targets), int), confidence=np.zeros(len(targets)))
        known, seen_groups, seen = (batch.state[name] for name in ("known", "group", "confidence"))
        groups = classes[batch.rows] * width + guesses
        seen_groups[batch.rows], seen[batch.rows] = groups, confidence * unlabelled

        confident = seen >= self.threshold
        seen_groups, seen = seen_groups[confident], seen[confident]
        room = (known + np.bincount(seen_groups, minlength=len(known)))[known > 0].min() - known
        accepted = unlabelled & (confidence >= self.threshold)
        for i in np.flatnonzero(accepted):
            accepted[i] = np.count_nonzero((seen_groups == groups[i]) & (seen > confidence[i])) < room[groups[i]]
        return np.asarray(accepted)

    def weigh(self, evidence: Evidence) -> Weighting:
        if not evidence.first_logits:
            return Weighting(Objective.balanced(evidence.labels))
        guesses = np.array([logits.argmax(axis=1) for logits in evidence.first_logits])
        attributes = guesses[self._folds(evidence), np.arange(len(evidence.labels))]
        alike = "the attribute classifiers give every row the same attribute. Raise identify.epochs or identify.lr."
        warnings = [alike] if len(np.unique(attributes)) == 1 else []
        return Weighting(Objective.balanced(cross(evidence.labels, attributes)), warnings=warnings)

    def _folds(self, evidence: Evidence) -> np.ndarray:
        return stratified_folds(evidence.labels, self.folds, evidence.rng())
