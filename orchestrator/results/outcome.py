"""One trial's metrics and predictions, worked out from what its stages left in the store."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from detection.detectors import Finding
from detection.grading import grade, minority_rows
from orchestrator.config.grid import Trial
from orchestrator.planning.plan import Plan
from orchestrator.results.checks import leaks_of
from orchestrator.results.records import DetectorRecord, FlagCounts, Metrics, Status
from orchestrator.results.rows import write_parquet
from orchestrator.stages.detect import Detect, read_finding
from orchestrator.stages.score import read_logits
from orchestrator.stages.train import Predicts
from orchestrator.store.stages import StageId, digest
from trainers.data.split import Split
from trainers.metrics.accuracy import measure, ungrouped_rows, wilson_interval
from trainers.metrics.truth import GroundTruth

PREDICTIONS_FORMAT = 1


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    error: str | None = None
    training: StageId | None = None  # without it, the trial failed or was pruned, and the rest is empty
    checkpoint: int = 0  # the chosen one, by position
    metrics: dict[str, Metrics] = field(default_factory=dict)  # by split
    history: list[dict[str, Any]] = field(default_factory=list)  # validation metrics at each checkpoint
    detection: dict[str, FlagCounts] = field(default_factory=dict)
    detector: DetectorRecord | None = None
    warnings: list[str] = field(default_factory=list)
    predictions: dict[str, str] = field(default_factory=dict)  # by split, relative to the sweep's folder

    @property
    def status(self) -> Status:
        return "finished" if self.training else "pruned" if self.error is None else "failed"

    def logits(self, plan: Plan, split: str) -> np.ndarray:
        return read_logits(plan.graph.inputs, plan.graph.lineage(self.trial), split)


def evaluate(plan: Plan, trial: Trial) -> Outcome:
    """The outcome of a trial whose stages are all stored."""
    inputs, lineage, store, splits = plan.graph.inputs, plan.graph.lineage(trial), plan.store, plan.corpus.splits
    training, detect = lineage.all(Predicts)[0].id, next((stage.id for stage in lineage.all(Detect)), None)
    predicted = {split: read_logits(inputs, lineage, split).argmax(axis=1) for split in plan.corpus.scored}
    history, checkpoint = inputs.validation_history(training), inputs.chosen_epoch(training)

    info = store.info(detect) if detect else {}
    flags = {name: store.read_array(detect, f"flag-{name}") for name in info["flags"]} if detect else {}
    finding = read_finding(store, detect) if detect else None
    # Trials that share a training share these files.
    name = digest([training.key, checkpoint, plan.scoring_key])
    return Outcome(
        trial,
        training=training,
        checkpoint=checkpoint,
        metrics={split: split_metrics(each, splits[split], leaks_of(plan)[split]) for split, each in predicted.items()},
        history=history,
        detection={flag: _count(plan, mask) for flag, mask in flags.items()},
        detector=_graded(plan, trial, finding, flags, info["derived"]) if finding else None,
        warnings=info.get("warnings", []) + store.info(training).get("warnings", []),
        predictions={split: f"predictions/{name}-{split}.parquet" for split in predicted},
    )


def split_metrics(predictions: np.ndarray, split: Split, leaked: np.ndarray | None = None) -> Metrics:
    """The scores of predicted class ids, with those of rows in no group and, given leaks, of the other rows."""
    truth, right = split.truth, split.truth.right(predictions)
    scores = measure(predictions, truth)
    for name, rows in ungrouped_rows(truth, split.label_names).items():
        if n := int(rows.sum()):
            share = float(right[rows].mean())
            own = {"n": n, "accuracy": share, "interval": wilson_interval(share, n)}
            scores.setdefault("ungrouped", {})[name] = own
    if leaked is not None and leaked.any():
        rest = truth.only(~leaked)
        worst = measure(predictions[~leaked], rest)["worst_group_accuracy"] if len(rest.deciding) else None
        accuracy = float(right[~leaked].mean()) if len(rest.labels) else None
        scores["without_leaks"] = {"n": len(rest.labels), "accuracy": accuracy, "worst_group_accuracy": worst}
    return Metrics(**scores)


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
        split = plan.corpus.splits[name]
        logits = outcome.logits(plan, name)
        probabilities = softmax(logits.astype(np.float64), axis=1)
        names = pa.array(split.label_names)
        columns = {
            "row": split.rows,
            "label": names.take(split.truth.labels),
            "prediction": names.take(split.truth.answers(logits.argmax(axis=1))),
            "group": _group_column(split.truth),
            **{f"p_{label}": probabilities[:, i] for i, label in enumerate(plan.corpus.classes)},
        }
        table = pa.table(columns, metadata={"robust_sweep.format": str(PREDICTIONS_FORMAT)})
        write_parquet(plan.root, f"{plan.sweep.name}/{relative}", table)
