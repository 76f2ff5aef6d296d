"""Topics: clusters of texts, each put as weights of the words that mark it."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from detection.slices.candidates.base import Candidate, Features, Tally, best
from detection.slices.candidates.ranges import roundest
from detection.slices.candidates.values import one_hot
from detection.slices.rules import Topic
from detection.slices.scope import Scope
from detection.slices.text import TokenizedColumn

COUNTS = (8, 24, 72)  # of clusters
LEAST_CLUSTER = 25  # rows, on average
SAMPLE, WIDTH = 10_000, 64  # the rows that are clustered, and the dimensions
MOST_WORDS = 40
SMOOTHING = 0.02  # a word says little about a topic in which fewer of the rows have it
SIZES = (0.35, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 2)  # of a slice, as a multiple of its cluster's size


class Topics(NamedTuple):
    rules: list[list[Topic]]  # for each topic, its cuts from the highest down
    presence: sparse.csr_array  # (rows, rules): the rows that this cut adds to the one before


def find_topics(column: str, text: TokenizedColumn, vectors: np.ndarray | None) -> Topics:
    """The texts are clustered by an encoder's `vectors` or, without them, by latent semantic analysis."""
    sample = np.sort(np.random.default_rng(0).permutation(len(text))[:SAMPLE])
    presence, counts = text.presence[sample], [count for count in COUNTS if count * LEAST_CLUSTER <= len(sample)]
    words = np.flatnonzero(text.is_word & (np.bincount(presence.indices, minlength=presence.shape[1]) >= 3))
    rules, blocks = [], [sparse.csr_array((len(text), 0), dtype=np.float32)]
    if counts and len(words) > 1:
        own = presence[:, words]
        points = _reduced(_tf_idf(own) if vectors is None else vectors[sample] - vectors[sample].mean(axis=0))
        for members in _clusters(points, counts):
            topic = Topic(column, marking_words(text, words, own[members].mean(axis=0)), 0.0)
            scores = topic.scores(text)
            if len(topic.weights) > 1 and (cuts := _cuts(scores, len(members) / len(sample))):
                rules.append([replace(topic, at_least=cut) for cut in cuts])
                tiers = np.searchsorted(-np.array(cuts), -scores)
                blocks.append(one_hot(np.where(tiers < len(cuts), tiers, -1), len(SIZES)))
    return Topics(rules, sparse.hstack(blocks, format="csr"))


def marking_words(text: TokenizedColumn, words: np.ndarray, shares: np.ndarray) -> dict[str, float]:
    """Weights for those of `words` that mark some rows, of which the given shares have each."""
    weights = np.log((shares + SMOOTHING) / (text.row_counts[words] / len(text) + SMOOTHING))
    top = best(np.where(weights > 0.2, weights * np.sqrt(shares), -np.inf), MOST_WORDS)
    return {text.vocabulary[words[i]]: round(float(weights[i]), 2) for i in top}


def _tf_idf(presence: sparse.csr_array) -> sparse.csr_array:
    return normalize(presence.multiply(np.log(presence.shape[0] / presence.sum(axis=0))).tocsr())


def _reduced(points: np.ndarray | sparse.csr_array) -> np.ndarray:
    left, values, _ = randomized_svd(points, min(WIDTH, *points.shape), n_iter=2, random_state=0)
    return np.asarray(normalize(left * values), dtype=np.float32)


def _clusters(points: np.ndarray, counts: list[int]) -> Iterator[np.ndarray]:
    for count in counts:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct texts than that
            ids = KMeans(count, n_init=1, max_iter=25, random_state=0).fit_predict(points)
        yield from (np.flatnonzero(ids == each) for each in np.unique(ids))


def _cuts(scores: np.ndarray, share: float) -> list[float]:
    """Falling cuts, each between two scores, so that rounding cannot move a row across it."""
    falling = np.append(-np.sort(-scores[scores > 0]), 0)
    cuts = set()
    for size in SIZES if len(falling) > 1 else ():
        lowest = falling[min(int(size * share * len(scores)), len(falling) - 2)]
        below = falling[np.searchsorted(-falling, -lowest + 1e-7)]
        cuts.add(roundest(below + 1e-8, lowest - 1e-8))
    return sorted(cuts, reverse=True)


class TopicScreen:
    def __init__(self, column: str, topics: Topics, scope: Scope) -> None:
        self.column, self.rules = column, topics.rules
        self.features = Features(topics.presence, scope, least_rows=0)

    def propose(self) -> Iterator[Candidate]:
        if not self.rules:
            return
        price, tiers = float(np.log(len(self.features))), len(SIZES)
        margins = Tally(np.cumsum(self.features.tally().values.reshape(4, -1, tiers), axis=2)).margins(price)
        for topic in best((by_topic := margins.reshape(-1, tiers)).max(axis=1)):
            tier = min(int(by_topic[topic].argmax()), len(self.rules[topic]) - 1)
            positions = self.features.positions(topic * tiers + np.arange(tier + 1))
            yield Candidate(partial(self.rules[topic].__getitem__, tier), positions, price, by_topic[topic, tier])
