"""The detectors that a sweep can choose. Each says how far it doubts the label of every training row."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import log_softmax

from detection.mahalanobis import Distances
from detection.noise import Noise, estimate_noise, wrong_chances
from detection.rules import paper_rule, quantile_rule, released_rule

Rule = Literal["released", "paper", "quantile"]
Detector = Literal["cross_fit", Rule]

LEAST_EXPLAINED = 0.75  # of the estimated noise. Judges whose doubts add up to less have learnt labels by heart.


class Finding(NamedTuple):
    """The arrays have one value for each training row."""

    detector: str  # with its settings
    scores: np.ndarray  # higher is more suspect
    doubts: np.ndarray  # from 0 to 1: the chance that the label is wrong, or a rule's yes or no
    noise: Noise | None = None

    @property
    def rate(self) -> float | None:
        return self.noise.rate if self.noise else None

    @property
    def suspects(self) -> np.ndarray:
        """A mask of the labels that are more likely wrong than right."""
        return self.doubts > 0.5

    def within(self, rows: np.ndarray) -> "Finding":
        return self._replace(doubts=self.doubts * rows)


def by_distance(distances: Distances, labels: np.ndarray, rule: Rule, df: float, alpha: float) -> Finding:
    scores = distances.twice_centred if rule == "released" else distances.squared
    if rule == "quantile":
        return Finding(f"{rule} alpha={alpha:g}", scores, 1.0 * quantile_rule(distances, labels, alpha))
    outliers = (released_rule if rule == "released" else paper_rule)(distances, df, alpha)
    return Finding(f"{rule} df={df:g} alpha={alpha:g}", scores, 1.0 * outliers)


def cross_fit(logits: np.ndarray, unseen: np.ndarray, labels: np.ndarray) -> Finding:
    """`logits` is (judges, rows, classes), and the mask `unseen` says which rows each judge was not trained on.

    The noise rate comes from those rows alone. All judges then score every row: a hard row can be learnt from its
    like, and a wrong label only by heart, so it helps to hear those that were trained on it.
    """
    logs = log_softmax(logits.astype(np.float64), axis=2)
    held_out = np.einsum("jrc,jr->rc", logs, unseen / unseen.sum(axis=0))
    noise = estimate_noise(held_out, labels)
    for opinion in (logs.mean(axis=0), held_out):
        doubts = wrong_chances(opinion, labels, noise.rate)
        if doubts.mean() >= LEAST_EXPLAINED * noise.rate:
            break
    return Finding("cross_fit", -opinion[np.arange(len(labels)), labels], doubts, noise)


def cannot_judge(finding: Finding, labels: np.ndarray) -> bool:
    """Judges that have learnt little, or never answer with some class, doubt most of that class."""
    return any(finding.doubts[labels == label].mean() > 0.75 for label in np.unique(labels))
