"""The results as the JTT-m paper's Tables 2 and 3, made from `results.json` alone."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Console
from rich.table import Table

from orchestrator.comparison import GROUP_METRIC, HEADLINE, OOD_METRIC
from orchestrator.grid import describe_params
from orchestrator.report.detector_table import detector_table
from orchestrator.report.notes import failures, notes
from orchestrator.report.verdict import verdict
from orchestrator.report.wording import LEVEL, METRIC_NAMES, counted, new_table, printable
from orchestrator.results import Results
from trainers.metrics import wilson_interval

_METHOD_COLUMN_WIDTH = 15


def show_results(console: Console, results: Results) -> None:
    def say(text: str, style: str | None = None) -> None:
        console.print(printable(text), style=style, soft_wrap=True)

    for title, table in all_tables(results, console.width):
        say(title, "bold")
        console.print(table, "")
    for note in notes(results):
        say(note)
    for warning in results["warnings"]:
        say(f"Warning: {warning}", "yellow")
    for failure in failures(results):
        say(failure, "red")
    for part in by_noise(results).values() if results["comparisons"] else ():
        console.print()
        say(" ".join(verdict(part).sentences()), "bold")


def all_tables(results: Results, width: int) -> Iterator[tuple[str, Table]]:
    """With their titles. Where methods stand side by side, a table has as many as fit in `width` characters."""
    levels = by_noise(results)
    for level, part in levels.items():
        yield from _tables(part, results["name"] + (f", label noise {level:g}" if any(levels) else ""), width)
    if len(levels) > 1:
        yield "Worst-group accuracy by label noise", _noise_curve(levels)


def by_noise(results: Results) -> dict[float, Results]:
    """The results as if each level of label noise had been a sweep of its own."""
    parts = {}
    for level in results["sweep"]["data"]["label_noise"]:
        own = {key: [row for row in results[key] if row["label_noise"] == level] for key in ("trials", "comparisons")}
        selected = {
            trial["method"]: {key: value for key, value in trial["params"].items() if key != "label_noise"}
            for trial in own["trials"]
            if trial["selected"]
        }
        parts[level] = results | own | {"selected": selected}
    return parts


def _tables(results: Results, name: str, width: int) -> Iterator[tuple[str, Table]]:
    room = max(1, (width - min(max(map(len, results["groups"])), 36) - 8) // _METHOD_COLUMN_WIDTH)

    def side_by_side(
        title: str, table: Callable[[Results, list[str]], Table], methods: list[str]
    ) -> Iterator[tuple[str, Table]]:
        return ((title, table(results, methods[start : start + room])) for start in range(0, len(methods), room))

    methods, seeds = list(results["selected"]), len(results["sweep"]["seeds"])
    spread = f"mean ± sd over {seeds:,} seeds" if seeds > 1 else "one seed"
    yield f"{name}: test accuracy (%), {spread}", _summary(results)
    yield from side_by_side("By group, with 95% Wilson intervals", _by_group, methods)
    yield from side_by_side("Out of distribution", _out_of_distribution, methods if results["ood"] else [])
    if results["comparisons"]:
        yield f"Against {results['baseline']}, in points, with 95% bootstrap intervals", _against_baseline(results)
    flagging = [method for method in methods if _selected(results, method)[0]["detection"]]
    yield from side_by_side("Training rows flagged, mean over seeds", _flagged, flagging)
    if detectors := detector_table(results):
        yield "Detectors of wrong labels, mean over seeds, with shares in %", detectors


def _selected(results: Results, method: str) -> list[dict[str, Any]]:
    return [t for t in results["trials"] if t["method"] == method and t["selected"] and t["status"] == "finished"]


def _cell(results: Results, method: str, values: list[float], metric: str, group: str | None = None) -> str:
    stars = ""
    for row in results["comparisons"]:
        if (row["method"], row["metric"], row["group"]) == (method, metric, group) and row["p_value"] is not None:
            stars = "*" * ((row["p_value"] < LEVEL) + (row["p_holm"] < LEVEL))
    spread = f" ± {100 * statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{100 * statistics.fmean(values):.1f}{spread}{stars}"


def _headline(results: Results, method: str, metric: str) -> str:
    values = [trial["metrics"]["test"][metric] for trial in _selected(results, method)]
    return _cell(results, method, values, metric) if values else "–"


def _summary(results: Results) -> Table:
    table = new_table(["Method"], ["Average", "Worst group"], unbroken=True)
    table.add_column("Group labels")
    table.add_column("Grid", justify="right", no_wrap=True)
    table.add_column("Selected", overflow="fold")
    for method, given in results["methods"].items():
        statuses = Counter(trial["status"] for trial in results["trials"] if trial["method"] == method)
        chosen, seeds = describe_params(results["selected"].get(method, {})), len(_selected(results, method))
        if 0 < seeds < len(results["sweep"]["seeds"]):
            chosen += f" (only {counted(seeds, 'seed')})"
        if statuses["failed"]:
            chosen += f" ({statuses['failed']} of {statuses.total()} failed)"
        cells = [_headline(results, method, metric) for metric in HEADLINE]
        table.add_row(method, *cells, given["group_labels"], f"{given['grid_points']:,}", printable(chosen.strip()))
    return table


def _noise_curve(levels: dict[float, Results]) -> Table:
    table = new_table(["Method"], [f"{level:g}" for level in levels])
    for method in next(iter(levels.values()))["methods"]:
        table.add_row(method, *(_headline(part, method, "worst_group_accuracy") for part in levels.values()))
    return table


def _out_of_distribution(results: Results, methods: list[str]) -> Table:
    table = new_table(["Set"], ["n", *methods])
    for name, size in results["ood"].items():
        values = {m: [trial["metrics"][name]["accuracy"] for trial in _selected(results, m)] for m in methods}
        table.add_row(name, f"{size:,}", *(_cell(results, m, values[m], OOD_METRIC, name) for m in methods))
    return table


def _by_group(results: Results, methods: list[str]) -> Table:
    table = new_table(["Group"], ["n", *methods])
    tests = {method: [trial["metrics"]["test"] for trial in _selected(results, method)] for method in methods}
    for group, sizes in results["groups"].items():
        cells = []
        for method in methods if sizes["test"] else []:
            values = [test["groups"][group]["accuracy"] for test in tests[method]]
            low, high = wilson_interval(statistics.fmean(values), sizes["test"])
            cells.append(f"{_cell(results, method, values, GROUP_METRIC, group)}\n[{100 * low:.0f}, {100 * high:.0f}]")
        table.add_row(printable(group), f"{sizes['test']:,}" if sizes["test"] else "absent", *cells)
    return table


def _against_baseline(results: Results) -> Table:
    table = new_table(["Method", "Metric"], ["Difference", "Interval", "p", "Holm p"])
    for row in results["comparisons"]:
        if row["metric"] in HEADLINE:
            low, high = row["interval"]
            table.add_row(
                row["method"],
                METRIC_NAMES[row["metric"]].removesuffix(" accuracy"),
                f"{100 * row['difference']:+.1f}",
                f"[{100 * low:+.1f}, {100 * high:+.1f}]",
                *("–" if p is None else f"{p:#.2g}" for p in (row["p_value"], row["p_holm"])),
            )
    return table


def _flagged(results: Results, methods: list[str]) -> Table:
    detections = {method: [trial["detection"] for trial in _selected(results, method)] for method in methods}
    columns = [(method, flag) for method in methods for flag in detections[method][0]]
    table = new_table(["Group"], ["\nn", *(f"{method}\n{flag.replace('_', ' ')}" for method, flag in columns)])
    for group, sizes in results["groups"].items():
        means = (statistics.fmean(d[flag]["groups"][group] for d in detections[method]) for method, flag in columns)
        table.add_row(printable(group), f"{sizes['train']:,}", *(f"{mean:,.1f}" for mean in means))
    return table
