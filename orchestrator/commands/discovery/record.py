"""Searches a subject, and gives the content of `findings.json`."""

from collections import Counter
from dataclasses import fields as dataclass_fields
from datetime import date
from math import ceil
from typing import Any

import numpy as np

from detection.slices.findings import Finding
from detection.slices.reasons import can_edit, explain
from detection.slices.rules import Range, Rule, Topic, Words
from detection.slices.search import Search, find_slices
from orchestrator.commands.discovery.embedding import Encoder
from orchestrator.commands.discovery.subject import Answerer, NoModelError, Origin, Subject
from orchestrator.commands.scoring.progress import Status
from orchestrator.wording import counted

FINDINGS_FORMAT = 1


def search_subject(subject: Subject, encoder: Encoder | None, status: Status) -> Search:
    vectors = {}
    for name, texts in subject.fields.texts.items() if encoder else ():
        assert encoder
        status.doing(f"Encoding {name} with {encoder.name}", is_slow=True)
        vectors[name] = encoder.vectors(texts, status.advance)
    status.doing(f"Searching {counted(len(subject.labels), 'row')}")
    return find_slices(
        subject.fields,
        subject.labels,
        subject.answered.ids,
        subject.classes,
        clusters=subject.clusters,
        training=subject.training and subject.training.rows,
        vectors=vectors or None,
    )


def findings_record(subject: Subject, search: Search, embed: str | None, status: Status) -> dict[str, Any]:
    """All but `groups_file`, `next` and `warnings`, which are empty."""
    origin, answered, fields, training = subject.origin, subject.answered, subject.fields, subject.training
    rows, reasons = len(subject.labels), _reasons(subject, search, status)
    kinds = {
        name: "dates" if name in fields.dates else "numbers" if name in fields.numbers else "categories"
        for name in subject.others.cells
    }
    return {
        "format": FINDINGS_FORMAT,
        "data": origin.name,
        "searched": {
            "rows": rows,
            "units": int(search.units),
            "split": origin.split,
            "left_out": origin.left_out,
            "description": f"the {counted(rows, f'{origin.split} row' if origin.split else 'row')} of {origin.name}",
            "run": origin.run,
            "starts": dict(origin.starts) if origin.starts else None,
        },
        "model": {"kind": answered.kind, "name": answered.name, "note": answered.note},
        "accuracy": float((subject.labels == answered.ids).mean()),
        "columns": {
            "text": list(fields.texts),
            "label": origin.label,
            "cluster": subject.cluster,
            "tried": [{"column": name, "as": kind} for name, kind in kinds.items()],
            "skipped": [{"column": name, "why": why} for name, why in subject.others.skipped.items()],
        },
        "embed": embed,
        "training": training and {"name": training.name, "rows": len(training.rows.labels)},
        "classes": [
            {"name": each.name, "n": int(each.n), "accuracy": _figure(each.accuracy), "weak": bool(each.weak)}
            for each in search.classes
        ],
        "false_discovery_rate": search.false_discovery_rate,
        "detectable": [
            {"share": float(each.share), "rows": int(each.rows), "accuracy": _figure(each.accuracy)}
            for each in search.detectable
        ],
        "findings": [_finding(subject, *each) for each in zip(search.findings, reasons, strict=True)],
        "groups_file": None,
        "next": [],
        "warnings": [],
    }


def _reasons(subject: Subject, search: Search, status: Status) -> list[dict[str, Any]]:
    if not (findings := search.findings):
        return []
    answered, excuse = subject.answered, None
    model: Answerer | None = None
    if answered.load and any(can_edit(each.rule) for each in findings):
        status.doing("Loading the model")
        try:
            model = answered.load()
        except NoModelError as error:
            excuse = f"The cue was not removed or added. {error}"
    status.doing("Looking for the reasons")
    reasons = explain(
        findings,
        subject.fields,
        subject.labels,
        answered.ids,
        subject.classes,
        probabilities=answered.probabilities,
        training=subject.training and subject.training.rows,
        model=model,
        out_of_fold=answered.kind == "quick" and subject.training is None,
        clusters=search.clusters,
    )
    return [
        reason | {"flips_note": excuse} if excuse and can_edit(finding.rule) else reason
        for finding, reason in zip(findings, reasons, strict=True)
    ]


def _finding(subject: Subject, finding: Finding, reason: dict[str, Any]) -> dict[str, Any]:
    rule, classes = finding.rule, subject.classes
    cells = subject.others.cells[rule.column] if rule.kind == "column" else None
    examples = [
        each | _place(subject.origin, each["row"]) | {"value": cells and cells[each["row"]]}
        for each in reason["examples"]
    ]
    answers = Counter(subject.answered.ids[finding.rows].tolist())
    return {
        "name": finding.name,
        "kind": rule.kind,
        "label": None if finding.label is None else classes[finding.label],
        "column": rule.column,
        "words": _words(rule),
        "n": len(finding.rows),
        "accuracy": _figure(finding.accuracy),
        "rest_accuracy": _figure(finding.rest_accuracy),
        "interval": list(map(_figure, finding.interval)),
        "units": int(finding.units),
        "p_value": _figure(finding.p_value),
        "importance": _figure(finding.importance),
        "rule": _rule(rule),
        "merged": list(finding.merged),
        "predicted": {classes[answer]: count for answer, count in answers.most_common()},
        "examples": examples,
        "reason": reason | {"examples": examples},
        "rows": np.sort(subject.origin.positions[finding.rows]).tolist(),
    }


def _place(origin: Origin, row: int) -> dict[str, Any]:
    """Where a searched row is in the source."""
    position = int(origin.positions[row])
    files = [name for name, start in (origin.starts or {}).items() if start <= position]
    return {"row": position, "number": origin.numbers[row], "split": files[-1] if files else None}


def _words(rule: Rule) -> list[str] | None:
    return list(rule.words) if isinstance(rule, Words | Topic) else None


def _rule(rule: Rule) -> dict[str, Any]:
    own = {each.name: getattr(rule, each.name) for each in dataclass_fields(rule) if each.name != "column"}
    own |= {name: list(value) for name, value in own.items() if isinstance(value, tuple)}
    own |= {end: _figure(own[end]) for end in ("at_least", "below") if end in own}
    if isinstance(rule, Range) and rule.dates:
        own |= {end: own[end] and date.fromordinal(ceil(own[end])).isoformat() for end in ("at_least", "below")}
    if isinstance(rule, Topic):
        own["weights"] = {word: float(weight) for word, weight in rule.weights.items()}
    return own | {"description": rule.describe()}


def _figure(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
