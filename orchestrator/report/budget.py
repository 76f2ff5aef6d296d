"""The search that each method had, in words. A comparison is fair only if the reader knows it."""

from collections import defaultdict
from collections.abc import Mapping

from orchestrator.results.records import MethodRecord, Results, SearchRange, TrialRecord
from orchestrator.wording import counted, joined


def budget_notes(results: Results) -> list[str]:
    """Sentences on each method's points, seeds and ranges, and on whether those differ between methods."""
    budgets: dict[str, list[str]] = defaultdict(list)
    ranges: dict[str, list[str]] = defaultdict(list)
    for label, method in sorted(results.methods.items(), key=lambda item: -item[1].grid_points):
        budgets[method_budget(results, label)].append(label)
        if method.ranges:
            ranges[_ranges(method)].append(label)

    def by_method(methods: Mapping[str, list[str]]) -> str:
        return "; ".join(
            f"{text} for {'each method' if own[1:] and len(own) == len(results.methods) else joined(own)}"
            for text, own in methods.items()
        )

    lines = [f"Search budget: {by_method(budgets)}. {_seeds(results)}"]
    if ranges:
        lines.append(f"Ranges searched: {by_method(ranges)}.")
    if len({method.grid_points for method in results.methods.values()}) > 1:
        lines.append("The budgets differ, which can favour a method with more points.")
    elif len(budgets) > 1:
        lines.append("The budgets have as many points, but differ in how those were chosen.")
    return lines


def method_budget(results: Results, label: str) -> str:
    """A phrase for one method's points, such as "a grid of 4 points"."""
    method = results.methods[label]
    points = counted(method.grid_points, "point")
    if method.ranges:
        return f"{points} proposed by {results.settings.search.algorithm.capitalize()}"
    return f"a grid of {points}" if method.grid_points > 1 else f"{points} (no search)"


def has_ranges(results: Results) -> bool:
    """Whether a searcher proposed any of the points."""
    return any(method.ranges for method in results.methods.values())


def trials_run(results: Results) -> list[TrialRecord]:
    """The trials, without the records that pool the folds of a cross-validation."""
    return [trial for trial in results.trials if not results.folds or trial.fold is not None]


def point_noun(results: Results) -> str:
    return "point" if has_ranges(results) else "grid point"


def _seeds(results: Results) -> str:
    settings = results.settings
    seeds = counted(len(settings.seeds), "seed")
    levels = " at each level of label noise" if settings.data.label_noise[1:] else ""
    if settings.search.prune:
        return f"With halving over seeds, a point had up to {seeds}{levels}."
    return f"Each point had {seeds}{levels}."


def _ranges(method: MethodRecord) -> str:
    def span(searched: SearchRange) -> str:
        low, high = searched.range
        return f"from {low:g} to {high:g}" + " (log scale)" * searched.log

    return joined([f"{name} {span(searched)}" for name, searched in method.ranges.items()])
