"""What one or two models say of a file's rows, in the file's own classes."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from orchestrator.commands.scoring.columns import Columns, Predicted, read_answers, with_scores
from orchestrator.commands.scoring.matching import Matching, Side, match_labels
from orchestrator.commands.scoring.models import Answers, Model, find_model
from orchestrator.commands.scoring.options import Answering
from orchestrator.commands.scoring.progress import Status
from orchestrator.commands.scoring.rows import Rows, training_columns
from orchestrator.commands.scoring.source import Source
from trainers.data.formats.table import Wanted
from trainers.errors import InputError

if TYPE_CHECKING:
    from trainers.training.predictor import Scorer


@dataclass(frozen=True)
class Matched:
    """Rows whose labels are matched with the classes of each model, or column of predictions. No model has run yet."""

    rows: Rows
    sources: list[Model | Columns]
    sides: list[Side]
    matching: Matching
    in_columns: dict[int, Answers]  # by position in `sources`, as are the scorers
    scorers: dict[int, "Scorer"] = field(default_factory=dict)  # which `predict` loads

    @classmethod
    def of(cls, rows: Rows, sources: Sequence[Model | Columns], given: Answering, notes: list[str]) -> Self:
        mapped = [name for _, name in given.pairs]
        own = [each.for_labels(rows.labels, mapped) if isinstance(each, Model) else each for each in sources]
        read = {i: read_answers(rows.table, c, rows.labels, notes) for i, c in enumerate(own) if isinstance(c, Columns)}
        sides = [_side(each) if isinstance(each, Model) else read[i][0] for i, each in enumerate(own)]
        matching = match_labels(rows.labels, sides, given.map, given.positive, given.unknown_is_wrong, notes)
        return cls(rows, own, sides, matching, {i: answers for i, (_, answers) in read.items()})

    @property
    def labels(self) -> np.ndarray:
        """Each row's class, as a position in `matching.classes`."""
        return np.asarray(self.matching.of_labels[self.rows.ids])

    def predict(self, given: Answering, status: Status, notes: list[str]) -> list[Predicted]:
        """Each source's answers. Every model is loaded before any runs."""
        table = self.rows.table
        predicted = {i: self._in_classes(i, answers) for i, answers in self.in_columns.items()}
        for i, each in enumerate(self.sources):
            if isinstance(each, Columns) and each.score:
                predicted[i] = with_scores(predicted[i], table, each, self.matching, given.score_of, notes)
        models = {i: each for i, each in enumerate(self.sources) if isinstance(each, Model)}
        for i, model in models.items():
            status.doing(f"Loading {model.name}")
            self.scorers[i] = model.load()
        for i, model in models.items():
            status.doing(f"Scoring {len(table):,} rows with {model.name}", is_slow=True)
            notes += model.notes
            texts = [table.columns[name] for name in self.rows.settings.text]
            predicted[i] = self.answer(i, texts, status.advance, notes)
        return [predicted[i] for i in sorted(predicted)]

    def answer(self, i: int, texts: list[list[str]], progress: Callable[[float], None], notes: list[str]) -> Predicted:
        """What a model that `predict` has loaded says of any texts."""
        model, scorer = self.sources[i], self.scorers[i]
        assert isinstance(model, Model)
        answers = model.answer(scorer, texts, progress, notes)
        return replace(self._in_classes(i, answers), threshold=scorer.description.threshold)

    def _in_classes(self, i: int, answers: Answers) -> Predicted:
        merged, probabilities = self.matching.of_sides[i], answers.probabilities
        summed = None if probabilities is None else probabilities @ np.eye(len(self.matching.classes))[merged]
        return Predicted(self.sides[i].name, merged[answers.ids], summed)


def check_flags(given: Answering) -> None:
    """Refuses a flag that would have no effect."""
    for flag, needed in {
        "score": "predictions",
        "against_score": "against",
        **dict.fromkeys(("method", "seed", "max_length"), "model"),
    }.items():
        if getattr(given, flag) is not None and getattr(given, needed) is None:
            raise InputError(f"--{flag.replace('_', '-')} has no effect without --{needed}. Remove it.")
    if given.score_of not in (None, "positive", "predicted") or (
        given.score_of and not (given.score or given.against_score)
    ):
        raise InputError("--score-of is positive or predicted, and says what --score and --against-score hold.")
    if given.max_length is not None and given.max_length < 8:
        raise InputError("--max-length must be at least 8 tokens.")


def answer_sources(source: Source, given: Answering, status: Status) -> tuple[list[Model | Columns], list[str]]:
    """Where each model's answers come from; and the file's header, where that or a default depends on it."""
    reading, header = source.reading, list[str]()
    known = [name for name in (reading.label, given.predictions, *reading.text) if name]
    first: Model | Columns
    if given.model is None:
        first = Columns(str(given.predictions), given.score)
        if first.may_have_probabilities or given.against:
            header = source.header(known, list(filter(None, [given.against])))
    else:
        first = find_model(given.model, "--model", status.say, given.method, given.seed, given.max_length)
        known = known or (first.training.text if first.training else ["text"])
        header = source.header(known, [*training_columns(first.training), *filter(None, [given.against])])
    found: list[Model | Columns] = [first]
    if given.against is not None:
        found.append(_against(given.against, given.against_score, header, status))
    return [each.with_probabilities(header) if isinstance(each, Columns) else each for each in found], header


def _against(name: str, score: str | None, header: list[str], status: Status) -> Model | Columns:
    """A column comes before a folder of the same name, and a misspelled one is not looked for on the Hub."""
    if score or Wanted([name]).find(header):
        return Columns(name, score, "--against-score")
    if "/" not in name and not Path(name).exists() and difflib.get_close_matches(name, header, cutoff=0.75):
        return Columns(name)  # which the reader then finds to be missing
    try:
        return find_model(name, "--against", status.say)
    except InputError as error:
        raise InputError(f"{error} Nor is it a column of the file.") if "/" not in name else error from error


def _side(model: Model) -> Side:
    return Side(model.name, model.classes, True, model.positive, model.yes_or_no)
