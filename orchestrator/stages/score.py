"""The score stage: a stored model's logits for an out-of-distribution set that it did not score as it trained."""

from dataclasses import dataclass

import numpy as np

from orchestrator.stages.base import Cost, Lineage, Pending, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.encode import InputReader, encodings
from orchestrator.stages.inputs import INFERENCE_COST, SweepInputs, TrialInputs
from orchestrator.stages.prepare import Prepare, PrepareSet, set_tokens
from orchestrator.stages.train import Predicts, TrainedModel, Training
from orchestrator.store.stages import StageId, Store


@dataclass(frozen=True, eq=False, kw_only=True)
class Score(Stage):
    step = kind = "score"
    title = "Score an out-of-distribution set"
    resource = Resource.WORKER

    model: TrainedModel
    tokens: StageId
    split: str  # within those tokens

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage] | Pending:
        sweep, (model,) = inputs.sweep, earlier.all(Predicts)
        if not sweep.corpus.ood:
            return []
        if not model.is_stored(sweep.store):  # a training will score them all itself
            return Pending(stages=0 if isinstance(model, Training) else len(earlier.all(PrepareSet)))
        lacking = [name for name in sweep.corpus.ood if not _own_logits(sweep, earlier, name)]
        return [cls.of(sweep, earlier, name) for name in lacking]

    @classmethod
    def of(cls, sweep: SweepInputs, lineage: Lineage, name: str) -> "Score":
        (model,), (prepare,) = lineage.all(Predicts), lineage.all(Prepare)
        epoch, split = sweep.chosen_epoch(model.id), _prepared_name(sweep, prepare, name)
        trained, tokens = model.model(epoch), prepare.id if split else set_tokens(sweep, name)
        return cls(
            spec={"version": 1, "model": model.key, "epoch": epoch + 1, "tokens": set_tokens(sweep, name).key},
            parents=(tokens, trained.training.id, model.id, *encodings(lineage, [sweep.text_keys[name]])),
            cost=Cost(INFERENCE_COST * sweep.rows(name)),
            model=trained,
            tokens=tokens,
            split=split or PrepareSet.split,
        )

    def restoring(self, store: Store) -> list[Stage]:
        return self.model.restoring(store)

    def run(self, context: Context) -> None:
        from trainers.training.inference import predict

        recipe = self.model.training.recipe
        if self.model.head:  # it was fitted on fp32 embeddings
            recipe = recipe.model_copy(update={"precision": "fp32"})
        model = self.model.load(context)
        with InputReader(context, model) as reader:
            logits = predict(model, reader.read(self.tokens, self.split), recipe, context.process_group())
        context.store.write_array(self.id, "logits", logits)
        context.store.finish(self.id, {})


def read_logits(sweep: SweepInputs, lineage: Lineage, split: str) -> np.ndarray:
    """A finished trial's logits for any split or set, at its chosen epoch."""
    (model,) = lineage.all(Predicts)
    if name := _own_logits(sweep, lineage, split) if split in sweep.corpus.ood else f"logits-{split}":
        return np.asarray(sweep.store.read_array(model.id, name)[sweep.chosen_epoch(model.id)])
    return sweep.store.read_array(Score.of(sweep, lineage, split).id, "logits")


def _own_logits(sweep: SweepInputs, lineage: Lineage, name: str) -> str | None:
    """The array in the model's own stage that has the logits of this set, if there is one."""
    (model,), (prepare,) = lineage.all(Predicts), lineage.all(Prepare)
    array = f"logits-{_prepared_name(sweep, prepare, name) or set_tokens(sweep, name).key}"
    return array if f"{array}.npy" in sweep.store.files(model.id) else None


def _prepared_name(sweep: SweepInputs, prepare: Prepare, name: str) -> str | None:
    """The name under which the prepare stage holds this set's text, if it does."""
    return next((each for each, key in prepare.spec["texts"].items() if key == sweep.text_keys[name]), None)
