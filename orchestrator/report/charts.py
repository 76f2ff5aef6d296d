"""What the report shows of groups, trials and searches, from `results.json` alone."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from orchestrator.config.grid import describe_params
from orchestrator.config.selection import Selection
from orchestrator.report import drawing
from orchestrator.report.budget import point_noun, trials_run
from orchestrator.report.cells import and_reference, group_interval, has_cluster_intervals, seed_scores
from orchestrator.report.drawing import Mark, Plot, Series
from orchestrator.report.table import Cell, Table, figure_column, text_column
from orchestrator.results.records import REFERENCE, Results, TrialRecord
from orchestrator.stats.comparison import HEADLINE
from orchestrator.stats.selection import ranked_score
from orchestrator.wording import capital
from trainers.metrics.names import METRICS

MOST_GROUPS = 24
MOST_HEAT_ROWS = 60
_REFERENCE_MARK = Mark(REFERENCE, "#000000", "*", "★")


class Bar(NamedTuple):
    mark: Mark
    accuracy: float
    interval: list[float]


def _finished(trials: Iterable[TrialRecord], selected: bool | None = None) -> dict[str, list[TrialRecord]]:
    return _by([t for t in trials if t.status == "finished" and selected in (None, t.selected)], lambda t: t.method)


def _chosen(trials: list[TrialRecord]) -> bool:
    return any(trial.selected or trial.selected_in_fold for trial in trials)


def _marks(results: Results) -> dict[str, Mark]:
    return drawing.marks(list(dict.fromkeys([results.baseline, *results.methods]))) | {REFERENCE: _REFERENCE_MARK}


def _scores(trials: Iterable[TrialRecord], split: str, rule: Selection) -> list[float]:
    """In percent, without those that are undefined. On validation rows, it is the number that selection ranks by."""
    values = (
        ranked_score(trial.validation.to_json(), rule) if split == "validation" else trial.test.score(rule.metric)
        for trial in trials
    )
    return [100 * value for value in values if not math.isnan(value)]


def _mean(scores: list[float]) -> float:
    """NaN, which is not drawn, if there is none."""
    return statistics.fmean(scores) if scores else math.nan


def _axis(rule: Selection) -> str:
    return f"{capital(METRICS[rule.metric].title)} (%)"


def _series(mark: Mark, trials: dict[Any, list[TrialRecord]], split: str, rule: Selection) -> Series:
    scores = {value: _scores(trials[value], split, rule) for value in sorted(trials)}
    spreads = [statistics.stdev(each) if each[1:] else 0.0 for each in scores.values()]
    return Series(mark, list(scores), list(map(_mean, scores.values())), spreads)


def group_bars(results: Results) -> dict[str, list[Bar]]:
    """Each method's test accuracy by group, with the weakest groups first."""
    bars, marks, clustered = defaultdict(list), _marks(results), has_cluster_intervals(results)
    for method in and_reference(results, _finished(results.trials, selected=True)):
        tests = seed_scores(results, method)
        for group in tests[0].groups:
            seeds = [test.groups[group] for test in tests]
            mean = statistics.fmean(each.accuracy for each in seeds)
            bars[group].append(Bar(marks[method], mean, group_interval(seeds, clustered)))
    weakest = {group: min(bar.accuracy for bar in own if bar.mark.name != REFERENCE) for group, own in bars.items()}
    return {group: bars[group] for group in sorted(bars, key=weakest.__getitem__)[:MOST_GROUPS]}


def every_trial(results: Results) -> Plot:
    marks = _marks(results)
    others, selected = (
        [
            Series(marks[method], *([100 * trial.test.score(name) for trial in trials] for name in HEADLINE))
            for method, trials in _finished(results.trials, chosen).items()
        ]
        for chosen in (False, True)
    )
    for test in seed_scores(results, REFERENCE):
        selected.append(Series(marks[REFERENCE], *([100 * test.score(name)] for name in HEADLINE)))
    title = f"Test accuracy of each trial. Filled marks are the selected {point_noun(results)}s."
    if results.folds:
        title = "Test accuracy of each trial on its fold's rows. Filled marks are the folds' choices, on all rows."
    return drawing.trade_off(title, others, selected)


def noise_curve(results: Results) -> Plot:
    lines, marks = [], _marks(results)
    for method, trials in _finished(results.trials, selected=True).items():
        lines.append(_series(marks[method], _by(trials, lambda t: t.label_noise), "test", results.selection))
    if own := {
        each.label_noise: 100 * each.metrics["test"].score(results.selection.metric) for each in results.reference
    }:
        lines.append(Series(marks[REFERENCE], sorted(own), [own[level] for level in sorted(own)], [0.0] * len(own)))
    return drawing.curves("Test, mean ± sd over seeds", "Share of labels flipped", _axis(results.selection), lines)


