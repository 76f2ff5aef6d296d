"""The detect stage: from the first models' outputs to a method's row weights."""

import re
from dataclasses import dataclass, replace

import numpy as np

from detection.detectors import Finding
from detection.noise import Noise
from orchestrator.stages.base import Cost, Lineage, Resource, Stage
from orchestrator.stages.bias import BiasModel, read_log_bias
from orchestrator.stages.context import Context
from orchestrator.stages.distances import MeasureDistances, read_distances
from orchestrator.stages.infer import Infer
from orchestrator.stages.inputs import TrialInputs
from orchestrator.stages.train import Weighs, write_objective
from orchestrator.store.stages import StageId, Store
from trainers.errors import TrainingError
from trainers.methods.base import Evidence, Weighting
from trainers.methods.plugins import PortableMethod

BYTES_A_ROW = 34


@dataclass(frozen=True, eq=False, kw_only=True)
class Detect(Weighs):
    step = kind = "detect"
    title = "Error set and row weights"
    resource = Resource.DRIVER

    method: PortableMethod
    evidence: Evidence
    infers: list[StageId]
    distances: StageId | None
    bias: StageId | None = None

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        kinds = Infer, MeasureDistances, BiasModel
        infers, distances, biases = ([stage.id for stage in earlier.all(kind)] for kind in kinds)
        stage = cls(
            spec=inputs.method_spec(infers + distances + biases),
            parents=(*infers, *distances, *biases),
            cost=Cost(disk_bytes=BYTES_A_ROW * inputs.sweep.rows("train")),
            method=inputs.trial.point.portable,
            evidence=inputs.evidence,
            infers=infers,
            distances=distances[0] if distances else None,
            bias=biases[0] if biases else None,
        )
        return [stage]

    def run(self, context: Context) -> None:
        store = context.store
        evidence = replace(
            self.evidence,
            first_logits=[store.read_array(infer, "logits") for infer in self.infers],
            distances=read_distances(store, self.distances) if self.distances else None,
            log_bias=read_log_bias(store, self.bias) if self.bias else None,
        )
        with self.method.blamed():
            weighting = self.method.build().weigh(evidence)
            _check(weighting, len(evidence.labels))
            for name, mask in weighting.flags.items():
                store.write_array(self.id, f"flag-{name}", np.asarray(mask, dtype=bool))
            info = write_objective(store, self.id, weighting.objective)
            info |= {"flags": list(weighting.flags), "warnings": weighting.warnings + self._warnings(store)}
            if finding := weighting.finding:
                store.write_array(self.id, "scores", finding.scores)
                store.write_array(self.id, "doubts", finding.doubts)
                info |= {"detector": finding.detector, "noise": finding.noise, "derived": weighting.derived}
            store.finish(self.id, info)

    def _warnings(self, store: Store) -> list[str]:
        if not self.distances:
            return []
        width = store.info(self.infers[0])["width"]
        if np.unique(self.evidence.labels, return_counts=True)[1].min() > width:
            return []
        return [
            f"a class has no more training rows than the embeddings have dimensions ({width}), "
            "so its rows' distances are nearly all the same and say little."
        ]


def _check(weighting: object, rows: int) -> None:
    """Checks the row weights that a method returned."""
    if not isinstance(weighting, Weighting):
        raise TrainingError(f"`weigh` must return a Weighting, not {type(weighting).__name__}.")
    if any(np.shape(array) != (rows,) for array in (weighting.objective.copies, *weighting.flags.values())):
        raise TrainingError(f"`weigh` must return one value for each of the {rows:,} training rows.")
    if weighting.objective.targets is not None:
        raise TrainingError("only a first model can learn targets other than the classes.")
    if not all(re.fullmatch(r"\w{1,60}", name) for name in weighting.flags):
        raise TrainingError("a flag's name must be up to 60 letters, digits and _.")


def read_finding(store: Store, detect: StageId) -> Finding | None:
    if "detector" not in (info := store.info(detect)):
        return None
    scores, doubts = (store.read_array(detect, name) for name in ("scores", "doubts"))
    return Finding(info["detector"], scores, doubts, info["noise"] and Noise(*info["noise"]))
