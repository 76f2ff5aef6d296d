"""Four ways to balance the data before plain training: draw classes or groups equally often, or cut them to
the size of the smallest. The cut is made once, for each seed, and shortens the epoch.
"""

import numpy as np

from trainers.methods.base import Evidence, Method, TakesGroups, Weighting
from trainers.training.objective import Objective

_CITATION = "Idrissi et al. (2022), Simple Data Balancing Achieves Competitive Worst-Group-Accuracy"


def _subsampled(groups: np.ndarray, rng: np.random.Generator) -> Weighting:
    ids, sizes = np.unique(groups, return_counts=True)
    kept = np.zeros(len(groups), dtype=bool)
    for group in ids:
        kept[rng.choice(np.flatnonzero(groups == group), size=sizes.min(), replace=False)] = True
    few = f"it keeps under a tenth of the rows ({kept.sum():,}), so it may need more train.epochs than other methods."
    return Weighting(Objective.only(kept), warnings=[few] if kept.mean() < 0.1 else [])


class RWY(Method):
    name = "rwy"
    citation = _CITATION
    summary = "draws every class equally often"

    def weigh(self, evidence: Evidence) -> Weighting:
        return Weighting(Objective.balanced(evidence.labels))


class RWG(TakesGroups):
    name = "rwg"
    citation = _CITATION
    summary = "draws every group equally often"
    needs = frozenset({"groups"})

    def weigh(self, evidence: Evidence) -> Weighting:
        assert evidence.groups is not None
        return Weighting(Objective.balanced(evidence.groups))


class SUBY(Method):
    name = "suby"
    citation = _CITATION
    summary = "cuts every class to the size of the smallest"

    def weigh(self, evidence: Evidence) -> Weighting:
        return _subsampled(evidence.labels, evidence.rng())


class SUBG(TakesGroups):
    name = "subg"
    citation = _CITATION
    summary = "cuts every group to the size of the smallest"
    needs = frozenset({"groups"})

    def weigh(self, evidence: Evidence) -> Weighting:
        assert evidence.groups is not None
        return _subsampled(evidence.groups, evidence.rng())
