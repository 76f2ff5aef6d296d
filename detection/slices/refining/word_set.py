"""Completes a set of words with those that more likely than not act like it, and drops those that do not."""

import numpy as np
from scipy.special import expit, logit

from detection.slices.candidates.base import best
from detection.slices.candidates.cues import Cues
from detection.slices.candidates.words import WordScreen

LEAST_MEMBERS = 3  # for a set to suggest that there are more
MOST_ADDED, SHORTLIST = 60, 300
# Log-odds that a word belongs, before its errors are seen: one that goes with a set, or with one or two words.
RELATED, RELATED_TO_FEW = -2.5, -6.0
NO_CUE = -4.0  # is added for a word that does not point to the class that the set does
LEAST_LINK = 4.0  # the z-score of a word's occurring with the set
LENIENCE = 0.7  # a word is taken from a chance of a third, which gives the best overlap with the true set
DOUBT = 2.5  # a member is dropped if its own rows speak against it by these log-odds


def completed(screen: WordScreen, members: np.ndarray, cues: Cues | None) -> np.ndarray:
    """Takes and returns features of the screen. `cues` are given if the members are some of them."""
    features, scope = screen.features, screen.features.scope
    inside = np.zeros(len(scope), dtype=bool)
    inside[features.positions(members)] = True
    evidence = _evidence(screen, inside)

    priors = np.full(len(features), -np.inf)
    if len(members) >= LEAST_MEMBERS:
        priors = np.log(len(members)) - screen.member_prices + LENIENCE
    size, share = np.ones(len(scope)) @ features.matrix, inside.mean()
    is_related = (inside @ features.matrix - share * size - 1) >= LEAST_LINK * np.sqrt(size * share * (1 - share))
    if cues:
        priors[np.setdiff1d(np.arange(len(features)), screen.features_of(cues.leaning))] += NO_CUE
        is_related[screen.features_of(cues.words)] = True
    priors[is_related] = np.maximum(priors[is_related], RELATED if len(members) >= LEAST_MEMBERS else RELATED_TO_FEW)

    shortlist = best((evidence * ~inside) @ features.matrix + priors, SHORTLIST)
    matrix, chosen = features.matrix[:, shortlist], members.tolist()
    for _ in range(MOST_ADDED if len(shortlist) else 0):
        odds = (evidence * ~inside) @ matrix + priors[shortlist]
        if odds.max() <= 0 or (pick := int(shortlist[odds.argmax()])) in chosen:
            break
        chosen.append(pick)
        inside[features.positions([pick])] = True

    while len(chosen) > 1:
        own = features.matrix[:, chosen]
        support = (evidence * (np.bincount(own.indices, minlength=len(scope)) == 1)) @ own
        if support.min() > -DOUBT:
            break
        del chosen[support.argmin()]
    return np.array(chosen)


def _evidence(screen: WordScreen, inside: np.ndarray) -> np.ndarray:
    """For each row, the log-likelihood ratio of its being like the slice's rows, against its stratum's other rows."""
    scope = screen.features.scope
    rest = scope.rates_without(inside)
    own, theirs = (np.average(each[inside], weights=scope.weights[inside]) for each in (scope.wrong, rest))
    # The slice was chosen for its errors, so its rate is drawn a little towards the others'.
    rate = expit(logit(rest) + logit(0.9 * own + 0.1 * theirs) - logit(theirs))
    return np.asarray(np.where(scope.wrong > 0, np.log(rate / rest), np.log((1 - rate) / (1 - rest))))
