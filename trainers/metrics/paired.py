"""Differences between two models, or two methods, on the same rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from trainers.metrics.bounds import TAIL, Estimates, around
from trainers.metrics.figures import score
from trainers.metrics.intervals import Progress, Steps, defined
from trainers.metrics.names import METRICS
from trainers.metrics.resampled import Answers, ResampledMetric, ResampledModel, group_members
from trainers.metrics.resampling import RESAMPLES, Resamples
from trainers.metrics.significance import holm, sign_flip_test
from trainers.metrics.slices import RATES, Slices
from trainers.metrics.truth import GroundTruth

__all__ = ["Answers", "SeedDifference", "compare_models", "compare_seeds"]

_TESTED = ("accuracy", "recall", "fpr", "fnr")  # shares of rows that are the same for both models


def compare_models(
    truth: GroundTruth,
    ours: Answers,
    theirs: Answers,
    labels: Sequence[str],
    resamples: int = RESAMPLES,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Our figures less theirs, overall, by slice and by group, with paired 95% intervals. It is ready for JSON.

    Shares of rows also get a p-value. Holm's correction is across the groups, and across the slices for each rate.
    """
    results = [score(truth, *answers, labels) for answers in (ours, theirs)]
    steps, drawn = Steps(progress, results), Resamples(truth, resamples)
    model, other = (ResampledModel(truth, answers, len(labels), drawn, steps.advance) for answers in (ours, theirs))
    leads = {  # for each rate, the rows that count towards it for one model alone
        name: among * (hits.astype(np.int8) - other.terms[name][1])
        for name, (among, hits) in model.terms.items()
        if name in _TESTED
    }

    metrics = {}
    for name in METRICS:
        metrics[name] = each = _difference(*((r["metrics"][name], r["reasons"].get(name)) for r in results))
        if each["difference"] is not None:
            each["interval"] = around(each["difference"], *_interval(model.metric(name), other.metric(name)), least=-1)
            if name in leads:
                each["p_value"] = sign_flip_test(np.bincount(drawn.cluster_of, leads[name]))
        steps.advance()

    slices = [{key: each[key] for key in ("column", "value", "n")} for each in results[0]["slices"]]
    for figure in (*RATES, "auc"):
        sides = ([(each[figure], each["reasons"].get(figure)) for each in result["slices"]] for result in results)
        differences = list(map(_difference, *sides))
        if all(defined(result, figure) for result in results):
            _add_intervals(differences, model.by_slice(figure), other.by_slice(figure))
            if figure in leads:
                columns = Slices(truth).by_column()
                _add_tests(differences, [p for column in columns for p in _tests(drawn, leads[figure], *column)])
        for each, difference in zip(slices, differences, strict=True):
            each[figure] = difference

    present = np.flatnonzero(truth.sizes)
    sides = ([(each["accuracy"], None) for each in result["groups"].values()] for result in results)
    differences = list(map(_difference, *sides))
    _add_intervals(differences, model.by_group.only(present), other.by_group.only(present))
    p_values = _tests(drawn, leads["accuracy"], *group_members(truth), len(truth.group_names))
    _add_tests(differences, [p_values[group] for group in present])
    steps.finish()
    return {
        "rows": results[0]["rows"],
        "test": "exact sign-flip of clusters" if drawn.clustered else "exact McNemar",
        "metrics": metrics,
        "slices": slices,
        "groups": {
            name: {"n": group["n"], "accuracy": difference}
            for (name, group), difference in zip(results[0]["groups"].items(), differences, strict=True)
        },
    }


def _difference(ours: tuple[float | None, str | None], theirs: tuple[float | None, str | None]) -> dict[str, Any]:
    """From each model's figure, and the reason if it has none."""
    (model, reason), (against, other_reason) = ours, theirs
    return {
        "model": model,
        "against": against,
        "difference": None if model is None or against is None else model - against,
        "interval": None,
        "p_value": None,
        "p_holm": None,
        "reason": reason or (other_reason and f"for the other model, {other_reason}"),
    }


def _interval(ours: ResampledMetric, theirs: ResampledMetric) -> tuple[float, float]:
    return ours.least_lead(theirs), -theirs.least_lead(ours)


def _add_intervals(differences: list[dict[str, Any]], ours: Estimates, theirs: Estimates) -> None:
    bounds = ours.bounds().minus(theirs.bounds())
    for each, low, high in zip(differences, bounds.low, bounds.high, strict=True):
        each["interval"] = around(each["difference"], low, high, least=-1)


def _tests(resamples: Resamples, leads: np.ndarray, rows: np.ndarray, cells: np.ndarray, count: int) -> list[float]:
    """A p-value for each cell, from the sum of the leads in each of its clusters."""
    differing = leads[rows] != 0
    rows, cells = rows[differing], cells[differing].astype(np.int64)
    keys, parts = np.unique(cells * resamples.clusters + resamples.cluster_of[rows], return_inverse=True)
    ends = np.searchsorted(keys, np.arange(1, count) * resamples.clusters)
    return [sign_flip_test(each) for each in np.split(np.bincount(parts, leads[rows]), ends)]


def _add_tests(differences: list[dict[str, Any]], p_values: list[float]) -> None:
    kept = [None if each["difference"] is None else p for each, p in zip(differences, p_values, strict=True)]
    for each, p_value, p_holm in zip(differences, kept, holm(kept), strict=True):
        each.update(p_value=p_value, p_holm=p_holm)


class SeedDifference(NamedTuple):
    ours: np.ndarray  # the metric on each seed
    theirs: np.ndarray
    difference: float  # of the means
    interval: list[float]


def compare_seeds(
    truth: GroundTruth,
    ours: Sequence[Answers],
    theirs: Sequence[Answers],
    labels: Sequence[str],
    metric: str,
    resamples: int = RESAMPLES,
) -> SeedDifference | None:
    """One method's mean of a metric less another's, with seeds paired by position; None if any seed has no value.

    The 95% interval allows for other rows, by the bootstrap, and for other seeds, by Student's t: a bootstrap of a
    few seeds would be too narrow. With one seed, it allows only for other rows.
    """
    values = np.array(
        [[score(truth, *answers, labels)["metrics"][metric] for answers in side] for side in (ours, theirs)], float
    )
    if np.isnan(values).any():
        return None
    drawn, differences, seeds = Resamples(truth, resamples), values[0] - values[1], len(ours)
    margins, errors = [], []
    for difference, *pair in zip(differences, ours, theirs, strict=True):
        first, second = (ResampledModel(truth, answers, len(labels), drawn).metric(metric) for answers in pair)
        margins.append(np.abs(_interval(first, second) - difference))
        errors.append(first.errors() - second.errors())
    # The seeds err on different rows, in part, so their mean varies less with the rows than each of them does.
    spread = np.std(errors, axis=1).mean()
    of_rows = np.mean(margins, axis=0) * (np.mean(errors, axis=0).std() / spread if spread > 1e-9 else 1)
    of_seeds = special.stdtrit(seeds - 1, 1 - TAIL) * differences.std(ddof=1) / math.sqrt(seeds) if seeds > 1 else 0
    mean, (down, up) = float(differences.mean()), np.hypot(of_rows, of_seeds)
    return SeedDifference(values[0], values[1], mean, [max(float(mean - down), -1.0), min(float(mean + up), 1.0)])
