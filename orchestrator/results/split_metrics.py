"""One model's figures on one split, as the results record them."""

import numpy as np

from detection.wilson import wilson_interval
from orchestrator.results.metric_records import Metrics
from orchestrator.stats.scores import Predicted, all_scores
from trainers.data.split import Split
from trainers.metrics.accuracy import measure, ungrouped_rows


def split_metrics(
    predicted: Predicted, split: Split, leaked: np.ndarray | None = None, detailed: bool = False
) -> Metrics:
    """Every metric, with the accuracy of rows in no group and, given leaks, of the other rows."""
    truth, right = split.truth, split.truth.right(predicted.classes)
    scores = all_scores(predicted, truth, split.label_names, detailed)
    for name, rows in ungrouped_rows(truth, split.label_names).items():
        if n := int(rows.sum()):
            share = float(right[rows].mean())
            own = {"n": n, "accuracy": share, "interval": wilson_interval(share, n)}
            scores.setdefault("ungrouped", {})[name] = own
    if leaked is not None and leaked.any():
        rest = truth.only(~leaked)
        worst = measure(predicted.classes[~leaked], rest)["worst_group_accuracy"] if len(rest.deciding) else None
        accuracy = float(right[~leaked].mean()) if len(rest.labels) else None
        scores["without_leaks"] = {"n": len(rest.labels), "accuracy": accuracy, "worst_group_accuracy": worst}
    return Metrics(**scores)
