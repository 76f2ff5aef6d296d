"""The result in plain words, for one level of label noise.

The contender is chosen on validation data, so there is one test, and it needs no correction.
"""

import statistics
from typing import Any, Literal, NamedTuple

from orchestrator.comparison import GROUP_METRIC
from orchestrator.report.wording import LEVEL, counted
from orchestrator.results import Results
from orchestrator.study import TrialRecord, ranked_entries

FEWEST_ROWS = 10  # of a worst group. With fewer, seeds can agree and a bootstrap be narrow by chance.
FEW_ROWS = 100
LEAST_DROP = 0.01  # that is worth a mention
MOST_NAMED = 8


class Verdict(NamedTuple):
    kind: Literal["better", "worse", "unclear"]
    headline: str
    details: list[str]

    def sentences(self) -> list[str]:
        return [self.headline, *self.details]


def verdict(results: Results) -> Verdict:
    baseline = results["baseline"]
    ranked = {trials[0]["method"]: trials for trials in ranked_entries(results).values()}
    compared = {row["method"] for row in results["comparisons"]}
    if (method := next((name for name in ranked if name in compared), None)) is None:
        return Verdict(
            "unclear", "Nothing was compared.", [f"That needs finished trials of {baseline} and another method."]
        )
    rows = [row for row in results["comparisons"] if row["method"] == method]
    test = next(row for row in rows if row["metric"] == "worst_group_accuracy")
    seeds = set.intersection(*({trial["seed"] for trial in ranked[name]} for name in (method, baseline)))
    ours, theirs = ([t for t in ranked[name] if t["seed"] in seeds] for name in (method, baseline))

    def change(metric: str) -> str:
        before, after = (statistics.fmean(t["metrics"]["test"][metric] for t in side) for side in (theirs, ours))
        return f"from {before:.1%} to {after:.1%}"

    low, high = test["interval"]
    p_value = "" if test["p_value"] is None else f", p = {test['p_value']:#.2g}"
    details = [
        f"Worst-group accuracy goes {change('worst_group_accuracy')} ({100 * test['difference']:+.1f} points, "
        f"95% interval {100 * low:+.1f} to {100 * high:+.1f}{p_value}), and average accuracy {change('accuracy')}.",
        _losers(rows),
    ]
    if len(ranked) > 2 or next(iter(ranked)) == baseline:
        first = next(iter(ranked)) == baseline
        details.append(
            f"On validation data, {f'{baseline} came first and {method} next' if first else f'{method} came first'}."
        )
    if doubt := _doubt(test, [*ours, *theirs]):
        return Verdict(
            "unclear", f"Not enough data to tell {method} from {baseline} on the worst group.", [doubt, *details]
        )
    kind: Literal["better", "worse"] = "better" if test["difference"] > 0 else "worse"
    return Verdict(kind, f"{method} is {kind} than {baseline} on the worst group.", details)


def _doubt(test: dict[str, Any], trials: list[TrialRecord]) -> str | None:
    scores = [trial["metrics"]["test"] for trial in trials]
    rows, group = min((each["groups"][each["worst_group"]]["n"], each["worst_group"]) for each in scores)
    if test["seeds"] < 2:
        return "One seed cannot show how much of this is chance: run three or more."
    beyond_seeds = abs(test["difference"]) > 1e-12 if test["p_value"] is None else test["p_value"] < LEVEL
    beyond_rows = rows >= FEWEST_ROWS and not test["interval"][0] <= 0 <= test["interval"][1]
    if beyond_seeds and beyond_rows:
        return None
    if rows < FEW_ROWS and not beyond_rows:
        return f"“{group}” has only {counted(rows, 'test row')}: add some, or raise data.groups.min_size."
    return (
        "More seeds could settle it."
        if beyond_rows
        else "Any difference is too small for these rows and seeds to show."
    )


def _losers(rows: list[dict[str, Any]]) -> str:
    groups = sorted((row for row in rows if row["metric"] == GROUP_METRIC), key=lambda row: row["difference"])
    clear = [row for row in groups if row["interval"][1] < 0]
    perhaps = [row for row in groups if row["interval"][1] >= 0 and row["difference"] <= -LEAST_DROP]
    parts = [
        f"{opening}: "
        + "; ".join(f"“{row['group']}” ({100 * row['difference']:+.1f})" for row in own[:MOST_NAMED])
        + (f"; and {len(own) - MOST_NAMED:,} more." if own[MOST_NAMED:] else ".")
        for opening, own in (("Groups that got worse", clear), ("Lower, but within chance", perhaps))
        if own
    ]
    return " ".join(parts) or "No group lost a point or more."
