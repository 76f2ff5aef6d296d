"""What the report shows of groups, trials and searches, from `results.json` alone."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from orchestrator.config.grid import describe_params
from orchestrator.report import drawing
from orchestrator.report.budget import point_noun
from orchestrator.report.drawing import Mark, Plot, Series
from orchestrator.report.table import Cell, Table, figure_column, text_column
from orchestrator.results.records import Results, TrialRecord
from orchestrator.wording import METRIC_NAMES
from trainers.metrics.accuracy import wilson_interval

MOST_GROUPS = 24
MOST_HEAT_ROWS = 60


class Bar(NamedTuple):
    mark: Mark
    accuracy: float
    interval: list[float]


def _finished(results: Results, selected: bool | None = None) -> dict[str, list[TrialRecord]]:
    trials = defaultdict(list)
    for trial in results.trials:
        if trial.status == "finished" and selected in (None, trial.selected):
            trials[trial.method].append(trial)
    return trials


def _marks(results: Results) -> dict[str, Mark]:
    return drawing.marks(list(dict.fromkeys([results.baseline, *results.methods])))


def _scores(trials: Iterable[TrialRecord], split: str, metric: str) -> list[float]:
    return [100 * trial.metrics[split].score(metric) for trial in trials]


def _series(mark: Mark, trials: dict[Any, list[TrialRecord]], split: str, metric: str) -> Series:
    scores = {value: _scores(trials[value], split, metric) for value in sorted(trials)}
    spreads = [statistics.stdev(each) if each[1:] else 0.0 for each in scores.values()]
    return Series(mark, list(scores), list(map(statistics.fmean, scores.values())), spreads)


def group_bars(results: Results) -> dict[str, list[Bar]]:
    """Each method's test accuracy by group, with the weakest groups first."""
    bars, marks = defaultdict(list), _marks(results)
    for method, trials in _finished(results, selected=True).items():
        for group, own in trials[0].test.groups.items():
            mean = statistics.fmean(trial.test.groups[group].accuracy for trial in trials)
            bars[group].append(Bar(marks[method], mean, wilson_interval(mean, own.n)))
    return dict(sorted(bars.items(), key=lambda item: min(bar.accuracy for bar in item[1]))[:MOST_GROUPS])


def every_trial(results: Results) -> Plot:
    marks = _marks(results)
    others, selected = (
        [
            Series(marks[method], _scores(trials, "test", "accuracy"), _scores(trials, "test", "worst_group_accuracy"))
            for method, trials in _finished(results, chosen).items()
        ]
        for chosen in (False, True)
    )
    return drawing.trade_off(
        f"Test accuracy of each trial. Filled marks are the selected {point_noun(results)}s.", others, selected
    )


def noise_curve(results: Results) -> Plot:
    lines, marks = [], _marks(results)
    for method, trials in _finished(results, selected=True).items():
        lines.append(_series(marks[method], _by(trials, lambda t: t.label_noise), "test", "worst_group_accuracy"))
    return drawing.curves("Test, mean ± sd over seeds", "Share of labels flipped", "Worst-group accuracy (%)", lines)


def _by(trials: list[TrialRecord], key: Any) -> dict[Any, list[TrialRecord]]:
    parts = defaultdict(list)
    for trial in trials:
        parts[key(trial)].append(trial)
    return parts


def searches(results: Results) -> Iterator[Plot | Table]:
    """Each method's scores over the settings that were varied.

    A method with ranges gets a scatter plot for each setting. A grid gets a curve if it has one axis of numbers, and
    otherwise a heat map.
    """
    metric, marks = results.selection.metric, drawing.marks(["test", "validation"])
    for method, trials in _finished(results).items():
        names = dict.fromkeys(name for trial in trials for name in trial.params)
        values = {name: list(dict.fromkeys(_plain(t.params.get(name)) for t in trials)) for name in names}
        axes = [name for name in names if len(values[name]) > 1]
        if results.methods[method].ranges:
            yield from (_over_setting(results, trials, axis, marks) for axis in axes)
        elif len(axes) == 1 and not any(isinstance(value, str) for value in values[axes[0]]):
            points = _by(trials, lambda trial, axis=axes[0]: trial.params[axis])
            lines = [_series(marks[split], points, split, metric) for split in ("validation", "test")]
            yield drawing.curves(
                f"{method}, mean ± sd over seeds", axes[0], f"{METRIC_NAMES[metric].capitalize()} (%)", lines
            )
        elif axes:
            yield _heat_map(method, trials, axes, values[axes[0]], metric)


def _over_setting(results: Results, trials: list[TrialRecord], axis: str, marks: dict[str, Mark]) -> Plot:
    method, metric = trials[0].method, results.selection.metric
    points = list(_by([t for t in trials if axis in t.params], lambda trial: describe_params(trial.params)).values())
    x = [_plain(own[0].params[axis]) for own in points]
    if any(isinstance(value, str) for value in x):
        x = list(map(str, x))
    marks = marks | {"test": marks["test"]._replace(shape="x", symbol="✕")}  # so that equal scores both show
    clouds = [
        Series(marks[split], x, [statistics.fmean(_scores(own, split, metric)) for own in points])
        for split in ("validation", "test")
    ]
    ringed = [(x[i], clouds[0].y[i]) for i, own in enumerate(points) if any(trial.selected for trial in own)]
    searched, y_label = results.methods[method].ranges.get(axis), f"{METRIC_NAMES[metric].capitalize()} (%)"
    title = f"{method}, each point's mean over seeds"
    return drawing.scatter(title, axis, y_label, clouds, ringed, log=bool(searched and searched.log))


def _plain(value: Any) -> Any:
    return value if type(value) in (int, float) else str(value).lower()


def _heat_map(method: str, trials: list[TrialRecord], axes: list[str], columns: list[Any], metric: str) -> Table:
    def place(trial: TrialRecord) -> tuple[str, Any]:
        own = trial.params
        return describe_params({name: own[name] for name in axes[1:] if name in own}), _plain(own.get(axes[0]))

    points = _by(trials, place)
    means = {key: statistics.fmean(_scores(own, "validation", metric)) for key, own in points.items()}
    low, high = min(means.values()), max(means.values())
    best = list(dict.fromkeys(row for row, _ in sorted(means, key=lambda key: -means[key])))
    title = f"{method}: validation, and test below it. The choice is framed."
    if left_out := len(best[MOST_HEAT_ROWS:]):
        title += f" The {left_out:,} weakest rows are left out."
    table = Table(title, [text_column(""), *(figure_column((axes[0], f"= {value}")) for value in columns)])
    for r, row in enumerate(dict.fromkeys(row for row, _ in points if row in best[:MOST_HEAT_ROWS])):
        cells: list[Cell] = []
        for c, column in enumerate(columns, 1):
            if not (own := points.get((row, column))):
                cells.append("–")
                continue
            test = "pruned" if own[0].pruned else f"{statistics.fmean(_scores(own, 'test', metric)):.1f}"
            cells.append((f"{means[row, column]:.1f}", test))
            table.shades[r, c] = (means[row, column] - low) / max(high - low, 5)  # a small spread stays pale
            if own[0].selected:
                table.framed.add((r, c))
        table.add_row(row, *cells)
    return table
