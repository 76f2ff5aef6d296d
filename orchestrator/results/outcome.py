"""One trial's metrics and predictions, worked out from what its stages left in the store."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from detection.detectors import Finding
from detection.grading import grade, minority_rows
from orchestrator.config.grid import Trial
from orchestrator.planning.plan import Plan
from orchestrator.results.checks import leaks_of
from orchestrator.results.found_groups import scored_split
from orchestrator.results.metric_records import Metrics
from orchestrator.results.records import DetectorRecord, Fault, FlagCounts, Status
from orchestrator.results.repair import repair_of, repair_warnings
from orchestrator.results.repair_records import RepairRecord
from orchestrator.results.rows import write_parquet
from orchestrator.results.split_metrics import split_metrics
from orchestrator.stages.detect import Detect, read_finding
from orchestrator.stages.inputs import own_threshold
from orchestrator.stages.score import read_logits
from orchestrator.stages.train import Predicts
from orchestrator.stats.learning import Rise
from orchestrator.stats.scores import Predicted, predicted_from, threshold_for
from orchestrator.store.stages import StageId, digest
from trainers.data.split import Split
from trainers.metrics.decision import Threshold
from trainers.metrics.truth import GroundTruth

PREDICTIONS_FORMAT = 1


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    error: str | None = None
    training: StageId | None = None  # without it, the trial failed or was pruned, and the rest is empty
    checkpoint: int = 0  # the chosen one, by position
    threshold: Threshold | None = None
    metrics: dict[str, Metrics] = field(default_factory=dict)  # by split
    history: list[dict[str, Any]] = field(default_factory=list)  # validation metrics at each checkpoint
    detection: dict[str, FlagCounts] = field(default_factory=dict)
    detector: DetectorRecord | None = None
    warnings: list[str] = field(default_factory=list)
    predictions: dict[str, str] = field(default_factory=dict)  # by split, relative to the sweep's folder
    fault: Fault | None = None
    rise: Rise | None = None  # with the fault `still_rising`
    repair: RepairRecord | None = None

    @property
    def status(self) -> Status:
        return "finished" if self.training else "pruned" if self.error is None else "failed"

    def logits(self, plan: Plan, split: str) -> np.ndarray:
        return read_logits(plan.graph.inputs_of(self.trial), plan.graph.lineage(self.trial), split)

    def predicted(self, plan: Plan, split: str) -> Predicted:
        return predicted_from(self.logits(plan, split), self.threshold)

    def measured(self, plan: Plan, split: str, detailed: bool = False) -> Metrics:
        rows = scored_split(plan, split, self.trial.point.label_noise)
        metrics = split_metrics(self.predicted(plan, split), rows, leaks_of(plan)[split], detailed)
        return metrics.replace(threshold=self.threshold.value) if self.threshold else metrics


def evaluate(plan: Plan, trial: Trial) -> Outcome:
    """The outcome of a trial whose stages are all stored."""
    inputs, lineage = plan.graph.inputs_of(trial), plan.graph.lineage(trial)
    store = plan.store
    training, detect = lineage.all(Predicts)[0].id, next((stage.id for stage in lineage.all(Detect)), None)
    threshold = threshold_for(read_logits(inputs, lineage, "validation"), inputs.validation, inputs.select)
    threshold = threshold or own_threshold(training)
    history, checkpoint = inputs.validation_history(training), inputs.chosen_epoch(training)

    info = store.info(detect) if detect else {}
    flags = {name: store.read_array(detect, f"flag-{name}") for name in info["flags"]} if detect else {}
    finding = read_finding(store, detect) if detect else None
    repair = repair_of(plan, trial)
    # Trials that share a training share these files.
    found = [lineage.before[-1].key] if inputs.select.groups else []  # which the validation rows' file names
    name = digest([training.key, checkpoint, plan.scoring_key, *(threshold or ()), *found])
    outcome = Outcome(
        trial,
        training=training,
        checkpoint=checkpoint,
        threshold=threshold,
        history=history,
        detection={flag: _count(plan, mask) for flag, mask in flags.items()},
        detector=_graded(plan, trial, finding, flags, info["derived"]) if finding else None,
        warnings=info.get("warnings", []) + store.info(training).get("warnings", []) + repair_warnings(trial, repair),
        repair=repair,
        predictions={split: f"predictions/{name}-{split}.parquet" for split in plan.corpus.scored},
    )
    return replace(outcome, metrics={split: outcome.measured(plan, split) for split in plan.corpus.scored})


def with_details(plan: Plan, outcome: Outcome) -> Outcome:
    """The outcome with intervals, confusion and calibration, which take too long and too much room for every trial."""
    detailed = {name: outcome.measured(plan, name, detailed=True) for name in ("test", *plan.corpus.ood)}
    return replace(outcome, metrics=outcome.metrics | detailed)


def _count(plan: Plan, flagged: np.ndarray) -> FlagCounts:
    """Counts flagged rows by their true labels, even where noise has flipped them."""
    truth, classes = plan.corpus.splits["train"].truth, plan.corpus.classes
    return FlagCounts(
        n=int(flagged.sum()),
        classes=dict(zip(classes, np.bincount(truth.labels[flagged], minlength=len(classes)).tolist(), strict=True)),
        groups=dict(zip(truth.group_names, truth.count(flagged).tolist(), strict=True)),
    )


def _graded(
    plan: Plan, trial: Trial, finding: Finding, flags: dict[str, np.ndarray], derived: dict[str, float]
) -> DetectorRecord:
    truth = plan.corpus.splits["train"].truth
    wrong = plan.graph.inputs.disclosure.evidence(trial).labels != truth.labels
    figures = grade(finding, wrong, flags.get("error_set", np.zeros_like(wrong)), minority_rows(truth.groups))
    return DetectorRecord.from_json({"name": finding.detector, "estimated_noise": finding.rate, **figures, **derived})


def _group_column(truth: GroundTruth) -> pa.Array:
    if truth.overlapping is None:
        return pa.array(truth.group_names).take(truth.groups)
    patterns, rows = np.unique(truth.overlapping, axis=0, return_inverse=True)
    return pa.array(["; ".join(compress(truth.group_names, each)) for each in patterns]).take(rows.ravel())


def write_predictions(plan: Plan, outcome: Outcome) -> None:
    """Writes a trial's predictions, also over a damaged file, or one whose training was computed again."""
    for name, relative in outcome.predictions.items():
        split = scored_split(plan, name, outcome.trial.point.label_noise)
        table = predictions_table(outcome.predicted(plan, name), split, plan.corpus.classes)
        write_parquet(plan.root, f"{plan.sweep.name}/{relative}", table)


def predictions_table(predicted: Predicted, split: Split, classes: list[str]) -> pa.Table:
    names = pa.array(split.label_names)
    columns = {
        "row": split.rows,
        "label": names.take(split.truth.labels),
        "prediction": names.take(split.truth.answers(predicted.classes)),
        "group": _group_column(split.truth),
        **{f"p_{label}": predicted.probabilities[:, i] for i, label in enumerate(classes)},
    }
    return pa.table(columns, metadata={"robust_sweep.format": str(PREDICTIONS_FORMAT)})
