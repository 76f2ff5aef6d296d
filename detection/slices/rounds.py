"""Takes the most significant slice, allows for it, and looks again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from detection.slices.candidates.base import LARGEST_SHARE, Candidate
from detection.slices.candidates.screens import Priced
from detection.slices.fields import Fields
from detection.slices.findings import MOST_MERGED, MOSTLY, Finding, measured, share_inside
from detection.slices.refining.choice import TOPIC_HANDICAP, Slice, refined
from detection.slices.refining.classes import narrowed, widened
from detection.slices.rules import Topic, Words
from detection.slices.scope import LEAST_ODDS_RATIO, Scope
from detection.slices.significance import LEVEL

MOST_ROUNDS = 15
MOST_TESTS = 16  # exact ones in a round, once one has passed
SLACK = 4.0  # by which a rough surprise may be too low
SAME_ROWS = 0.9  # the Jaccard overlap at which two slices are one


class _Passed(NamedTuple):
    margin: float  # the surprise, less the price
    price: float
    slice: Slice


@dataclass(frozen=True, kw_only=True)
class Rounds:
    fields: Fields
    labels: np.ndarray
    wrong: np.ndarray
    classes: Sequence[str]
    scopes: Mapping[int | None, Scope]  # by label. The screens read these, and each finding splits their strata.
    plain: Mapping[int | None, Scope]  # the same, with only the classes as strata

    def run(self, screens: Sequence[Priced]) -> Iterator[tuple[float, Finding]]:
        """The significant slices of these screens, each with its margin."""
        strata, changed, proposals = self.labels, list(self.scopes.values()), {}
        for _ in range(MOST_ROUNDS):
            for scope in changed:
                scope.stratify(strata)
                proposals[scope] = list(_proposals(screens, scope))
            if not (passed := self._significant(proposals)):
                return
            top, core = passed[0], narrowed(passed[0].slice, self.scopes)
            finding = self._measured(widened(refined(core, top.price, screens), self.scopes, self.fields), top)
            others = (self._measured(each.slice, each) for each in passed)
            names = dict.fromkeys(each.name for each in others if share_inside(each, finding, self.labels) >= MOSTLY)
            yield top.margin, replace(finding, merged=[name for name in names if name != finding.name][:MOST_MERGED])

            explained = 2 * self._explained(finding)
            explained[np.setdiff1d(core.scope.rows[core.positions], finding.rows)] = 1  # which refining left out
            strata = pd.factorize(3 * strata + explained)[0]
            changed = [scope for scope in self.scopes.values() if explained[scope.rows].any()]

    def _measured(self, own: Slice, proof: _Passed) -> Finding:
        return measured(own.rule, self.plain[own.scope.label], own.positions, self.classes, proof.margin, proof.price)

    def _significant(self, proposals: Mapping[Scope, list[Candidate]]) -> list[_Passed]:
        """The best of the proposals that pass the exact test, with the one to take first."""
        passed: list[_Passed] = []
        every = [(each, scope) for scope, own in proposals.items() for each in own]
        for tried, (candidate, scope) in enumerate(sorted(every, key=lambda pair: -pair[0].margin)):
            if passed and tried >= MOST_TESTS:
                break
            tested = scope.test(positions := candidate.positions)
            margin = candidate.margin if candidate.is_matched else tested.surprise - candidate.price
            if margin >= -np.log(LEVEL) and tested.matters and self.plain[scope.label].test(positions).matters:
                passed.append(_Passed(margin, candidate.price, Slice(candidate.rule(), scope, positions)))
        passed.sort(key=lambda each: -each.margin / (TOPIC_HANDICAP if isinstance(each.slice.rule, Topic) else 1))
        return sorted(passed, key=lambda each: not _says_it_in_a_word(each.slice, passed[0].slice))

    def _explained(self, finding: Finding) -> np.ndarray:
        """A finding's rows, and those with its rule in each class that it makes easier: a shortcut's other side."""
        labels, wrong, holds = self.labels, self.wrong, finding.rule.holds(self.fields)
        if finding.label is None:
            return holds
        expected = (np.bincount(labels, wrong) / np.maximum(np.bincount(labels), 1))[labels]
        is_easier = np.bincount(labels, holds * wrong) < np.bincount(labels, holds * expected) / LEAST_ODDS_RATIO
        return np.asarray(holds & (is_easier[labels] | (labels == finding.label)))


def _proposals(screens: Sequence[Priced], scope: Scope) -> Iterator[Candidate]:
    """With their whole prices."""
    for own in (each for each in screens if each.scope is scope):
        for each in own.screen.propose():
            is_hopeful = each.margin - own.price > -np.log(LEVEL) - SLACK
            if is_hopeful and 0 < len(each.positions) <= LARGEST_SHARE * len(scope):
                yield each._replace(price=each.price + own.price, margin=each.margin - own.price)


def _says_it_in_a_word(own: Slice, top: Slice) -> bool:
    """Whether one word or phrase picks nearly the rows of a longer list, or of a topic."""
    is_simpler = isinstance(own.rule, Words) and len(own.rule.words) == 1 and isinstance(top.rule, Words | Topic)
    if not is_simpler or own.scope is not top.scope:
        return False
    shared = len(np.intersect1d(own.positions, top.positions))
    return shared >= SAME_ROWS * (len(own.positions) + len(top.positions) - shared)
