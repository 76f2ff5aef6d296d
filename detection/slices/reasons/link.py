"""How a cue goes with the labels, and with the model's answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detection.slices.reasons.inputs import Searched, Slice
from detection.slices.reasons.shares import Share

LEAST_ODDS_RATIO = 2.0  # by which the cue must favour the model's answer over the label
LEAST_ROWS = 5  # with the cue and the class that it favours
MOST_ANSWERS, MOST_WORDS = 5, 20


@dataclass(frozen=True)
class Link:
    """The classes of the rows with a cue and without it."""

    in_training: bool  # or else among the searched rows
    cued: np.ndarray  # (classes,): counts
    others: np.ndarray  # (classes,)
    points_to: int | None  # of the classes that the cue favours, the commonest wrong answer
    explained: Share  # the errors whose answer the cue favours over their label

    def shares(self, label: int) -> tuple[Share, Share]:
        """A class's share of the rows with the cue, and of the others."""
        return _shares(self.cued, self.others, label)


def _shares(cued: np.ndarray, others: np.ndarray, label: int) -> tuple[Share, Share]:
    return Share(int(cued[label]), int(cued.sum())), Share(int(others[label]), int(others.sum()))


def find_link(part: Slice, searched: Searched) -> Link:
    mask, labels = part.cued, searched.labels
    if searched.training and part.cued_in_training is not None:
        mask, labels = part.cued_in_training, searched.training.labels
    cued, others = (np.bincount(labels[rows], minlength=len(searched.classes)) for rows in (mask, ~mask))
    favoured = np.array([Share.exceeds(*_shares(cued, others, label)) for label in range(len(cued))])
    favoured &= cued >= LEAST_ROWS
    # One more row, shared out as all rows are, so that a class without the cue does not have odds of zero.
    prior = (cued + others + 1) / (cued + others + 1).sum()
    odds = (cued + prior) / (others + prior)
    answers, given = searched.predictions[part.errors], searched.labels[part.errors]
    explained = favoured[answers] & (odds[answers] >= LEAST_ODDS_RATIO * odds[given])
    points_to = int(np.bincount(answers[explained]).argmax()) if explained.any() else None
    in_training = part.cued_in_training is not None or searched.out_of_fold
    return Link(in_training, cued, others, points_to, Share.of(explained))


def link_json(link: Link, part: Slice, searched: Searched) -> dict[str, Any]:
    lack = f"The training rows have no column “{part.rule.column}”"
    note = (
        f"{lack if searched.training else 'The training rows are not known'}, so these are the searched rows' labels."
    )
    shares = map(link.shares, range(len(searched.classes)))
    return {
        "source": "training" if link.in_training else "searched",
        "note": None if link.in_training else note,
        "n_with": int(link.cued.sum()),
        "n_without": int(link.others.sum()),
        "points_to": None if link.points_to is None else searched.classes[link.points_to],
        "classes": [
            {"label": name, "n": cued.hits, "with": cued.figure, "without": others.figure}
            for name, (cued, others) in zip(searched.classes, shares, strict=True)
        ],
    }


def wrong_answers(part: Slice, searched: Searched) -> list[dict[str, Any]]:
    """What the model answers where it is wrong, the commonest first."""
    counts = np.bincount(searched.predictions[part.rows[~searched.right[part.rows]]])
    return [
        {"label": searched.classes[answer], "n": int(counts[answer]), "share": float(counts[answer] / counts.sum())}
        for answer in np.argsort(-counts, kind="stable")[:MOST_ANSWERS]
        if counts[answer]
    ]


@dataclass(frozen=True)
class OtherSide:
    """The accuracy of the class that a cue points to. A model that leans on the cue does better with it."""

    label: int
    cued: Share
    others: Share

    def as_json(self, searched: Searched) -> dict[str, Any]:
        sides = {"with": self.cued, "without": self.others}
        figures = {name: {"n": share.n, "accuracy": share.figure} for name, share in sides.items()}
        return {"label": searched.classes[self.label], **figures}


def find_other_side(part: Slice, searched: Searched, link: Link) -> OtherSide | None:
    """Where the labels show no link, the class is the model's commonest wrong answer."""
    if not len(part.errors):
        return None
    label = int(np.bincount(searched.predictions[part.errors]).argmax()) if link.points_to is None else link.points_to
    own = searched.labels == label
    cued, others = Share.of(searched.right[own & part.cued]), Share.of(searched.right[own & ~part.cued])
    return OtherSide(label, cued, others) if cued.n and others.n else None


def word_figures(part: Slice, searched: Searched) -> list[dict[str, Any]]:
    """The slice's rows and accuracy for each of the first words of a set, the commonest first."""
    if len(part.words) < 2:
        return []
    column, right = searched.fields.tokenized(part.rule.column), searched.right[part.rows]
    shares = {word: Share.of(right[column.has([word])[part.rows]]) for word in part.words[:MOST_WORDS]}
    ranked = sorted(shares.items(), key=lambda pair: -pair[1].n)
    return [{"word": word, "n": share.n, "accuracy": share.rate} for word, share in ranked if share.n]
