"""A finished trial's training as a stage again, so that its model can be loaded without the data files."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.config.sweep import build_sweep
from orchestrator.execution.here import compute_here
from orchestrator.results.records import TrialRecord
from orchestrator.results.study import Say, Study
from orchestrator.stages.context import Context
from orchestrator.stages.train import FinalTraining, FirstTraining, TrainedModel, Training
from trainers.errors import InputError
from trainers.methods.base import Evidence
from trainers.methods.plugins import PortableMethod
from trainers.models.pretrained import ModelSettings, Pretrained, locate

if TYPE_CHECKING:
    from trainers.models.classifiers import Classifier


class Loaded(NamedTuple):
    classifier: "Classifier"
    weights: str  # the path of the file that they came from
    retrained: bool  # now or earlier, and so perhaps on other hardware than the reported predictions


def pretrained_of(study: Study, trial: TrialRecord) -> Pretrained:
    model = study.results.model_of(trial)
    revision = None if Path(model.name).is_absolute() else model.revision
    pretrained = locate(ModelSettings.from_keyed(model.to_json() | {"revision": revision}))
    if pretrained.fingerprint != model.revision:
        raise InputError(f"The model in {model.name} has changed since the sweep ran. Restore it, or run again.")
    return pretrained


def context_of(study: Study, trial: TrialRecord) -> Context:
    parts = study.results.sweep["resources"].get("accumulation_steps", 1)
    return Context(store=study.store, pretrained=pretrained_of(study, trial), accumulation_steps=parts)


def trial_model(study: Study, trial: TrialRecord, say: Say) -> Loaded:
    """The model behind the trial's reported predictions. Weights that the store lacks are computed again."""
    return study.despite_damage(lambda: _load(study, trial, say), say)


def _load(study: Study, trial: TrialRecord, say: Say) -> Loaded:
    assert trial.checkpoint
    store, context = study.store, context_of(study, trial)
    if study.encoder_training(trial).key == trial.training:
        model = TrainedModel(encoder_training(study, trial, trial.checkpoint), trial.checkpoint)
    else:
        head = study.stage(trial.training, "refit"), trial.checkpoint - 1
        model = TrainedModel(encoder_training(study, trial), head=head)
    compute_here(again := model.restoring(store), context, lambda _: say(training_again(study, model)))
    stage, file = model.training.id, model.file(store)
    retrained = bool(again) or file in store.manifest(stage).restored
    return Loaded(model.load(context).cpu().eval(), store.root.shown(f"{store.folder(stage)}/{file}"), retrained)


def training_again(study: Study, model: TrainedModel) -> str:
    epoch = model.epochs or len(study.store.info(model.training.id)["checkpoints"])
    has = "damaged" if study.store.damaged(model.training.id) else "no"
    return f"The store has {has} weights for epoch {epoch} of this trial, so it is being trained again here."


def encoder_training(study: Study, trial: TrialRecord, epochs: int | None = None) -> Training:
    """The stage that trained the trial's encoder. If the weights after `epochs` are gone, it is ready to run again."""
    spec = (stored := study.encoder_training(trial)).spec
    kind = FinalTraining if stored.key == trial.training or trial.repair else FirstTraining
    prepare = study.store.find("prepare", spec["prepare"]) or study.stage(spec["prepare"], "prepare")
    training = kind(spec=spec, prepare=prepare, labels=study.training_labels(trial))
    if not TrainedModel(training, epochs).restoring(study.store):
        return training

    study.stage(prepare.key, "prepare")
    if "loss" in spec:
        method = _method(study, trial)
        if method.identity(method.build().first_settings if training.is_first_model else None) != spec["loss"]:
            raise _changed(trial, method)
        training = replace(training, method=method)
    if spec["objective"] is None:
        return training
    if not training.is_first_model:
        return replace(training, objective=study.stage(trial.stages.detect, "detect"))
    with (method := _method(study, trial)).blamed():
        (objective,) = method.build().first_models(Evidence(training.labels, seed=trial.seed))
    if objective.fingerprint() != spec["objective"]:
        raise _changed(trial, method)
    return replace(training, objective=objective)


def _method(study: Study, trial: TrialRecord) -> PortableMethod:
    try:
        spaces = build_sweep(study.results.sweep).spaces
    except InputError as error:
        raise InputError(f"This model must be trained again, and its method no longer loads: {error}") from error
    for space in spaces:
        if space.label == trial.method and (point := space.find(trial.params)):
            return point.portable
    raise InputError(f"This model must be trained again, and {trial.method} no longer has its settings.")


def _changed(trial: TrialRecord, method: PortableMethod) -> InputError:
    plugin = method.definition.plugin
    return InputError(
        f"The store has no weights for this trial of {trial.method}, and {plugin.title if plugin else 'the method'} "
        "has changed since the sweep ran, so training it again would give another model. "
        f"{'Restore that file, or run' if plugin else 'Run'} the sweep again."
    )
