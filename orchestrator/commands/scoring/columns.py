"""A model's answers from columns of the file: its classes, and its scores."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from orchestrator.commands.scoring.matching import OTHER, Matching, Side
from orchestrator.commands.scoring.models import Answers
from orchestrator.report.spreadsheet import inert
from trainers.data.formats.table import Table
from trainers.data.quantities import CellError, read_numbers
from trainers.data.spelling import fold
from trainers.errors import InputError, listed
from trainers.metrics.names import METRICS

ROUNDING = 1e-6  # by which a probability may pass 0 or 1
STRAY_SHARE = 0.05  # if fewer scores than this are outside 0 to 1, they are faults, and not another scale
AUCS = tuple(name for name, metric in METRICS.items() if metric.needs_scores and name != "ece")


@dataclass(frozen=True)
class Predicted:
    """A model's answers, in the classes that are scored."""

    name: str
    ids: np.ndarray  # (rows,)
    probabilities: np.ndarray | None  # (rows, classes)
    undefined: dict[str, str] = field(default_factory=dict)  # the metrics that the probabilities cannot give, and why
    threshold: float | None = None


@dataclass(frozen=True)
class Columns:
    """The columns that hold one model's answers."""

    predictions: str
    score: str | None = None
    score_flag: str = "--score"
    probabilities: dict[str, str] = field(default_factory=dict)  # by class

    @property
    def names(self) -> list[str]:
        return [self.predictions, *filter(None, [self.score]), *self.probabilities.values()]

    def with_probabilities(self, header: Sequence[str]) -> "Columns":
        """Adds the columns `p_CLASS` that `predict` and a sweep write beside `prediction`."""
        prefix = f"{fold(self.predictions).removesuffix('prediction')}p_"
        found = {name.strip()[len(prefix) :]: name for name in header if fold(name).startswith(prefix)}
        return replace(self, probabilities=found) if self.may_have_probabilities and len(found) > 1 else self

    @property
    def may_have_probabilities(self) -> bool:
        return not self.score and fold(self.predictions).replace("input_", "") == "prediction"


def unmarked(cell: str) -> str:
    """A cell without the apostrophe that `predict` puts before text that starts like a formula."""
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell


def read_answers(table: Table, columns: Columns, labels: list[str], notes: list[str]) -> tuple[Side, Answers]:
    name, cells = f"column {columns.predictions!r}", table.columns[columns.predictions]
    firsts = dict(zip(reversed(cells), range(len(cells) - 1, -1, -1), strict=True))
    keys = {cell: fold(unmarked(cell)) for cell in sorted(firsts, key=firsts.__getitem__)}
    spelled = {key: cell for cell, key in reversed(keys.items())}
    unknown = sorted(spelled.keys() - {"", *map(fold, labels)})
    if len(unknown) > 2 and all(map(_is_fraction, unknown[:100])):
        raise InputError(
            f"{table.origin}: {name} holds scores, such as {unknown[-1][:60]}, and not classes. "
            "Add a column of the predicted classes, and name this one with --score."
        )
    if (probabilities := _all_probabilities(table, columns, set(spelled), notes)) is not None:
        side = Side(name, list(columns.probabilities), complete=True)
        places = {fold(each): i for i, each in enumerate(side.classes)}
    else:
        own = [spelled[key] for key in dict.fromkeys(keys.values())]
        side = Side(name, [unmarked(cell).strip() for cell in own], False, places=[table.place(firsts[c]) for c in own])
        places = {keys[cell]: i for i, cell in enumerate(own)}
    ids = {cell: places[key] for cell, key in keys.items()}
    return side, Answers(np.array([ids[cell] for cell in cells]), probabilities)


def _is_fraction(cell: str) -> bool:
    with contextlib.suppress(ValueError):
        return not float(cell.replace(",", ".")).is_integer() or cell in ("0", "1")
    return False


def _all_probabilities(table: Table, columns: Columns, predicted: set[str], notes: list[str]) -> np.ndarray | None:
    """The `p_CLASS` columns as one array, if they are one model's probabilities."""
    if not columns.probabilities:
        return None
    with contextlib.suppress(InputError):
        array = np.column_stack([_numbers(table, name) for name in columns.probabilities.values()])
        covered = predicted <= set(map(fold, columns.probabilities))
        if covered and array.min() >= 0 and np.allclose(array.sum(axis=1), 1, atol=0.02):
            return array
    notes.append(
        f"The columns {listed(list(columns.probabilities.values()))} are left out, since they do not give each "
        f"predicted class a probability, or do not add up to 1. {columns.score_flag} names one."
    )
    return None


