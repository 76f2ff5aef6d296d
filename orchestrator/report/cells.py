"""What the tables of a sweep share: a figure over seeds as a cell, and methods side by side."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator

from orchestrator.report.table import Cell, Table, figure_column, text_column
from orchestrator.results.records import Results, TrialRecord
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


def over_seeds(values: list[float]) -> str:
    """The mean and the standard deviation in percent, or a dash if a seed has no figure."""
    if not values or any(map(math.isnan, values)):
        return "–"
    spread = f" ± {100 * statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{100 * statistics.fmean(values):.1f}{spread}"


def stars(results: Results, method: str, metric: str, group: str | None = None) -> str:
    """One for a significant difference from the baseline, and two if it outlasts Holm's correction."""
    rows = (row for row in results.comparisons if (row.method, row.metric, row.group) == (method, metric, group))
    return "*" * sum(p is not None and p < LEVEL for row in rows for p in (row.p_value, row.p_holm))


def of_first_fold(results: Results, title: str) -> str:
    """The title of something about the training rows, which differ between folds."""
    return f"{title} (fold 1)" if results.folds else title
