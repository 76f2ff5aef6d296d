"""Whether a difference between two methods is more than chance, and if not, what could settle it."""

import math

from orchestrator.report.caveats import rests_on_leaks
from orchestrator.report.contest import Contest, ranked_methods
from orchestrator.report.weak_spot import rests_on_one_spot, weak_spot
from orchestrator.results.records import Results
from orchestrator.wording import counted, in_quotes
from trainers.metrics.names import METRICS

FEWEST_ROWS = 10  # of a worst group. With fewer, seeds can agree and a bootstrap be narrow by chance.
FEW_ROWS = 100


def deciding_metric(results: Results) -> str:
    """`select.metric`, or worst-group accuracy if a selected trial has no such test figure."""
    metric = results.selection.metric
    figures = (trial.test.score(metric) for trials in ranked_methods(results).values() for trial in trials)
    return "worst_group_accuracy" if any(map(math.isnan, figures)) else metric


def gain(contest: Contest, metric: str) -> float:
    """The difference, above 0 if the method is the better one."""
    return contest.difference(metric).value * (-1 if METRICS[metric].lower_is_better else 1)


def doubt(contest: Contest, metric: str, chosen: bool = True) -> str | None:
    """Why the difference is not clear, or None if it is.

    The test of the method that validation data `chosen` needs no correction, unless those rows test other folds.
    """
    difference, folds = contest.difference(metric), contest.results.folds
    if len(contest.seeds) < 2 and not folds:
        return "One seed cannot show how much of this is chance: run three or more."
    if difference.interval is None:
        return "These results hold no interval for it. Run the sweep again, with erm among its methods."
    rows, name = _fewest_rows(contest, metric)
    beyond_rows = rows >= FEWEST_ROWS and difference.beyond_rows
    if beyond_rows and difference.beyond_seeds(corrected=bool(folds) or not chosen):
        if rests_on_leaks(contest, metric):
            return "The difference does not hold up without the leaked test rows. Test on new text."
        return None
    if difference.bounded and not beyond_rows and rows >= FEWEST_ROWS and difference.beyond_seeds(corrected=False):
        return "Run the sweep again for a narrower interval; that trains nothing."
    if rows < FEW_ROWS and not beyond_rows:
        ways = "add some" if folds else "add some, set data.folds to test every row"
        return (
            f"{in_quotes(name)} has only {counted(rows, 'test row')} for this: {ways}, or raise data.groups.min_size."
        )
    if folds:
        return "More rows or more folds could settle it."
    if beyond_rows:
        return "More seeds could settle it."
    return "Any difference is too small for these rows and seeds to show."


def evidence(contest: Contest, metric: str) -> str:
    """The interval and the p-value of the difference, as part of a sentence."""
    difference, folds, parts = contest.difference(metric), contest.results.folds, []
    if difference.interval:
        low, high = (100 * end for end in difference.interval)
        parts.append(f"95% interval {'within ' * difference.bounded}{low:+.1f} to {high:+.1f} points")
    if (p_value := difference.p_holm if folds else difference.p_value) is not None:
        shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:#.2g}"
        parts.append(shown + " after Holm's correction" * bool(folds))
    return ", ".join([*parts, counted(folds.count, "fold") if folds else counted(len(contest.seeds), "seed")])


def _fewest_rows(contest: Contest, metric: str) -> tuple[int, str]:
    """The smallest group or slice that decides the metric for any of the models."""
    if not rests_on_one_spot(metric):
        return FEW_ROWS, ""
    spots = ((weak_spot([test], metric), test) for test in (*contest.before, *contest.after))
    return min((spot.rows(test), spot.name) for spot, test in spots)
