"""Builds a sweep's results from the trials' outcomes."""

import platform
from collections import Counter, defaultdict
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from orchestrator.config.grid import GridPoint
from orchestrator.config.selection import Selection
from orchestrator.planning.plan import Plan
from orchestrator.results.checks import data_warnings
from orchestrator.results.comparisons import Answers, comparisons
from orchestrator.results.files import RESULTS_FORMAT
from orchestrator.results.found_groups import found_groups, found_warnings
from orchestrator.results.outcome import Outcome, with_details
from orchestrator.results.records import (
    Checks,
    MethodRecord,
    ModelRecord,
    Results,
    SplitSizes,
    StageCounts,
    TrialRecord,
    TrialStages,
    ordinary_training,
)
from orchestrator.stages.detect import Detect
from orchestrator.stages.distances import MeasureDistances
from orchestrator.stages.infer import Infer
from orchestrator.stats.scores import Predicted
from orchestrator.stats.selection import Scores, choose_point, reaches_floor
from trainers.data.settings import SPLITS
from trainers.methods.untouched import starts_untouched
from trainers.models.pretrained import Pretrained

PACKAGES = ("robust-sweep", "torch", "transformers", "ray", "mlflow", "datasets", "numpy", "scipy")


def assemble(
    plan: Plan,
    outcomes: list[Outcome],
    stages: dict[str, int],
    rows: dict[str, str],
    checks: Checks,
    compared: bool = True,
) -> Results:
    """Builds a sweep's results from its trials. The tracker fills in the run ids later.

    Without `compared`, nothing is resampled: there are no comparisons and no intervals.
    """
    sweep, corpus = plan.sweep, plan.corpus
    finished = [outcome for outcome in outcomes if outcome.status == "finished"]
    pruned = {outcome.trial.point for outcome in outcomes if outcome.status == "pruned"}
    selected, floor_warnings = _select([o for o in finished if o.trial.point not in pruned], sweep.settings.select)
    chosen = [outcome for outcome in finished if selected.get(outcome.trial.point.entry) is outcome.trial.point]
    if compared:
        detailed = {outcome.trial: with_details(plan, outcome) for outcome in chosen}
        outcomes = [detailed.get(outcome.trial, outcome) for outcome in outcomes]
    sizes = {split: corpus.splits[split].truth.sizes.tolist() for split in SPLITS}
    methods = {label: MethodRecord.from_json(given) for label, given in sweep.protocol().items()}
    erm = ordinary_training({label: each.method for label, each in methods.items()}, sweep.baseline)
    against = cache(partial(comparisons, sweep, corpus.splits, partial(_answers, plan, chosen)))
    found = found_groups(plan)
    warnings = [
        *data_warnings(plan, checks),
        *found_warnings(plan, found),
        *_method_warnings(finished),
        *floor_warnings,
    ]
    optional: dict[str, Any] = {} if sweep.written_model is None else {"models": list(map(_model, plan.models))}
    optional |= {"found_groups": found} if found else {}
    return Results(
        format=RESULTS_FORMAT,
        name=sweep.name,
        sweep=sweep.resolved(),
        versions={"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
        model_revision=plan.pretrained.fingerprint,
        mlflow_run_id=None,
        classes=corpus.classes,
        groups={name: SplitSizes(**{s: sizes[s][i] for s in SPLITS}) for i, name in enumerate(corpus.group_names)},
        records=corpus.records,
        rows=rows,
        ood={name: len(corpus.splits[name].rows) for name in corpus.ood},
        methods=methods,
        stages=StageCounts(**stages),
        trials=[_trial(plan, outcome, selected, pruned) for outcome in outcomes],
        baseline=sweep.baseline,
        selected={entry: point.params for entry, point in selected.items()},
        comparisons=against(sweep.baseline) if compared else [],
        warnings=warnings + _imprecise(sweep.settings.select, chosen),
        checks=checks,
        positive=corpus.positive,
        against_erm=against(erm) if erm and compared else [],
        **optional,
    )


def _model(model: Pretrained) -> ModelRecord:
    settings = {key: value for key, value in model.settings.model_dump().items() if value is not None}
    return ModelRecord.from_json(settings | {"revision": model.fingerprint})


def _select(finished: list[Outcome], rule: Selection) -> tuple[dict[str, GridPoint], list[str]]:
    validation: dict[str, dict[GridPoint, list[Scores]]] = defaultdict(lambda: defaultdict(list))
    for outcome in finished:
        point = outcome.trial.point
        validation[point.entry][point].append(outcome.metrics["validation"].to_json())
    selected = {entry: best for entry, scores in validation.items() if (best := choose_point(scores, rule))}
    warnings = [
        f"{entry}: no grid point reaches select.min_accuracy, so the most accurate one is shown."
        for entry, point in selected.items()
        if not reaches_floor(validation[entry][point], rule)
    ]
    return selected, warnings


def _answers(plan: Plan, chosen: list[Outcome], split: str) -> Answers:
    answers: dict[tuple[float, str], dict[int, Predicted]] = defaultdict(dict)
    for outcome in chosen:
        point = outcome.trial.point
        answers[point.label_noise, point.label][outcome.trial.seed] = outcome.predicted(plan, split)
    return answers


def _trial(plan: Plan, outcome: Outcome, selected: dict[str, GridPoint], pruned: set[GridPoint]) -> TrialRecord:
    point, lineage = outcome.trial.point, plan.graph.lineage(outcome.trial)
    is_selected = selected.get(point.entry) is point
    embeddings = next((each for each in lineage.all(Infer) if each.split == "train" and each.training.is_plain), None)
    stages = {"embeddings": embeddings, "distances": lineage.first(MeasureDistances), "detect": lineage.first(Detect)}
    record = TrialRecord(
        method=point.label,
        params=point.params,
        seed=outcome.trial.seed,
        label_noise=point.label_noise,
        entry=point.entry,
        status=outcome.status,
        error=outcome.error,
        selected=is_selected,
        pruned=point in pruned,
        settings=point.settings(),
        training=outcome.training.key if outcome.training else None,
        stages=TrialStages(**{name: each.key if each and outcome.training else None for name, each in stages.items()}),
        checkpoint=outcome.checkpoint + 1 if outcome.training else None,
        mlflow_run_id=None,
        predictions=outcome.predictions if is_selected or plan.sweep.settings.predictions == "all" else {},
        metrics=outcome.metrics,
        detection=outcome.detection,
        detector=outcome.detector,
        fault=outcome.fault,
    )
    record = record.replace(repair=outcome.repair) if outcome.repair else record
    has_own_model = point.model or starts_untouched(point.method)
    return record.replace(model=_model(plan.model_of(outcome.trial))) if has_own_model else record


def _method_warnings(finished: list[Outcome]) -> list[str]:
    trials = Counter(outcome.trial.point.label for outcome in finished)
    raised = Counter((outcome.trial.point.label, warning) for outcome in finished for warning in outcome.warnings)
    return [f"{label}, in {count} of {trials[label]} trials: {warning}" for (label, warning), count in raised.items()]


def _imprecise(rule: Selection, chosen: list[Outcome]) -> list[str]:
    """Names the selected points that no threshold brings to `min_precision`."""
    floor = rule.threshold.min_precision if rule.threshold else None
    missed = (o for o in chosen if floor and not round(o.metrics["validation"].score("precision"), 12) >= floor)
    return [
        f"{entry}: no threshold reaches select.threshold.min_precision on validation rows, so the most precise is used."
        for entry in dict.fromkeys(outcome.trial.point.entry for outcome in missed)
    ]
