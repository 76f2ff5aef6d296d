"""The results as the JTT-m paper's Tables 2 and 3, made from `results.json` alone."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator

from rich.console import Console

from orchestrator.config.grid import describe_params
from orchestrator.report.budget import has_ranges
from orchestrator.report.detector_table import detector_table
from orchestrator.report.methods import methods_table, named
from orchestrator.report.notes import failures, notes
from orchestrator.report.table import Cell, Table, figure_column, text_column
from orchestrator.report.verdict import verdict
from orchestrator.results.records import Results, TrialRecord
from orchestrator.stats.comparison import GROUP_METRIC, HEADLINE, OOD_METRIC
from orchestrator.wording import LEVEL, METRIC_NAMES, counted, printable
from trainers.metrics.accuracy import wilson_interval

_METHOD_COLUMN_WIDTH = 15


def show_results(console: Console, results: Results) -> None:
    def say(text: str, style: str | None = None) -> None:
        console.print(printable(text), style=style, soft_wrap=True)

    for table in all_tables(results, console.width):
        say(table.title, "bold")
        console.print(table.for_terminal(), "")
    for note in notes(results):
        say(note)
    for warning in results.warnings:
        say(f"Warning: {warning}", "yellow")
    for failure in failures(results):
        say(failure, "red")
    for part in by_noise(results).values() if results.comparisons else ():
        console.print()
        say(" ".join(verdict(part).sentences()), "bold")


def all_tables(results: Results, width: int) -> Iterator[Table]:
    """Every table of a report. Where methods stand side by side, one has as many as fit in `width` characters."""
    levels = by_noise(results)
    for level, part in levels.items():
        yield from _tables(part, results.name + (f", label noise {level:g}" if any(levels) else ""), width)
    if len(levels) > 1:
        yield _noise_curve(levels)
    yield methods_table(results)


def by_noise(results: Results) -> dict[float, Results]:
    """The results as if each level of label noise had been a sweep of its own."""
    parts = {}
    for level in results.settings.data.label_noise:
        trials = [trial for trial in results.trials if trial.label_noise == level]
        comparisons = [row for row in results.comparisons if row.label_noise == level]
        selected = {
            trial.method: {key: value for key, value in trial.params.items() if key != "label_noise"}
            for trial in trials
            if trial.selected
        }
        parts[level] = results.replace(trials=trials, comparisons=comparisons, selected=selected)
    return parts


def _tables(results: Results, name: str, width: int) -> Iterator[Table]:
    room = max(1, (width - min(max(map(len, results.groups)), 36) - 8) // _METHOD_COLUMN_WIDTH)

    def side_by_side(table: Callable[[Results, list[str]], Table], methods: list[str]) -> Iterator[Table]:
        return (table(results, methods[start : start + room]) for start in range(0, len(methods), room))

    methods = list(results.selected)
    yield _summary(results, name)
    yield from side_by_side(_by_group, methods)
    yield from side_by_side(_out_of_distribution, methods if results.ood else [])
    if results.comparisons:
        yield _against_baseline(results)
    yield from side_by_side(_flagged, [method for method in methods if _selected(results, method)[0].detection])
    if detectors := detector_table(results):
        yield detectors


def _figures(title: str, names: list[str], figures: list[Cell]) -> Table:
    """An empty table with columns of names, and then columns of figures."""
    return Table(title, [*map(text_column, names), *map(figure_column, figures)])


def _selected(results: Results, method: str) -> list[TrialRecord]:
    return [t for t in results.trials if t.method == method and t.selected and t.status == "finished"]


def _cell(results: Results, method: str, values: list[float], metric: str, group: str | None = None) -> str:
    stars = ""
    for row in results.comparisons:
        if (row.method, row.metric, row.group) == (method, metric, group):
            stars = "*" * sum(p is not None and p < LEVEL for p in (row.p_value, row.p_holm))
    spread = f" ± {100 * statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{100 * statistics.fmean(values):.1f}{spread}{stars}"


def _headline(results: Results, method: str, metric: str) -> str:
    values = [trial.test.score(metric) for trial in _selected(results, method)]
    return _cell(results, method, values, metric) if values else "–"


def _summary(results: Results, name: str) -> Table:
    planned = len(results.settings.seeds)
    spread = f"mean ± sd over {planned:,} seeds" if planned > 1 else "one seed"
    columns = [
        text_column("Method", wraps=False),
        figure_column("Average", wraps=False),
        figure_column("Worst group", wraps=False),
        text_column("Group labels"),
        figure_column("Points" if has_ranges(results) else "Grid", wraps=False),
        text_column("Selected"),
    ]
    table = Table(f"{name}: test accuracy (%), {spread}", columns)
    for method, given in results.methods.items():
        statuses = Counter(trial.status for trial in results.trials if trial.method == method)
        chosen = describe_params(results.selected.get(method, {}))
        seeds = len(_selected(results, method))
        if 0 < seeds < planned:
            chosen += f" (only {counted(seeds, 'seed')})"
        if statuses["failed"]:
            chosen += f" ({statuses['failed']} of {statuses.total()} failed)"
        cells = [_headline(results, method, metric) for metric in HEADLINE]
        table.add_row(method, *cells, given.group_labels, f"{given.grid_points:,}", chosen.strip())
    return table


def _noise_curve(levels: dict[float, Results]) -> Table:
    table = _figures("Worst-group accuracy by label noise", ["Method"], [f"{level:g}" for level in levels])
    for method in next(iter(levels.values())).methods:
        table.add_row(method, *(_headline(part, method, "worst_group_accuracy") for part in levels.values()))
    return table


def _out_of_distribution(results: Results, methods: list[str]) -> Table:
    table = _figures("Out of distribution", ["Set"], ["n", *methods])
    for name, size in results.ood.items():
        values = {m: [trial.metrics[name].accuracy for trial in _selected(results, m)] for m in methods}
        table.add_row(name, f"{size:,}", *(_cell(results, m, values[m], OOD_METRIC, name) for m in methods))
    return table


def _by_group(results: Results, methods: list[str]) -> Table:
    table = _figures("By group, with 95% Wilson intervals", ["Group"], ["n", *methods])
    tests = {method: [trial.test for trial in _selected(results, method)] for method in methods}
    ungrouped, least = results.checks.ungrouped if results.checks else {}, results.settings.data.groups.min_size
    for group, sizes in (results.groups | ungrouped).items():
        cells = []
        for method in methods if sizes.test else []:
            values = [(test.ungrouped if group in ungrouped else test.groups)[group].accuracy for test in tests[method]]
            low, high = wilson_interval(statistics.fmean(values), sizes.test)
            cells.append((_cell(results, method, values, GROUP_METRIC, group), f"[{100 * low:.0f}, {100 * high:.0f}]"))
        rows = f"({sizes.test:,})" if group in ungrouped or sizes.test < least else f"{sizes.test:,}"
        table.add_row(group, rows if sizes.test else "absent", *cells)
    return table


def _against_baseline(results: Results) -> Table:
    title = f"Against {named(results, results.baseline)}, in points, with 95% bootstrap intervals"
    table = _figures(title, ["Method", "Metric"], ["Difference", "Interval", "p", "Holm p"])
    for row in results.comparisons:
        if row.metric in HEADLINE:
            low, high = row.interval
            table.add_row(
                row.method,
                METRIC_NAMES[row.metric].removesuffix(" accuracy"),
                f"{100 * row.difference:+.1f}",
                f"[{100 * low:+.1f}, {100 * high:+.1f}]",
                *("–" if p is None else f"{p:#.2g}" for p in (row.p_value, row.p_holm)),
            )
    return table


def _flagged(results: Results, methods: list[str]) -> Table:
    detections = {method: [trial.detection for trial in _selected(results, method)] for method in methods}
    columns = [(method, flag) for method in methods for flag in detections[method][0]]
    headings = [(method, flag.replace("_", " ")) for method, flag in columns]
    table = _figures("Training rows flagged, mean over seeds", ["Group"], ["n", *headings])
    for group, sizes in results.groups.items():
        means = (statistics.fmean(d[flag].groups[group] for d in detections[method]) for method, flag in columns)
        table.add_row(group, f"{sizes.train:,}", *(f"{mean:,.1f}" for mean in means))
    return table
