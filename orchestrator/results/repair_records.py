"""What `results.json` says of a trial of `debias`."""

from typing import Literal

from orchestrator.results.json_record import JsonRecord, Number


class WordRecord(JsonRecord):
    """A word that predicts the training labels."""

    word: str
    column: str
    label: str  # the class that it points to
    rows: int  # of the training rows, that have it
    share: Number  # of those, that are of that class
    shortcut: bool  # whether the bias model reads it
    reason: str  # a `Status` of detection/bias/words.py


class Change(JsonRecord):
    """The accuracy of ERM's model and of the repaired one, on the same rows."""

    rows: int
    ordinary: Number
    repaired: Number


class RepairRecord(JsonRecord):
    """The shortcut that was found, and the trade-off that decided whether its repair was kept."""

    verdict: Literal["repaired", "no_shortcut", "over_budget"]  # but for the first, the trial's model is ERM's
    bias: str
    column: str | None  # that a partial model reads
    words: list[WordRecord]
    explained: Number  # the bias model's share of the training labels' entropy, out of fold
    budget: Number
    validation: Change | None  # None without a shortcut
    counter_examples: dict[str, Change]  # by split, where it has any; of the test rows, only for a repair that was kept
