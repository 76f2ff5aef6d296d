"""The refit stage: a new last layer on a first model's embeddings. Its logits are stored as a training's are."""

import time
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from orchestrator.stages.base import Lineage, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.infer import Infer
from orchestrator.stages.inputs import TrialInputs
from orchestrator.stages.shards import embedding_shards
from orchestrator.stages.train import Predicts, TrainedModel, Training
from orchestrator.store.stages import StageId, Store
from trainers.errors import TrainingError
from trainers.methods.base import Evidence
from trainers.methods.last_layer import Ensemble, Head, LastLayerMethod
from trainers.methods.plugins import PortableMethod
from trainers.models.no_bias import constant_direction, without_bias


@dataclass(frozen=True, eq=False, kw_only=True)
class Refit(Predicts):
    step = kind = "refit"
    title = "Last-layer fit"
    resource = Resource.CPU

    method: PortableMethod
    evidence: Evidence
    encoder: Training
    infers: dict[str, StageId]  # by split
    early: StageId | None = None  # a second first model, of which only the validation logits are read

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        infers = {infer.split: infer.id for infer in earlier.all(Infer)}
        encoder, *others = earlier.all(Training)
        parents = [*infers.values(), *(each.id for each in others[:1])]
        stage = cls(
            spec=inputs.method_spec(parents),
            parents=tuple(parents),
            method=inputs.trial.point.portable,
            evidence=inputs.evidence,
            encoder=encoder,
            infers=infers,
            early=others[0].id if others else None,
        )
        return [stage]

    @classmethod
    def kept_with(cls, stage: StageId, store: Store) -> list[str]:
        """The new layer sits on the weights of the model whose embeddings it read."""
        infers = (store.find(Infer.kind, parent) for parent in stage.spec["parents"])
        return [infer.spec["train"] for infer in infers if infer]

    def model(self, epoch: int) -> TrainedModel:
        return TrainedModel(self.encoder, head=(self.id, epoch))

    def run(self, context: Context) -> None:
        store, started, method = context.store, time.time(), cast(LastLayerMethod, self.method.build())

        def embeddings(split: str, mask: np.ndarray | None) -> np.ndarray:
            if split not in ("train", "validation") or split not in self.infers:
                raise TrainingError(f"the method is not given the {split} split's embeddings.")
            parts, start = [], 0
            for shard in embedding_shards(store, self.infers[split]):
                parts.append(shard if mask is None else shard[mask[start : start + len(shard)]])
                start += len(shard)
            return np.concatenate(parts)

        head = Head(*(store.read_array(self.infers["validation"], f"head-{name}") for name in Head._fields))
        early = store.read_array(self.early, "logits-validation")[-1] if self.early else None
        with self.method.blamed():
            refit = method.refit(replace(self.evidence, early_logits=early), head, embeddings)
        linear = {step: each for step, each in refit.heads.items() if isinstance(each, Head)}
        if linear and not store.info(self.infers["validation"]).get("bias", True):
            constant = constant_direction(embeddings("validation", None))
            heads = {step: Head(*without_bias(*each, constant)) for step, each in linear.items()}
            refit = replace(refit, heads=heads)
        for split, infer in self.infers.items():
            if split == "validation" and refit.validation_logits is not None:
                logits = refit.validation_logits
            elif split != "train":
                parts = [
                    [each.logits(shard) for each in refit.heads.values()] for shard in embedding_shards(store, infer)
                ]
                logits = np.concatenate(parts, axis=1)
            else:
                continue
            if not np.isfinite(logits).all():
                raise TrainingError("the refitted layer's outputs are NaN.")
            store.write_array(self.id, f"logits-{split}", logits.astype(np.float32))
        for name, *arrays in zip((Head if linear else Ensemble)._fields, *refit.heads.values(), strict=True):
            store.write_array(self.id, f"head-{name}", np.array(arrays, dtype=np.float32))

        finished = time.time()
        curve = [{"step": step, "time": finished} for step in refit.heads]
        info = {
            "checkpoints": list(refit.heads),
            "curve": curve,
            "ran_on": {},
            "started": started,
            "finished": finished,
        }
        store.finish(self.id, info)
