"""What a verdict must say beside its headline: the rows that its figures leave out, or should not have counted."""

import statistics
from collections.abc import Callable

from orchestrator.report.contest import Contest, Score, figure
from orchestrator.results.checks import much_affected
from orchestrator.results.metric_records import Metrics
from orchestrator.results.records import Results
from orchestrator.wording import counted, in_quotes, joined
from trainers.data.searched import SEARCHED_TEST
from trainers.metrics.names import METRICS

MOST_NAMED = 3


def caveats(results: Results, sides: list[list[Metrics]]) -> list[str]:
    """`sides` has the test figures of the verdict's one method, or of the other method and then of its own."""

    def shown(score: Score) -> str:
        means = [statistics.fmean(map(score, side)) for side in sides]
        return ("from {:.1%} to {:.1%}" if means[1:] else "{:.1%}").format(*means)

    found = (
        *(warning for warning in results.warnings if warning.startswith(SEARCHED_TEST)),
        _leaks(results, sides, shown),
        _left_out(results, sides[-1], shown),
        _ungrouped(sides[0][0], shown),
        _unreadable(results),
        _failed(results),
    )
    return [sentence for sentence in found if sentence]


def rests_on_leaks(contest: Contest, metric: str) -> bool:
    """Whether the difference halves, turns round or cannot be measured without leaked rows.

    Only average and worst-group accuracy are recorded without them.
    """
    if (rest := contest.before[0].without_leaks) is None or metric not in type(rest).model_fields:
        return False
    if getattr(rest, metric) is None:
        return True
    before, after = contest.means(_unleaked(metric))
    return (after - before) / contest.difference(metric).value < 0.5


def some_of(parts: list[str]) -> str:
    """The end of a sentence that lists the first of these."""
    return "; ".join(parts[:MOST_NAMED]) + (f"; and {len(parts) - MOST_NAMED:,} more." if parts[MOST_NAMED:] else ".")


def _unleaked(metric: str) -> Score:
    return lambda test: float(getattr(test.without_leaks, metric))


def _leaks(results: Results, sides: list[list[Metrics]], shown: Callable[[Score], str]) -> str | None:
    if (rest := sides[0][0].without_leaks) is None or results.checks is None:
        return None
    leaks, metric = results.checks.leaks["test"], results.selection.metric
    opening = f"{leaks:,} of {leaks + rest.n:,} test rows are leaks: they repeat a training or validation text."
    if rest.worst_group_accuracy is None:
        return f"{opening} Too few others are left to measure the worst group."
    metric = metric if metric == "accuracy" else "worst_group_accuracy"
    return (
        f"{opening} Without them, {METRICS[metric].title} {'goes' if sides[1:] else 'is'} {shown(_unleaked(metric))}."
    )


def _left_out(results: Results, tests: list[Metrics], shown: Callable[[Score], str]) -> str | None:
    least = results.settings.data.groups.min_size
    small = {name: figure("accuracy", name) for name, sizes in results.groups.items() if 0 < sizes.test < least}
    names = sorted(small, key=lambda name: sum(map(small[name], tests)))
    parts = [f"{in_quotes(name)} (n={results.groups[name].test}, {shown(small[name])})" for name in names]
    parts += [f"{in_quotes(name)} (no test row)" for name, sizes in results.groups.items() if not sizes.test]
    reason = f", with under {counted(least, 'test row')}" if small else ""
    return f"Left out of the worst group{reason}: {some_of(parts)}" if parts else None


def _ungrouped(test: Metrics, shown: Callable[[Score], str]) -> str | None:
    def score(name: str) -> Score:
        return lambda test: test.ungrouped[name].accuracy

    parts = [f"{in_quotes(name)} (n={each.n:,}, {shown(score(name))})" for name, each in test.ungrouped.items()]
    return f"Rows in no group are never the worst group: {some_of(parts)}" if parts else None


def _unreadable(results: Results) -> str | None:
    if (checks := results.checks) is None:
        return None
    models = [trial.model for trial in results.trials if trial.model and trial.selected]
    every = [checks.of(model.revision, model.max_length).unknown_tokens for model in models] or [checks.unknown_tokens]
    shares = {name: max(each[name] for each in every) for name in every[0]}
    parts = [f"{in_quotes(name)} ({shares[name]:.0%} unknown tokens)" for name in much_affected(shares)]
    return f"The model's tokenizer cannot read much of the text of {some_of(parts)}" if parts else None


def _failed(results: Results) -> str | None:
    if not (methods := [trial.method for trial in results.trials if trial.status == "failed"]):
        return None
    return (
        f"{counted(len(methods), 'trial')} of {joined(list(dict.fromkeys(methods)))} failed. "
        "A method with fewer finished seeds ranks lower, so the choice could change."
    )
