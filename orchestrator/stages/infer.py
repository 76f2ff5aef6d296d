"""The infer stage: a trained model's logits and embeddings for one split."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.stages.base import Cost, Lineage, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.encode import InputReader, encodings
from orchestrator.stages.inputs import INFERENCE_COST, TrialInputs
from orchestrator.stages.shards import write_shard
from orchestrator.stages.train import FirstTraining, TrainedModel, Training
from orchestrator.store.stages import StageId, Store
from trainers.data.tokens import Tokens
from trainers.methods.last_layer import LastLayerMethod

if TYPE_CHECKING:
    from trainers.models.classifiers import Classifier


@dataclass(frozen=True, eq=False, kw_only=True)
class Infer(Stage):
    step = kind = "infer"
    title = "Embed rows"
    resource = Resource.WORKER

    training: Training

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        trainings = earlier.all(FirstTraining)
        stages = [
            cls.of(training, split, inputs.sweep.rows(split))
            for training in (trainings[:1] if isinstance(inputs.method, LastLayerMethod) else trainings)
            for split in inputs.method.embedded_splits(list(training.prepare.spec["texts"]))
        ]
        return [stage.reading(inputs, earlier) for stage in stages]

    def reading(self, inputs: TrialInputs, earlier: Lineage) -> "Infer":
        """The same stage, with what the model adds to its key and the stored states that it reads."""
        states = encodings(earlier, [self.training.prepare.spec["texts"][self.split]])
        spec = self.spec | inputs.sweep.pretrained.for_embeddings()
        return replace(self, spec=spec, parents=(*self.parents, *states))

    @classmethod
    def of(cls, training: Training, split: str, rows: int) -> "Infer":
        return cls(
            spec=infer_id(training.id, split).spec,
            parents=(training.prepare, training.id),
            cost=Cost(INFERENCE_COST * rows, embeddings=rows),
            training=training,
        )

    @property
    def split(self) -> str:
        return str(self.spec["split"])

    def restoring(self, store: Store) -> list[Stage]:
        return TrainedModel(self.training).restoring(store)

    def run(self, context: Context) -> None:
        model = TrainedModel(self.training).load(context)
        with InputReader(context, model) as reader:
            self._embed(model, reader.read(self.training.prepare, self.split), context)

    def _embed(self, model: "Classifier", tokens: Tokens, context: Context) -> None:
        from trainers.training.inference import infer, join_shards, shards

        store, group, is_train = context.store, context.process_group(), self.split == "train"
        parts, logits = shards(len(tokens)), list[np.ndarray]()
        for index, rows in enumerate(parts):
            # The splits that are scored get fp32, which an exported model can repeat.
            shard_logits, embeddings = infer(model, tokens, rows, self.training.recipe, group, exact=not is_train)
            write_shard(store, self.id, index, embeddings, self.training.labels[rows] if is_train else None)
            logits.append(shard_logits)
            context.report((index + 1) / len(parts))
        store.write_array(self.id, "logits", join_shards(logits, group))
        layer = model.last_layer
        bias = layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias
        for name, tensor in (("weight", layer.weight), ("bias", bias)):
            store.write_array(self.id, f"head-{name}", tensor.detach().cpu().numpy())
        store.finish(self.id, {"shards": len(parts), "width": layer.in_features, "bias": layer.bias is not None})


def infer_id(training: StageId, split: str) -> StageId:
    return StageId(Infer.kind, {"version": 1, "train": training.key, "split": split})
