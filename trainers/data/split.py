"""One set of rows, ready to be tokenised and scored."""

from dataclasses import dataclass

import numpy as np

from trainers.data.formats.table import Table
from trainers.data.normalize import normalize_fever
from trainers.metrics.truth import GroundTruth


@dataclass(frozen=True)
class Split:
    """The texts, labels and groups of one split, and where its rows are in the source."""

    rows: np.ndarray  # positions among the records of the source
    numbers: list[int]  # the same rows, as a spreadsheet or an editor shows them
    texts: list[list[str]]  # one list for each text column
    truth: GroundTruth
    label_names: list[str]  # the classes, except in an out-of-distribution set
    attributes: np.ndarray | None = None  # (rows,): an id for the group without its label


def read_texts(table: Table, columns: list[str], normalize: str, name: str, notes: list[str]) -> list[list[str]]:
    """The text columns of a table, normalised. Blank texts are counted in `notes`."""
    for column in columns:
        if blank := sum(not cell.strip() for cell in table.columns[column]):
            notes.append(f"{blank:,} of {len(table):,} {name} rows have no text in {column!r}.")
    return [list(map(normalize_fever if normalize == "fever" else str, table.columns[column])) for column in columns]
