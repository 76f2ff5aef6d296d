"""The words of the searched rows and the training rows, in one numbering."""

import numpy as np
from scipy import sparse

from detection.slices.reasons.inputs import Searched, Slice


class WordCounts:
    """Each text column has its own words. Those that no searched row has are left out."""

    def __init__(self, searched: Searched) -> None:
        self._columns = {name: searched.fields.tokenized(name) for name in searched.fields.texts}
        self.searched = sparse.hstack([column.presence for column in self._columns.values()], format="csr")
        self.is_word = np.concatenate([column.is_word for column in self._columns.values()])
        self.training: sparse.csr_array | None = None  # (training rows, words)
        if searched.training and all(map(searched.training_has, self._columns)):
            blocks = []
            for name, ours in self._columns.items():
                theirs = searched.training.fields.tokenized(name)
                shared = [(i, ours.index[token]) for i, token in enumerate(theirs.vocabulary) if token in ours.index]
                places = tuple(np.array(shared, dtype=np.int32).reshape(-1, 2).T)
                shape = (len(theirs.vocabulary), len(ours.vocabulary))
                blocks.append(theirs.presence @ sparse.csr_array((np.ones(len(shared), np.float32), places), shape))
            self.training = sparse.hstack(blocks, format="csr")

    def mask(self, part: Slice) -> np.ndarray:
        """(words,): the tokens of a slice's cue, in every column."""
        return np.concatenate([part.token_mask(column) for column in self._columns.values()])


def rows_with_each(presence: sparse.csr_array) -> np.ndarray:
    return np.asarray(np.ones(presence.shape[0], dtype=np.float32) @ presence)
