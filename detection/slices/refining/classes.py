"""Decides whether a slice is one of every class, or of one class."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from detection.slices.fields import Fields
from detection.slices.refining.choice import Slice
from detection.slices.scope import Scope

LEAST_SURPRISE = 7.0  # of a slice in the other classes, for it to be theirs too
UNLIKE = 3.0  # the z-score by which a class has fewer errors in a slice than its common effect would give
LEAST_SPARED = 0.15  # of a slice's rows. Of many small classes, one will look spared by chance.


def narrowed(own: Slice, scopes: Mapping[int | None, Scope]) -> Slice:
    """A slice of every class as that of its worst one, if it spares a class. A shortcut spares the one it points to."""
    if own.scope.label is not None or len(scopes) < 2:
        return own
    rows = own.scope.rows[own.positions]
    if not _spares_a_class(own.scope, own.positions):
        return own
    parts = [
        Slice(own.rule, each, np.flatnonzero(np.isin(each.rows, rows)))
        for each in scopes.values()
        if each.label is not None
    ]
    surprises = [each.scope.test(each.positions).surprise if len(each.positions) else 0 for each in parts]
    return parts[int(np.argmax(surprises))] if max(surprises) >= LEAST_SURPRISE else own


def widened(own: Slice, scopes: Mapping[int | None, Scope], fields: Fields) -> Slice:
    """A slice of one class as that of every class, if the others fail there in the same way."""
    if own.scope.label is None:
        return own
    whole = scopes[None]
    positions = np.flatnonzero(own.rule.holds(fields)[whole.rows])
    others = positions[whole.labels[positions] != own.scope.label]
    if not len(others) or whole.test(others).surprise < LEAST_SURPRISE or _spares_a_class(whole, positions):
        return own
    return Slice(own.rule, whole, positions)


def _spares_a_class(whole: Scope, positions: np.ndarray) -> bool:
    inside = np.zeros(len(whole), dtype=bool)
    inside[positions] = True
    rest, weights = whole.rates_without(inside)[positions], whole.weights_within(positions)
    wrong, labels = whole.wrong[positions], whole.labels[positions]
    effect = logit((weights @ wrong + 0.5) / (weights.sum() + 1)) - logit(np.average(rest, weights=weights))
    common = expit(logit(rest) + effect)
    seen, low, high = (np.bincount(labels, weights * each) for each in (wrong, rest, common))
    spread = np.sqrt(np.bincount(labels, weights * common * (1 - common)))
    is_spared = (seen < (low + high) / 2) & (seen < high - UNLIKE * spread)
    return bool(np.average(is_spared[labels], weights=weights) >= LEAST_SPARED)
