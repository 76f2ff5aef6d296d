"""Finds wrong rows whose text stands elsewhere with the model's answer as its label. One of the two labels is wrong."""

import numpy as np
import pandas as pd

from detection.slices.fields import Fields
from detection.slices.reasons.inputs import Searched, Slice
from detection.slices.reasons.shares import Share


class Copies:
    """Two rows are copies if their texts differ only in case and spacing. Word order or a mark can change a label."""

    def __init__(self, searched: Searched) -> None:
        self.searched, columns = searched, list(searched.fields.texts)
        self.keys = _keys(searched.fields, columns)
        labelled = [self.keys + searched.labels.astype(np.uint64)]
        if searched.training and all(map(searched.training_has, columns)):
            labelled.append(_keys(searched.training.fields, columns) + searched.training.labels.astype(np.uint64))
        self.labelled = np.sort(np.concatenate(labelled))

    def contradicted(self, part: Slice) -> Share:
        """The slice's errors that have a copy with the model's answer as its label."""
        keys = self.keys[part.errors]
        wanted = keys + self.searched.predictions[part.errors].astype(np.uint64)
        found = self.labelled[np.searchsorted(self.labelled, wanted).clip(max=len(self.labelled) - 1)]
        return Share.of((found == wanted) & (keys != 0))


def _keys(fields: Fields, columns: list[str]) -> np.ndarray:
    """(rows,): a hash of each row's texts, or 0 if they are blank."""
    keys = np.zeros(len(fields), dtype=np.uint64)
    for name in columns:
        texts = np.array(["".join(text.casefold().split()) for text in fields.texts[name]], dtype=object)
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + pd.util.hash_array(texts, categorize=False) * (texts != "")
    return keys
