"""What stands behind a finding: its example rows, its cue's link to the label, and the flips."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from orchestrator.report.discovery.answer import Finding, share
from orchestrator.wording import counted, printable

MOST_CLASSES = 4  # in the link to the label
MOST_WORDS = 8  # that get their own accuracy


class Piece(NamedTuple):
    text: str
    marked: bool


class Pair(NamedTuple):
    """Two shares to be compared, such as a flip rate and its control."""

    name: str
    value: float
    other: float


class Chart(NamedTuple):
    title: str
    value_name: str
    other_name: str
    pairs: list[Pair]
    note: str | None


def pieces(text: Mapping[str, Any]) -> list[Piece]:
    """An example's text on one line, cut where the cue starts and ends."""
    cuts = [0, *(end for span in text["spans"] for end in span), len(text["text"])]
    parts = (re.sub(r"\s+", " ", text["text"][start:end]) for start, end in pairwise(cuts))
    return [Piece(printable(part), bool(i % 2)) for i, part in enumerate(parts) if part]


def place(example: Mapping[str, Any]) -> str:
    """Where to look the row up. It has a split if the files of several were searched."""
    return f"Row {example['number']:,}" + f" of {example['split']}" * bool(example["split"])


def example_heading(finding: Finding, example: Mapping[str, Any]) -> str:
    label, prediction = example["label"], example["prediction"]
    answer = "and answered rightly" if label == prediction else f"answered “{prediction}”"
    cell = "" if example["value"] is None else f", {finding['column']} = {example['value'] or '(blank)'}"
    return f"{place(example)}{cell}: labelled “{label}”, {answer}"


def charts(finding: Finding) -> list[Chart]:
    reason = finding["reason"] or {}
    return [chart for chart in (_link(finding, reason.get("link")), _flips(reason.get("flips"))) if chart]


def word_figures(finding: Finding) -> list[str]:
    words = (finding["reason"] or {}).get("words", [])[:MOST_WORDS]
    return [f"“{each['word']}” {share(each['accuracy'])} of {each['n']:,}" for each in words if each["n"]]


def members(finding: Finding) -> list[str]:
    """All the words or values of a finding whose name gives only the first."""
    own = finding["words"] or finding["rule"].get("values") or []
    shown = [f"“{each}”" if each else "blank" for each in own]
    return [] if all(each in finding["name"] for each in shown) else shown


def _link(finding: Finding, link: Mapping[str, Any] | None) -> Chart | None:
    if not link or not link["n_with"] or not link["n_without"]:
        return None
    first = (finding["label"], link["points_to"])
    shown = sorted(link["classes"], key=lambda each: (each["label"] not in first, -each["with"]))[:MOST_CLASSES]
    return Chart(
        f"The labels of {'training' if link['source'] == 'training' else 'the searched'} rows (%)",
        f"{counted(link['n_with'], 'row')} with the cue",
        f"the other {link['n_without']:,}",
        [Pair(each["label"], each["with"], each["without"]) for each in shown],
        link["note"],
    )


def _flips(flips: Mapping[str, Any] | None) -> Chart | None:
    if not flips:
        return None
    pairs = [
        Pair(name, own["rate"], own["control"]["rate"])
        for name, own in (("Removed from wrong rows", flips["removed"]), ("Added to right rows", flips["added"]))
        if own and own["n"] and own["control"]["n"]
    ]
    return Chart("How often the answer flips (%)", "the cue", "other words, as a control", pairs, flips["summary"])
