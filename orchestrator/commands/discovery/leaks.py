"""Recognises the columns that are made from the label or from a model's answers. A slice of one would say nothing."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from orchestrator.commands.discovery.column import Column
from trainers.data.spelling import fold

NEARLY_ALL = 0.95  # of the errors of a blind guess, which a column must avoid to give something away
AGREEMENT = 0.5  # Cohen's kappa, from which a column of 0 and 1 is taken for answers
TELLING = 0.75  # the AUC from which a column of fractions is taken for a model's scores
SAMPLE = 20_000  # rows that a cut is fitted on

VERDICT = "it says whether a model is right"
ANSWERS = "it seems to hold another model's predictions, or other labels"

_ANSWER = re.compile(r"\b(pred\w*|hat|guess\w*|answer|output|model|baseline|gold|truth|label\w*|annot\w*|rater\w*)\b")
_VERDICT = re.compile(r"\b((in)?correct\w*|right|wrong|errors?|err|mistakes?|misclass\w*|hit|miss|ok|(mis)?match\w*)\b")
_MODEL_SCORE = re.compile(r"^p \w|\b(probs?|probas?|probabilit\w+|logits?|logprobs?|conf|confidence|entropy|softmax)\b")
_ANY_SCORE = re.compile(r"\b(scores?|loss|margin|uncertainty|pred\w*)\b")
_VERDICTS = {"correct", "incorrect", "right", "wrong", "error", "tp", "fp", "tn", "fn"}
_YES, _NO = {"1", "true", "yes", "y", "t"}, {"0", "false", "no", "n", "f", ""}
_PLAIN = re.compile(r"-?\d+|true|false|yes|no|\w")  # as classes are named, and as much else is too


@dataclass(frozen=True)
class Outcomes:
    """The labels of the searched rows, and the model's answers."""

    classes: list[str]
    labels: np.ndarray
    predictions: np.ndarray

    @cached_property
    def right(self) -> np.ndarray:
        return np.asarray(self.labels == self.predictions).astype(np.int64)

    def class_ids(self, column: Column) -> np.ndarray:
        """The class that each row's value names, or -1."""
        places = {fold(name): i for i, name in enumerate(self.classes)}
        return np.take([places.get(value, -1) for value in column.values], column.ids)


def category_leak(column: Column, outcomes: Outcomes) -> str | None:
    """Why a column of few values is no fair description of a slice, if it is not."""
    ids, known = column.ids, set(column.values) - {""}
    is_flag = known <= _YES | _NO
    if len(known) > 1 and known <= _VERDICTS:
        return VERDICT
    if is_flag and (_decided(outcomes.right, ids) >= NEARLY_ALL or _is_verdict(column, outcomes)):
        return VERDICT
    if _decided(outcomes.labels, ids) >= NEARLY_ALL:
        return "it gives the label away"
    if _decided(ids, outcomes.labels) >= NEARLY_ALL:
        return "it follows from the label"
    if _holds_answers(column, outcomes):
        return ANSWERS
    if _decided(outcomes.predictions, ids) > 0.995:
        return "it gives the model's predictions away"
    return None


def is_verdict_on(answers: np.ndarray, column: Column, outcomes: Outcomes) -> bool:
    """Whether a yes-or-no column says where the class ids `answers` are right."""
    right = (answers == outcomes.labels).astype(np.int64)
    return set(column.values) <= _YES | _NO and _decided(right, column.ids) >= NEARLY_ALL


