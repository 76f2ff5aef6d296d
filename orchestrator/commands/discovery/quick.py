"""A quick model of our own, for a file that comes with none: a linear model on the TF-IDF of words and word pairs."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GroupKFold
from sklearn.utils import murmurhash3_32

from detection.slices.fields import Fields
from detection.slices.passages import shared_passages
from detection.slices.text import TokenizedColumn, presence_matrix
from orchestrator.commands.discovery.subject import Answered, Training
from trainers.data.corpus import subsample
from trainers.data.spelling import text_keys
from trainers.errors import InputError

FOLDS = 5
MAX_FITTED_ROWS = 50_000  # more are sampled
MAX_WEIGHTS = 5_000_000  # features times classes
BUCKETS = 2**20  # that words and pairs are hashed into
OVERLAP_BINS = 10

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
    counts = np.bincount(features.indices, minlength=features.shape[1])
    used = np.flatnonzero(counts > 1)
    used = np.sort(used[np.argsort(-counts[used], kind="stable")[: MAX_WEIGHTS // classes]])
    if not len(used) or len(np.unique(labels)) < 2:
        shares = np.bincount(labels, minlength=classes) / len(labels)
        return lambda rows: np.tile(shares, (rows.shape[0], 1))
    weighting = TfidfTransformer()
    model = SGDClassifier("log_loss", alpha=0.2 / len(labels), max_iter=10, tol=None, random_state=0)
    model.fit(weighting.fit_transform(features[:, used]), labels)

    def predict(rows: sparse.csr_array) -> np.ndarray:
        probabilities = np.zeros((rows.shape[0], classes))
        probabilities[:, model.classes_] = model.predict_proba(weighting.transform(rows[:, used]))
        return probabilities

    return predict


def _features(fields: Fields) -> sparse.csr_array:
    """Each text's own words and word pairs. Of two texts, also how far each covers the other."""
    blocks = [_terms(fields.tokenized(name)) for name in fields.texts]
    if len(blocks) == 2:
        shared = blocks[0].multiply(blocks[1]).tocsr()
        sizes = [np.maximum(np.diff(each.indptr), 1) for each in blocks]
        # A sentence's length of weight, or one feature would count for nothing beside the words.
        blocks += [_in_bins(np.diff(shared.indptr) / size) * 8 for size in sizes]
    return sparse.csr_array(sparse.hstack(blocks, format="csr", dtype=np.float32))


def _terms(column: TokenizedColumn) -> sparse.csr_array:
    hashes = np.array([murmurhash3_32(token.encode(errors="replace"), positive=True) for token in column.vocabulary])
    words = hashes.astype(np.int64)[column.ids]
    before = np.roll(words, 1)
    before[column.starts[:-1][np.diff(column.starts) > 0]] = 0  # a text's first word pairs with its start
    terms = np.column_stack([words, before * 1_000_003 + words + 1]).ravel() % BUCKETS
    return presence_matrix(terms, column.starts * 2, BUCKETS)


def _in_bins(shares: np.ndarray) -> sparse.csr_array:
    return presence_matrix((shares * OVERLAP_BINS).astype(np.int64), np.arange(len(shares) + 1), OVERLAP_BINS + 1)
