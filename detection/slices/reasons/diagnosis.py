"""Weighs the evidence on one slice, and says in a sentence why the model seems to fail there."""

from typing import NamedTuple

from detection.slices.reasons.coverage import RARE_BELOW, Presence
from detection.slices.reasons.evidence import MOST, Evidence
from detection.slices.reasons.shares import Share
from detection.slices.rules import Range, Values

SHORTCUT, LITTLE_DATA, WRONG_LABELS, UNCLEAR = "shortcut", "little_data", "wrong_labels", "unclear"
TITLES = {
    SHORTCUT: "Looks like a shortcut",
    LITTLE_DATA: "Little training data",
    WRONG_LABELS: "Labels look wrong",
    UNCLEAR: "The data does not show why",
}
ADVICE = {
    SHORTCUT: "Counts cannot tell a shortcut from a cue that really decides the class, so read the examples; if their "
    "labels are right, train with these groups, or add rows that have the cue and another label.",
    LITTLE_DATA: "Label more rows like these and train on them; giving more weight to the few that exist helps less.",
    WRONG_LABELS: "Read the examples before you train on this slice: fix the labels if they are wrong, and if they are "
    "right, both models miss something in these texts.",
    UNCLEAR: "Read the examples for what they have in common.",
}
LEAST_ERRORS = 5  # in different clusters


class Diagnosis(NamedTuple):
    kind: str
    summary: str


def diagnose(evidence: Evidence) -> Diagnosis:
    """The first cause that the evidence supports.

    What was seen directly comes first: conflicting copies, and errors that end when the cue is removed. Doubted labels
    come before a link, since they make a model that rightly uses a cue look misled by it. A link comes before little
    data, since a shortcut leaves few rows with the cue and another class.
    """
    if len(evidence.part.errors) < LEAST_ERRORS:
        return Diagnosis(UNCLEAR, f"Under {LEAST_ERRORS} {evidence.wrong} rows are too few to tell why.")
    causes = [
        (WRONG_LABELS, _contradicted_by_copies),
        (SHORTCUT, _moved_by_cue),
        (WRONG_LABELS, _doubted_by_second_model),
        (SHORTCUT, _linked_to_answer),
        (LITTLE_DATA, _scarce_cue),
        (LITTLE_DATA, _rare_words),
        (SHORTCUT, _helped_on_other_side),
        (LITTLE_DATA, _scarce_in_class),
    ]
    found = (Diagnosis(kind, summary) for kind, cause in causes if (summary := cause(evidence)))
    return next(found, None) or Diagnosis(UNCLEAR, _what_was_ruled_out(evidence))


def _contradicted_by_copies(evidence: Evidence) -> str | None:
    if evidence.contradicted.rate < MOST:
        return None
    return (
        f"For {evidence.contradicted} {evidence.wrong} rows, a row with the same text has the model's answer as its "
        "label."
    )


def _doubted_by_second_model(evidence: Evidence) -> str | None:
    opinion = evidence.opinion
    if not opinion or not opinion.doubts_labels or evidence.labels_agree:
        return None
    second = "A second model that is denied the cue" if evidence.part.is_tokens else "A second model"
    return (
        f"{second} is sure of the model's answer on {opinion.clear} {evidence.wrong} rows ({opinion.clear.percent}), "
        f"against {opinion.other_errors.percent} of the other errors and {opinion.other_right.percent} of the right "
        "answers."
    )


def _moved_by_cue(evidence: Evidence) -> str | None:
    if not evidence.flips or not evidence.flips.moves_model:
        return None
    flips = evidence.flips.clause(evidence.wrong)
    if evidence.is_linked:
        return f"{_link(evidence)}, and {flips}."
    labels = "training" if evidence.link.in_training else "searched"
    return f"The model leans on the cue, though the {labels} labels do not show why: {flips}."


def _scarce_cue(evidence: Evidence) -> str | None:
    presence = evidence.coverage.cue if evidence.coverage else None
    return _scarcity(presence, f"rows {evidence.cue}", evidence)


