"""The test of whether a slice has more errors than the other rows. Its surprise is minus the log of its p-value."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, rel_entr

LEVEL = 0.05  # the chance of any false finding in a whole search, which bounds the false-discovery rate

_MOST_LOG_ODDS = 25.0
_TINY = 1e-9


def stratified_surprise(size: np.ndarray, errors: np.ndarray, rest: np.ndarray, rest_errors: np.ndarray) -> float:
    """The one-sided test of a common odds ratio over strata, from the signed root of the likelihood ratio.

    Each argument has a count for each stratum, which need not be whole. With the half error taken off for continuity,
    it is close to Fisher's exact test also far out in the tail, where the chi-squared test is not.
    """
    total = errors + rest_errors
    used = (size > 0) & (rest > 0) & (total > _TINY) & (total < size + rest - _TINY)
    size, rest, total, seen = size[used], rest[used], total[used], errors[used].sum() - 0.5

    def fitted(log_odds: float) -> np.ndarray:
        """The slice's errors in the tables that have these margins and this odds ratio."""
        inverse = np.exp(-log_odds)
        b = size + total + (rest - total) * inverse
        return np.asarray(2 * size * total / (b + np.sqrt(np.maximum(b * b - 4 * (1 - inverse) * size * total, 0))))

    if not used.any() or seen <= fitted(0).sum():
        return 0.0
    own = fitted(_MOST_LOG_ODDS)
    if seen < own.sum():
        own = fitted(brentq(lambda log_odds: fitted(log_odds).sum() - seen, 0, _MOST_LOG_ODDS, xtol=1e-6))
    return float(_surprise(_log_likelihood_ratio(size, own, rest, total / (size + rest)).sum()))


def rough_surprise(size: np.ndarray, errors: np.ndarray, expected: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The same test for many slices at once, as if each lay in one stratum. `share` is the slice's, of that stratum."""
    share = np.clip(share, _TINY, 1 - _TINY)
    rate = np.clip(expected / np.maximum(size, _TINY), _TINY, 1 - _TINY)
    seen = np.maximum(errors - 0.5, expected)
    return _surprise(_log_likelihood_ratio(size, seen, size * (1 - share) / share, rate))


def _log_likelihood_ratio(size: np.ndarray, errors: np.ndarray, rest: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """Of a 2 x 2 table, against independence. `rate` is the error rate of the slice and the rest together."""
    rest_errors = rate * (size + rest) - errors
    return np.asarray(_divergence(size, errors, rate) + _divergence(rest, rest_errors, rate))


def _divergence(size: np.ndarray, errors: np.ndarray, rate: np.ndarray) -> np.ndarray:
    errors = np.clip(errors, 0, size)
    return np.asarray(rel_entr(errors, size * rate) + rel_entr(size - errors, size * (1 - rate)))


def _surprise(log_likelihood_ratio: np.ndarray) -> np.ndarray:
    return np.asarray(-log_ndtr(-np.sqrt(2 * np.maximum(log_likelihood_ratio, 0))))
