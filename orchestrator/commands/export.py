"""Writes a trial's model as a folder, and checks that folder against the predictions that were reported."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, logit

from orchestrator.commands.weights import pretrained_of, trial_model
from orchestrator.report.budget import method_budget
from orchestrator.report.methods import summary
from orchestrator.report.pages import render
from orchestrator.results.metric_records import Metrics
from orchestrator.results.records import TrialRecord
from orchestrator.results.study import Say, Study
from trainers.data.searched import SEARCHED_TEST
from trainers.errors import InputError, TrainingError
from trainers.metrics.accuracy import measure
from trainers.metrics.decision import Threshold, decide
from trainers.models.building import load_tokenizer
from trainers.models.classifiers import NORM_EPS, Classifier
from trainers.models.exported import DESCRIPTION, HEAD, Description, save_model
from trainers.models.families import sees_padding
from trainers.training.inference import CLOSE_CALL
from trainers.training.predictor import Predictor

LEAST_REPRODUCED = 0.98  # rounding alone changes far fewer predictions


def describe(study: Study, trial: TrialRecord) -> Description:
    """How the trial's model reads a text and decides on its class, and the columns that it was trained with."""
    results = study.results
    data, model = results.settings.data, results.model_of(trial)
    return Description(
        results.classes,
        data.text,
        model.head,
        model.max_length,
        data.normalize,
        label=data.label,
        groups=results.sweep["data"]["groups"],
        binarize=data.binarize,
        cluster=results.cluster_column,
        positive=results.positive,
        threshold=trial.test.threshold,
    )


class Checked(NamedTuple):
    metrics: Metrics  # of the folder's own test predictions
    rows: int
    differing: int  # from the reported predictions


def export(study: Study, trial: TrialRecord, folder: Path, say: Say) -> Checked:
    settings, about = study.results.model_of(trial), describe(study, trial)
    reported = study.test_predictions(trial)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"--output {folder}: the folder is not empty. Remove it, or name another.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-")
    except OSError as error:
        raise InputError(f"--output {folder}: {error.strerror}.") from error

    with scratch:
        (partial := Path(scratch.name, "model")).mkdir()
        loaded = trial_model(study, trial, say)
        about = save_model(partial, loaded.classifier, load_tokenizer(pretrained_of(study, trial)), about)
        probabilities = Predictor(partial).probabilities(study.test.texts, normalized=True)
        predicted = about.decide(probabilities)
        metrics = Metrics(**measure(predicted, study.test.truth))
        checked = Checked(metrics, len(predicted), int((predicted != reported).sum()))
        share = reproduced(probabilities, reported, loaded.classifier.last_layer, about.rule)
        if share < LEAST_REPRODUCED and not loaded.retrained:
            raise TrainingError(
                f"The stored model reproduces only {share:.1%} of the reported test predictions, so it may be damaged, "
                f"and nothing was exported. Delete {loaded.weights} and export again, which trains it anew."
            )
        base = None if Path(settings.name).is_absolute() else settings.name
        card = render(
            "model_card.md",
            results=study.results,
            trial=trial,
            about=about,
            checked=checked,
            base=base,
            description_name=DESCRIPTION,
            head_section=head_section(about, loaded.classifier) if about.has_head_file else None,
            tune=loaded.classifier.tune,
            untouched=study.results.is_untouched(trial.method),
            searched=[each for each in study.results.warnings if each.startswith(SEARCHED_TEST)],
            summary=summary(study.results, trial.method),
            budget=method_budget(study.results, trial.method),
        )
        (partial / "README.md").write_text(card, "utf-8")
        for weights in partial.rglob("*.safetensors"):  # written for their owner alone, which a server could not read
            shutil.copymode(partial / "README.md", weights)
        folder.mkdir(exist_ok=True)
        for each in partial.iterdir():
            each.rename(folder / each.name)
    return checked


def head_section(about: Description, model: Classifier) -> str:
    """The model card's part on a head that is in a file of its own, with the code that loads it."""
    return render(
        "model_card_head.md",
        about=about,
        description_name=DESCRIPTION,
        head_name=HEAD,
        norm_eps=NORM_EPS,
        sees_padding=sees_padding(model.network.config.to_dict()),
    )


def reproduced(
    probabilities: np.ndarray, reported: np.ndarray, last_layer: torch.nn.Linear, threshold: Threshold | None = None
) -> float:
    """The share of the reported classes that the model predicts, or misses by less than its last layer rounds.

    On a feature that barely varies, DFR fits a huge weight and a bias that cancels it, which leaves coarse logits in
    fp32. A damaged number makes only one of the two huge, and so excuses nothing.
    The logits of a training in bf16 are exact only near a tie of two classes, and so not near a threshold.
    """
    bias = 0.0 if last_layer.bias is None else last_layer.bias.abs().max().item()
    cancelled = min(last_layer.weight.abs().sum(dim=1).max().item(), bias)
    rounding = 2 * float(np.finfo(np.float32).eps) * cancelled
    if threshold:
        moves = np.array([-1, 1]) * (rounding + CLOSE_CALL)
        nearby = [threshold._replace(value=value) for value in expit(logit(min(threshold.value, 1)) + moves)]
        return float(np.any([decide(probabilities, each) == reported for each in (threshold, *nearby)], axis=0).mean())
    close = probabilities[np.arange(len(reported)), reported] > probabilities.max(axis=1) * np.exp(-rounding)
    return float((close | (probabilities.argmax(axis=1) == reported)).mean())
