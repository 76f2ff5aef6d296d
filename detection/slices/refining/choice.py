"""Chooses the rule that describes a significant slice of words or of a topic."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detection.slices.candidates.base import LARGEST_SHARE
from detection.slices.candidates.cues import Cues
from detection.slices.candidates.screens import Priced
from detection.slices.candidates.topics import TopicScreen
from detection.slices.candidates.words import WordScreen
from detection.slices.refining.topic import fitted_topic
from detection.slices.refining.word_set import completed
from detection.slices.rules import Rule, Topic, Words
from detection.slices.scope import Scope

FITTED_SHARE = 0.7  # of a cluster's margin. Out of fold, a fitted topic has fewer rows to learn from than in the end.
TOPIC_HANDICAP = 1.1  # words are easier to act on, so a topic must explain this many times as much


class Slice(NamedTuple):
    rule: Rule
    scope: Scope
    positions: np.ndarray  # in the scope


def refined(core: Slice, price: float, screens: Sequence[Priced]) -> Slice:
    """`price` is what choosing the core cost. It tells by how much its surprise flatters it."""
    rule, scope = core.rule, core.scope
    if not isinstance(rule, Words | Topic):
        return core
    own = [each.screen for each in screens if each.scope is scope]
    words = next(each for each in own if isinstance(each, WordScreen) and each.column == rule.column)
    topics = next(each for each in own if isinstance(each, TopicScreen) and each.column == rule.column)

    def with_rule(new: Words | Topic, mask: np.ndarray, otherwise: Slice) -> Slice:
        positions = np.flatnonzero(mask[scope.rows])
        keeps_core = np.isin(core.positions, positions).mean() >= 0.3
        return (
            Slice(new, scope, positions) if keeps_core and len(positions) <= LARGEST_SHARE * len(scope) else otherwise
        )

    surprise = scope.test(core.positions).surprise
    chosen, needed = core, FITTED_SHARE * (surprise - price)
    if isinstance(rule, Words):
        cues = _cues_of(rule, words)
        if len(members := words.features_of(rule.words)):
            kept = completed(words, members, cues)
            too_rare = [word for word in rule.words if not len(words.features_of([word]))]  # to be judged here
            whole = words.rule(kept, too_rare)
            if cues:  # the best-attested words are to name it
                whole = Words(whole.column, tuple(sorted(whole.words, key=lambda word: word not in cues.words)))
            chosen = with_rule(whole, words.text.has(whole.words), core)
        if cues and scope.label is not None:
            return chosen
        needed = TOPIC_HANDICAP * (surprise - price / 2) + 5
    start = rule.weights if isinstance(rule, Topic) else None
    fitted = fitted_topic(rule.column, words.text, [cuts[0] for cuts in topics.rules], scope, core.positions, start)
    if fitted is None or fitted.surprise < needed:
        return chosen
    return with_rule(fitted.topic, fitted.topic.scores(words.text) >= fitted.topic.at_least, chosen)


def _cues_of(rule: Words, screen: WordScreen) -> Cues | None:
    """The cues of another class than the slice's, if its first word is one and most of the others lean that way."""
    for cues in screen.cues:
        is_cue = cues.label != screen.features.scope.label and rule.words[0] in cues.words
        if is_cue and len(set(rule.words) & set(cues.leaning)) > len(rule.words) / 2:
            return cues
    return None
