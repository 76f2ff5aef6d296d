"""Intervals for the two averages that a small sample biases: macro F1 downwards, the calibration error upwards."""

import math

import numpy as np
from scipy import special

from trainers.metrics.bounds import TAIL, Estimates
from trainers.metrics.calibration import BINS, TopLabel
from trainers.metrics.figures import macro_f1
from trainers.metrics.resampling import Resamples

_CLEAR = 3  # standard errors, beyond which the sign of a bin's gap is taken as known


class MacroF1:
    """Macro F1. Its interval is stretched by the bias that the resamples show."""

    def __init__(self, resamples: Resamples, labels: np.ndarray, predictions: np.ndarray, classes: int) -> None:
        rows, right = np.arange(len(labels)), labels == predictions
        mentioned = np.concatenate([labels, predictions])
        self.value = float(macro_f1(np.bincount(labels, right, classes), np.bincount(mentioned, minlength=classes)))
        mentions = resamples.totals(np.tile(rows, 2), mentioned, classes)
        errors = macro_f1(resamples.totals(rows, labels, classes, right), mentions) - self.value
        clusters, large = (each[np.unique(labels)] for each in resamples.clustering(rows, labels, classes))
        self._figure = average_of_classes(resamples, self.value, errors, clusters, large)
        self._above, self._below = max(errors.mean(), 0), max(-errors.mean(), 0)

    def errors(self) -> np.ndarray:
        return np.asarray(self._figure.errors[0])

    def interval(self) -> tuple[float, float]:
        bounds = self._figure.bounds()
        return bounds.low[0] - self._above, bounds.high[0] + self._below

    def least_lead(self, other: "MacroF1") -> float:
        bias = max((self.errors() - other.errors()).mean(), 0)
        return float(self._figure.bounds().minus(other._figure.bounds()).low[0] - bias)


def average_of_classes(
    resamples: Resamples, value: float, errors: np.ndarray, clusters: np.ndarray, large: np.ndarray
) -> Estimates:
    """A mean over classes, given the `clustering` of each. The smallest classes decide how sure it is."""
    rows, squared = np.arange(len(resamples.cluster_of)), len(clusters) ** 2
    all_clusters, all_large = resamples.clustering(rows, np.zeros_like(rows), 1)
    worth = np.minimum(squared / (1 / clusters).sum(), all_clusters)
    share = np.maximum(large.sum() / squared, all_large)
    return Estimates(np.array([value]), errors[None], worth, share, np.array([np.inf]))


class CalibrationError:
    """The ECE, a sum of the bins' absolute gaps.

    Noise in a bin whose gap is near zero can only add to it. By the triangle inequality, it adds at most its own
    absolute value, and the lower bound takes that off.
    """

    def __init__(self, resamples: Resamples, top: TopLabel) -> None:
        rows, gaps = np.arange(len(top.bins)), top.gaps()
        self.value = top.error()
        everywhere = np.zeros_like(rows)
        noise = resamples.totals(rows, top.bins, BINS, top.right - top.confidence)
        noise = noise / resamples.totals(rows, everywhere, 1) - gaps[:, None]
        clusters = resamples.clustering(rows, everywhere, 1)[0].item()
        freedom = max(clusters - 1, 1)
        noise *= special.stdtrit(freedom, TAIL) / special.ndtri(TAIL) * math.sqrt(1 + 1 / freedom)

        # A bin that happens to be all right shows no noise, so each gets at least that of a calibrated bin.
        sizes = np.bincount(top.bins, minlength=BINS)
        confidence = np.bincount(top.bins, top.confidence, BINS) / np.maximum(sizes, 1)
        effective = np.nan_to_num(resamples.means(rows, top.bins, BINS, top.right).sizes(), nan=1)
        calibrated = (sizes / len(rows)) ** 2 * confidence * (1 - confidence) / effective
        lacking = np.sqrt(np.maximum(calibrated - noise.var(axis=1), 0))
        topped_up = noise + lacking[:, None] * np.random.default_rng(0).standard_normal(noise.shape)

        clear = np.abs(gaps) > _CLEAR * topped_up.std(axis=1)
        self._errors = np.sign(gaps) @ noise
        self._excess = np.where(clear[:, None], np.sign(gaps)[:, None] * noise, np.abs(topped_up)).sum(axis=0)
        self._one_cluster = 1 / clusters
        self._unseen = -math.log(TAIL) / clusters  # the share of confident mistakes that could all have been missed

    def errors(self) -> np.ndarray:
        return np.asarray(self._errors)

    def interval(self) -> tuple[float, float]:
        down = math.hypot(_margin(self._excess), self._one_cluster)
        return self.value - down, self.value + math.hypot(_margin(-self._errors), self._unseen)

    def least_lead(self, other: "CalibrationError") -> float:
        return self.value - other.value - math.hypot(_margin(self._excess - other._errors), self._unseen)


def _margin(errors: np.ndarray) -> float:
    return max(float(np.quantile(errors, 1 - TAIL)), 0)
