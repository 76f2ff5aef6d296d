"""The corrected resampled t-test (Nadeau and Bengio, 2003), for a figure that is pooled over the folds' test rows.

The folds' models share most of their training rows, so their results agree more than those of new data would. The
test makes up for that by taking the variance of a mean over K folds to be (1/K + 1/(K − 1)) s², in place of s²/K.

Two things are added for small data. A fold may have few rows of a group, or none, so s² is the variance of jackknife
pseudo-values: the pooled figure is worked out again without each fold. For accuracy on folds of one size, those are
the folds' own differences. And a few folds estimate s² poorly, so the part of it that is due to the choice of test
rows comes from a bootstrap of all of them. No two folds share a test row, so that part has a smaller correction.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from detection.wilson import Z_95
from trainers.metrics.truth import GroundTruth

# A test row is a training row of the other folds, which can up to double the variance that is due to the rows. Of the
# factors tried on the scenarios of `benchmarks/folds.py`, this is the least that kept false alarms to 5% in all.
ROW_OVERLAP = 1.5


class Tested(NamedTuple):
    p_value: float | None
    interval: list[float]  # at 95%. It leaves out 0 exactly when p < 0.05.
    reason: str | None = None  # why there is no p-value


class LeftOut(NamedTuple):
    """A figure of each seed's pooled predictions. NaN stands for one that is undefined."""

    whole: np.ndarray  # (seeds,): on all rows
    without: np.ndarray  # (folds, seeds): without each fold that has any of its rows
    units: int  # the rows that it rests on, or their clusters


def corrected_t_test(method: LeftOut, baseline: LeftOut, bootstrap: Sequence[float], folds: int) -> Tested:
    """Two-sided, of the mean difference over seeds. `bootstrap` is its 95% interval from resampling the test rows."""
    whole, without = method.whole - baseline.whole, method.without - baseline.without
    (present, seeds), units = without.shape, min(method.units, baseline.units)
    if min(present, units) < 2:
        return Tested(None, [-1.0, 1.0], "the rows that it rests on are all in one fold")
    if np.isnan(whole).any() or np.isnan(without).any():
        return Tested(None, [-1.0, 1.0], "the figure is undefined without one of the folds")

    pseudo = present * whole - (present - 1) * without  # (folds, seeds)
    # A few rows can all agree by chance, so no error is smaller than the effect of one of them.
    of_rows = max((bootstrap[1] - bootstrap[0]) / (2 * Z_95), 1 / units) ** 2
    of_trainings = max(0.0, float(pseudo.mean(axis=1).var(ddof=1)) / present - of_rows)
    parts = [  # variances of the mean difference, each with its degrees of freedom
        (ROW_OVERLAP * of_rows, units - 1),
        ((1 + present / (folds - 1)) * of_trainings, present - 1),
        (_seed_variance(pseudo), max(seeds - 1, 1)),
    ]
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / own for part, own in parts)  # Satterthwaite's

    difference, error = float(whole.mean()), math.sqrt(variance)
    margin = float(special.stdtrit(freedom, 0.975)) * error
    p_value = float(2 * special.stdtr(freedom, -abs(difference) / error))
    return Tested(p_value, [max(-1.0, difference - margin), min(1.0, difference + margin)])


def _seed_variance(pseudo: np.ndarray) -> float:
    """What a seed adds to all folds alike, which their spread cannot show."""
    folds, seeds = pseudo.shape
    if seeds < 2:
        return 0.0
    by_seed = pseudo.mean(axis=0)
    residuals = pseudo - by_seed - pseudo.mean(axis=1, keepdims=True) + pseudo.mean()
    by_chance = (residuals**2).sum() / ((folds - 1) * (seeds - 1)) / folds
    return max(0.0, float((by_seed.var(ddof=1) - by_chance) / seeds))


def left_out(figure: Callable[[np.ndarray], np.ndarray], tested_in: np.ndarray, units: int) -> LeftOut:
    """`figure` gives each seed's value on a mask of the rows, and `tested_in` is each row's fold."""
    without = [figure(tested_in != fold) for fold in np.unique(tested_in)]
    return LeftOut(figure(np.ones(len(tested_in), bool)), np.array(without), units)


def accuracy(right: np.ndarray, tested_in: np.ndarray, truth: GroundTruth, group: int | None = None) -> LeftOut:
    """That of all rows, or of one group. `right` is a (seeds, rows) mask of the right answers."""
    members = np.ones(len(tested_in), bool) if group is None else truth.members(group)
    own = right[:, members]
    return left_out(lambda rows: _share(own[:, rows]), tested_in[members], count_units(truth, members))


def worst_group_accuracy(right: np.ndarray, tested_in: np.ndarray, truth: GroundTruth) -> LeftOut:
    """The groups that can be the worst are those of all the rows, however few they have without a fold."""
    groups = [truth.members(group) for group in truth.deciding]

    def worst(rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.fmin.reduce([_share(right[:, rows & members]) for members in groups]))

    weakest = np.argmin([_share(right[:, members]) for members in groups], axis=0)
    return left_out(worst, tested_in, min(count_units(truth, groups[group]) for group in weakest))


def count_units(truth: GroundTruth, rows: np.ndarray) -> int:
    """How many rows a mask has or, where rows belong together, how many clusters."""
    return int(rows.sum()) if truth.clusters is None else len(np.unique(truth.clusters[rows]))


def _share(right: np.ndarray) -> np.ndarray:
    return np.asarray(right.mean(axis=1)) if right.size else np.full(len(right), np.nan)
