"""Fits references. As a program, it reads their pickled tasks from stdin and writes the pickled files to stdout."""

import io
import pickle
import sys
from typing import NamedTuple

import numpy as np

REFERENCE_FORMAT = 1
LEAST_PROBABILITY = 1e-30  # so that a class without training rows has a logit


class Task(NamedTuple):
    """All that one reference is fitted on and asked about. It has no test label."""

    texts: dict[str, list[list[str]]]  # by split
    labels: np.ndarray
    validation_labels: np.ndarray
    classes: int

    @property
    def work(self) -> int:
        """A number that its time grows with."""
        return self.classes * sum(len(text) for split in self.texts.values() for column in split for text in column)


class Fitted(NamedTuple):
    logits: list[np.ndarray]  # of each split but the first, in the task's order
    c: float
    rows: int


def fit(task: Task) -> bytes:
    """The content of the task's file."""
    from trainers.models.reference import fit_reference

    texts, stream = task.texts, io.BytesIO()
    model = fit_reference(texts["train"], task.labels, task.classes, texts["validation"], task.validation_labels)
    probabilities = [model.probabilities(own) for name, own in texts.items() if name != "train"]
    logits = [np.log(np.maximum(each, LEAST_PROBABILITY)).astype(np.float32) for each in probabilities]
    np.savez(stream, *logits, format=REFERENCE_FORMAT, c=model.c, rows=model.rows)
    return stream.getvalue()


def read(content: bytes, splits: int) -> Fitted | None:
    """None for a damaged file, which the archive's checksums show."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            if arrays.zip.testzip():
                return None
            return Fitted([arrays[f"arr_{i}"] for i in range(splits)], float(arrays["c"]), int(arrays["rows"]))
    except Exception:  # the parsers of zip and of numpy's header raise errors of many types
        return None


if __name__ == "__main__":
    pickle.dump([fit(task) for task in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
