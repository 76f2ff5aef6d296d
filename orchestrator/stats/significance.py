"""Paired tests of one method against another: pure functions of which test rows each seed got right."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from trainers.metrics.significance import sign_flip_test
from trainers.metrics.truth import GroundTruth

RESAMPLES = 2000
_CELLS_AT_ONCE = 4_000_000


class TTest(NamedTuple):
    p_value: float | None
    reason: str | None = None  # why there is no p-value


def paired_t_test(method: np.ndarray, baseline: np.ndarray) -> TTest:
    """Two-sided, over seeds."""
    differences = method - baseline
    if len(differences) < 2:
        return TTest(None, "a t-test needs two or more seeds")
    if np.abs(differences).max() < 1e-12:
        return TTest(None, "the results are the same on every seed")
    if np.ptp(differences) < 1e-12:
        return TTest(None, "the difference is the same on every seed, so its variance is zero")
    from scipy import stats  # slow to import, and every command loads this module

    return TTest(float(stats.ttest_rel(method, baseline).pvalue))


def mcnemar(ours: np.ndarray, theirs: np.ndarray, clusters: np.ndarray | None = None) -> float:
    """The exact two-sided test for two single models, from masks of their right answers. A cluster counts as one."""
    leads = ours.astype(int) - theirs
    return sign_flip_test(leads if clusters is None else np.bincount(clusters, leads))


class Intervals(NamedTuple):
    accuracy: list[float]
    worst_group_accuracy: list[float]
    groups: dict[int, list[float]]  # by id, for the groups that are present


def paired_bootstrap(
    method: np.ndarray, baseline: np.ndarray, truth: GroundTruth, resamples: int = RESAMPLES
) -> Intervals:
    """95% percentile intervals for the differences. The inputs are (seeds, rows) masks of right answers.

    A resample draws seeds, and rows within each group, the same for both methods. Each seed's worst group is
    then found anew. Overlapping groups cannot all keep their sizes, so there it is the training groups that do.
    Where rows belong together, whole clusters are drawn instead, and no group keeps its size.
    """
    rng = np.random.default_rng(0)
    seeds = len(method)
    drawn = rng.multinomial(seeds, np.full(seeds, 1 / seeds), size=resamples) / seeds  # (resamples, seeds)

    def interval(accuracy: np.ndarray) -> list[float]:  # (resamples, 2 × seeds): the method's, then the baseline's
        differences = ((accuracy[:, :seeds] - accuracy[:, seeds:]) * drawn).sum(axis=1)
        return [float(end) for end in np.nanquantile(differences, [0.025, 0.975])]

    correct = np.concatenate([method, baseline]).T
    overall, sums = (_by_rows if truth.clusters is None else _by_clusters)(correct, truth, resamples, rng)
    with np.errstate(invalid="ignore"):  # a resample may miss a small group, which then does not count
        accuracy = {group: sums[group][:, :-1] / sums[group][:, -1:] for group in sorted(sums)}
    worst = np.fmin.reduce([accuracy[group] for group in truth.deciding.tolist()])
    return Intervals(interval(overall), interval(worst), {group: interval(each) for group, each in accuracy.items()})


class _Resamples(NamedTuple):
    accuracy: np.ndarray  # (resamples, models)
    sums: dict[int, np.ndarray]  # by group: (resamples, models + 1), its right answers and then its size


def _by_rows(correct: np.ndarray, truth: GroundTruth, resamples: int, rng: np.random.Generator) -> _Resamples:
    models = correct.shape[1]
    overall, sums = np.zeros((resamples, models)), dict[int, np.ndarray]()
    for stratum in np.unique(truth.groups):
        rows = truth.groups == stratum
        present = np.flatnonzero(truth.count(rows))
        members = np.ones((rows.sum(), 1), bool) if truth.overlapping is None else truth.overlapping[rows][:, present]
        for resampled, counts, patterns in _resampled(np.hstack([correct[rows], members]), resamples, rng):
            answers = np.column_stack([patterns[:, :models], np.ones(len(patterns))])
            overall[resampled] += counts @ answers[:, :-1] / len(correct)
            for group, inside in zip(present.tolist(), patterns[:, models:].T, strict=True):
                sums.setdefault(group, np.zeros((resamples, models + 1)))[resampled] += (
                    counts[:, inside] @ answers[inside]
                )
    return _Resamples(overall, sums)


def _by_clusters(correct: np.ndarray, truth: GroundTruth, resamples: int, rng: np.random.Generator) -> _Resamples:
    assert truth.clusters is not None
    ids = np.unique(truth.clusters, return_inverse=True)[1]
    clusters, answers = ids.max() + 1, np.column_stack([correct, np.ones(len(correct))])

    def totals(rows: np.ndarray) -> sparse.csr_array:  # (clusters, models + 1)
        members = sparse.csr_array((np.ones(len(rows)), (ids[rows], rows)), shape=(clusters, len(ids)))
        return sparse.csr_array(members @ answers)

    present = np.flatnonzero(truth.sizes).tolist()
    parts = [np.arange(len(ids)), *(np.flatnonzero(truth.members(group)) for group in present)]
    table, step = sparse.hstack([totals(rows) for rows in parts]), max(1, _CELLS_AT_ONCE // clusters)
    drawn = (
        rng.multinomial(clusters, np.full(clusters, 1 / clusters), size=min(step, resamples - start))
        for start in range(0, resamples, step)
    )
    overall, *groups = np.hsplit(np.vstack([counts @ table for counts in drawn]), len(parts))
    return _Resamples(overall[:, :-1] / overall[:, -1:], dict(zip(present, groups, strict=True)))


def _resampled(
    rows: np.ndarray, resamples: int, rng: np.random.Generator
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Rows that are alike are interchangeable, so this draws how many there are of each pattern, in parts."""
    patterns, counts = np.unique(rows, axis=0, return_counts=True)
    step = max(1, _CELLS_AT_ONCE // len(counts))
    for start in range(0, resamples, step):
        drawn = rng.multinomial(len(rows), counts / len(rows), size=min(step, resamples - start))
        yield slice(start, start + step), drawn.astype(float), patterns
