"""The corrected resampled t-test (Nadeau and Bengio, 2003), for a figure that is pooled over the folds' test rows.

The folds' models share most of their training rows, so their results agree more than those of new data would. The
test makes up for that by taking the variance of a mean over K folds to be (1/K + 1/(K − 1)) s², in place of s²/K.

A fold may have few rows of a group, or none, so its own worst-group accuracy says little. s² is therefore the variance
of jackknife pseudo-values: the pooled figure is worked out again without each fold. For accuracy on folds of one size,
those are the folds' own differences, and the test is the published one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from trainers.metrics.truth import GroundTruth

NO_INTERVAL = [-1.0, 1.0]


class Tested(NamedTuple):
    p_value: float | None
    interval: list[float]  # at 95%. It leaves out 0 exactly when p < 0.05.
    reason: str | None = None  # why there is no p-value


class LeftOut(NamedTuple):
    """A figure of each seed's pooled predictions. NaN stands for one that is undefined."""

    whole: np.ndarray  # (seeds,): on all rows
    without: np.ndarray  # (folds, seeds): without each fold that has any of its rows
    rows: int  # that it rests on


def corrected_t_test(method: LeftOut, baseline: LeftOut, folds: int) -> Tested:
    """Two-sided, of the mean difference over seeds. Seeds repeat the training, not the data, and add no folds."""
    whole, without = method.whole - baseline.whole, method.without - baseline.without
    present, seeds = without.shape
    if present < 2:
        return Tested(None, NO_INTERVAL, "all its rows are in one fold")
    if np.isnan(whole).any() or np.isnan(without).any():
        return Tested(None, NO_INTERVAL, "the figure is undefined without one of the folds")

    pseudo = present * whole - (present - 1) * without  # (folds, seeds)
    # Folds can agree by chance, as those of a small group do. No error is smaller than the effect of one row.
    of_folds = max(float(pseudo.mean(axis=1).var(ddof=1)) / present, min(method.rows, baseline.rows) ** -2)
    of_folds *= 1 + present / (folds - 1)
    of_seeds = _seed_variance(pseudo)
    variance = of_folds + of_seeds
    # Satterthwaite's degrees of freedom, at most those of the folds.
    freedom = min(present - 1, variance**2 / (of_folds**2 / (present - 1) + of_seeds**2 / max(seeds - 1, 1)))

    difference, error = float(whole.mean()), math.sqrt(variance)
    margin = float(stats.t.ppf(0.975, freedom)) * error
    p_value = float(2 * stats.t.sf(abs(difference) / error, freedom))
    return Tested(p_value, [max(-1.0, difference - margin), min(1.0, difference + margin)])


def _seed_variance(pseudo: np.ndarray) -> float:
    """What a seed adds to all folds alike, and the folds' spread so cannot show, as a variance of the mean."""
    folds, seeds = pseudo.shape
    if seeds < 2:
        return 0.0
    by_seed = pseudo.mean(axis=0)
    residuals = pseudo - by_seed - pseudo.mean(axis=1, keepdims=True) + pseudo.mean()
    by_chance = (residuals**2).sum() / ((folds - 1) * (seeds - 1)) / folds
    return max(0.0, float(by_seed.var(ddof=1) - by_chance)) / seeds


def left_out(figure: Callable[[np.ndarray], np.ndarray], tested_in: np.ndarray) -> LeftOut:
    """`figure` gives each seed's value on a mask of the rows, and `tested_in` is each row's fold."""
    without = [figure(tested_in != fold) for fold in np.unique(tested_in)]
    return LeftOut(figure(np.ones(len(tested_in), bool)), np.array(without), len(tested_in))


def accuracy(right: np.ndarray, tested_in: np.ndarray) -> LeftOut:
    """`right` is a (seeds, rows) mask of the right answers."""
    return left_out(lambda rows: _share(right[:, rows]), tested_in)


def worst_group_accuracy(right: np.ndarray, tested_in: np.ndarray, truth: GroundTruth) -> LeftOut:
    """The groups that can be the worst are those of all the rows, however few they have without a fold."""
    groups = [truth.members(group) for group in truth.deciding]

    def worst(rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.fmin.reduce([_share(right[:, rows & members]) for members in groups]))

    weakest = np.argmin([_share(right[:, members]) for members in groups], axis=0)
    return left_out(worst, tested_in)._replace(rows=min(int(groups[group].sum()) for group in weakest))


def _share(right: np.ndarray) -> np.ndarray:
    return np.asarray(right.mean(axis=1)) if right.size else np.full(len(right), np.nan)
