"""Every metric of one model on one set of rows, with its 95% interval."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from trainers.metrics.bounds import Estimates, around
from trainers.metrics.figures import score
from trainers.metrics.resampled import Answers, ResampledModel
from trainers.metrics.resampling import RESAMPLES, Resamples
from trainers.metrics.slices import AUCS, SLICE_FIGURES
from trainers.metrics.truth import GroundTruth

Progress = Callable[[int, int], object]  # is told the steps done, and their total


class Steps:
    """Counts the work on some models for a progress bar: a step for each metric, and for each slice's AUCs."""

    def __init__(self, progress: Progress | None, results: Sequence[dict[str, Any]]) -> None:
        self._progress, self._done = progress, 0
        self._total = len(results[0]["metrics"]) + 1
        if all(any(defined(result, figure) for figure in AUCS) for result in results):
            self._total += len(results) * len(results[0]["slices"])

    def advance(self) -> None:
        self._tell(self._done + 1)

    def finish(self) -> None:
        self._tell(self._total)

    def _tell(self, done: int) -> None:
        self._done = done
        if self._progress:
            self._progress(done, self._total)


def defined(result: dict[str, Any], figure: str) -> bool:
    """Whether any slice has this figure, in a result of `score`."""
    return any(each[figure] is not None for each in result["slices"])


def score_with_intervals(
    truth: GroundTruth,
    predictions: np.ndarray,
    probabilities: np.ndarray | None,
    labels: Sequence[str],
    resamples: int = RESAMPLES,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """What `score` gives, with `intervals` at the top, in each slice and group, and in the confusion matrix.

    Whole clusters are resampled where the truth has them. The same input always gives the same intervals.
    """
    result = score(truth, predictions, probabilities, labels)
    steps, drawn = Steps(progress, [result]), Resamples(truth, resamples)
    model = ResampledModel(truth, Answers(predictions, probabilities), len(labels), drawn, steps.advance)
    result["resampling"] = {"resamples": resamples, "clusters": drawn.clusters if drawn.clustered else None}
    result["intervals"] = {}
    for name, value in result["metrics"].items():
        result["intervals"][name] = None if value is None else around(value, *model.metric(name).interval())
        steps.advance()

    for each in result["slices"]:
        each["intervals"] = dict.fromkeys(SLICE_FIGURES)
    for figure in (figure for figure in SLICE_FIGURES if defined(result, figure)):
        intervals = _intervals([each[figure] for each in result["slices"]], model.by_slice(figure))
        for each, interval in zip(result["slices"], intervals, strict=True):
            each["intervals"][figure] = interval

    groups = result["groups"].values()
    intervals = _intervals([each["accuracy"] for each in groups], model.by_group.only(truth.sizes > 0))
    for each, interval in zip(groups, intervals, strict=True):
        each["intervals"] = {"accuracy": interval}

    confusion = result["confusion"]
    confusion["shares"], confusion["intervals"] = [], []
    for label, counts in enumerate(confusion["counts"]):
        rows = sum(counts)
        shares = [count / rows if rows else None for count in counts]
        confusion["shares"].append(shares)
        confusion["intervals"].append(_intervals(shares, model.confusions(label)) if rows else [None] * len(counts))
    steps.finish()
    return result


def _intervals(values: Iterable[float | None], estimates: Estimates) -> list[list[float] | None]:
    bounds = estimates.bounds()
    return [around(*each) for each in zip(values, bounds.low.tolist(), bounds.high.tolist(), strict=True)]
