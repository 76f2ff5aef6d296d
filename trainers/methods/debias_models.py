"""The bias models of `debias`. Each scores a training row by a fit that has not seen it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from scipy.special import log_softmax

from detection.bias import linear, logistic
from detection.bias.screen import Rows, screened
from detection.bias.words import Word, described, leading, predictive_words, presence
from detection.slices.text import TokenizedColumn, tokens
from trainers.errors import TrainingError
from trainers.methods.base import stratified_folds
from trainers.methods.debias import Debias

FOLDS = 5
LEAST_EXPLAINED = 0.01  # of the labels' entropy, for a bias to be worth a training

Texts = Sequence[Sequence[str]]  # one list for each text column


@dataclass(frozen=True)
class Bias:
    """A bias model's log-probabilities, (rows, classes), and what it reads."""

    train: np.ndarray
    held_out: np.ndarray  # the validation rows, and then any test rows
    words: list[Word] = field(default_factory=list)
    column: int | None = None

    def explained(self, labels: np.ndarray) -> float:
        """The share of the training labels' entropy that it accounts for."""
        entropy = -np.log(np.bincount(labels)[labels] / len(labels)).mean()
        return float(1 + self.train[np.arange(len(labels)), labels].mean() / entropy) if entropy else 0.0

    def is_worth_removing(self, labels: np.ndarray) -> bool:
        return any(word.status == "added" for word in self.words) or self.explained(labels) >= LEAST_EXPLAINED


def of_words(train: Rows, validation: Rows, test: Texts, classes: int, method: Debias) -> Bias:
    columns, labels = train
    added = []
    for text in method.add:
        masks = {place: has for place, column in enumerate(columns) if (has := column.has([text])).any()}
        if not masks:
            raise TrainingError(f"add: no training row has {text!r:.80}. Check its spelling.")
        added += [described(place, text, has, labels, "added") for place, has in masks.items()]
    struck, own = ({tuple(tokens(text)) for text in given} for given in (method.strike, method.add))
    scored = list(islice(predictive_words(columns, labels, classes), method.max_words))
    whole = len(scored) < method.max_words
    found = screened(scored, train, validation, classes, whole) if method.screen else leading(scored)
    found = [word._replace(status="struck") if (word.text,) in struck else word for word in found]
    words = [*added, *(word for word in found if (word.text,) not in own)]
    shortcuts = [word for word in words if word.is_shortcut]
    present = presence(columns, shortcuts)
    held_out = [presence(each, shortcuts) for each in (validation.columns, list(map(TokenizedColumn, test)))]
    others = logistic.log_probabilities(logistic.fit(present, labels, classes), np.concatenate(held_out))
    return Bias(logistic.out_of_fold(present, labels, classes, _folds(labels)), others, words)


def of_one_column(train: Texts, held_out: Texts, labels: np.ndarray, classes: int, column: int | None) -> Bias:
    """Reads that column or, by default, the one that says most about the labels."""

    def fitted(place: int) -> Bias:
        rows, words = len(labels), TokenizedColumn([*train[place], *held_out[place]]).presence
        scored = linear.by_all_words(words[:rows], labels, classes, _folds(labels), words[rows:])
        return Bias(scored[:rows], scored[rows:], column=place)

    return max(map(fitted, range(len(train)) if column is None else [column]), key=lambda each: each.explained(labels))


def of_groups(train: np.ndarray, validation: np.ndarray, labels: np.ndarray, classes: int) -> Bias:
    """From the attributes of the rows."""
    scored = linear.by_attribute(np.concatenate([train, validation]), labels, classes)
    return Bias(scored[: len(train)], scored[len(train) :])


def of_shallow_models(
    train: list[np.ndarray], held_out: np.ndarray, samples: list[np.ndarray], labels: np.ndarray
) -> Bias:
    """From the logits of two models, of which each has learnt one sample by heart and so is too sure of other rows."""
    unseen = np.where(samples[0][:, None], train[1], train[0]).astype(np.float64)
    scale = logistic.best_scale(unseen, labels)
    return Bias(log_softmax(scale * unseen, axis=1), log_softmax(scale * held_out, axis=1))


def _folds(labels: np.ndarray) -> np.ndarray:
    """The same for every seed, so that one bias model serves them all."""
    return stratified_folds(labels, FOLDS, np.random.default_rng(0))
