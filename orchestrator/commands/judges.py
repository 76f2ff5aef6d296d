"""The models whose opinion of the training rows an audit asks. Those that the store lacks are made in this process."""

from typing import Any, NamedTuple

import numpy as np

from orchestrator.commands.weights import context_of, encoder_training, training_again
from orchestrator.execution.here import compute_here
from orchestrator.results.records import TrialRecord
from orchestrator.results.study import Say, Study
from orchestrator.stages.base import Stage
from orchestrator.stages.infer import Infer, infer_id
from orchestrator.stages.train import FirstTraining, TrainedModel, Training
from orchestrator.store.stages import StageId
from trainers.methods import METHODS
from trainers.methods.base import Evidence, Judge, Method
from trainers.methods.jtt_denoised import JTTDenoised
from trainers.training.recipe import Recipe


class Judges(NamedTuple):
    description: str
    infers: list[StageId]  # of the training rows
    unseen: np.ndarray | None = None  # (judges, rows), where they were cross-fitted


def own_judges(study: Study, trial: TrialRecord) -> list[Judge]:
    """The judges that the trial's method declares. Most methods have none."""
    if (kind := _judging_method(study, trial)) is None:
        return []
    method = kind.from_keyed({key: value for key, value in trial.settings.items() if key in kind.model_fields})
    return method.judges(_evidence(study, trial), _recipe(trial))


def has_judges(study: Study, trial: TrialRecord) -> bool:
    """Whether its method is one that trains judges, under any of its settings."""
    return _judging_method(study, trial) is not None


def _judging_method(study: Study, trial: TrialRecord) -> type[Method] | None:
    kind = METHODS.get(study.results.methods[trial.method].method)
    return kind if kind and kind.overrides("judges") else None


def own_models(study: Study, trials: list[TrialRecord], say: Say) -> Judges:
    """A method's first models or, if it has none, its final ones."""
    kind = "first" if trials[0].stages.embeddings else "final"
    description = f"{trials[0].entry}'s {kind} model" + (f"s, over {len(trials)} seeds" if trials[1:] else "")
    return Judges(description, [_training_rows_embedded(study, trial, say) for trial in trials])


def cross_fitted(study: Study, trials: list[TrialRecord], say: Say) -> Judges:
    """The trials' own judges or else, for the first seed, those that `jtt_denoised` would have with their recipe."""
    own, infers, unseen = bool(own_judges(study, trials[0])), [], []
    for trial in trials if own else trials[:1]:
        judges = own_judges(study, trial) if own else JTTDenoised().judges(_evidence(study, trial), _recipe(trial))
        like = _plain_spec(study, trial)
        for number, judge in enumerate(judges, start=1):
            spec = like | {"recipe": judge.recipe.keyed(), "objective": judge.objective.fingerprint()}
            if not study.store.has(infer := infer_id(StageId(Training.kind, spec), "train")):
                prepare, labels = study.stage(like["prepare"], "prepare"), study.training_labels(trial)
                steps = judge.recipe.steps(judge.objective.epoch_rows)
                message = f"Training judge {number} of {len(judges)} here, for {steps:,} steps."
                message += f" `--method {trial.method}` would use stored models instead." * (number == 1 and not own)
                _embed(
                    study,
                    trial,
                    FirstTraining(spec=spec, prepare=prepare, labels=labels, objective=judge.objective),
                    message,
                    say,
                )
            infers.append(infer)
            unseen.append(judge.unseen)
    seeds = f", on each of {len(trials)} seeds" if own and trials[1:] else ""
    return Judges(f"{len(judges)} cross-fitted models{seeds}", infers, np.array(unseen))


def _plain_spec(study: Study, trial: TrialRecord) -> dict[str, Any]:
    """What a judge has in common with the trial's training. Of an untouched export, it takes no head file."""
    spec, own = study.encoder_training(trial).spec, ["loss", "threshold"]
    if spec["recipe"] is None and "head_file" in spec:
        own += ["head_file", "head_rows"]
    return {key: value for key, value in spec.items() if key not in own} | {"seed": trial.seed}


def _training_rows_embedded(study: Study, trial: TrialRecord, say: Say) -> StageId:
    if key := trial.stages.embeddings:
        infer = study.store.find("infer", key) or study.stage(key, "infer")
        if not study.store.has(infer):
            spec, labels = study.stage(infer.spec["train"], "train").spec, study.training_labels(trial)
            first = FirstTraining(spec=spec, prepare=study.stage(spec["prepare"], "prepare"), labels=labels)
            _embed(study, trial, first, training_again(study, TrainedModel(first)), say)
    elif not study.store.has(infer := infer_id(study.encoder_training(trial), "train")):
        training = encoder_training(study, trial)
        study.stage(training.prepare.key, "prepare")
        _embed(study, trial, training, training_again(study, TrainedModel(training)), say)
    return infer


def _embed(study: Study, trial: TrialRecord, training: Training, message: str, say: Say) -> None:
    """Computes the training rows' infer stage. `message` is said if the model must be trained first."""

    def announce(stage: Stage) -> None:
        if stage.key == training.key:
            say(message)

    compute_here([training, Infer.of(training, "train", len(training.labels))], context_of(study, trial), announce)


def _evidence(study: Study, trial: TrialRecord) -> Evidence:
    return Evidence(study.training_labels(trial), seed=trial.seed)


def _recipe(trial: TrialRecord) -> Recipe:
    own = {key.removeprefix("train."): value for key, value in trial.settings.items() if key.startswith("train.")}
    return Recipe.from_keyed(own)
