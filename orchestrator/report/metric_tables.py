"""The selected points on every metric, by slice and by class. Results of earlier releases give none of these."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from orchestrator.report.cells import and_reference, figures_table, over_seeds, seed_scores, side_by_side
from orchestrator.report.table import Cell, Table
from orchestrator.report.weak_spot import SLICE_FIGURES, rows_behind, slice_name
from orchestrator.results.metric_records import GroupMetrics, Metrics, SliceMetrics
from orchestrator.results.records import Results
from orchestrator.wording import capital, joined
from trainers.metrics.names import METRICS

MOST_CLASSES = 12  # in a matrix
MOST_MISTAKES = 20
MOST_NAMED = 3  # in a note

Scores = dict[str, list[Metrics]]  # by method, one for each seed


class Section(NamedTuple):
    """The tables of the test split, or of one out-of-distribution set."""

    title: str
    main: list[Table]
    further: list[Table]  # which a page folds
    notes: list[str]


def metric_sections(results: Results, width: int) -> Iterator[Section]:
    """For one level of label noise."""
    for split in ("test", *results.ood):
        scores = {name: seed_scores(results, name, split) for name in and_reference(results, results.selected)}
        first = next((seeds[0] for seeds in scores.values()), None)
        if first is None or first.confusion is None:
            continue
        tables = partial(side_by_side, methods=list(scores), results=results, width=width)
        own_groups = split != "test" and has_own_groups(results, split)
        further = [*tables(partial(_by_group, scores))] if own_groups else []
        for key in SLICE_FIGURES:
            if any(getattr(each, key) is not None for each in first.slices):
                further += tables(partial(_by_slice, scores, key))
        for method in results.selected:
            further.append(_confusion(method, [each.confusion for each in scores[method] if each.confusion]))
        title = "Every metric on the test rows" if split == "test" else f"Every metric on “{split}”"
        yield Section(title, [*tables(partial(_overall, scores))], further, _notes(results, scores, split))


def has_own_groups(results: Results, name: str) -> bool:
    """Whether an out-of-distribution set has groups other than its classes."""
    given = results.sweep["data"].get("ood", {}).get(name)
    return isinstance(given, dict) and bool(given.get("groups"))


def confusion_table(
    title: str, labels: Sequence[str], counts: Sequence[Sequence[float]], intervals: Sequence[Sequence[Any]] = ()
) -> Table:
    """A matrix with a row for each true label, or for many labels a list of the commonest mistakes.

    A cell has its rows, their share of the true label's, and any interval of that share.
    """

    def share(i: int, j: int) -> tuple[str, ...]:
        interval = [_interval([intervals[i][j]])] if intervals and intervals[i][j] else []
        return (f"{counts[i][j] / sum(counts[i]):.1%}", *interval) if sum(counts[i]) else ()

    if len(labels) > MOST_CLASSES:
        table = figures_table(
            f"{title}: the commonest mistakes", ["True label", "Predicted"], ["Rows", "Share of label"]
        )
        mistakes = [(n, i, j) for i, row in enumerate(counts) for j, n in enumerate(row) if n and i != j]
        for n, i, j in sorted(mistakes, key=lambda mistake: -mistake[0])[:MOST_MISTAKES]:
            table.add_row(labels[i], labels[j], _count(n), share(i, j))
        return table
    table = figures_table(title, ["True label"], [("Predicted", label) for label in labels])
    for i, (label, row) in enumerate(zip(labels, counts, strict=True)):
        table.add_row(label, *((_count(n), *share(i, j)) for j, n in enumerate(row)))
        table.shades |= {(i, j): n / (sum(row) or 1) for j, n in enumerate(row, 1)}
    return table


def _confusion(method: str, seeds: list[dict[str, Any]]) -> Table:
    counts = np.mean([each["counts"] for each in seeds], axis=0).tolist()
    intervals = [
        np.mean([each["intervals"][i] for each in seeds], axis=0).tolist() if sum(row) else [None] * len(row)
        for i, row in enumerate(counts)
    ]
    return confusion_table(f"Confusion matrix of {method}, mean over seeds", seeds[0]["labels"], counts, intervals)


def _interval(seeds: Sequence[Any]) -> str:
    low, high = 100 * np.mean(seeds, axis=0)
    return f"[{low:.1f}, {high:.1f}]"


def _count(rows: float) -> str:
    return f"{rows:,.1f}".removesuffix(".0")


def _cell(seeds: Sequence[Metrics | SliceMetrics | GroupMetrics], key: str) -> Cell:
    values = [math.nan if (value := getattr(each, key, None)) is None else value for each in seeds]
    intervals = [each.intervals.get(key) for each in seeds]
    if any(map(math.isnan, values)) or not all(intervals):
        return over_seeds(values)
    return over_seeds(values), _interval(intervals)


def _overall(scores: Scores, methods: list[str]) -> Table:
    table = figures_table("All rows (%)", ["Metric"], methods)
    for name, metric in METRICS.items():
        if not all(math.isnan(each.score(name)) for seeds in scores.values() for each in seeds):
            title = capital(metric.title)
            table.add_row(title, *(_cell(scores[method], name) for method in methods))
    return table


def _by_group(scores: Scores, methods: list[str]) -> Table:
    table = figures_table("Accuracy by group (%)", ["Group"], ["n", *methods])
    for name, group in scores[methods[0]][0].groups.items():
        cells = (_cell([each.groups[name] for each in scores[method]], "accuracy") for method in methods)
        table.add_row(name, f"{group.n:,}", *cells)
    return table


def _by_slice(scores: Scores, key: str, methods: list[str]) -> Table:
    table = figures_table(f"{capital(SLICE_FIGURES[key])} by slice (%)", ["Slice"], ["n", *methods])
    least = scores[methods[0]][0].min_size
    for i, own in enumerate(scores[methods[0]][0].slices):
        rows = rows_behind(own, key)
        cells = (_cell([each.slices[i] for each in scores[method]], key) for method in methods)
        table.add_row(slice_name(own), f"({rows:,})" if rows < least else f"{rows:,}", *cells)
    return table


def _legend(results: Results, test: Metrics) -> list[str]:
    lines = [
        "Each cell has the mean ± sd over seeds, and below it the 95% interval of one model, averaged over seeds. "
        "Lower is better for calibration error, and for error rates and their gaps."
    ]
    if results.positive:
        lines.append(f"The positive class is “{results.positive}”.")
    if test.slices:
        lines.append(
            "A slice has the rows of every label that share a value. n counts those behind its figure, and is in "
            "brackets if they are too few to be the worst."
        )
    if any(own.bpsn_auc is not None for own in test.slices):
        lines.append(
            "A low BPSN AUC means that a slice's negatives score like the other rows' positives, and a low BNSP AUC "
            "that its positives score like their negatives (Borkan et al., 2019)."
        )
    return lines


def _notes(results: Results, scores: Scores, split: str) -> list[str]:
    missing = defaultdict(list)
    every = [each for seeds in scores.values() for each in seeds]
    for name, reason in dict.fromkeys(item for each in every for item in each.reasons.items()):
        missing[reason].append(METRICS[name].title)
    in_slices = dict.fromkeys(
        reason for own in every[0].slices for reason in own.reasons.values() if reason not in missing
    )
    notes = _legend(results, every[0]) if split == "test" else []
    for reason, names in missing.items():
        which = joined(names, "or") if len(names) <= MOST_NAMED else f"{', '.join(names[:MOST_NAMED])} or the like"
        notes.append(f"No {which}, as {reason}.")
    return notes + [f"A slice has a dash where {joined(list(in_slices)[:MOST_NAMED], 'or')}."] * bool(in_slices)
