"""An evaluation in plain words: which group fails, by how much, and how sure that is."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from orchestrator.wording import LEVEL, counted, in_quotes, joined
from trainers.metrics.names import METRICS

Evaluation = Mapping[str, Any]  # as in evaluation.json

FEW_ROWS = 30  # in the median group
MOST_NAMED = 3


class Answer(NamedTuple):
    kind: str  # better, worse or unclear
    headline: str
    details: list[str]


def answer(evaluation: Evaluation) -> Answer:
    headline, is_sure, details = _weakest_group(evaluation)
    requirements = evaluation["requirements"]
    failed = [each["text"] for each in requirements if not each["holds"]]
    if failed:
        which = f"{len(failed):,} of {len(requirements):,} requirements" if requirements[1:] else "its requirement"
        details.append(f"It fails {which}: {joined(failed)}.")
    elif requirements:
        details.append("It meets every requirement.")
    kind = "worse" if failed or (is_sure and not requirements) else "better" if requirements else "unclear"
    return Answer(kind, headline, [*details, *_error_rates(evaluation), *_comparison(evaluation)])


def subject(evaluation: Evaluation) -> str:
    """What was scored, and how."""
    said = f"Scored {evaluation['model']} on {counted(evaluation['rows'], 'row')} of {evaluation['data']}."
    if evaluation["positive"] is not None:
        said += f" The positive class is “{evaluation['positive']}”."
    if evaluation["threshold"] is not None:
        said += f" The model decides by its threshold, a probability of {evaluation['threshold']:.3g}."
    return said


def slice_name(each: Mapping[str, Any]) -> str:
    return f"{each['column']}={each['value'] or '(blank)'}"


def shown_worst(evaluation: Evaluation, metric: str) -> str:
    """The group, class or slices behind a worst value or a gap."""
    name = str(evaluation["worst"].get(metric, ""))
    if not METRICS[metric].needs_slices:
        return name
    return " against ".join(f"{part}(blank)" if part.endswith("=") else part for part in name.split(" against "))


def _range(interval: Sequence[float]) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"


def _weakest_group(evaluation: Evaluation) -> tuple[str, bool, list[str]]:
    """The headline, whether some group is surely below the average, and the sentences that say how sure."""
    accuracy, overall = evaluation["metrics"]["accuracy"], evaluation["intervals"]["accuracy"]
    groups = {name: group for name, group in evaluation["groups"].items() if not group["small"]}
    lowest = evaluation["metrics"]["worst_group_accuracy"]
    if lowest is None or lowest >= accuracy:
        headline = f"The model gets {accuracy:.1%} of {counted(evaluation['rows'], 'row')} right"
        others = ", and does no worse on any group." if len(groups) > 1 else "."
        return headline + others, False, [f"The 95% interval of its accuracy is {_range(overall)}."]

    name = evaluation["worst"]["worst_group_accuracy"]
    rows, own = groups[name]["n"], groups[name]["intervals"]["accuracy"]
    headline = (
        f"The model is weakest on {in_quotes(name)}: it gets {lowest:.1%} of {counted(rows, 'such row')} right, "
        f"{100 * (accuracy - lowest):.1f} points below its {accuracy:.1%} on all rows."
    )
    # The worst value's interval allows for having picked the lowest of many groups. A group's own does not.
    is_sure = evaluation["intervals"]["worst_group_accuracy"][1] < accuracy and lowest < overall[0]
    surest = min(groups, key=lambda each: groups[each]["intervals"]["accuracy"][1])
    chance = "is more than chance, even" if is_sure else "could be chance,"
    among = f" for the lowest of {len(groups):,} groups" if groups.keys() - {name} else " in this group"
    details = [f"That {chance}{among}: its 95% interval is {_range(own)}."]
    if is_sure and surest != name:  # the certainty then comes from another group
        details = [f"That group's 95% interval is {_range(own)}."]
        other = groups[surest]
        details.append(
            f"It surely does worse than average on {in_quotes(surest)}: {other['accuracy']:.1%} of "
            f"{counted(other['n'], 'row')} ({_range(other['intervals']['accuracy'])})."
        )
    if tied := sum(group["accuracy"] == lowest for group in groups.values()) - 1:
        details.append(f"It does as badly on {counted(tied, 'other group')}.")
    return headline, is_sure, details


def _error_rates(evaluation: Evaluation) -> Iterator[str]:
    metrics, positive = evaluation["metrics"], f"“{evaluation['positive']}”"
    for rate, start, label in (
        ("fpr", f"It wrongly says {positive}", "another label"),
        ("fnr", f"It misses {positive}", "that label"),
    ):
        if metrics[f"worst_{rate}"] and metrics[f"worst_{rate}"] > metrics[rate]:
            name = evaluation["worst"][f"worst_{rate}"]
            own = next(each for each in evaluation["slices"] if f"{each['column']}={each['value']}" == name)
            count = own["positives"] if rate == "fnr" else own["n"] - own["positives"]
            yield (
                f"{start} most often where {slice_name(own)}: on {own[rate]:.1%} of {counted(count, 'row')} with "
                f"{label} ({_range(own['intervals'][rate])}), against {metrics[rate]:.1%} overall."
            )


def clear_sign(difference: Mapping[str, Any]) -> int:
    """1 or -1 if the difference is surely above or below zero, and else 0. A test counts before an interval."""
    if difference["difference"] is None:
        return 0
    p_value = difference["p_value"] if difference["p_holm"] is None else difference["p_holm"]
    low, high = difference["interval"]
    is_clear = (low > 0 or high < 0) if p_value is None else p_value < LEVEL
    return (1 if difference["difference"] > 0 else -1) if is_clear else 0


def _comparison(evaluation: Evaluation) -> Iterator[str]:
    if not (against := evaluation["against"]):
        return
    overall = against["metrics"]["accuracy"]
    points, (low, high) = 100 * overall["difference"], (100 * end for end in overall["interval"])
    change = f"{abs(points):.1f} points {'higher' if points > 0 else 'lower'}" if points else "the same"
    chance = ", which could be chance" if points and not clear_sign(overall) else ""
    yield f"Against {against['name']}, its accuracy is {change} ({low:+.1f} to {high:+.1f}){chance}."
    groups = sorted(against["groups"].items(), key=lambda each: -abs(each[1]["accuracy"]["difference"]))
    parts = []
    for word, sign in (("worse", -1), ("better", 1)):
        own = [(name, group["accuracy"]) for name, group in groups if clear_sign(group["accuracy"]) == sign]
        names = [f"{in_quotes(name)} ({100 * each['difference']:+.1f})" for name, each in own[:MOST_NAMED]]
        names += [counted(len(own) - MOST_NAMED, "more group")] * (len(own) > MOST_NAMED)
        parts += [f"clearly {word} on {joined(names)}"] * bool(own)
    yield f"It is {', and '.join(parts) or 'not clearly better or worse on any one group'}."


def notes(evaluation: Evaluation) -> list[str]:
    """How to read the figures, and why some are missing."""
    clusters, sizes = evaluation["resampling"]["clusters"], [group["n"] for group in evaluation["groups"].values()]
    units = f"the {clusters:,} clusters of “{evaluation['columns']['cluster']}”" if clusters else "the rows"
    said = [f"Figures are in percent. Brackets hold 95% intervals, which take {units} to be independent."]
    if not evaluation["slices"]:
        said.append("The groups are only the classes. To divide them by a column, pass --group.")
    elif (median := statistics.median(sizes)) < FEW_ROWS and evaluation["min_size"] < median:
        said.append(
            f"Half of the {len(sizes):,} groups have at most {counted(int(median), 'row')}, so the worst is low partly "
            "by chance. The slices are steadier, and --min-size keeps small groups from being the worst."
        )
    if any(each["small"] for each in (*evaluation["groups"].values(), *evaluation["slices"])):
        said.append(
            f"A group or slice marked * has fewer than {evaluation['min_size']:,} rows, and is never the worst."
        )
    if against := evaluation["against"]:
        said.append(
            f"A difference is this model's figure less that of {against['name']}. The test is the {against['test']}, "
            f"with Holm's correction across groups and across slices. “Clearly” means p < {LEVEL} or, without a test, "
            "an interval that leaves out zero."
        )
    missing = defaultdict(list)
    for name, reason in evaluation["reasons"].items():
        missing[reason].append(METRICS[name].title)
    said += [f"No {joined(titles, 'or')}, as {reason}." for reason, titles in missing.items()]
    if evaluation["positive"] is None:
        said.append("For error rates, name the positive class with --positive.")
    in_slices = [r for each in evaluation["slices"] for r in each["reasons"].values() if r not in missing]
    causes = joined(list(dict.fromkeys(in_slices)), "or").replace("the slice", "it")
    return said + [f"A slice has a dash where {causes}."] * bool(causes)
