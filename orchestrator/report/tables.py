"""The results as the JTT-m paper's Tables 2 and 3, made from `results.json` alone."""

import statistics
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from rich.console import Console

from orchestrator.config.grid import describe_params
from orchestrator.report.budget import has_ranges, trials_run
from orchestrator.report.cells import (
    and_reference,
    figures_table,
    group_interval,
    has_cluster_intervals,
    interval_words,
    of_first_fold,
    over_seeds,
    seed_scores,
    selected_trials,
    side_by_side,
    stars,
)
from orchestrator.report.detector_table import detector_table
from orchestrator.report.discovery.of_sweep import brief_table
from orchestrator.report.found_groups import found_tables
from orchestrator.report.methods import methods_table, named
from orchestrator.report.metric_tables import has_own_groups
from orchestrator.report.notes import failures, notes
from orchestrator.report.repair import repair_tables
from orchestrator.report.table import Table, figure_column, text_column
from orchestrator.report.verdict import verdict
from orchestrator.results.records import REFERENCE, ComparisonRecord, Results
from orchestrator.stats.comparison import GROUP_METRIC, HEADLINE, OOD_GROUP_METRIC, OOD_METRIC
from orchestrator.wording import capital, counted, group_labels_cell, printable
from trainers.metrics.names import METRICS

WIDE = 100  # characters, in which the summary has room for four figures


def show_results(console: Console, results: Results) -> None:
    """Prints the details first, so that the methods and the verdict are on the screen at the end."""

    def say(text: str, style: str | None = None) -> None:
        console.print(printable(text), style=style, soft_wrap=not console.is_terminal)

    def draw(table: Table) -> None:
        say(table.title, "bold")
        console.print(table.for_terminal())

    for table in all_tables(results, console.width):
        draw(table)
        console.print()
    for note in notes(results):
        say(note)
    for warning in results.warnings:
        say(f"Warning: {warning}", "yellow")
    for failure in failures(results):
        say(failure, "red")
    if slices := brief_table(results):
        console.print()
        draw(slices)
    console.print()
    draw(methods_table(levels := by_noise(results)))
    for level in sorted(levels, reverse=True):
        found = verdict(levels[level])
        console.print()
        say(f"Label noise {level:g}: " * any(levels) + found.headline, "bold")
        for sentence in found.details:
            say(sentence)


def all_tables(results: Results, width: int) -> Iterator[Table]:
    """The main tables. Where methods stand side by side, one has as many as fit in `width` characters."""
    levels = by_noise(results)
    for level, part in levels.items():
        yield from _tables(part, results.name + (f", label noise {level:g}" if any(levels) else ""), width)
    if len(levels) > 1:
        yield _noise_curve(levels)


def by_noise(results: Results) -> dict[float, Results]:
    """The results as if each level of label noise had been a sweep of its own."""
    parts = {}
    for level in results.settings.data.label_noise:
        trials = [trial for trial in results.trials if trial.label_noise == level]
        comparisons, against_erm = (
            [row for row in rows if row.label_noise == level] for rows in (results.comparisons, results.against_erm)
        )
        selected = {
            trial.method: {key: value for key, value in trial.params.items() if key != "label_noise"}
            for trial in trials
            if trial.selected
        }
        parts[level] = results.replace(
            trials=trials,
            comparisons=comparisons,
            against_erm=against_erm,
            selected=selected,
            reference=[each for each in results.reference if each.label_noise == level],
            found_groups=[each for each in results.found_groups if each.label_noise == level],
        )
    return parts


def _tables(results: Results, name: str, width: int) -> Iterator[Table]:
    def tables(table: Callable[[Results, list[str]], Table], methods: list[str]) -> Iterator[Table]:
        return side_by_side(partial(table, results), methods, results, width)

    methods = list(results.selected)
    yield _summary(results, name, width)
    yield from tables(_by_group, and_reference(results, methods))
    yield from tables(_out_of_distribution, and_reference(results, methods) if results.ood else [])
    yield from found_tables(results, width)
    by_other = {rows[0].baseline: rows for rows in (results.against_erm, results.comparisons) if rows}
    yield from (_against(results, rows) for rows in by_other.values())
    yield from tables(_flagged, [method for method in methods if selected_trials(results, method)[0].detection])
    if detectors := detector_table(results):
        yield detectors
    yield from repair_tables(results)


def _cell(results: Results, method: str, values: list[float], metric: str, group: str | None = None) -> str:
    return over_seeds(values) + stars(results, method, metric, group)


def _headline(results: Results, method: str, metric: str) -> str:
    return _cell(results, method, [test.score(metric) for test in seed_scores(results, method)], metric)


def _headline_metrics(results: Results, width: int) -> list[str]:
    metrics = list(dict.fromkeys([*HEADLINE, results.selection.metric]))
    has_room = len(metrics) == len(HEADLINE) or width >= WIDE
    return list(dict.fromkeys([*metrics, *["macro_f1"] * bool(results.reference and has_room)]))


