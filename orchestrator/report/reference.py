"""How the sweep's models stand to the TF-IDF reference, from `results.json` alone."""

import statistics
from typing import NamedTuple

from orchestrator.report.certainty import FEWEST_ROWS, deciding_metric
from orchestrator.report.contest import figure, ranked_methods
from orchestrator.report.methods import named
from orchestrator.report.weak_spot import rests_on_one_spot, weak_spot
from orchestrator.results.metric_records import Metrics
from orchestrator.results.records import REFERENCE, ReferenceGap, Results
from orchestrator.wording import capital, joined
from trainers.metrics.names import METRICS

LEAST_GAP = 0.01  # that is worth a warning
SHOWN = ("accuracy", "macro_f1", "worst_group_accuracy")


class Shortfall(NamedTuple):
    """A method that is clearly below the reference."""

    method: str
    metric: str
    own: float
    reference: float

    def __str__(self) -> str:
        return f"{METRICS[self.metric].title} is {self.own:.1%} against {self.reference:.1%}"


def shortfalls(results: Results) -> list[Shortfall]:
    """Those of ordinary training and of the best method on validation rows, for one level of label noise.

    Lower accuracy counts unless it buys a gain in the sweep's own metric, which is what a robust method is for. A loss
    in that metric counts only for the best method, since ordinary training is not meant to be good at it.
    """
    if not results.reference or not (ranked := ranked_methods(results)):
        return []
    (record,), metric, best = results.reference, deciding_metric(results), next(iter(ranked))
    reference, found = record.metrics["test"], []
    for method in filter(ranked.__contains__, dict.fromkeys([results.erm or best, best])):
        tests = [trial.test for trial in ranked[method]]
        leads = {gap.metric: _lead(gap) for gap in record.gaps if gap.method == method}
        behind = [name for name, lead in leads.items() if lead.value <= -LEAST_GAP and lead.high < 0]
        behind = [name for name in behind if _rows([*tests, reference], name) >= FEWEST_ROWS]
        traded = metric in leads and (leads[metric].low if method == results.erm else leads[metric].value) > 0
        counting = [*["accuracy"] * (not traded), *[metric] * (method == best)]
        if name := next((name for name in counting if name in behind), None):
            found.append(Shortfall(method, name, statistics.fmean(map(figure(name), tests)), reference.score(name)))
    return found


def reference_sentence(results: Results) -> list[str]:
    """What the verdict says of the reference, for one level of label noise."""
    if not results.reference:
        return []
    test = results.reference[0].metrics["test"]
    names = [
        name for name in dict.fromkeys([*SHOWN, results.selection.metric]) if getattr(test, name, None) is not None
    ]
    figures = joined([f"{METRICS[name].title} {test.score(name):.1%}" for name in names])
    below = joined(
        [f"the {each.own:.1%} {METRICS[each.metric].title} of {each.method}" for each in shortfalls(results)]
    )
    sentence = f"For reference, TF-IDF with logistic regression has {figures}."
    return [sentence + f" That beats {below}. The warnings say what to try." * bool(below)]


def shortfall_warnings(levels: dict[float, Results]) -> list[str]:
    """One warning at most. Its figures are those of the least label noise at which a model is below the reference."""
    found = {level: own for level in sorted(levels) if (own := shortfalls(levels[level]))}
    if not found:
        return []
    results, (first, *others) = levels[level := min(found)], found[level]
    noise = f" at label noise {joined([f'{each:g}' for each in found])}" * any(levels)
    where = f" at {level:g}" * (len(found) > 1)
    subject = capital(named(results, first.method)) if first.method == results.erm else first.method
    also = "".join(f" The best on validation rows, {each.method}, is below it too: {each}." for each in others)
    return [
        f"{subject} is below the TF-IDF reference{noise}: on test rows{where}, {first}. {_advice(results, first)}{also}"
    ]


def reference_notes(results: Results) -> list[str]:
    if not results.reference:
        return []
    rows = results.reference[0].rows[0]
    return [
        f"{REFERENCE} is the reference: logistic regression on words and word pairs, fitted on {rows:,} training rows"
        f"{' in fold 1, and anew in each other fold' * bool(results.folds)}."
    ]


class _Lead(NamedTuple):
    """A gap and its interval, above 0 if the method is the better one."""

    value: float
    low: float
    high: float


def _lead(gap: ReferenceGap) -> _Lead:
    low, high = gap.interval
    return (
        _Lead(-gap.difference, -high, -low) if METRICS[gap.metric].lower_is_better else _Lead(gap.difference, low, high)
    )


def _advice(results: Results, shortfall: Shortfall) -> str:
    own = [t for t in results.trials if t.method == shortfall.method and (t.selected or t.selected_in_fold)]
    faults = {trial.fault for trial in own if trial.fault}
    if 2 * sum(trial.fault == "still_rising" for trial in own) <= len({(t.seed, t.fold) for t in own if t.training}):
        faults.discard("still_rising")  # one seed of several can rise by chance
    if faults:
        return f"Its training {'had not converged' if faults == {'still_rising'} else 'stalled'}, so fix that first."
    if (own[0].settings.get("model.tune") or results.sweep["model"].get("tune")) == "head":
        return "Train more of the model, with model.tune: {top: 2} or all, or try a stronger model.name."
    return (
        "Try more train.epochs, a higher train.lr, or a stronger model.name. "
        "A sentence encoder with model.tune: head is quick to try."
    )


def _rows(tests: list[Metrics], metric: str) -> int:
    """The fewest test rows on which any of these models' figure rests."""
    if rests_on_one_spot(metric):
        return min(weak_spot([test], metric).rows(test) for test in tests)
    return int(sum(each["n"] for each in tests[0].classes))
