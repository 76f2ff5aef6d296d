"""Gathers the evidence on each finding, and writes it out with the diagnosis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detection.slices.fields import Fields, Labelled
from detection.slices.reasons.copies import Copies
from detection.slices.reasons.coverage import TrainingCoverage
from detection.slices.reasons.diagnosis import ADVICE, TITLES, diagnose
from detection.slices.reasons.evidence import Evidence
from detection.slices.reasons.examples import example_rows
from detection.slices.reasons.flips import Flips, Model, count_flips, plan_edits, why_no_flips
from detection.slices.reasons.inputs import Found, Searched, Slice
from detection.slices.reasons.link import find_link, find_other_side, link_json, word_figures, wrong_answers
from detection.slices.reasons.second_opinion import SecondModel
from detection.slices.reasons.word_counts import WordCounts


def explain(
    findings: Sequence[Found],
    fields: Fields,
    labels: np.ndarray,
    predictions: np.ndarray,
    classes: Sequence[str],
    *,
    probabilities: np.ndarray | None = None,
    training: Labelled | None = None,
    model: Model | None = None,
    clusters: np.ndarray | None = None,
    out_of_fold: bool = False,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """The reason for each finding, ready for JSON.

    Labels and predictions are positions in `classes`. `model` is the one that made the predictions; it is called at
    most once. `out_of_fold` says that the predictions are from models that learned from the other searched rows, which
    then stand for the training rows.
    """
    if not findings:
        return []
    numbered = np.arange(len(labels)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    searched = Searched(
        fields=fields,
        labels=np.asarray(labels, dtype=np.int64),
        predictions=np.asarray(predictions, dtype=np.int64),
        classes=classes,
        probabilities=probabilities,
        clusters=numbered,
        training=training if training and len(training.labels) and not out_of_fold else None,
        out_of_fold=out_of_fold,
    )
    return [_reason(evidence, model, seed) for evidence in _gather_evidence(findings, searched, model, seed)]


def _gather_evidence(findings: Sequence[Found], searched: Searched, model: Model | None, seed: int) -> list[Evidence]:
    # Each finding draws from its own stream, so that its reason does not depend on the other findings.
    parts = [Slice.of(found, searched, np.random.default_rng(seed)) for found in findings]
    flips: list[Flips | None] = [None] * len(parts)
    if model is not None:
        flips = count_flips(
            [plan_edits(part, searched, np.random.default_rng(seed)) for part in parts], searched, model
        )
    copies, counts = Copies(searched), WordCounts(searched)
    coverage, second = TrainingCoverage(searched, counts), SecondModel(searched, counts, np.random.default_rng(seed))
    links = [find_link(part, searched) for part in parts]
    return [
        Evidence(
            part=part,
            searched=searched,
            link=link,
            other_side=find_other_side(part, searched, link),
            coverage=coverage.of(part),
            flips=own_flips,
            opinion=second.opinion(part),
            contradicted=copies.contradicted(part),
        )
        for part, link, own_flips in zip(parts, links, flips, strict=True)
    ]


def _reason(evidence: Evidence, model: Model | None, seed: int) -> dict[str, Any]:
    part, searched, diagnosis = evidence.part, evidence.searched, diagnose(evidence)
    return {
        "diagnosis": diagnosis.kind,
        "title": TITLES[diagnosis.kind],
        "summary": diagnosis.summary,
        "advice": ADVICE[diagnosis.kind],
        "link": link_json(evidence.link, part, searched),
        "answers": wrong_answers(part, searched),
        "other_side": evidence.other_side.as_json(searched) if evidence.other_side else None,
        "words": word_figures(part, searched),
        "examples": example_rows(part, searched, np.random.default_rng(seed)),
        "flips": evidence.flips.as_json(evidence.wrong) if evidence.flips else None,
        "flips_note": None if evidence.flips else why_no_flips(part, model),
        "coverage": evidence.coverage.as_json() if evidence.coverage else None,
        "second_opinion": evidence.opinion.as_json(part) if evidence.opinion else None,
        "copies": {"n": evidence.contradicted.n, "contradicted": evidence.contradicted.hits},
    }
