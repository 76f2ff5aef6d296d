"""A quick model of our own, for a file that comes with none: a linear model on the TF-IDF of words and word pairs."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GroupKFold

from detection.slices.fields import Fields
from detection.slices.passages import shared_passages
from orchestrator.commands.discovery.subject import Answered, Training
from trainers.data.corpus import subsample
from trainers.data.spelling import text_keys
from trainers.errors import InputError
from trainers.models.tfidf import fit_linear, term_features

FOLDS = 5
MAX_FITTED_ROWS = 50_000  # more are sampled

NAME = "a quick model"
_NOTE = (
    "No model was given, so these are the failures of a quick model of our own: a linear model on words and word "
    "pairs, {}. Yours may fail elsewhere: pass --model or --predictions."
)


def out_of_fold(
    fields: Fields, labels: np.ndarray, classes: int, clusters: np.ndarray | None, progress: Callable[[float], None]
) -> Answered:
    """Each row's answer from a model that saw neither it, nor any row of its cluster or passage."""
    units = _units(shared_passages(fields), clusters)
    if (count := len(np.unique(units))) < FOLDS:
        raise InputError(
            f"The rows are only {count} different texts or clusters, too few to fit a model on. "
            "Add rows, or pass --model or --predictions."
        )
    features, probabilities = _features(fields), np.zeros((len(labels), classes))
    for fold, (rest, own) in enumerate(GroupKFold(FOLDS, shuffle=True, random_state=0).split(units, groups=units)):
        rest = subsample(rest, MAX_FITTED_ROWS)
        probabilities[own] = _fit(features[rest], labels[rest], classes)(features[own])
        progress((fold + 1) / FOLDS)
    note = _NOTE.format(f"in {FOLDS} folds, so that each row is answered by a model that has not seen it")
    return Answered("quick", NAME, probabilities.argmax(axis=1), probabilities, note)


def unseen(training: Training, searched: Fields, notes: list[str]) -> Training | None:
    """The training rows whose text is not a searched row's, or None if they are too few to be worth fitting on."""
    known = set(text_keys(list(searched.texts.values())))
    is_new = np.array([key not in known for key in text_keys(list(training.rows.fields.texts.values()))])
    if is_new.mean() < 0.5:
        notes.append(f"{training.name} is not used, since most of its texts are among those that are searched.")
        return None
    return training.only(np.flatnonzero(is_new))


def held_out(fields: Fields, training: Training, classes: int) -> Answered:
    """The answers of one model that is fitted on other rows."""
    rows = subsample(np.arange(len(training.rows.labels)), MAX_FITTED_ROWS)
    predict = _fit(_features(training.rows.fields)[rows], training.rows.labels[rows], classes)

    def answer(texts: Mapping[str, Sequence[str]]) -> np.ndarray:
        return np.asarray(predict(_features(Fields(texts))).argmax(axis=1))

    probabilities, note = predict(_features(fields)), _NOTE.format(f"fitted on {training.name}")
    return Answered("quick", NAME, probabilities.argmax(axis=1), probabilities, note, lambda: answer)


def _units(passages: np.ndarray, clusters: np.ndarray | None) -> np.ndarray:
    """Joins the rows that share a cluster or a passage. If chains of the two join too many, clusters alone count."""
    if clusters is None:
        return passages
    others = passages + clusters.max() + 1
    links = sparse.coo_array((np.ones(len(others)), (clusters, others)), shape=(others.max() + 1,) * 2)
    joined = connected_components(links, directed=False)[1][clusters]
    return np.asarray(joined if np.bincount(joined).max() <= len(joined) / FOLDS else clusters)


def _fit(features: sparse.csr_array, labels: np.ndarray, classes: int) -> Callable[[sparse.csr_array], np.ndarray]:
    """A function from features to class probabilities."""
    estimator = SGDClassifier("log_loss", alpha=0.2 / len(labels), max_iter=10, tol=None, random_state=0)
    return fit_linear(features, labels, classes, estimator).probabilities


def _features(fields: Fields) -> sparse.csr_array:
    return term_features([fields.tokenized(name) for name in fields.texts])
