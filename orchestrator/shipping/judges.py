"""The models whose opinion of the training rows an audit asks. Those that the store lacks are made in this process."""

from typing import NamedTuple

import numpy as np

from orchestrator.graph import infer_stage
from orchestrator.store import Stage
from orchestrator.study import Say, Study, TrialRecord
from trainers.methods.base import Evidence
from trainers.methods.jtt_denoised import JTTDenoised
from trainers.objective import Objective
from trainers.recipe import Recipe


class Judges(NamedTuple):
    description: str
    infers: list[Stage]  # of the training rows
    unseen: np.ndarray | None = None  # (judges, rows), where they were cross-fitted


def is_denoised(study: Study, trial: TrialRecord) -> bool:
    return bool(study.results["methods"][trial["method"]]["method"] == JTTDenoised.name)


def own_models(study: Study, trials: list[TrialRecord], labels: np.ndarray, say: Say) -> Judges:
    """A method's first models or, if it has none, its final ones."""
    kind = "first" if trials[0]["stages"]["embeddings"] else "final"
    description = f"{trials[0]['entry']}'s {kind} model" + (f"s, over {len(trials)} seeds" if trials[1:] else "")
    return Judges(description, [_training_rows_embedded(study, trial, labels, say) for trial in trials])


def cross_fitted(study: Study, trials: list[TrialRecord], labels: np.ndarray, say: Say) -> Judges:
    """Those of `jtt_denoised`. For other trials, those that it would have with their recipe and first seed."""
    own = is_denoised(study, trials[0]) and trials[0]["settings"]["detector"] == "cross_fit"
    settings, infers, unseen = trials[0]["settings"], [], []
    method = JTTDenoised(**{key: settings[key] for key in JTTDenoised.first_settings if own})
    shared = {key.removeprefix("train."): value for key, value in settings.items() if key.startswith("train.")}
    recipe = method.judge_recipe(Recipe(**shared))
    for trial in trials if own else trials[:1]:
        like = {key: value for key, value in study.encoder_training(trial).spec.items() if key != "loss"}
        method.check(evidence := Evidence(labels, seed=trial["seed"]))
        for number, fold in enumerate(method.unseen(evidence), start=1):
            objective = Objective.only(~fold)
            training = Stage("train", like | {"recipe": recipe.model_dump(), "objective": objective.fingerprint()})
            if not study.store.has(infer := infer_stage(training, "train")):
                say(
                    f"Training judge {number} of {method.folds} here, for {recipe.steps(objective.epoch_rows):,} steps."
                    + f" `--method {trial['method']}` would use stored models instead." * (number == 1 and not own)
                )
                _train_judge(study, training, objective, labels)
            infers.append(infer)
            unseen.append(fold)
    seeds = f", on each of {len(trials)} seeds" if own and trials[1:] else ""
    return Judges(f"{method.folds} cross-fitted models{seeds}", infers, np.array(unseen))


def _train_judge(study: Study, training: Stage, objective: Objective, labels: np.ndarray) -> None:
    from orchestrator.shipping.weights import pretrained_of
    from orchestrator.stages.prepare import read_tokens
    from orchestrator.stages.train import run_infer
    from trainers.loop import train
    from trainers.model import build_classifier
    from trainers.world import World

    spec, prepare = training.spec, study.stage(training.spec["prepare"], "prepare")
    model = build_classifier(pretrained_of(study), spec["classes"], spec["seed"])
    world = World.alone(study.results["sweep"]["resources"].get("accumulation_steps", 1))
    tokens = read_tokens(study.store, prepare, "train")
    for _ in train(model, tokens, labels, objective, Recipe(**spec["recipe"]), spec["seed"], world):
        pass
    run_infer(model, infer_stage(training, "train"), training, labels, study.store, prepare, world)


def _training_rows_embedded(study: Study, trial: TrialRecord, labels: np.ndarray, say: Say) -> Stage:
    if key := trial["stages"]["embeddings"]:
        return study.stage(key, "infer")

    from orchestrator.shipping.weights import trained_model
    from orchestrator.stages.train import run_infer
    from trainers.world import World

    training = study.encoder_training(trial)
    if not study.store.has(infer := infer_stage(training, "train")):
        model, prepare = (
            trained_model(study, trial, training, None, say),
            study.stage(training.spec["prepare"], "prepare"),
        )
        run_infer(model, infer, training, labels, study.store, prepare, World.alone())
    return infer
