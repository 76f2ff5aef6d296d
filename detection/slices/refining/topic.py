"""Fits a topic to the errors around a slice that is already significant.

A cluster of texts is seldom just the topic that a model fails on. So a row is taken to be in the topic with a chance
that is logistic in its words, and to be wrong at one rate there and at its stratum's rate elsewhere. The weights are
those of the highest likelihood, under an L1 penalty. They are judged out of fold, since they can fit noise.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from detection.slices.candidates.base import LARGEST_SHARE, best
from detection.slices.candidates.ranges import roundest
from detection.slices.candidates.topics import marking_words
from detection.slices.rules import Topic
from detection.slices.scope import Scope
from detection.slices.significance import rough_surprise
from detection.slices.text import TokenizedColumn

FOLDS, MOST_ROWS, STEPS = 3, 30_000, 60
SHORTLIST, MOST_WORDS = 80, 80
# The L1 penalties for a unit of log-odds: of the slice's own topic, another topic, a word that goes with the slice,
# any other word, and a word that speaks against the topic.
PENALTIES = (0.1, 0.6, 0.85, 2.0, 3.0)
STARTS, START_BIAS = (4.0, 0.0, 0.0, 1.0, 0.0), -4.0


class Fitted(NamedTuple):
    topic: Topic
    surprise: float  # out of fold


def fitted_topic(
    column: str,
    text: TokenizedColumn,
    topics: Sequence[Topic],
    scope: Scope,
    seed: np.ndarray,
    start: Mapping[str, float] | None,
) -> Fitted | None:
    """The topic around the scope's rows `seed`, which have the weights `start` if they are a topic.

    Any of `topics` may be mixed into it.
    """
    presence = text.presence[scope.rows]
    words = np.flatnonzero(text.is_word & (np.bincount(presence.indices, minlength=presence.shape[1]) >= 3))
    own = start or marking_words(text, words, presence[seed][:, words].mean(axis=0))
    if not own or not len(words):
        return None
    lengths = np.sqrt(np.maximum(np.diff(presence.indptr), 1))
    usual = float(np.median(lengths[seed]))
    x = presence[:, words].multiply(usual / lengths[:, None]).tocsr()
    mixes = _directions(text, words, x, [own, *(each.weights for each in topics)])
    in_seed = np.isin(np.arange(len(scope)), seed)
    sample = np.random.default_rng(0).random(len(scope)) < MOST_ROWS / len(scope)

    def fit(rows: np.ndarray) -> np.ndarray:
        rest = scope.rates_without(in_seed)[rows]
        return _fit(x[rows], mixes, in_seed[rows], scope.wrong[rows], rest, scope.weights[rows])

    folds, held_out = scope.clusterings[0] % FOLDS, np.zeros(len(scope))
    if len(set(folds[in_seed & sample])) < FOLDS:
        return None
    for fold in range(FOLDS):
        scores = x @ fit(np.flatnonzero(sample & (folds != fold)))
        held_out[folds == fold] = np.searchsorted(np.sort(scores), scores[folds == fold])
    ranked = np.argsort(-held_out, kind="stable")
    size = _best_size(scope, ranked)

    weights = fit(np.flatnonzero(sample)) * usual
    strength = np.abs(weights) * np.sqrt(presence[ranked[:size]][:, words].mean(axis=0) + 1e-3)
    top = best(np.where(np.abs(weights) >= 0.05, strength, -np.inf), MOST_WORDS)
    topic = Topic(column, {text.vocabulary[words[i]]: round(float(weights[i]), 2) for i in top}, 0.0)
    falling = -np.sort(-topic.scores(text)[scope.rows])
    lowest = falling[min(size, int((falling > 1e-6).sum())) - 1]
    if not topic.words or not (below := falling[falling < lowest - 1e-7]).size:
        return None
    cut = roundest(max(float(below[0]), 0) + 1e-8, float(lowest) - 1e-8)
    return Fitted(Topic(column, topic.weights, cut), scope.test(np.sort(ranked[:size])).surprise)


def _directions(
    text: TokenizedColumn, words: np.ndarray, x: sparse.csr_array, topics: Sequence[Mapping[str, float]]
) -> sparse.csc_array:
    """(words, topics): the weights of each topic, scaled so that its highest scores are near one."""
    entries = [(text.index[word], i, weight) for i, each in enumerate(topics) for word, weight in each.items()]
    ids, columns, weights = zip(*entries, strict=True)
    matrix = sparse.csr_array((weights, (ids, columns)), (len(text.vocabulary), len(topics)))[words]
    highest = np.quantile((x[:: 1 + x.shape[0] // 5000] @ matrix).toarray(), 0.985, axis=0)
    return matrix.multiply(1 / np.maximum(highest, 1)).tocsc()


def _fit(
    x: sparse.csr_array,
    mixes: sparse.csc_array,
    in_seed: np.ndarray,
    wrong: np.ndarray,
    rest: np.ndarray,
    units: np.ndarray,
) -> np.ndarray:
    """(words,): their weights, in log-odds. `rest` is each row's error rate if it is not in the topic."""
    parts = _ingredients(x, mixes, in_seed, wrong, rest, units)
    counts, basis = [part.shape[1] for part in parts], sparse.hstack(parts, format="csc")
    penalties, design = np.repeat(PENALTIES, counts), (x @ basis).tocsr()
    # The values are the bias, the log-odds of an error in the topic, and the weights, each scaled to a like step.
    scale = np.concatenate([[0.2, 0.2], 1 / np.sqrt(units @ design.power(2) / 100 + 1)])

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        values = scaled * scale
        inside, rate = expit(design @ values[2:] + values[0]), expit(values[1])
        chance = np.clip(rest + (1 - rest) * rate * inside, 1e-9, 1 - 1e-9)
        slope = units * (chance - wrong) / (chance * (1 - chance)) * (1 - rest) * rate * inside
        by_row = slope * (1 - inside)
        gradient = np.concatenate([[by_row.sum(), slope.sum() * (1 - rate)], by_row @ design + penalties])
        fit = -units @ np.log(np.where(wrong > 0, chance, 1 - chance))
        return float(fit + penalties @ values[2:]), gradient * scale

    start = np.concatenate([[START_BIAS, 0], np.repeat(STARTS, counts)]) / scale
    bounds = [(None, None)] * 2 + [(0, None)] * len(penalties)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": STEPS})
    return np.asarray(basis @ (found.x * scale)[2:])


