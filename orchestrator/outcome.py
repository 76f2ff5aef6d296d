"""One trial's metrics and predictions, worked out from what its stages left in the store."""

import io
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import softmax

from detection.detectors import Finding
from detection.grading import grade, minority_rows
from orchestrator.grid import Trial
from orchestrator.plan import Plan
from orchestrator.selection import choose_checkpoint
from orchestrator.stages.detect import read_finding
from orchestrator.store import Stage, digest
from trainers.data.planting import noisy_labels
from trainers.metrics import Gold, measure

PREDICTIONS_FORMAT = 1


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    error: str | None = None
    training: Stage | None = None  # without it, the trial failed or was pruned, and the rest is empty
    checkpoint: int = 0  # the chosen one, by position
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)  # by split
    history: list[dict[str, Any]] = field(default_factory=list)  # validation metrics at each checkpoint
    detection: dict[str, Any] = field(default_factory=dict)
    detector: dict[str, Any] | None = None
    warnings: list[str] = field(default_factory=list)
    predictions: dict[str, str] = field(default_factory=dict)  # by split, relative to the sweep's folder

    @property
    def status(self) -> str:
        return "finished" if self.training else "pruned" if self.error is None else "failed"

    def logits(self, plan: Plan, split: str) -> np.ndarray:
        assert self.training
        return np.asarray(plan.store.read_array(self.training, f"logits-{split}")[self.checkpoint])


def evaluate(plan: Plan, trial: Trial) -> Outcome:
    store, splits = plan.store, plan.corpus.splits
    training, detect = plan.final(trial), plan.lineages[trial].detect
    assert training
    predicted = {split: store.read_array(training, f"logits-{split}").argmax(axis=2) for split in plan.corpus.scored}
    history = plan.validation_history(training)
    checkpoint = choose_checkpoint(history, plan.sweep.settings.select)

    info = store.info(detect) if detect else {}
    flags = {name: store.read_array(detect, f"flag-{name}") for name in info["flags"]} if detect else {}
    finding = read_finding(store, detect) if detect else None
    # Trials that share a training share these files.
    name = digest([training.key, checkpoint, plan.scoring_key])
    return Outcome(
        trial,
        training=training,
        checkpoint=checkpoint,
        metrics={split: measure(each[checkpoint], splits[split].gold) for split, each in predicted.items()},
        history=history,
        detection={flag: _count(plan, mask) for flag, mask in flags.items()},
        detector=_graded(plan, trial, finding, flags) | info["derived"] if finding else None,
        warnings=info.get("warnings", []) + store.info(training).get("warnings", []),
        predictions={split: f"predictions/{name}-{split}.parquet" for split in predicted},
    )


def _count(plan: Plan, flagged: np.ndarray) -> dict[str, Any]:
    """By the rows' true labels, even where noise has flipped them."""
    gold, classes = plan.corpus.splits["train"].gold, plan.corpus.classes
    return {
        "n": int(flagged.sum()),
        "classes": dict(zip(classes, np.bincount(gold.labels[flagged], minlength=len(classes)).tolist(), strict=True)),
        "groups": dict(zip(gold.group_names, gold.count(flagged).tolist(), strict=True)),
    }


def _graded(plan: Plan, trial: Trial, finding: Finding, flags: dict[str, np.ndarray]) -> dict[str, Any]:
    gold = plan.corpus.splits["train"].gold
    wrong = noisy_labels(gold.labels, len(plan.corpus.classes), trial.point.label_noise) != gold.labels
    figures = grade(finding, wrong, flags.get("error_set", np.zeros_like(wrong)), minority_rows(gold.groups))
    return {"name": finding.detector, "estimated_noise": finding.rate, **figures}


def _group_column(gold: Gold) -> pa.Array:
    if gold.overlapping is None:
        return pa.array(gold.group_names).take(gold.groups)
    patterns, rows = np.unique(gold.overlapping, axis=0, return_inverse=True)
    return pa.array(["; ".join(compress(gold.group_names, each)) for each in patterns]).take(rows.ravel())


def write_predictions(plan: Plan, outcome: Outcome) -> None:
    """Also mends a file that is damaged, or whose training has since been computed again."""
    for name, relative in outcome.predictions.items():
        split = plan.corpus.splits[name]
        logits = outcome.logits(plan, name)
        probabilities = softmax(logits.astype(np.float64), axis=1)
        names = pa.array(split.label_names)
        columns = {
            "row": split.rows,
            "label": names.take(split.gold.labels),
            "prediction": names.take(split.gold.answers(logits.argmax(axis=1))),
            "group": _group_column(split.gold),
            **{f"p_{label}": probabilities[:, i] for i, label in enumerate(plan.corpus.classes)},
        }
        stream = io.BytesIO()
        pq.write_table(pa.table(columns, metadata={"robust_sweep.format": str(PREDICTIONS_FORMAT)}), stream)
        plan.root.keep(f"{plan.sweep.name}/{relative}", stream.getvalue())
