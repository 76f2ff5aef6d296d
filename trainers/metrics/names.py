"""The metrics that have one value for a model: those that `select.metric` and `--require` can name."""

from typing import NamedTuple


class Metric(NamedTuple):
    title: str  # as it stands inside a sentence
    lower_is_better: bool = False
    needs_scores: bool = False  # probabilities, and not just predicted classes
    needs_positive: bool = False
    needs_slices: bool = False


METRICS = {
    "accuracy": Metric("average accuracy"),
    "worst_group_accuracy": Metric("worst-group accuracy"),
    "worst_class_accuracy": Metric("worst-class accuracy"),
    "macro_f1": Metric("macro F1"),
    "auc": Metric("AUC", needs_scores=True),
    "ece": Metric("calibration error", lower_is_better=True, needs_scores=True),
    "precision": Metric("precision", needs_positive=True),
    "recall": Metric("recall", needs_positive=True),
    "fpr": Metric("false-positive rate", lower_is_better=True, needs_positive=True),
    "fnr": Metric("false-negative rate", lower_is_better=True, needs_positive=True),
    "worst_fpr": Metric("worst false-positive rate", lower_is_better=True, needs_positive=True, needs_slices=True),
    "worst_fnr": Metric("worst false-negative rate", lower_is_better=True, needs_positive=True, needs_slices=True),
    "fpr_gap": Metric("gap in false-positive rates", lower_is_better=True, needs_positive=True, needs_slices=True),
    "fnr_gap": Metric("gap in false-negative rates", lower_is_better=True, needs_positive=True, needs_slices=True),
    "worst_subgroup_auc": Metric("worst subgroup AUC", needs_scores=True, needs_positive=True, needs_slices=True),
    "worst_bpsn_auc": Metric("worst BPSN AUC", needs_scores=True, needs_positive=True, needs_slices=True),
    "worst_bnsp_auc": Metric("worst BNSP AUC", needs_scores=True, needs_positive=True, needs_slices=True),
}
