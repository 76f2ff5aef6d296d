"""Writes a trial's model as a folder, and checks that folder against the predictions that were reported."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.report.pages import render
from orchestrator.shipping.weights import pretrained_of, trial_model
from orchestrator.study import Say, Study, TrialRecord
from trainers.errors import InputError
from trainers.exported import Description, Predictor, save_model
from trainers.metrics import measure
from trainers.model import load_tokenizer


class Checked(NamedTuple):
    metrics: dict[str, Any]  # of the folder's own test predictions
    rows: int
    differing: int  # from the reported predictions


def export(study: Study, trial: TrialRecord, folder: Path, say: Say) -> Checked:
    data, settings = study.results["sweep"]["data"], study.results["sweep"]["model"]
    about = Description(
        study.results["classes"], data["text"], settings["head"], settings["max_length"], data["normalize"]
    )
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
        save_model(partial, trial_model(study, trial, say), load_tokenizer(pretrained_of(study)), about)
        predicted = Predictor(partial).probabilities(study.test.texts, normalized=True).argmax(axis=1)
        checked = Checked(measure(predicted, study.test.gold), len(predicted), int((predicted != reported).sum()))
        base = None if Path(settings["name"]).is_absolute() else settings["name"]
        card = render("model_card.md", results=study.results, trial=trial, about=about, checked=checked, base=base)
        (partial / "README.md").write_text(card, "utf-8")
        for weights in partial.rglob("*.safetensors"):  # written for their owner alone, which a server could not read
            shutil.copymode(partial / "README.md", weights)
        folder.mkdir(exist_ok=True)
        for each in partial.iterdir():
            each.rename(folder / each.name)
    return checked
