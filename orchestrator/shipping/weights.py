"""The model behind a trial's reported predictions, rebuilt from the store."""

from pathlib import Path

import torch
from safetensors.torch import load

from orchestrator.stages.detect import read_objective
from orchestrator.stages.prepare import read_tokens
from orchestrator.store import WEIGHTS, Stage, epoch_weights
from orchestrator.study import Say, Study, TrialRecord
from orchestrator.sweep import build_sweep
from trainers.data.planting import noisy_labels
from trainers.errors import InputError
from trainers.loop import train
from trainers.model import Classifier, build_classifier
from trainers.objective import Objective
from trainers.pretrained import ModelSettings, Pretrained, locate
from trainers.recipe import Recipe
from trainers.world import World


def pretrained_of(study: Study) -> Pretrained:
    settings, revision = ModelSettings(**study.results["sweep"]["model"]), study.results["model_revision"]
    local = Path(settings.name).is_absolute()
    pretrained = locate(settings if local else settings.model_copy(update={"revision": revision}))
    if pretrained.fingerprint != revision:
        raise InputError(f"The model in {settings.name} has changed since the sweep ran. Restore it, or run again.")
    return pretrained


def trial_model(study: Study, trial: TrialRecord, say: Say) -> Classifier:
    training = study.encoder_training(trial)
    if training.key == trial["training"]:
        return trained_model(study, trial, training, trial["checkpoint"], say)
    model, refit = trained_model(study, trial, training, None, say), study.stage(trial["training"], "refit")
    for name in ("weight", "bias"):
        values = study.store.read_array(refit, f"head-{name}")[trial["checkpoint"] - 1]
        setattr(model.last_layer, name, torch.nn.Parameter(torch.from_numpy(values)))
    return model


def trained_model(study: Study, trial: TrialRecord, training: Stage, epoch: int | None, say: Say) -> Classifier:
    """After that epoch, or the last. Weights that the store lacks are trained again, in this process."""
    store, epochs = study.store, len(study.store.info(training)["checkpoints"])
    model = build_classifier(pretrained_of(study), training.spec["classes"], training.spec["seed"])
    epoch = epoch or epochs
    if epoch == epochs and store.has_weights(training):
        model.load_state_dict(load(store.read(training, WEIGHTS)))
    elif epoch_weights(epoch) in store.root.sizes(store.folder(training)):
        model.load_state_dict(load(store.read(training, epoch_weights(epoch))))
    else:
        say(f"The store has no weights for epoch {epoch} of this trial, so it is being trained again here.")
        _train_again(model, study, trial, training, epoch)
    return model.cpu().eval()


def _train_again(model: Classifier, study: Study, trial: TrialRecord, training: Stage, epochs: int) -> None:
    store, spec, sweep = study.store, training.spec, build_sweep(study.results["sweep"])
    point = next(p for p in sweep.points if (p.label, p.params) == (trial["method"], trial["params"]))
    prepare, detect = study.stage(spec["prepare"], "prepare"), trial["stages"]["detect"]
    labels = noisy_labels(store.read_array(prepare, "labels"), spec["classes"], spec["label_noise"])
    objective = read_objective(store, study.stage(detect, "detect")) if detect else Objective.uniform(len(labels))
    tokens, recipe = read_tokens(store, prepare, "train"), Recipe(**spec["recipe"])
    world, method = World.alone(sweep.settings.resources.accumulation_steps), point.method
    with point.portable.blamed():
        for report in train(model, tokens, labels, objective, recipe, spec["seed"], world, method.loss, method.twin):
            if not (epochs := epochs - report.checkpoint):
                return
