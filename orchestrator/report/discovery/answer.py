"""A discovery in plain words: where the model fails, how sure that is, and what the search could have missed."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from orchestrator.report.evaluation.answer import Answer
from orchestrator.wording import counted, joined

Discovery = Mapping[str, Any]  # as in findings.json
Finding = Mapping[str, Any]

MOST_NAMED = 3  # weak classes
MOST_COLUMNS = 8


def share(fraction: float) -> str:
    """In whole percent, unless that would make a few rows look like none, or most like all."""
    if 0 < fraction < 0.001 or 0.999 < fraction < 1:
        return "under 0.1%" if fraction < 0.5 else "over 99.9%"
    return f"{fraction:.1%}" if 0 < fraction < 0.01 or 0.99 < fraction < 1 else f"{fraction:.0%}"


def interval(finding: Finding) -> str:
    return " to ".join(map(share, finding["interval"]))


def errors(finding: Finding) -> int:
    count: int = round(finding["n"] * (1 - finding["accuracy"]))
    return count


def failure(finding: Finding) -> str:
    """A finding as it follows "fails on". Its name starts with its label, or else with "Rows" or "Class"."""
    name, label = finding["name"], finding["label"]
    if label and name.startswith(f"{label} "):
        return f"{label} rows{name.removeprefix(label)}: {against_the_rest(finding)}"
    return f"{name[:1].lower()}{name[1:]}: {against_the_rest(finding)}"


def against_the_rest(finding: Finding) -> str:
    rest = "the rest" if finding["label"] is None else "the rest of the class"
    return f"{share(finding['accuracy'])} right, against {share(finding['rest_accuracy'])} for {rest}"


def size(discovery: Discovery, finding: Finding) -> str:
    """How many rows a finding has, and how much of the model's failure they are."""
    rows = discovery["searched"]["rows"]
    part = errors(finding) / round(rows * (1 - discovery["accuracy"]))
    return (
        f"The slice has {counted(finding['n'], 'row')}: {share(finding['n'] / rows)} of those searched, with "
        f"{share(part)} of the errors."
    )


def wrong_answers(finding: Finding) -> str | None:
    """What the model says in place of the finding's class."""
    others = [(name, count) for name, count in finding["predicted"].items() if name != finding["label"] and count]
    if finding["label"] is None or not others:
        return None
    parts = [f"“{name}” ({counted(count, 'row')})" for name, count in others[:MOST_NAMED]]
    parts += [f"another class ({sum(count for _, count in others[MOST_NAMED:]):,})"] * (len(others) > MOST_NAMED)
    return f"The model takes them for {joined(parts, 'or')}."


def answer(discovery: Discovery) -> Answer:
    model = "quick model" if discovery["model"]["kind"] == "quick" else "model"
    if not discovery["findings"]:
        headline, *details = nothing_found(discovery, f"the {model}")
        return Answer("unclear", headline, [*details, *of_the_whole(discovery)])
    first, *others = discovery["findings"]
    details = [f"{size(discovery, first)} The 95% interval of its accuracy is {interval(first)}."]
    if reason := first["reason"]:
        details.append(f"{reason['title']}. {reason['advice']}")
    details += [f"The search found {counted(len(others), 'more slice')}."] * bool(others)
    headline = f"The {model} fails on {failure(first)}."
    return Answer("worse", headline, [*details, *of_the_whole(discovery)])


def of_the_whole(discovery: Discovery) -> list[str]:
    """What holds whatever was found: that the model is only a stand-in, and the weak classes."""
    return [*filter(None, [discovery["model"]["note"]]), *weak_classes(discovery)]


def nothing_found(discovery: Discovery, model: str) -> list[str]:
    """The headline, and then what that does and does not show."""
    rows = counted(discovery["searched"]["rows"], "row")
    if discovery["accuracy"] == 1:
        return [
            f"Nothing found: {model} gets all {rows} right.",
            "If it was trained on these rows, search others: its errors show only on rows that it has not seen.",
        ]
    return [
        f"Nothing found: {model} gets {share(discovery['accuracy'])} of {rows} right, and is not clearly worse on "
        "any slice.",
        missed(discovery),
    ]


def missed(discovery: Discovery) -> str:
    """How large a failure the search could have missed."""
    sizes = [each for each in discovery["detectable"] if each["accuracy"] is not None]
    if not sizes:
        return "So few rows could hide even a large failure. Search more rows."
    first, *others = sizes
    parts = [f"{counted(first['rows'], 'row')} with {share(first['accuracy'])} right or less"]
    parts += [f"{each['rows']:,} with {share(each['accuracy'])} or less" for each in others[-1:]]
    return (
        f"Four times in five, the search would find a word that marks {', or '.join(parts)}. "
        "It could have missed a smaller or milder failure."
    )


def weak_classes(discovery: Discovery) -> list[str]:
    weak = sorted((each for each in discovery["classes"] if each["weak"]), key=lambda each: each["accuracy"])
    parts = [f"“{c['name']}” ({share(c['accuracy'])} of {counted(c['n'], 'row')} right)" for c in weak[:MOST_NAMED]]
    parts += [f"{len(weak) - MOST_NAMED:,} more"] * (len(weak) > MOST_NAMED)
    return [f"Weak as a whole: the {'classes' if weak[1:] else 'class'} {joined(parts)}."] if weak else []


def subject(discovery: Discovery) -> str:
    """Which rows were searched, and whose errors."""
    model, left_out = discovery["model"], discovery["searched"]["left_out"]
    whose = f"the predictions in {model['name']}" if model["kind"] == "predictions" else model["name"]
    return (
        f"Searched {discovery['searched']['description']} for the errors of {whose}."
        + f" The {counted(left_out, 'test row')} {'was' if left_out == 1 else 'were'} left out." * bool(left_out)
    )


def candidates(discovery: Discovery) -> list[str]:
    """What was tried, and which columns were skipped."""
    columns, embed = discovery["columns"], discovery["embed"]
    topics = f"topics (from {embed})" if embed else "topics"
    tried = f"Tried the words, phrases, traits and {topics} of {_some(columns['text'])}"
    if others := [each["column"] for each in columns["tried"]]:
        tried += f", and the values of {_some(others)}"
    skipped = defaultdict(list)
    for each in columns["skipped"]:
        skipped[each["why"]].append(each["column"])
    parts = [f"{_some(names)} ({why})" for why, names in skipped.items()][:MOST_COLUMNS]
    parts += ["more, which the JSON lists"] * (len(skipped) > MOST_COLUMNS)
    return [f"{tried}, over all rows and within each class.", *[f"Skipped {'; '.join(parts)}."] * bool(parts)]


def certainty(discovery: Discovery) -> str:
    searched, cluster = discovery["searched"], discovery["columns"]["cluster"]
    said = f"The false-discovery rate is held to {share(discovery['false_discovery_rate'])} over the whole search."
    if searched["units"] < searched["rows"]:
        shared = f"a value of “{cluster}”" if cluster else "a passage or a template"
        said += f" Rows that share {shared} count as one, which leaves {searched['units']:,} of {searched['rows']:,}."
    return said


def _some(columns: list[str]) -> str:
    more = [f"{len(columns) - MOST_COLUMNS:,} more"] * (len(columns) > MOST_COLUMNS)
    return joined([*(f"“{name}”" for name in columns[:MOST_COLUMNS]), *more])
