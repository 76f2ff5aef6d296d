"""The result in plain words, for one level of label noise.

It names where ordinary training fails, the method to use, what that gains and costs, and how sure that is. The method
is the first on validation data. Test figures only say whether it holds up.
"""

import math
import statistics
from typing import Literal, NamedTuple

from orchestrator.report.caveats import caveats, some_of
from orchestrator.report.certainty import deciding_metric, doubt, evidence, gain
from orchestrator.report.contest import Contest, figure, ranked_methods
from orchestrator.report.discovery.of_sweep import inside_classes
from orchestrator.report.methods import introduced, named
from orchestrator.report.reference import reference_sentence, shortfalls
from orchestrator.report.repair import repair_sentences
from orchestrator.report.weak_spot import only_classes, weak_spot
from orchestrator.results.metric_records import Metrics
from orchestrator.results.records import Results, TrialRecord
from orchestrator.wording import capital, in_quotes, joined
from trainers.metrics.names import METRICS

LEAST_DROP = 0.01  # that is worth a mention
GREAT_LOSS = 0.1  # of average accuracy. A one-sided metric can favour a model that is of no use.
FAILING = 0.1  # a group this far from the figure of all rows "fails"; any other is only the weakest

Kind = Literal["better", "worse", "unclear"]


class Verdict(NamedTuple):
    kind: Kind
    headline: str
    details: list[str]

    def sentences(self) -> list[str]:
        return [self.headline, *self.details]


def verdict(results: Results) -> Verdict:
    kind, headline, details = _among_methods(results)
    ranked, details = list(ranked_methods(results)), [*details, *repair_sentences(results)]
    if any(each.method == ranked[0] for each in shortfalls(results)):
        # Whatever the methods' order, the user would be better off with none of them.
        headline += f" {'But' if ranked[1:] else 'Even'} TF-IDF with logistic regression does better."
        return Verdict("worse", headline, [*reference_sentence(results), *details])
    return Verdict(kind, headline, [*details, *reference_sentence(results)])


def _among_methods(results: Results) -> Verdict:
    if not (ranked := ranked_methods(results)):
        return Verdict("unclear", "No method has a result.", ["No trial finished with a validation score."])
    metric, (first, *others) = deciding_metric(results), ranked
    contests = {name: Contest(results, ranked[first], ranked[name]) for name in others}
    contests = {name: contest for name, contest in contests.items() if contest.seeds}
    tests = [trial.test for trial in ranked[first]]
    if not contests:
        advice = "Nothing was compared among methods: that needs finished trials of a second one."
        details = [advice, *_threshold(results, first, tests), *caveats(results, [tests]), *inside_classes(results)]
        return Verdict("unclear", _weakness(results, first, tests, metric), details)

    contest = next(contests[name] for name in (results.incumbent, results.baseline, *contests) if name in contests)
    if first == results.incumbent:
        runner_up = next(iter(contests.values()))
        contest = Contest(results, runner_up.theirs, runner_up.ours)
        kind, advice, details = _keep_incumbent(contest, metric)
    else:
        kind, advice, details = _change_method(contest, metric)
    details += [*_threshold(results, first, tests), *caveats(results, [contest.before, contest.after])]
    details += inside_classes(results)
    details += _standing(contests, {contest.method, contest.other}, metric)
    details += _other_yardsticks(results, ranked, metric)
    return Verdict(kind, f"{_weakness(results, contest.other, contest.before, metric)} {advice}", details)


def _weakness(results: Results, method: str, tests: list[Metrics], metric: str) -> str:
    spot = weak_spot(tests, metric)
    value, overall = (statistics.fmean(map(score, tests)) for score in (spot.score, figure(spot.figure or "accuracy")))
    is_known = method == results.erm or results.is_untouched(method)
    subject = capital(named(results, method)) if is_known else introduced(results, method, ",")
    where = f"{'the class ' * (only_classes(results) and not spot.figure)}{in_quotes(spot.name)}"
    if value == 1 and not spot.figure:
        return f"{subject} has a worst-group accuracy of 100%."
    verb = "fails" if abs(value - overall) >= FAILING else "is weakest"
    return f"{subject} {verb} on {where} ({spot.title} {value:.1%})."


def _change_method(contest: Contest, metric: str) -> tuple[Kind, str, list[str]]:
    results, method, reason = contest.results, contest.method, doubt(contest, metric)
    figures, grounds = [capital(_gains(contest, metric)), _costs(contest, metric)], evidence(contest, metric)
    opening = f"The best on validation rows is {introduced(results, method, ',')} but on test rows it"
    if (gained := gain(contest, metric)) > 0:
        sure = f"Not enough data to be sure ({grounds}). {reason}" if reason else f"The gain is clear ({grounds})."
        if -contest.difference("accuracy").value > max(gained, GREAT_LOSS):
            floor = "Set select.min_accuracy to rule out such a model, and run again."
            return "worse", f"{opening} costs more than it gains.", [*figures, sure, floor]
        if reason:
            return "unclear", f"Try {introduced(results, method)}. Its gain is not certain.", [*figures, sure]
        return "better", f"Use {introduced(results, method)}.", [*figures, sure]
    if reason:
        sure = f"Not enough data to tell it from {named(results, contest.other)} ({grounds}). {reason}"
        return "unclear", f"{opening} gains nothing, so there is no case for a change yet.", [*figures, sure]
    sure = f"The loss is clear ({grounds}), so do not ship it. {_choose_again(results)}"
    return "worse", f"{opening} is worse.", [*figures, sure]


