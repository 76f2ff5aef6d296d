"""What the stages that find groups store. Their kinds of search are in `discovered.py` and `xrm.py`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.stages.base import Stage
from orchestrator.stages.inputs import TrialInputs
from orchestrator.store.stages import StageId, Store, digest
from trainers.data.grouping import Grouping

_ARRAYS = ("groups", "attributes")


@dataclass(frozen=True, eq=False, kw_only=True)
class FindGroups(Stage):
    """Groups the training and validation rows. It is given no test row and no group label."""

    kind = "groups"
    error_prefix = "finding groups: "

    labels: np.ndarray  # of the training rows, with any planted noise, and then of the validation rows
    training_rows: int
    classes: list[str]

    @classmethod
    def fields(cls, inputs: TrialInputs, parent: StageId, spec: dict[str, Any]) -> dict[str, Any]:
        """The fields that every source has. `spec` is what the parent's key and the labels do not cover."""
        corpus, learnt = inputs.sweep.corpus, inputs.evidence.labels
        labels = np.concatenate([learnt, corpus.splits["validation"].truth.labels])
        shared = {"source": cls.step, "parent": parent.key, "labels": digest([corpus.classes, labels.tolist()])}
        return {
            "spec": shared | spec,
            "parents": (parent,),
            "labels": labels,
            "training_rows": len(learnt),
            "classes": corpus.classes,
        }

    def finish(self, store: Store, found: Grouping | str, details: dict[str, Any]) -> None:
        """`found` is the groups, or the reason why the classes must stand in for them."""
        fallback = found if isinstance(found, str) else None
        if isinstance(found, str):
            found = Grouping.of_classes(self.labels, self.classes, self.training_rows)
        for name in _ARRAYS:
            store.write_array(self.id, name, getattr(found, name))
        store.finish(self.id, {"names": found.names, "rows": self.training_rows, "fallback": fallback, **details})


def read_grouping(store: Store, stage: StageId) -> Grouping:
    info, arrays = store.info(stage), {name: store.read_array(stage, name) for name in _ARRAYS}
    return Grouping(names=info["names"], training_rows=info["rows"], **arrays)
