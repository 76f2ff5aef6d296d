"""What the tables of a sweep share: a figure over seeds as a cell, and methods side by side."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator

from detection.wilson import wilson_interval
from orchestrator.report.table import Cell, Table, figure_column, text_column
from orchestrator.results.metric_records import GroupMetrics, Metrics
from orchestrator.results.records import REFERENCE, Results, TrialRecord
from orchestrator.wording import LEVEL

_METHOD_COLUMN_WIDTH = 15


def figures_table(title: str, names: list[str], figures: Iterable[Cell]) -> Table:
    """An empty table with columns of names, and then columns of figures."""
    return Table(title, [*map(text_column, names), *map(figure_column, figures)])


def side_by_side(
    table: Callable[[list[str]], Table], methods: list[str], results: Results, width: int
) -> Iterator[Table]:
    """The table for as many methods at a time as fit in `width` characters."""
    room = max(1, (width - min(max(map(len, results.groups)), 36) - 8) // _METHOD_COLUMN_WIDTH)
    for start in range(0, len(methods), room):
        part = table(methods[start : start + room])
        part.title += ", continued" * bool(start)
        yield part


def selected_trials(results: Results, method: str) -> list[TrialRecord]:
    return [t for t in results.trials if t.method == method and t.selected and t.status == "finished"]


def and_reference(results: Results, methods: Iterable[str]) -> list[str]:
    """The names in a table: these methods, and then the reference if the results have it."""
    return [*methods, *[REFERENCE] * bool(results.reference)]


def seed_scores(results: Results, name: str, split: str = "test") -> list[Metrics]:
    """The figures of each seed of a method's selected point, or of the reference. For one level of label noise."""
    models = results.reference if name == REFERENCE else selected_trials(results, name)
    return [model.metrics[split] for model in models]


def over_seeds(values: list[float]) -> str:
    """The mean and the standard deviation in percent, or a dash if a seed has no figure."""
    if not values or any(map(math.isnan, values)):
        return "–"
    spread = f" ± {100 * statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{100 * statistics.fmean(values):.1f}{spread}"


def has_cluster_intervals(results: Results) -> bool:
    """Whether rows belong together, and the results have intervals that allow for it."""
    finished = (trial for trial in results.trials if trial.status == "finished")
    return bool(results.cluster_column) and any(trial.test.intervals for trial in finished)


def group_interval(seeds: list[GroupMetrics], clustered: bool) -> list[float]:
    """Wilson's 95% interval for the mean accuracy or, with clusters, the mean of the seeds' own intervals."""
    if clustered and (own := [interval for each in seeds if (interval := each.intervals.get("accuracy"))]):
        return [statistics.fmean(ends) for ends in zip(*own, strict=True)]
    return wilson_interval(statistics.fmean(each.accuracy for each in seeds), seeds[0].n)


def interval_words(results: Results) -> str:
    return "95% intervals that allow for clusters" if has_cluster_intervals(results) else "95% Wilson intervals"


def stars(results: Results, method: str, metric: str, group: str | None = None) -> str:
    """One for a significant difference from the baseline, and two if it outlasts Holm's correction."""
    rows = (row for row in results.comparisons if (row.method, row.metric, row.group) == (method, metric, group))
    return "*" * sum(p is not None and p < LEVEL for row in rows for p in (row.p_value, row.p_holm))


def of_first_fold(results: Results, title: str) -> str:
    """The title of something about the training rows, which differ between folds."""
    return f"{title} (fold 1)" if results.folds else title
