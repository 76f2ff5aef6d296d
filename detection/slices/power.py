"""How large a failure the search could have missed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.stats import binom

from detection.slices.candidates.screens import Priced
from detection.slices.candidates.words import WordScreen
from detection.slices.scope import LEAST_ODDS_RATIO
from detection.slices.significance import LEVEL, rough_surprise

SHARES = (0.01, 0.05, 0.2)
POWER = 0.8


class Detectable(NamedTuple):
    """The rows with one word, if they are this many and at most this accurate, are found four times in five."""

    share: float
    rows: int
    accuracy: float | None  # None if they would be missed even with every row wrong


def detectable(screens: Sequence[Priced]) -> list[Detectable]:
    """It takes the slice to hold whole clusters, which is the hardest case."""
    words = [
        (each, each.screen) for each in screens if isinstance(each.screen, WordScreen) and each.scope.label is None
    ]
    sizes = []
    for share in SHARES if words else ():
        scope = words[0][0].scope
        rows, units = round(share * len(scope)), round(share * scope.units)
        needed = max(each.price + _word_price(screen, rows) for each, screen in words) - np.log(LEVEL)
        rest = float(scope.weights @ scope.wrong / scope.units)
        errors = np.arange(units + 1.0)
        pooled = share * errors + (1 - share) * rest * units
        enough = rough_surprise(np.full(units + 1, float(units)), errors, pooled, np.full(units + 1, share)) >= needed
        enough &= errors * (1 - rest) >= LEAST_ODDS_RATIO * rest * (units - errors)
        sizes.append(Detectable(share, rows, 1 - _error_rate(int(enough.argmax()), units) if enough.any() else None))
    return sizes


def _word_price(screen: WordScreen, rows: int) -> float:
    """That of the most common word with no more rows."""
    prices = screen.prices[screen.features.rows <= rows]
    return float(prices.min() if len(prices) else screen.prices.max(initial=0))


def _error_rate(errors: int, units: int) -> float:
    return float(brentq(lambda rate: binom.sf(errors - 1, units, rate) - POWER, 0, 1))
