"""The distances and detect stages: from an identification model's outputs to a method's row weights."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from detection.detectors import Finding
from detection.fan_out import Mapper, sharded_distances
from detection.mahalanobis import Distances
from detection.noise import Noise
from orchestrator.graph import Lineage
from orchestrator.stages.shards import read_shard
from orchestrator.store import Stage, Store
from trainers.errors import TrainingError
from trainers.methods.base import Evidence, Method, Weighting
from trainers.objective import Objective


def run_distances(store: Store, stage: Stage, infer: Stage, mapper: Mapper) -> None:
    shards = [partial(read_shard, store, infer, index) for index in range(store.info(infer)["shards"])]
    for name, values in sharded_distances(shards, mapper)._asdict().items():
        store.write_array(stage, name, values)
    store.finish(stage, {})


def run_detect(store: Store, lineage: Lineage, method: Method, evidence: Evidence) -> None:
    assert lineage.detect
    infers, distances, warnings = lineage.infers(), None, []
    if lineage.distances:
        distances = Distances(*(store.read_array(lineage.distances, name) for name in Distances._fields))
        width = store.info(infers[0])["width"]
        if np.unique(evidence.labels, return_counts=True)[1].min() <= width:
            warnings.append(
                f"a class has no more training rows than the embeddings have dimensions ({width}), "
                "so its rows' distances are nearly all the same and say little."
            )
    first_logits = [store.read_array(infer, "logits") for infer in infers]
    weighting = method.weigh(replace(evidence, first_logits=first_logits, distances=distances))
    _check(weighting, len(evidence.labels))

    objective = weighting.objective
    flags = {f"flag-{name}": np.asarray(mask, dtype=bool) for name, mask in weighting.flags.items()}
    for name, values in (objective.arrays() | flags).items():
        store.write_array(lineage.detect, name, values)
    info: dict[str, object] = {
        "objective": objective.fingerprint(),
        "arrays": list(objective.arrays()),
        "sampling": objective.sampling,
        "epoch_rows": objective.epoch_rows,
        "flags": list(weighting.flags),
        "warnings": weighting.warnings + warnings,
    }
    if finding := weighting.finding:
        store.write_array(lineage.detect, "scores", finding.scores)
        store.write_array(lineage.detect, "doubts", finding.doubts)
        info |= {"detector": finding.detector, "noise": finding.noise, "derived": weighting.derived}
    store.finish(lineage.detect, info)


def _check(weighting: object, rows: int) -> None:
    """It may come from a plug-in."""
    if not isinstance(weighting, Weighting):
        raise TrainingError(f"`weigh` must return a Weighting, not {type(weighting).__name__}.")
    if any(np.shape(array) != (rows,) for array in (weighting.objective.copies, *weighting.flags.values())):
        raise TrainingError(f"`weigh` must return one value for each of the {rows:,} training rows.")
    if weighting.objective.targets is not None:
        raise TrainingError("only a first model can learn targets other than the classes.")
    if not all(re.fullmatch(r"\w{1,60}", name) for name in weighting.flags):
        raise TrainingError("a flag's name must be up to 60 letters, digits and _.")


def read_finding(store: Store, detect: Stage) -> Finding | None:
    if "detector" not in (info := store.info(detect)):
        return None
    scores, doubts = (store.read_array(detect, name) for name in ("scores", "doubts"))
    return Finding(info["detector"], scores, doubts, info["noise"] and Noise(*info["noise"]))


def read_objective(store: Store, detect: Stage) -> Objective:
    info = store.info(detect)
    return Objective(**{name: store.read_array(detect, name) for name in info["arrays"]}, sampling=info["sampling"])