def _keep_incumbent(contest: Contest, metric: str) -> tuple[Kind, str, list[str]]:
    """Here the contest is the runner-up's against ordinary training, or against the untouched model."""
    results, grounds = contest.results, evidence(contest, metric)
    advice = "No method beat it on validation rows, so keep it."
    figures = f"The runner-up is {introduced(results, contest.method)}. With it, {_gains(contest, metric)}"
    if reason := doubt(contest, metric):
        return "unclear", advice, [figures, f"Not enough data to tell the two apart ({grounds}). {reason}"]
    if gain(contest, metric) < 0:
        return "unclear", advice, [figures, f"That is clearly worse ({grounds})."]
    advice = f"No method beat it on validation rows, but on test rows {contest.method} does."
    sure = f"The gain is clear ({grounds}). {_choose_again(results)}"
    return "unclear", advice, [figures, _costs(contest, metric), sure]


def _choose_again(results: Results) -> str:
    ways = "add rows" if results.folds else "add validation rows or set data.folds"
    return f"A method chosen by its test figures looks better than it is: {ways}, and run again."


def _gains(contest: Contest, metric: str) -> str:
    spot, points = weak_spot(contest.before, metric), 100 * contest.difference(metric).value
    lower = "; lower is better" * METRICS[metric].lower_is_better
    overall, own = contest.change(figure(metric)), contest.change(spot.score)
    sentence = f"{METRICS[metric].title} goes {overall} ({points:+.1f} points{lower})"
    return f"{sentence}." if own == overall else f"{sentence}, and {spot.title} on {in_quotes(spot.name)} {own}."


def _costs(contest: Contest, metric: str) -> str:
    groups = {name: contest.difference("accuracy", name) for name in contest.before[0].groups}
    fallen = sorted((name for name in groups if groups[name].value < 0), key=lambda name: groups[name].value)
    clear = [name for name in fallen if groups[name].beyond_rows]
    perhaps = [name for name in fallen if groups[name].value <= -LEAST_DROP]
    parts = []
    if clear:
        changes = [f"on {in_quotes(name)} {contest.change(figure('accuracy', name))}" for name in clear]
        parts.append(f"The cost: accuracy falls {some_of(changes)}")
    elif perhaps:
        changes = [f"{in_quotes(name)} ({100 * groups[name].value:+.1f})" for name in perhaps]
        parts.append(f"Lower, but not clearly: {some_of(changes)}")
    overall = [
        f"{METRICS[name].title} goes {contest.change(figure(name))}"
        for name in ("accuracy", "worst_group_accuracy")
        if name != metric
    ]
    return " ".join([*(parts or ["No group loses a point or more."]), f"{capital(', and '.join(overall))}."])


def _threshold(results: Results, method: str, tests: list[Metrics]) -> list[str]:
    if not (rule := results.selection.threshold):
        return []
    chosen = (t for t in results.trials if t.method == method and (t.selected or t.selected_in_fold) and t.metrics)
    values = [trial.test.threshold for trial in chosen if trial.test.threshold is not None]
    low, high = (f"{end(values):.3g}" for end in (min, max))
    span = low if low == high else f"{low} to {high} (by {'fold and ' * bool(results.folds)}seed)"
    caps, floors = (
        {"fpr": rule.max_fpr, "worst_fpr": rule.max_worst_fpr},
        {"recall": rule.min_recall, "precision": rule.min_precision},
    )
    limits = {name: limit for name, limit in (caps | floors).items() if limit is not None}
    means = {name: statistics.fmean(map(figure(name), tests)) for name in ("recall", "fpr", *limits)}
    missed = any(means[name] > limit if name in caps else means[name] < limit for name, limit in limits.items())
    gave = joined([f"{METRICS[name].title} {mean:.1%}" for name, mean in means.items() if not math.isnan(mean)])
    return [
        f"With {named(results, method)}, a row is “{results.positive}” from a probability of {span}. That threshold "
        f"was set on validation rows, for {rule.description}. On test rows it gives {gave}"
        f"{', which misses the limit' * missed}."
    ]


def _standing(contests: dict[str, Contest], told: set[str], metric: str) -> list[str]:
    """How the runner-up and the baseline stand to the first method, unless the verdict has spoken of them."""
    runner_up, results = next(iter(contests)), next(iter(contests.values())).results
    sentences = []
    for name in dict.fromkeys([runner_up, results.baseline]):
        if name in contests and name not in told:
            contest = contests[name]
            roles = joined([*["runner-up"] * (name == runner_up), *["baseline"] * (name == results.baseline)])
            sentence = f"The {roles}, {introduced(results, name, ',')} has {contest.means(figure(metric))[0]:.1%}"
            if not contest.difference(metric).bounded:
                side = "behind" if gain(contest, metric) > 0 else "ahead of"
                call = (
                    f"{'not ' * bool(doubt(contest, metric))}clearly {side}" if gain(contest, metric) else "level with"
                )
                sentence += f", {call} {named(results, contest.method)}"
            sentences.append(f"{sentence}.")
    return [" ".join(sentences)] if sentences else []


def _other_yardsticks(results: Results, ranked: dict[str, list[TrialRecord]], metric: str) -> list[str]:
    """Says so if the verdict could not speak of ordinary training, or of `select.metric`."""
    sentences = []
    if results.incumbent is None:
        sentences.append("The sweep has no ordinary training. Add the method erm to see what is gained against it.")
    elif results.incumbent not in ranked:
        sentences.append(f"{capital(named(results, results.incumbent))} has no result to compare with.")
    if metric != (wanted := results.selection.metric):
        reasons = (trial.test.reasons.get(wanted) for trials in ranked.values() for trial in trials)
        why = next((f", as {reason}" for reason in reasons if reason), "")
        sentences.append(f"Selection was by {METRICS[wanted].title}, which some test figures lack{why}.")
    return sentences