def _by(trials: list[TrialRecord], key: Callable[..., Any]) -> dict[Any, list[TrialRecord]]:
    parts = defaultdict(list)
    for trial in trials:
        parts[key(trial)].append(trial)
    return parts


def searches(results: Results) -> Iterator[Plot | Table]:
    """Each method's scores over the settings that were varied.

    A method with ranges gets a scatter plot for each setting. A grid gets a curve if it has one axis of numbers, and
    otherwise a heat map.
    """
    rule, marks = results.selection, drawing.marks(["test", "validation"])
    over = "seeds and folds" if results.folds else "seeds"
    for method, trials in _finished(trials_run(results)).items():
        names = dict.fromkeys(name for trial in trials for name in trial.params)
        values = {name: list(dict.fromkeys(_plain(t.params.get(name)) for t in trials)) for name in names}
        axes = [name for name in names if len(values[name]) > 1]
        if results.methods[method].ranges:
            yield from (_over_setting(results, trials, axis, marks) for axis in axes)
        elif len(axes) == 1 and not any(isinstance(value, str) for value in values[axes[0]]):
            points = _by(trials, lambda trial, axis=axes[0]: trial.params[axis])
            lines = [_series(marks[split], points, split, rule) for split in ("validation", "test")]
            yield drawing.curves(f"{method}, mean ± sd over {over}", axes[0], _axis(rule), lines)
        elif axes:
            yield _heat_map(method, trials, axes, values[axes[0]], rule)


def _over_setting(results: Results, trials: list[TrialRecord], axis: str, marks: dict[str, Mark]) -> Plot:
    method, rule = trials[0].method, results.selection
    points = list(_by([t for t in trials if axis in t.params], lambda trial: describe_params(trial.params)).values())
    x = [_plain(own[0].params[axis]) for own in points]
    if any(isinstance(value, str) for value in x):
        x = list(map(str, x))
    marks = marks | {"test": marks["test"]._replace(shape="x", symbol="✕")}  # so that equal scores both show
    clouds = [
        Series(marks[split], x, [_mean(_scores(own, split, rule)) for own in points])
        for split in ("validation", "test")
    ]
    ringed = [(x[i], clouds[0].y[i]) for i, own in enumerate(points) if _chosen(own)]
    searched, y_label = results.methods[method].ranges.get(axis), _axis(rule)
    title = f"{method}, each point's mean over seeds"
    return drawing.scatter(title, axis, y_label, clouds, ringed, log=bool(searched and searched.log))


def _plain(value: Any) -> Any:
    return value if type(value) in (int, float) else str(value).lower()


def _heat_map(method: str, trials: list[TrialRecord], axes: list[str], columns: list[Any], rule: Selection) -> Table:
    def place(trial: TrialRecord) -> tuple[str, Any]:
        own = trial.params
        return describe_params({name: own[name] for name in axes[1:] if name in own}), _plain(own.get(axes[0]))

    points = _by(trials, place)
    means = {key: _mean(_scores(own, "validation", rule)) for key, own in points.items()}
    merits = {key: -mean if rule.lower_is_better else mean for key, mean in means.items() if not math.isnan(mean)}
    low, high = min(merits.values(), default=0), max(merits.values(), default=0)
    best = list(dict.fromkeys(row for row, _ in sorted(means, key=lambda key: -merits.get(key, -math.inf))))
    title = f"{method}: validation, and test below it. Darker is better, and the choice is framed."
    if left_out := len(best[MOST_HEAT_ROWS:]):
        title += f" The {left_out:,} weakest rows are left out."
    table = Table(title, [text_column(""), *(figure_column((axes[0], f"= {value}")) for value in columns)])
    for r, row in enumerate(dict.fromkeys(row for row, _ in points if row in best[:MOST_HEAT_ROWS])):
        cells: list[Cell] = []
        for c, column in enumerate(columns, 1):
            if not (own := points.get((row, column))):
                cells.append("–")
                continue
            validation, test = (
                "–" if math.isnan(mean) else f"{mean:.1f}"
                for mean in (means[row, column], _mean(_scores(own, "test", rule)))
            )
            cells.append((validation, "pruned" if own[0].pruned else test))
            table.shades[r, c] = (merits.get((row, column), low) - low) / max(
                high - low, 5
            )  # a small spread stays pale
            if _chosen(own):
                table.framed.add((r, c))
        table.add_row(row, *cells)
    return table
