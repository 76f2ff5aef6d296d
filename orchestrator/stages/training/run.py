"""A train stage, as each of its workers runs it."""

import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from safetensors.torch import save

from orchestrator.stages.context import Context
from orchestrator.stages.encode import InputReader
from orchestrator.stages.prepare import PrepareSet
from orchestrator.stages.train import EPOCH_WEIGHTS, WEIGHTS, Training, epoch_weights, read_objective
from orchestrator.stages.training.checkpoints import CHECKPOINT, Checkpoints
from orchestrator.stats.scores import validation_scores
from orchestrator.stats.selection import choose_checkpoint
from orchestrator.store.stages import StageId, Store
from trainers.data.tokens import Tokens
from trainers.models.classifiers import Classifier
from trainers.training.distributed import ProcessGroup
from trainers.training.inference import predict
from trainers.training.loop import TrainingTask, train
from trainers.training.objective import Objective


def run_training(stage: Training, context: Context) -> None:
    model = stage.continues.load(context) if stage.continues else stage.untrained(context)
    with stage.method.blamed() if stage.method else nullcontext(), InputReader(context, model) as reader:
        task = _task(stage, context.store, reader)
        if stage.restores:
            _restore(model, stage, task, context)
        else:
            # A model that learns other targets than the classes has nothing to score.
            _train(model, stage, task, context, _scored_tokens(stage, reader) if task.objective.targets is None else {})


def _task(stage: Training, store: Store, reader: InputReader) -> TrainingTask:
    tokens, labels = reader.read(stage.prepare, "train"), stage.labels
    objective = read_objective(store, stage.objective) if isinstance(stage.objective, StageId) else stage.objective
    objective = objective or Objective.uniform(len(labels))
    if objective.targets is not None:
        tokens, labels = tokens.followed_by(reader.read(stage.prepare, "validation")), objective.targets
    task = TrainingTask(tokens=tokens, labels=labels, objective=objective, recipe=stage.recipe, seed=stage.spec["seed"])
    if stage.method is None:
        return task
    method = stage.method.build()
    if stage.is_first_model:
        return replace(task, loss=method.first_loss)
    return replace(task, loss=method.loss, twin=method.twin)


def _train(model: Classifier, stage: Training, task: TrainingTask, context: Context, scored: dict[str, Tokens]) -> None:
    store, group = context.store, context.process_group()
    saved = Checkpoints(store, stage.id, group, context.checkpoint_seconds, context.must_stop)
    for state in train(model, task, group, saved):
        history = saved.history
        history.curve.append({"step": state.step, "loss": state.loss, "lr": state.lr, "time": time.time()})
        if state.epoch_ended and scored:
            # Logits are kept from every epoch, so that choosing one never needs a new training.
            history.epoch_ends.append(state.step)
            for name, tokens in scored.items():
                history.logits.setdefault(name, []).append(predict(model, tokens, task.recipe, group))
            if group.rank == 0:
                _keep_if_best(model, stage, history.logits["validation"], context, last=state.step == state.steps)
        context.report(state.step / state.steps)
    if group.rank == 0:
        _finish(store, stage, model, saved, group)


def _restore(model: Classifier, stage: Training, task: TrainingTask, context: Context) -> None:
    """Trains a stored stage again for one weights file. Its logits stay, since results rest on them."""
    store, group, epochs = context.store, context.process_group(), 0
    assert stage.restores
    # Its checkpoints would lack the logits that another run of the whole stage expects of them.
    for state in train(model, task, group):
        context.report(state.step / state.steps)
        epochs += state.epoch_ended
        if stage.restores == epoch_weights(epochs):
            break
    if group.rank == 0:
        store.restore(stage.id, stage.restores, _weights(model))


def _scored_tokens(stage: Training, reader: InputReader) -> dict[str, Tokens]:
    names = stage.spec.get("scores", stage.prepare.spec["texts"])
    splits = {name: reader.read(stage.prepare, name) for name in names if name != "train"}
    return splits | {tokens.key: reader.read(tokens, PrepareSet.split) for tokens in stage.scored_sets}


def _keep_if_best(model: Classifier, stage: Training, logits: list[np.ndarray], context: Context, last: bool) -> None:
    """`logits` are the validation rows' after each epoch so far. The last epoch's weights are stored in any case."""
    if context.select.checkpoint != "best":
        return
    if (validation := context.selection_truth(stage.prepare, stage.spec["label_noise"])) is None:
        return
    scores = [validation_scores(each, validation, context.select) for each in logits]
    if choose_checkpoint(scores, context.select) == len(scores) - 1:
        context.store.discard(stage.id, EPOCH_WEIGHTS)
        if not last:
            context.store.write(stage.id, epoch_weights(len(scores)), _weights(model))


def _weights(model: Classifier) -> bytes:
    return save({name: tensor.cpu().contiguous().clone() for name, tensor in model.trained_state().items()})


def _finish(store: Store, stage: Training, model: Classifier, saved: Checkpoints, group: ProcessGroup) -> None:
    """If another run has stored the stage by now, its logits stay: that run may be reading them."""
    if not store.has(stage.id):
        store.write(stage.id, WEIGHTS, _weights(model))
        history = saved.history
        for name, kept in history.logits.items():
            if len(kept) == len(history.epoch_ends):  # a set that was added after a crash has missed some
                store.write_array(stage.id, f"logits-{name}", np.stack(kept))  # (epochs, rows, classes)
        ran_on = {
            "device": group.device.type,
            "workers": group.size,
            "precision": "bf16" if group.uses_bf16(stage.recipe.precision) else "fp32",
            "resumed_from_step": saved.resumed_from,
        }
        info = {"checkpoints": history.epoch_ends, "curve": history.curve, "ran_on": ran_on}
        info |= {"warnings": saved.warnings, "started": history.started, "finished": time.time()}
        store.finish(stage.id, info, unlisted=(EPOCH_WEIGHTS,))
    elif not store.has_file(stage.id, WEIGHTS):
        store.restore(stage.id, WEIGHTS, _weights(model))
    store.discard(stage.id, CHECKPOINT)