def _ingredients(
    x: sparse.csr_array,
    mixes: sparse.csc_array,
    in_seed: np.ndarray,
    wrong: np.ndarray,
    rest: np.ndarray,
    units: np.ndarray,
) -> list[sparse.csc_array]:
    """What a topic is mixed from, in the order of `PENALTIES`. Each part is (words, choices)."""
    size = np.sqrt(units @ x.power(2)) + 1
    link = (units * (in_seed - in_seed.mean())) @ x / size
    excess = (units * (wrong - rest)) @ x / size / np.sqrt(np.mean(rest * (1 - rest)))  # about a z-score
    failing = best(excess - 2 * np.log10(size), SHORTLIST)  # common words come in through the topics
    one = sparse.eye_array(x.shape[1], format="csc")
    related, common = one[:, best(link, SHORTLIST)], one[:, best(in_seed @ x, SHORTLIST // 2)]
    return [mixes[:, :1], mixes[:, 1:], related, one[:, failing], -common]


def _best_size(scope: Scope, ranked: np.ndarray) -> int:
    """How many of the first rows make the slice: the mean size, with each weighted by its likelihood."""
    weights = scope.weights[ranked].astype(np.float64)
    size, errors, expected = (np.cumsum(weights * each) for each in (1, scope.wrong[ranked], scope.expected[ranked]))
    surprise = rough_surprise(size, errors, expected, size / scope.units)[: int(LARGEST_SHARE * len(ranked))]
    sizes = np.arange(1, len(surprise) + 1)
    likelihood = np.exp((surprise - surprise.max()) / 2) / sizes
    return int(np.exp(likelihood @ np.log(sizes) / likelihood.sum()))
