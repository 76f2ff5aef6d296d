"""The search for the slices on which a model fails."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from detection.slices.candidates.screens import all_screens
from detection.slices.fields import Fields, Labelled
from detection.slices.findings import Finding, ranked
from detection.slices.passages import shared_passages
from detection.slices.power import Detectable, detectable
from detection.slices.rounds import Rounds
from detection.slices.scope import Scope
from detection.slices.significance import LEVEL

LEAST_CLASS = 30  # rows, for a class to be searched by itself
MOST_FINDINGS = 10


class ClassFigures(NamedTuple):
    name: str
    n: int
    accuracy: float
    weak: bool  # significantly below the other classes


@dataclass(frozen=True)
class Search:
    findings: list[Finding]  # the most important first
    units: int  # the rows, with those of a cluster or a passage counted as one
    false_discovery_rate: float
    detectable: list[Detectable]
    classes: list[ClassFigures]  # those that have rows
    clusters: np.ndarray  # (rows,): ids, by the given clusters or the shared passages, whichever are fewer


def find_slices(
    fields: Fields,
    labels: np.ndarray,
    predictions: np.ndarray,
    classes: Sequence[str],
    *,
    clusters: np.ndarray | None = None,
    training: Labelled | None = None,
    vectors: Mapping[str, np.ndarray] | None = None,
) -> Search:
    """The slices on which the predictions are wrong more often than on other rows of the same class.

    Rows with one id in `clusters` count as one, as do those that share a passage. `training` says which words point
    to a class; without it, `labels` do. `vectors` has an encoder's embeddings of a text column, for its topics.
    """
    wrong, passages = predictions != labels, shared_passages(fields)
    clusterings = [passages, shared_passages(fields, weighted=True)]
    clusterings += [] if clusters is None else [pd.factorize(clusters)[0]]
    clusterings.sort(key=np.max)
    sizes = np.bincount(labels)
    alone = np.flatnonzero((sizes >= LEAST_CLASS) & (sizes < len(labels))).tolist()
    scopes = {label: Scope(label, labels, wrong, clusterings) for label in (None, *alone)}
    plain = {label: Scope(label, labels, wrong, clusterings) for label in scopes}
    screens = all_screens(Labelled(fields, labels), passages, list(scopes.values()), training, vectors or {})
    rounds = Rounds(fields=fields, labels=labels, wrong=wrong, classes=classes, scopes=scopes, plain=plain)
    # A model's errors follow from the text and the label, so slices of text would explain away a column that causes
    # them, such as the vendor whose labels are wrong. So the two are searched apart.
    found = [each for apart in (False, True) for each in rounds.run([s for s in screens if s.is_column == apart])]
    return Search(
        findings=ranked([finding for _, finding in sorted(found, key=lambda each: -each[0])], labels)[:MOST_FINDINGS],
        units=round(scopes[None].units),
        false_discovery_rate=LEVEL,
        detectable=detectable(screens),
        classes=_class_figures(labels, wrong, clusterings, classes),
        clusters=clusterings[0],
    )


def _class_figures(
    labels: np.ndarray, wrong: np.ndarray, clusterings: Sequence[np.ndarray], classes: Sequence[str]
) -> list[ClassFigures]:
    scope, present = Scope(None, np.zeros_like(labels), wrong, clusterings), np.unique(labels)
    figures = []
    for label in present:
        tested = scope.test(positions := np.flatnonzero(labels[scope.rows] == label))
        weak = tested.surprise >= np.log(len(present) / LEVEL) and tested.matters
        figures.append(
            ClassFigures(classes[label], len(positions), 1 - float(wrong[labels == label].mean()), bool(weak))
        )
    return figures
