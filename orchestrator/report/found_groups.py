"""The groups that a sweep found for itself, and the validation figures that they gave selection."""

from collections.abc import Iterator
from functools import partial

from orchestrator.config.selection import FOUND_GROUPS
from orchestrator.report.cells import figures_table, of_first_fold, over_seeds, side_by_side
from orchestrator.report.table import Cell, Table
from orchestrator.results.metric_records import Metrics
from orchestrator.results.records import FoundGroups, Results
from orchestrator.stats.selection import ranked_score
from orchestrator.wording import capital, joined

_SIZES_WIDTH = 20  # characters, beyond those of a table by group
_ORIGINS = {
    "discovered": "a search of ordinary training's validation errors",
    "xrm": "the mistakes of two twins, each trained on half of the rows",
}
_UNTOUCHED_ORIGIN = "a search of the given model's validation errors"


def found_tables(results: Results, width: int) -> Iterator[Table]:
    """A table for each source. `results` are those of one level of label noise."""
    for found in (each for each in results.found_groups if each.fold in (None, 1) and not each.fallback):
        scores = _validation(results) if found.selects else {}
        table = partial(_table, results, found, scores)
        yield from side_by_side(table, list(scores), results, width - _SIZES_WIDTH) if scores else [table([])]


def _validation(results: Results) -> dict[str, list[Metrics]]:
    """By method, the validation figures of its selected point on each seed."""
    scores: dict[str, list[Metrics]] = {}
    for trial in results.trials:
        if trial.metrics and (trial.selected_in_fold and trial.fold == 1 if results.folds else trial.selected):
            scores.setdefault(trial.method, []).append(trial.validation)
    return scores


def _table(results: Results, found: FoundGroups, every: dict[str, list[Metrics]], methods: list[str]) -> Table:
    scores = {method: every[method] for method in methods}
    title = capital(FOUND_GROUPS[found.source]) + ", with validation accuracy (%)" * bool(scores)
    columns: list[Cell] = [("Training", "rows"), ("Validation", "rows"), *scores]
    table = figures_table(of_first_fold(results, title), ["Group"], columns)
    least = max((seeds[0].min_size for seeds in scores.values()), default=0)
    for name, sizes in found.groups.items():
        rows = f"({sizes.validation:,})" if sizes.validation < least else f"{sizes.validation:,}"
        cells = (over_seeds([each.groups[name].accuracy for each in seeds]) for seeds in scores.values())
        table.add_row(name, f"{sizes.train:,}", rows, *(cells if sizes.validation else ()))
    if scores:
        ranked = ([ranked_score(each.to_json(), results.selection) for each in seeds] for seeds in scores.values())
        table.add_row("Score in selection", "", "", *map(over_seeds, ranked))
    return table


def found_notes(results: Results) -> list[str]:
    """Where the groups came from, and who used them."""
    lines = []
    for found in (each for each in results.found_groups if not each.fallback):
        users = joined([*found.methods, *["selection"] * found.selects])
        each = "" if not results.folds else " Each fold has its own."
        bias = " They were chosen for that model's errors on validation rows, so its figures there are too low."
        origin = f"{_ORIGINS[found.source]} (seed {found.seed})" if found.train else _UNTOUCHED_ORIGIN
        lines.append(
            f"{capital(FOUND_GROUPS[found.source])} served {users}. They come from {origin}, "
            f"and from no group label or test row.{each}" + bias * (found.selects and found.source == "discovered")
        )
    return list(dict.fromkeys(lines))
