"""The stages that find groups by XRM: the training of its twins, and the groups that their mistakes give."""

from dataclasses import dataclass

import numpy as np

from orchestrator.stages.base import Cost, Lineage, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.encode import InputReader, encodings
from orchestrator.stages.groups import FindGroups
from orchestrator.stages.inputs import INFERENCE_COST, TrialInputs
from orchestrator.stages.prepare import Prepare
from orchestrator.stages.train import Training, training_spec
from trainers.errors import listed
from trainers.methods.xrm import TwinLoss, held_in_by_first, xrm_grouping
from trainers.training.objective import Objective

_SPLITS = ("train", "validation")


@dataclass(frozen=True, eq=False, kw_only=True)
class Twins(Training):
    """It stores `logits`, (twins, training and then validation rows, classes), and no weights."""

    step = kind = "twins"
    title = "Train XRM's twins"
    error_prefix = "XRM's twins: "

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        recipe, (prepare,), rows = inputs.trial.point.train, earlier.all(Prepare), inputs.sweep.rows
        stage = cls(
            spec=training_spec(inputs, earlier, recipe, None) | {"xrm": 1},
            parents=(prepare.id, *encodings(earlier, [prepare.spec["texts"][split] for split in _SPLITS])),
            cost=Cost(2 * (recipe.epochs * rows("train") + INFERENCE_COST * sum(map(rows, _SPLITS)))),
            prepare=prepare.id,
            labels=inputs.evidence.labels,
        )
        return [stage]

    def run(self, context: Context) -> None:
        import copy

        from orchestrator.stages.training.checkpoints import CHECKPOINT, Checkpoints
        from trainers.training.inference import predict
        from trainers.training.loop import TrainingTask, train

        store, group, model, seed = context.store, context.process_group(), self.untrained(context), self.spec["seed"]
        for weights in model.last_layer.parameters():  # so that no label is flipped before anything is learnt
            weights.detach().zero_()
        twin = copy.deepcopy(model)
        saved = Checkpoints(store, self.id, group, context.checkpoint_seconds, context.must_stop)
        with InputReader(context, model) as reader:
            splits = [reader.read(self.prepare, split) for split in _SPLITS]
            task = TrainingTask(
                tokens=splits[0],
                labels=self.labels,
                objective=Objective.uniform(len(self.labels)),
                recipe=self.recipe,
                seed=seed,
                loss=TwinLoss(held_in_by_first(len(self.labels), seed)),
                twin=True,
            )
            for state in train(model, task, group, saved, twin=twin):
                context.report(state.step / state.steps)
            logits = [np.concatenate([predict(each, t, self.recipe, group) for t in splits]) for each in (model, twin)]
        if group.rank == 0:
            if not store.has(self.id):  # or else another run has stored it, and may be reading it
                store.write_array(self.id, "logits", np.stack(logits))
                store.finish(self.id, {})
            store.discard(self.id, CHECKPOINT)


@dataclass(frozen=True, eq=False, kw_only=True)
class XrmGroups(FindGroups):
    step = "xrm"
    title = "Group by the twins' mistakes"
    resource = Resource.DRIVER

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        return [cls(**cls.fields(inputs, earlier.all(Twins)[0].id, {"version": 1}))]

    def run(self, context: Context) -> None:
        logits = context.store.read_array(self.parents[0], "logits")
        found = xrm_grouping(logits, self.labels, self.classes, self.training_rows)
        sizes = found.sizes("train").reshape(-1, 2)
        undivided = [name for name, own in zip(self.classes, sizes, strict=True) if own.any() and not own.all()]
        reason = f"XRM's twins get all training rows of {listed(undivided)} right, or all wrong"
        self.finish(context.store, reason if undivided else found, {})
