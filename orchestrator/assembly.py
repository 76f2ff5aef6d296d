"""Puts the content of `results.json` together from the trials' outcomes."""

import platform
from collections import Counter, defaultdict
from importlib.metadata import version
from typing import Any

import numpy as np

from orchestrator.comparison import compare, corrected
from orchestrator.grid import GridPoint
from orchestrator.outcome import Outcome
from orchestrator.plan import Plan
from orchestrator.results import RESULTS_FORMAT
from orchestrator.selection import Scores, choose_point, reaches_floor
from orchestrator.sweep import Selection
from trainers.data.settings import SPLITS

PACKAGES = ("robust-sweep", "torch", "transformers", "ray", "mlflow", "datasets", "numpy", "scipy")


def assemble(plan: Plan, outcomes: list[Outcome], stages: dict[str, int], rows: dict[str, str]) -> dict[str, Any]:
    """The tracker fills in the run ids."""
    sweep, corpus = plan.sweep, plan.corpus
    finished = [outcome for outcome in outcomes if outcome.status == "finished"]
    pruned = {outcome.trial.point for outcome in outcomes if outcome.status == "pruned"}
    selected, floor_warnings = _select([o for o in finished if o.trial.point not in pruned], sweep.settings.select)
    chosen = [outcome for outcome in finished if selected.get(outcome.trial.point.entry) is outcome.trial.point]
    sizes = {split: corpus.splits[split].gold.sizes.tolist() for split in SPLITS}
    return {
        "format": RESULTS_FORMAT,
        "name": sweep.name,
        "sweep": sweep.resolved(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
        "model_revision": plan.graph.pretrained.fingerprint,
        "mlflow_run_id": None,
        "classes": corpus.classes,
        "groups": {name: {s: sizes[s][i] for s in SPLITS} for i, name in enumerate(corpus.group_names)},
        "records": corpus.records,
        "rows": rows,
        "ood": {name: len(corpus.splits[name].rows) for name in corpus.ood},
        "methods": sweep.protocol(),
        "stages": stages,
        "trials": [_trial(plan, outcome, selected, pruned) for outcome in outcomes],
        "baseline": sweep.baseline,
        "selected": {entry: point.params for entry, point in selected.items()},
        "comparisons": _comparisons(plan, chosen),
        "warnings": corpus.warnings + _method_warnings(finished) + floor_warnings,
    }


def _select(finished: list[Outcome], rule: Selection) -> tuple[dict[str, GridPoint], list[str]]:
    validation: dict[str, dict[GridPoint, list[Scores]]] = defaultdict(lambda: defaultdict(list))
    for outcome in finished:
        point = outcome.trial.point
        validation[point.entry][point].append(outcome.metrics["validation"])
    selected = {entry: best for entry, scores in validation.items() if (best := choose_point(scores, rule))}
    warnings = [
        f"{entry}: no grid point reaches select.min_accuracy, so the most accurate one is shown."
        for entry, point in selected.items()
        if not reaches_floor(validation[entry][point], rule)
    ]
    return selected, warnings


def _comparisons(plan: Plan, chosen: list[Outcome]) -> list[dict[str, Any]]:
    """Methods are compared at the same level of label noise."""
    comparisons = []
    for level in plan.sweep.settings.data.label_noise:
        rows = []
        for ood in (None, *plan.corpus.ood):
            split = ood or "test"
            predictions: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
            for outcome in chosen:
                if (point := outcome.trial.point).label_noise == level:
                    predictions[point.label][outcome.trial.seed] = outcome.logits(plan, split).argmax(axis=1)
            rows += compare(predictions, plan.sweep.baseline, plan.corpus.splits[split].gold, ood)
        comparisons += [row | {"label_noise": level} for row in corrected(rows)]
    return comparisons


def _trial(plan: Plan, outcome: Outcome, selected: dict[str, GridPoint], pruned: set[GridPoint]) -> dict[str, Any]:
    point, lineage = outcome.trial.point, plan.lineages[outcome.trial]
    stages = {"embeddings": lineage.embeddings(), "distances": lineage.distances, "detect": lineage.detect}
    return {
        "method": point.label,
        "params": point.params,
        "seed": outcome.trial.seed,
        "label_noise": point.label_noise,
        "entry": point.entry,
        "status": outcome.status,
        "error": outcome.error,
        "selected": selected.get(point.entry) is point,
        "pruned": point in pruned,
        "settings": point.settings(),
        "training": outcome.training.key if outcome.training else None,
        "stages": {name: stage.key if stage and outcome.training else None for name, stage in stages.items()},
        "checkpoint": outcome.checkpoint + 1 if outcome.training else None,
        "mlflow_run_id": None,
        "predictions": outcome.predictions,
        "metrics": outcome.metrics,
        "detection": outcome.detection,
        "detector": outcome.detector,
    }


def _method_warnings(finished: list[Outcome]) -> list[str]:
    trials = Counter(outcome.trial.point.label for outcome in finished)
    raised = Counter((outcome.trial.point.label, warning) for outcome in finished for warning in outcome.warnings)
    return [f"{label}, in {count} of {trials[label]} trials: {warning}" for (label, warning), count in raised.items()]