def number_leak(column: Column, numbers: np.ndarray, outcomes: Outcomes) -> str | None:
    """The same for a column of many numbers, which are NaN where it is blank."""
    words, score = column.words, "it looks like a model's score"
    rows = np.flatnonzero(np.isfinite(numbers))
    rows = rows[:: max(1, len(rows) // SAMPLE)]
    own, labels, predictions = numbers[rows], outcomes.labels[rows], outcomes.predictions[rows]
    are_fractions = own.min() >= 0 and own.max() <= 1
    if _MODEL_SCORE.search(words) or (are_fractions and _ANY_SCORE.search(words)):
        return score
    if _cut_decides(predictions, own):
        return score
    if _cut_decides(labels, own):
        return "it gives the label away"
    if not are_fractions and not _ANY_SCORE.search(words):
        return None
    if max(_best_auc(each, own) for each in (labels, predictions)) >= TELLING:
        return score
    count, of_errors = len(outcomes.classes), _best_auc(outcomes.right[rows], own)
    if not are_fractions:
        return score if of_errors >= TELLING else None
    # The probability of a predicted class is never below an even share.
    is_confidence = own.min() >= 1 / count - 0.005 and own.max() > 0.6 and (count == 2 or of_errors >= 0.6)
    return score if is_confidence or of_errors > NEARLY_ALL else None


def _is_verdict(column: Column, outcomes: Outcomes) -> bool:
    """Whether a yes-or-no column with a name such as `correct` goes with the errors, as another model's would."""
    yes = np.array([value in _YES for value in column.values])[column.ids].astype(np.int64)
    agreement = max(_kappa(yes, outcomes.right), _kappa(1 - yes, outcomes.right))
    return bool(_VERDICT.search(column.words)) and agreement >= 0.1


def _holds_answers(column: Column, outcomes: Outcomes) -> bool:
    ids, values = column.ids, column.values
    said, is_named = outcomes.class_ids(column), bool(_ANSWER.search(column.words))
    filled = np.array([bool(value) for value in values])[ids]
    if (said[filled] >= 0).mean() >= 0.9:
        if is_named or not all(_PLAIN.fullmatch(fold(name)) for name in outcomes.classes):
            return True
    elif is_named or all(re.fullmatch(r"(label[_ ]?\d+)?", value) for value in values):
        if len(values) > len(outcomes.classes) + 1:
            return False
        counts = np.zeros((len(values), len(outcomes.classes)), dtype=np.int64)
        np.add.at(counts, (ids, outcomes.labels), 1)
        said = counts.argmax(axis=1)[ids]  # the classes go by other names, so each stands for its commonest label
    else:
        return False
    return max(_kappa(said[filled], each[filled]) for each in (outcomes.labels, outcomes.predictions)) >= AGREEMENT


def _decided(target: np.ndarray, ids: np.ndarray) -> float:
    """The share of a blind guess's errors that knowing `ids` avoids: Goodman and Kruskal's lambda.

    An id that only one row has tells nothing of any other, so such rows are left out, unless they are many.
    """
    repeated = np.bincount(ids)[ids] > 1
    if repeated.mean() < 0.8:
        return 0.0
    target, ids = target[repeated], ids[repeated]
    width = int(target.max()) + 1
    pairs, counts = np.unique(ids * width + target, return_counts=True)
    commonest = np.zeros(ids.max() + 1, dtype=np.int64)
    np.maximum.at(commonest, pairs // width, counts)
    blind = len(target) - np.bincount(target).max()
    return float(1 - (len(target) - commonest.sum()) / blind) if blind else 0.0


def _cut_decides(target: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether one range of the numbers for each class gives the target."""
    from sklearn.tree import DecisionTreeClassifier

    if not 2 <= (count := len(np.unique(target))) <= len(target) / 10:
        return False
    ranks = rankdata(numbers, "dense")[:, None]  # the tree would round the numbers themselves to 32 bits
    leaves = DecisionTreeClassifier(max_leaf_nodes=count, random_state=0).fit(ranks, target).apply(ranks)
    return _decided(target, leaves) >= NEARLY_ALL


def _best_auc(target: np.ndarray, numbers: np.ndarray) -> float:
    """How well the numbers, rising or falling, tell any one class of the target from the others."""
    sizes, sums = np.bincount(target), np.bincount(target, weights=rankdata(numbers))
    fair = (sizes >= 20) & (sizes <= len(target) - 20)
    sizes, sums = sizes[fair], sums[fair]
    aucs = (sums - sizes * (sizes + 1) / 2) / (sizes * (len(target) - sizes))
    return float(0.5 + np.abs(aucs - 0.5).max(initial=0))


def _kappa(ours: np.ndarray, theirs: np.ndarray) -> float:
    size = int(max(ours.max(), theirs.max())) + 2
    chance = np.bincount(ours + 1, minlength=size) @ np.bincount(theirs + 1, minlength=size) / len(ours) ** 2
    return float(((ours == theirs).mean() - chance) / (1 - chance)) if chance < 1 else 0.0
