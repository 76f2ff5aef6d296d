"""The comparisons of a cross-validation: those of its pooled predictions, under a test that is valid for folds."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from orchestrator.config.sweep import Sweep
from orchestrator.results.comparisons import Answers, comparisons
from orchestrator.results.records import ComparisonRecord
from orchestrator.stats import resampled
from orchestrator.stats.comparison import GROUP_METRIC, OOD_GROUP_METRIC, OOD_METRIC, Comparison, corrected
from orchestrator.stats.scores import Predicted
from trainers.data.folds import Folding
from trainers.data.split import Split
from trainers.metrics.figures import score
from trainers.metrics.names import METRICS


def fold_comparisons(
    sweep: Sweep, folding: Folding, answers: Mapping[str, Answers], other: str
) -> list[ComparisonRecord]:
    """Compares each method with `other`. `answers` has the pooled predictions of each split."""
    splits, records = folding.whole.splits, []
    rows = comparisons(sweep, splits, answers.__getitem__, other)

    @cache
    def figure(level: float, method: str, seeds: tuple[int, ...], metric: str, group: str | None) -> resampled.LeftOut:
        split = _split_of(metric, group)
        predicted = [answers[split][level, method][seed] for seed in seeds]
        return _left_out(metric, group, predicted, splits[split], folding.tested_in[split])

    def tested(row: ComparisonRecord) -> Comparison:
        finished = [answers["test"][row.label_noise, method] for method in (row.method, other)]
        seeds = tuple(seed for seed in finished[0] if seed in finished[1])
        ours, theirs = (figure(row.label_noise, method, seeds, row.metric, row.group) for method in (row.method, other))
        return row.replace(**resampled.corrected_t_test(ours, theirs, row.interval, len(folding.corpora))._asdict())

    for level in sweep.settings.data.label_noise:
        own = corrected([tested(row) for row in rows if row.label_noise == level])
        records += [ComparisonRecord(**dict(row)) for row in own]
    return records


def _split_of(metric: str, group: str | None) -> str:
    return group if group and metric in (OOD_METRIC, OOD_GROUP_METRIC) else "test"


def _left_out(
    metric: str, group: str | None, seeds: list[Predicted], split: Split, tested_in: np.ndarray
) -> resampled.LeftOut:
    truth = split.truth
    right = np.array([truth.right(seed.classes) for seed in seeds])
    if metric in ("accuracy", OOD_METRIC):
        return resampled.accuracy(right, tested_in, truth)
    if metric in ("worst_group_accuracy", OOD_GROUP_METRIC):
        return resampled.worst_group_accuracy(right, tested_in, truth)
    if metric == GROUP_METRIC and group:
        return resampled.accuracy(right, tested_in, truth, truth.group_names.index(group))

    def scored(rows: np.ndarray) -> np.ndarray:
        own = truth.only(rows)
        figures = (score(own, each.classes[rows], each.probabilities[rows], split.label_names) for each in seeds)
        return np.array([each["metrics"][metric] for each in figures], dtype=float)

    # Such a figure may rest on one class alone, or on one group.
    parts = [truth.labels == label for label in np.unique(truth.labels)]
    parts += [truth.members(group) for group in truth.deciding] if METRICS[metric].needs_slices else []
    return resampled.left_out(scored, tested_in, max(2, min(resampled.count_units(truth, rows) for rows in parts)))
