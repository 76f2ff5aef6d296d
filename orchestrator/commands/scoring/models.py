"""Finds the model that a name stands for: an export, a run, or any Hugging Face classifier."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from orchestrator.results.files import RESULTS_NAME
from orchestrator.results.records import TrialRecord
from orchestrator.results.study import Say, Study, describe_trial
from trainers.data.spelling import fold
from trainers.errors import InputError, first_line, listed
from trainers.models.exported import DESCRIPTION, HEAD, Description, read_description
from trainers.models.fine_tuned import USUAL_LENGTH, FineTuned
from trainers.models.pretrained import ModelSettings, Pretrained, locate

if TYPE_CHECKING:
    from trainers.training.predictor import Scorer

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


class Answers(NamedTuple):
    """What a model says of each row, in its own classes."""

    ids: np.ndarray  # (rows,)
    probabilities: np.ndarray | None  # (rows, classes)


@dataclass(frozen=True)
class Model:
    """A model whose classes are known, and whose weights are not yet loaded."""

    name: str
    classes: list[str]
    load: Callable[[], "Scorer"]
    training: Description | None = None  # of an export or a run
    positive: str | None = None
    yes_or_no: bool = False  # whether `classes` are outputs that each answer a question of their own
    output: int | None = None  # the one of those that is read
    notes: list[str] = field(default_factory=list)
    run: tuple[Study, TrialRecord] | None = None  # where it is a run's

    def for_labels(self, labels: Collection[str], mapped: Collection[str]) -> "Model":
        """A model with yes-or-no outputs as one of two classes, by the output that a label or --map names."""
        if not self.yes_or_no:
            return self
        folded = set(map(fold, labels))
        named = [i for i, name in enumerate(self.classes) if fold(name) in set(map(fold, mapped))]
        named = named or [i for i, name in enumerate(self.classes) if fold(name) in folded or len(self.classes) == 1]
        if len(named) != 1 or len(labels) > 2:
            raise InputError(
                f"{self.name} answers yes or no to each of {listed(self.classes)}, and the file's labels are "
                f"{listed(list(labels))}. It can be scored on two labels, by one output. Name the label that means "
                "yes, and that output: --map FILE_LABEL=OUTPUT."
            )
        name = self.classes[named[0]]
        note = f"{self.name} is read as saying {name!r} where the sigmoid of that output is above 0.5."
        return replace(self, classes=[f"not {name}", name], positive=name, output=named[0], notes=[*self.notes, note])

    def answer(
        self, scorer: "Scorer", texts: list[list[str]], progress: Callable[[float], None], notes: list[str]
    ) -> Answers:
        about = scorer.description
        try:
            logits = scorer.logits(texts, progress=progress)
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            raise InputError(
                f"{self.name} fails on these texts, at up to {about.max_length:,} tokens: {first_line(error)}"
            ) from error
        if not np.isfinite(logits).all():
            raise InputError(f"{self.name} gives outputs that are not numbers. Its weights may be damaged.")
        if scorer.cut:
            notes.append(
                f"{scorer.cut:,} of {len(logits):,} texts were cut to the {about.max_length:,} tokens that "
                f"{self.name} reads."
            )
        if self.output is None:
            probabilities = softmax(logits, axis=1)
            return Answers(about.decide(probabilities), probabilities)
        probabilities = expit(logits[:, [self.output]] * [-1, 1])
        return Answers(probabilities.argmax(axis=1), probabilities)


def find_model(
    name: str, flag: str, say: Say, method: str | None = None, seed: int | None = None, max_length: int | None = None
) -> Model:
    """`flag` is what errors name. `method` and `seed` choose among a run's models."""
    path = Path(name).expanduser()
    is_run = "://" in name or ((path / RESULTS_NAME).is_file() and not (path / "config.json").is_file())
    if not is_run and (method is not None or seed is not None):
        raise InputError(f"--method and --seed choose among the models of a run, ROOT/NAME, and {name} is not one.")
    if not is_run and not (path / DESCRIPTION).is_file():
        return _fine_tuned(name, flag, max_length)
    if max_length is not None:
        raise InputError(f"--max-length: {name} reads as many tokens as it was trained with. Remove the flag.")
    return _run(name, method, seed, say) if is_run else _export(name, path)


def _export(name: str, folder: Path) -> Model:
    def load() -> "Scorer":
        from trainers.training.predictor import Predictor

        return Predictor(folder)

    about = read_description(folder)
    return Model(name, about.classes, load, about, about.positive)


def run_scorer(study: Study, trial: TrialRecord, say: Say) -> "Scorer":
    """`say` is told before a model whose weights are gone is trained again."""
    from orchestrator.commands.export import describe
    from orchestrator.commands.weights import pretrained_of, trial_model
    from trainers.models.building import load_tokenizer
    from trainers.training.predictor import Scorer

    classifier = trial_model(study, trial, say).classifier
    return Scorer(classifier, load_tokenizer(pretrained_of(study, trial)), describe(study, trial))


def _run(name: str, method: str | None, seed: int | None, say: Say) -> Model:
    study = Study.at(name)
    trial = study.model(method, seed)

    from orchestrator.commands.export import describe

    load = partial(run_scorer, study, trial, say)
    about, shown = describe(study, trial), f"{name.partition('?')[0]} ({describe_trial(trial)})"
    notes = list(filter(None, [study.caveat]))
    return Model(shown, about.classes, load, about, about.positive, notes=notes, run=(study, trial))


def locate_named(name: str, flag: str, advice: str, marks: str = "config.json") -> Pretrained:
    """The files of a Hugging Face model, in a folder or on the Hub. `marks` are the files that a folder could have."""
    path = Path(name).expanduser()
    on_hub = _HUB_ID.fullmatch(name) and not Path(name.split("/")[0]).exists()
    if not name or (not on_hub and not (path / "config.json").is_file()):
        raise InputError(f"{flag}: {name} {f'has no {marks}' if path.is_dir() else 'is not a folder'}. {advice}")
    with _named_by(flag):
        return locate(ModelSettings(name=name if on_hub else str(path.resolve())))


@contextmanager
def _named_by(flag: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{flag}: {str(error).removeprefix('model.name: ')}") from error


def _fine_tuned(name: str, flag: str, max_length: int | None) -> Model:
    advice = "Give an export, a run (ROOT/NAME), or a Hugging Face classifier."
    files = locate_named(name, flag, advice, f"{DESCRIPTION}, {RESULTS_NAME} or config.json")
    with _named_by(flag):
        if files.exported_pooling or (files.has_head_file and files.head_size):
            raise InputError(
                f"{name} is part of an export whose head is in {HEAD}. Give a folder that has all the export's files."
            )
        found = FineTuned(files, name)

    def load() -> "Scorer":
        from trainers.training.predictor import Scorer

        model, tokenizer, limit = found.load()
        if max_length and limit and max_length > limit:
            raise InputError(f"--max-length: {name} takes at most {limit:,} tokens.")
        length = max_length or limit or USUAL_LENGTH
        return Scorer(model, tokenizer, Description(found.outputs, [], "stock", length, "none"))

    return Model(name, found.outputs, load, yes_or_no=found.yes_or_no)
