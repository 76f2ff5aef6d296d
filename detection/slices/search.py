"""The search: takes the most significant slice, allows for it, and looks again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from detection.slices.candidates.base import LARGEST_SHARE, Candidate
from detection.slices.candidates.screens import Priced, all_screens
from detection.slices.fields import Fields, Labelled
from detection.slices.findings import MOST_MERGED, MOSTLY, Finding, measured, ranked, share_inside
from detection.slices.passages import shared_passages
from detection.slices.power import Detectable, detectable
from detection.slices.refining.choice import TOPIC_HANDICAP, Slice, refined
from detection.slices.scope import Scope, Tested

LEVEL = 0.05  # the chance of any false finding, which bounds the false-discovery rate
LEAST_ODDS_RATIO = 1.5  # of an error in a slice. With enough rows, any difference is significant.
LEAST_CLASS = 30  # rows, for a class to be searched by itself
MOST_ROUNDS, MOST_FINDINGS = 20, 10
MOST_TESTS = 16  # exact ones, in a round
SLACK = 4.0  # by which a rough surprise may be too low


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


class _Passed(NamedTuple):
    margin: float  # the surprise, less the whole price
    price: float
    slice: Slice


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
    scopes = [Scope(label, labels, wrong, clusterings) for label in (None, *alone)]
    plain = {scope.label: Scope(scope.label, labels, wrong, clusterings) for scope in scopes}  # whose strata stay
    screens = all_screens(Labelled(fields, labels), passages, scopes, training, vectors or {})

    def finding(own: Slice, margin: float) -> Finding:
        return measured(own.rule, plain[own.scope.label], own.positions, classes, float(np.exp(-margin)))

    found: list[Finding] = []
    strata, proposals = labels, {scope: list(_proposals(screens, scope)) for scope in scopes}
    while len(found) < MOST_ROUNDS and (passed := _significant(proposals, plain, found)):
        first = finding(refined(passed[0].slice, passed[0].price, screens), passed[0].margin)
        others = [finding(each.slice, each.margin) for each in passed]
        names = [
            each.name for each in others if share_inside(each, first, labels) >= MOSTLY and each.name != first.name
        ]
        found.append(replace(first, merged=list(dict.fromkeys(names))[:MOST_MERGED]))
        explained = 2 * _explained(first, fields, labels, wrong)
        explained[np.setdiff1d(others[0].rows, first.rows)] = 1  # what refining left out is not to be found again
        strata = pd.factorize(3 * strata + explained)[0]
        for scope in (scope for scope in scopes if explained[scope.rows].any()):
            scope.stratify(strata)
            proposals[scope] = list(_proposals(screens, scope))
    return Search(
        findings=ranked(found, labels)[:MOST_FINDINGS],
        units=round(scopes[0].units),
        false_discovery_rate=LEVEL,
        detectable=detectable(screens, LEVEL, LEAST_ODDS_RATIO),
        classes=_class_figures(labels, wrong, clusterings, classes),
        clusters=clusterings[0],
    )


def _proposals(screens: Sequence[Priced], scope: Scope) -> Iterator[Candidate]:
    """With their whole prices."""
    for screen, _, price in (each for each in screens if each.scope is scope):
        for each in screen.propose():
            if each.margin - price > -np.log(LEVEL) - SLACK and 0 < len(each.positions) <= LARGEST_SHARE * len(scope):
                yield each._replace(price=each.price + price, margin=each.margin - price)


def _significant(
    proposals: Mapping[Scope, list[Candidate]], plain: Mapping[int | None, Scope], found: Sequence[Finding]
) -> list[_Passed]:
    """The best of the proposals that pass the exact test, with the highest margin first."""
    passed: list[_Passed] = []
    every = [(each, scope) for scope, own in proposals.items() for each in own]
    for tried, (candidate, scope) in enumerate(sorted(every, key=lambda pair: -pair[0].margin)):
        if passed and tried >= MOST_TESTS:
            break
        tested = scope.test(positions := candidate.positions)
        margin = candidate.margin if candidate.is_matched else tested.surprise - candidate.price
        is_significant = margin >= -np.log(LEVEL) and _matters(tested)
        if is_significant and (not found or _matters(plain[scope.label].test(positions))):
            passed.append(_Passed(margin, candidate.price, Slice(candidate.rule(), scope, positions)))
    return sorted(passed, key=lambda each: -each.margin / (TOPIC_HANDICAP if each.slice.rule.kind == "topic" else 1))


def _matters(tested: Tested) -> bool:
    own, rest = tested.error_rate, tested.rest_error_rate
    return own > rest and own * (1 - rest) >= LEAST_ODDS_RATIO * rest * (1 - own)


def _explained(finding: Finding, fields: Fields, labels: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """A finding's rows, and those with its rule in each class that the rule makes easier: a shortcut's other side."""
    holds = finding.rule.holds(fields)
    if finding.label is None:
        return holds
    expected = (np.bincount(labels, wrong) / np.maximum(np.bincount(labels), 1))[labels]
    is_easier = np.bincount(labels, holds * wrong) < np.bincount(labels, holds * expected) / LEAST_ODDS_RATIO
    return np.asarray(holds & (is_easier[labels] | (labels == finding.label)))


def _class_figures(
    labels: np.ndarray, wrong: np.ndarray, clusterings: Sequence[np.ndarray], classes: Sequence[str]
) -> list[ClassFigures]:
    scope, present = Scope(None, np.zeros_like(labels), wrong, clusterings), np.unique(labels)
    figures = []
    for label in present:
        tested = scope.test(positions := np.flatnonzero(labels[scope.rows] == label))
        weak = tested.surprise >= np.log(len(present) / LEVEL) and _matters(tested)
        figures.append(
            ClassFigures(classes[label], len(positions), 1 - float(wrong[labels == label].mean()), bool(weak))
        )
    return figures