def _summary(results: Results, name: str, width: int) -> Table:
    planned, metrics = len(results.settings.seeds), _headline_metrics(results, width)
    spread = f"mean ± sd over {planned:,} seeds" if planned > 1 else "one seed"
    columns = [
        text_column("Method", wraps=False),
        figure_column("Average", wraps=False),
        figure_column("Worst group", wraps=False),
        *(figure_column(tuple(textwrap.wrap(capital(METRICS[name].title), 14)), wraps=False) for name in metrics[2:]),
        text_column("Group labels"),
        figure_column("Points" if has_ranges(results) else "Grid", wraps=False),
        text_column("Selected"),
    ]
    table = Table(f"{name}: test accuracy (%), {spread}", columns)
    for method, given in results.methods.items():
        statuses = Counter(trial.status for trial in trials_run(results) if trial.method == method)
        chosen = describe_params(results.selected.get(method, {}))
        seeds = len(selected_trials(results, method))
        if 0 < seeds < planned:
            chosen += f" (only {counted(seeds, 'seed')})"
        if statuses["failed"]:
            chosen += f" ({statuses['failed']} of {statuses.total()} failed)"
        cells = [_headline(results, method, metric) for metric in metrics]
        table.add_row(method, *cells, group_labels_cell(given.to_json()), f"{given.grid_points:,}", chosen.strip())
    if results.reference:
        table.add_row(REFERENCE, *(_headline(results, REFERENCE, metric) for metric in metrics))
    return table


def _noise_curve(levels: dict[float, Results]) -> Table:
    results = next(iter(levels.values()))
    metric = results.selection.metric
    title = f"{capital(METRICS[metric].title)} by label noise"
    table = figures_table(title, ["Method"], [f"{level:g}" for level in levels])
    for method in and_reference(results, results.methods):
        table.add_row(method, *(_headline(part, method, metric) for part in levels.values()))
    return table


def _out_of_distribution(results: Results, methods: list[str]) -> Table:
    table = figures_table("Out of distribution", ["Set"], ["n", *methods])
    for name, size in results.ood.items():
        rows = [(name, "accuracy", OOD_METRIC), (f"{name}, worst group", "worst_group_accuracy", OOD_GROUP_METRIC)]
        for heading, metric, compared in rows[: 1 + has_own_groups(results, name)]:
            values = {m: [each.score(metric) for each in seed_scores(results, m, name)] for m in methods}
            table.add_row(heading, f"{size:,}", *(_cell(results, m, values[m], compared, name) for m in methods))
    return table


def _by_group(results: Results, methods: list[str]) -> Table:
    table = figures_table(f"By group, with {interval_words(results)}", ["Group"], ["n", *methods])
    clustered = has_cluster_intervals(results)
    tests = {method: seed_scores(results, method) for method in methods}
    ungrouped, least = results.checks.ungrouped if results.checks else {}, results.settings.data.groups.min_size
    for group, sizes in (results.groups | ungrouped).items():
        cells = []
        for method in methods if sizes.test else []:
            seeds = [(test.ungrouped if group in ungrouped else test.groups)[group] for test in tests[method]]
            values, (low, high) = [each.accuracy for each in seeds], group_interval(seeds, clustered)
            cells.append((_cell(results, method, values, GROUP_METRIC, group), f"[{100 * low:.0f}, {100 * high:.0f}]"))
        rows = f"({sizes.test:,})" if group in ungrouped or sizes.test < least else f"{sizes.test:,}"
        table.add_row(group, rows if sizes.test else "absent", *cells)
    return table


def _against(results: Results, rows: list[ComparisonRecord]) -> Table:
    intervals = "intervals over folds" if results.folds else "intervals"
    title = f"Against {named(results, rows[0].baseline)}, in points, with 95% {intervals}"
    table = figures_table(title, ["Method", "Metric"], ["Difference", "Interval", "p", "Holm p"])
    for row in sorted(rows, key=lambda row: list(results.methods).index(row.method)):
        if row.metric in METRICS:
            low, high = row.interval
            table.add_row(
                row.method,
                METRICS[row.metric].title.removesuffix(" accuracy"),
                f"{100 * row.difference:+.1f}",
                f"[{100 * low:+.1f}, {100 * high:+.1f}]",
                *("–" if p is None else f"{p:#.2g}" for p in (row.p_value, row.p_holm)),
            )
    return table


def _flagged(results: Results, methods: list[str]) -> Table:
    detections = {method: [trial.detection for trial in selected_trials(results, method)] for method in methods}
    columns = [(method, flag) for method in methods for flag in detections[method][0]]
    headings = [(method, flag.replace("_", " ")) for method, flag in columns]
    table = figures_table(of_first_fold(results, "Training rows flagged, mean over seeds"), ["Group"], ["n", *headings])
    for group, sizes in results.groups.items():
        means = (statistics.fmean(d[flag].groups[group] for d in detections[method]) for method, flag in columns)
        table.add_row(group, f"{sizes.train:,}", *(f"{mean:,.1f}" for mean in means))
    return table
