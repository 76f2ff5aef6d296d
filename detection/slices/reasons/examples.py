"""A few rows that show a slice, with the places of its cue."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detection.slices.reasons.inputs import Searched, Slice, Span

WRONG_ROWS = 3
WIDTH = 280  # characters of a text that are shown
NEAR = 20  # a cut moves this far to fall between words
ELLIPSIS = "…"


def example_rows(part: Slice, searched: Searched, random: np.random.Generator) -> list[dict[str, Any]]:
    """Some typical wrong rows and a right one, each from another cluster."""
    wrong = _typical(part.errors, searched)[:WRONG_ROWS]
    right = part.rows[searched.right[part.rows] & ~np.isin(searched.clusters[part.rows], searched.clusters[wrong])]
    rows = [*wrong, *_typical(random.permutation(right), searched)[:1]]
    return [_example(int(row), part, searched) for row in rows]


def _typical(rows: np.ndarray, searched: Searched) -> np.ndarray:
    """First the rows with the commonest answer, and among them those of middling length and confidence."""
    if not len(rows):
        return rows
    answers = searched.predictions[rows]
    measures = [np.array([sum(len(texts[row]) for texts in searched.fields.texts.values()) for row in rows])]
    if searched.probabilities is not None:
        measures.append(searched.probabilities[rows, answers])
    ranks = np.array([each.argsort(kind="stable").argsort() for each in measures])
    return rows[np.lexsort((np.abs(ranks - (len(rows) - 1) / 2).sum(axis=0), -np.bincount(answers)[answers]))]


def _example(row: int, part: Slice, searched: Searched) -> dict[str, Any]:
    label, answer, shown = searched.labels[row], searched.predictions[row], []
    for column, texts in searched.fields.texts.items():
        text, places = excerpt(texts[row], part.places(texts[row]) if column == part.rule.column else [])
        shown.append({"column": column, "text": text, "spans": [list(place) for place in places]})
    confidence = np.nan if searched.probabilities is None else searched.probabilities[row, answer]
    return {
        "row": row,
        "label": searched.classes[label],
        "prediction": searched.classes[answer],
        "correct": bool(label == answer),
        "confidence": float(confidence) if np.isfinite(confidence) else None,
        "texts": shown,
    }


def excerpt(text: str, places: Sequence[Span], width: int = WIDTH) -> tuple[str, list[Span]]:
    """Cuts a long text around the first of `places`, and gives the places in what is left."""
    if len(text) <= width:
        return text, list(places)
    first, last = places[0] if places else (0, 0)
    start = max(0, min(first - max(0, width - (last - first)) // 2, len(text) - width))
    end = start + width
    if start and (space := text.find(" ", start, min(first, start + NEAR))) >= 0:
        start = space + 1
    if end < len(text) and (space := text.rfind(" ", max(last, end - NEAR, start + 1), end)) >= 0:
        end = space
    before, after = ELLIPSIS * (start > 0), ELLIPSIS * (end < len(text))
    shift = len(before) - start
    kept = [(left + shift, min(right, end) + shift) for left, right in places if left < end]
    return f"{before}{text[start:end]}{after}", kept
