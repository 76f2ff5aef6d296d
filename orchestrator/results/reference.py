"""Scores the TF-IDF reference as a trial is scored, and compares the sweep's leading methods with it."""

from collections import defaultdict

import numpy as np

from orchestrator.planning.plan import Plan
from orchestrator.results.checks import leaks_of
from orchestrator.results.comparisons import Answers, comparisons
from orchestrator.results.fold_comparisons import fold_comparisons
from orchestrator.results.found_groups import scored_split
from orchestrator.results.outcome import Outcome
from orchestrator.results.records import REFERENCE, ReferenceGap, ReferenceRecord, Results
from orchestrator.results.split_metrics import split_metrics
from orchestrator.results.study import ranked_entries
from orchestrator.stats.scores import Predicted, predicted_from, threshold_for
from trainers.metrics.names import METRICS


def reference_record(
    plan: Plan,
    results: Results,
    level: float,
    logits: list[dict[str, np.ndarray]],
    chosen: list[Outcome],
    fits: dict[str, list[float] | list[int]],
) -> ReferenceRecord:
    """`results` are those of this level of label noise. `logits` has each fold's, by split."""
    rule, leaks = plan.sweep.settings.select, leaks_of(plan)
    thresholds = [
        threshold_for(own["validation"], part.graph.validation(level), rule)
        for part, own in zip(plan.parts, logits, strict=True)
    ]
    predicted = {
        name: _pooled(plan, name, [predicted_from(own[name], at) for own, at in zip(logits, thresholds, strict=True)])
        for name in (plan.folding.tested_in if plan.folding else plan.corpus.scored)
    }
    metrics = {
        name: split_metrics(each, scored_split(plan, name, level), leaks[name], detailed=name != "validation")
        for name, each in predicted.items()
    }
    if thresholds[0] and not plan.folding:
        metrics = {name: each.replace(threshold=thresholds[0].value) for name, each in metrics.items()}
    gaps = _gaps(plan, _leading(plan, results, chosen), level, predicted["test"])
    return ReferenceRecord.from_json({"label_noise": level, **fits, "metrics": metrics, "gaps": gaps})


def _leading(plan: Plan, results: Results, chosen: list[Outcome]) -> dict[str, dict[int, Predicted]]:
    """By method and seed, the test predictions of ordinary training and of the best method on validation rows."""
    by_fold = defaultdict(list)
    for outcome in sorted(chosen, key=lambda outcome: outcome.trial.fold or 0):
        by_fold[outcome.trial.point.entry, outcome.trial.seed].append(outcome)

    def predicted(outcomes: list[Outcome]) -> Predicted:
        return _pooled(plan, "test", [each.predicted(plan.part(each.trial), "test") for each in outcomes])

    return {
        trials[0].method: {trial.seed: predicted(by_fold[entry, trial.seed]) for trial in trials}
        for place, (entry, trials) in enumerate(ranked_entries(results).items())
        if place == 0 or trials[0].method == results.erm
    }


def _gaps(plan: Plan, methods: dict[str, dict[int, Predicted]], level: float, own: Predicted) -> list[ReferenceGap]:
    sides = methods | {REFERENCE: dict.fromkeys(plan.sweep.settings.seeds, own)}
    answers: dict[str, Answers] = {name: {} for name in plan.corpus.ood}
    answers["test"] = {(level, name): seeds for name, seeds in sides.items()}
    if plan.folding:
        rows = fold_comparisons(plan.sweep, plan.folding, answers, REFERENCE)
    else:
        rows = comparisons(plan.sweep, plan.corpus.splits, answers.__getitem__, REFERENCE)
    return [
        ReferenceGap(method=row.method, metric=row.metric, difference=row.difference, interval=row.interval)
        for row in rows
        if row.metric in METRICS
    ]


def _pooled(plan: Plan, split: str, by_fold: list[Predicted]) -> Predicted:
    if plan.folding is None:
        return by_fold[0]
    return Predicted(*(plan.folding.pooled(split, list(each)) for each in zip(*by_fold, strict=True)))
