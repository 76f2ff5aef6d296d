"""One model's figures on one split, as the flat mapping that selection and the results read."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from orchestrator.config.selection import Selection
from orchestrator.stats.threshold import choose_threshold
from trainers.errors import InputError
from trainers.metrics.accuracy import ACCURACIES, measure
from trainers.metrics.decision import Threshold, decide
from trainers.metrics.figures import score
from trainers.metrics.intervals import score_with_intervals
from trainers.metrics.names import METRICS
from trainers.metrics.truth import GroundTruth


class Predicted(NamedTuple):
    """A model's answers for some rows, in its own classes."""

    classes: np.ndarray  # (rows,)
    probabilities: np.ndarray  # (rows, classes)

    def against(self, truth: GroundTruth) -> tuple[np.ndarray, np.ndarray]:
        """Both as the labels of `truth`, which may merge classes."""
        return truth.answers(self.classes), truth.answer_probabilities(self.probabilities)


def predicted_from(logits: np.ndarray, threshold: Threshold | None) -> Predicted:
    probabilities = _probabilities(logits)
    return Predicted(decide(probabilities, threshold) if threshold else logits.argmax(axis=1), probabilities)


def threshold_for(logits: np.ndarray, validation: GroundTruth, rule: Selection) -> Threshold | None:
    """The threshold that `select.threshold` gives a model with these validation logits."""
    return choose_threshold(_probabilities(logits), validation, rule.threshold) if rule.threshold else None


def all_scores(predicted: Predicted, truth: GroundTruth, labels: list[str], detailed: bool = False) -> dict[str, Any]:
    """Every metric by name, with the groups and slices. The details are intervals, confusion and calibration."""
    figures = (score_with_intervals if detailed else score)(truth, *predicted.against(truth), labels)
    scores = measure(predicted.classes, truth)
    scores |= {name: value for name, value in figures["metrics"].items() if name not in scores}
    for name, group in scores["groups"].items() if detailed else ():
        group["intervals"] = figures["groups"][name]["intervals"]
    kept = ["reasons", "worst", "slices", *(["intervals", "confusion", "calibration"] if detailed else [])]
    return scores | {key: figures[key] for key in kept}


def validation_scores(
    logits: np.ndarray, validation: GroundTruth, rule: Selection, own: Threshold | None = None
) -> dict[str, Any]:
    """What selection needs to know of one epoch. The model's `own` threshold holds if the rule sets none."""
    predicted = predicted_from(logits, threshold_for(logits, validation, rule) or own)
    if rule.metric in ACCURACIES:
        return measure(predicted.classes, validation)
    return all_scores(predicted, validation, [str(label) for label in range(logits.shape[1])])


def check_selection(rule: Selection, validation: GroundTruth, classes: list[str]) -> None:
    """Refuses a rule that these validation rows could not serve, even for a perfect model."""
    needs = {} if rule.metric in ACCURACIES else {"select.metric": [rule.metric]}
    if rule.threshold:
        needs["select.threshold"] = ["fnr", "fpr", *["worst_fpr"] * (rule.threshold.max_worst_fpr is not None)]
    if not needs:
        return
    reasons = score(validation, validation.labels, np.eye(len(classes))[validation.labels], classes)["reasons"]
    for key, names in needs.items():
        if name := next((name for name in names if name in reasons), None):
            raise InputError(
                f"{key}: {name} is undefined on the validation rows, as {reasons[name]}. {_advice(name, validation)}"
            )


def _advice(name: str, validation: GroundTruth) -> str:
    if METRICS[name].needs_positive and validation.positive is None:
        return "Name the positive class in data.positive."
    if METRICS[name].needs_slices and not validation.slices:
        return "Define data.groups."
    return "Add validation rows, or lower data.groups.min_size."


def _probabilities(logits: np.ndarray) -> np.ndarray:
    return np.asarray(softmax(logits.astype(np.float64), axis=1))