def _numbers(table: Table, column: str) -> np.ndarray:
    cells = table.columns[column]
    try:
        numbers = np.array(list(map(float, cells)))
    except ValueError:  # decimal commas, per cent signs, or a fault
        try:
            values = read_numbers(cells, None)
        except CellError as error:
            raise InputError(
                f"{table.place(cells.index(error.cell))}: the score {error.cell[:60]!r} in {column!r} is not a "
                "number, or is not written like the others. Write it as 0.75."
            ) from error
        numbers = np.array([values.get(cell, np.nan) / (100 if cell.rstrip().endswith("%") else 1) for cell in cells])
    if (blank := ~np.isfinite(numbers)).any():
        row = int(blank.argmax())
        raise InputError(
            f"{table.place(row)}: {column!r} is {cells[row][:60]!r}, and not a score. "
            f"Fill in or remove such rows ({blank.sum():,} in all)."
        )
    return numbers


def with_scores(
    predicted: Predicted, table: Table, columns: Columns, matching: Matching, score_of: str | None, notes: list[str]
) -> Predicted:
    """Adds the probabilities that one column gives: of the positive class or, if `score_of` says so, the predicted."""
    assert columns.score
    said, scores = f"{columns.score_flag} {columns.score!r}", _numbers(table, columns.score)
    count, positive = max(2, sum(name != OTHER for name in matching.classes)), matching.positive
    if positive is None and score_of != "predicted":
        raise InputError(
            f"{said} is the probability of one class, and there is no default among {listed(matching.classes)}. "
            "Name it with --positive. If it is that of each row's predicted class, pass --score-of predicted."
        )
    undefined: dict[str, str] = {}
    if (outside := (scores < -ROUNDING) | (scores > 1 + ROUNDING)).any():
        row = int(outside.argmax())
        cause = f"{table.place(row)}: {columns.score!r} is {table.columns[columns.score][row][:60].strip()}"
        if outside.mean() < STRAY_SHARE or score_of == "predicted":
            raise InputError(f"{cause}, and a probability is from 0 to 1. Fix such rows ({outside.sum():,} in all).")
        undefined["ece"] = f"the scores are not probabilities ({cause})"
        notes.append(f"{cause}, so these scores are not probabilities. Only their order is used, for the AUCs.")
        ranks = np.unique(scores, return_inverse=True)[1]
        scores = ranks / max(ranks.max(), 1)
    scores = scores.clip(0, 1)

    if score_of == "predicted":
        owners = predicted.ids
        if (predicted.ids >= count).any():
            raise InputError(f"{said} cannot be of the predicted class where that is blank or unknown. Remove it.")
        if count > 2:
            undefined |= dict.fromkeys(AUCS, f"{columns.score!r} has only the predicted class's probability")
    else:
        assert positive is not None
        owners = np.full(len(scores), positive)
        if score_of is None:
            _check_meaning(scores, predicted.ids == positive, said, matching.classes[:count], positive, not undefined)
        if count > 2:
            reason = f"{columns.score!r} has the probability of only one of the {count} classes"
            undefined = dict.fromkeys(("auc", "ece"), reason) | undefined
    # The other classes share the rest equally. What would depend on that is in `undefined`.
    probabilities = np.zeros((len(scores), len(matching.classes)))
    probabilities[:, :count] = ((1 - scores) / (count - 1))[:, None]
    probabilities[np.arange(len(scores)), owners] = scores
    return replace(predicted, probabilities=probabilities, undefined=undefined)


def _check_meaning(
    scores: np.ndarray, flagged: np.ndarray, said: str, classes: list[str], positive: int, are_probabilities: bool
) -> None:
    """Refuses scores that plainly go with the predictions in another way than the positive class's would."""
    if flagged.all() or not flagged.any():
        return
    ours, others, name = scores[flagged], scores[~flagged], classes[positive]
    anyway = f"If it is the probability of {name!r} all the same, pass --score-of positive."
    if np.quantile(ours, 0.95) < np.quantile(others, 0.05):
        other = repr(classes[1 - positive]) if len(classes) == 2 else "that class"
        raise InputError(
            f"{said} is low where the prediction is the positive class, {name!r}, and high elsewhere, so it seems to "
            f"be the score of another class. Name {other} with --positive, or give the score of {name!r}. {anyway}"
        )
    if are_probabilities and scores.min() >= 1 / len(classes) - ROUNDING and others.max() > max(ours.min(), 0.5):
        raise InputError(
            f"{said} is at least {scores.min():.2f} in every row, also where the prediction is not the positive class, "
            f"{name!r}. If it is the confidence in the predicted class, pass --score-of predicted. {anyway}"
        )