def _scarce_in_class(evidence: Evidence) -> str | None:
    if not evidence.coverage or evidence.part.label is None:
        return None
    rows = f"{evidence.searched.name(evidence.part.label)} rows {evidence.cue}"
    return _scarcity(evidence.coverage.slice, rows, evidence)


def _scarcity(presence: Presence | None, rows: str, evidence: Evidence) -> str | None:
    if not presence or not presence.is_scarce:
        return None
    if evidence.searched.out_of_fold:
        return f"The model had only {presence.training.hits:,} {rows} to learn from."
    return (
        f"{rows[0].upper()}{rows[1:]} are {presence.training} training rows ({presence.training.percent}), and "
        f"{presence.searched} searched rows ({presence.searched.percent})."
    )


def _rare_words(evidence: Evidence) -> str | None:
    coverage = evidence.coverage
    if not coverage or not coverage.rare_words or not coverage.has_rare_words:
        return None
    own, others = coverage.rare_words
    return (
        f"{own.percent.capitalize()} of the words in these rows are in fewer than {RARE_BELOW} training rows, against "
        f"{others.percent} of the words in other rows."
    )


def _linked_to_answer(evidence: Evidence) -> str | None:
    if not evidence.is_linked or evidence.fails_without_cue or evidence.is_unfamiliar:
        return None
    answers = Share.of(evidence.searched.predictions[evidence.part.errors] == evidence.link.points_to)
    return f"{_link(evidence)}, and that is the answer on {answers} {evidence.wrong} rows."


def _helped_on_other_side(evidence: Evidence) -> str | None:
    """Held-out rows may lack the link that the training rows had. The model's answers still show it."""
    side = evidence.other_side
    if evidence.link.in_training or evidence.fails_without_cue or not evidence.part.is_tokens or not side:
        return None
    answers = Share.of(evidence.searched.predictions[evidence.part.errors] == side.label)
    halves_errors = 1 - side.cued.rate <= (1 - side.others.rate) / 2
    if answers.rate < MOST or not halves_errors or not side.cued.exceeds(side.others):
        return None
    name = evidence.searched.name(side.label)
    return (
        f"The model answers {name} on {answers} {evidence.wrong} rows, and gets {side.cued.percent} of {name} rows "
        f"{evidence.cue} right, against {side.others.percent} of the others."
    )


def _link(evidence: Evidence) -> str:
    link = evidence.link
    assert link.points_to is not None
    cued, others = link.shares(link.points_to)
    return (
        f"Of the {cued.n:,} {'training' if link.in_training else 'searched'} rows {evidence.cue}, {cued.percent} are "
        f"{evidence.searched.name(link.points_to)}, against {others.percent} of the others"
    )


def _what_was_ruled_out(evidence: Evidence) -> str:
    coverage, opinion = evidence.coverage, evidence.opinion
    if opinion and opinion.doubts_labels:
        return (
            f"A second model is sure of the model's answer on {opinion.clear} {evidence.wrong} rows, but next to no "
            f"row {evidence.cue} has that label: either all were labelled wrongly, or both models misread them."
        )
    cue = "the column" if isinstance(evidence.part.rule, Values | Range) else "the cue"
    if evidence.is_linked and evidence.flips:
        shortcut = evidence.flips.clause(evidence.wrong)
    elif evidence.is_linked and evidence.fails_without_cue:
        shortcut = "the rows stay hard without the cue"
    else:
        explained = evidence.link.explained
        shortcut = f"{cue} favours the model's answer on {explained} {evidence.wrong} rows"
    if coverage and coverage.slice:
        data = f"training had {coverage.slice.training.hits:,} such rows"
    else:
        data = "the training rows lack this column" if coverage else "the training rows are not known"
    labels = "does not doubt the labels" if opinion and opinion.is_informed else "cannot judge the labels"
    return f"Nothing points to a cause: {shortcut}, {data}, and a second model {labels}."
