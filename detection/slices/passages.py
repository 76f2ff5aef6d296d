"""Finds the rows that share a passage or a template. A model is right or wrong on such rows together."""

import numpy as np
import pandas as pd
from scipy import sparse

from detection.slices.fields import Fields
from detection.slices.text import TokenizedColumn

LEAST_SIMILARITY = 0.6  # the Jaccard overlap of two texts' distinct words
# Two texts that overlap by 0.6 share one of these bands of min-hashes with a chance of 0.95, and by 0.7 of 0.998.
BANDS, BAND_SIZE = 12, 3
LARGEST_SHARE = 0.05  # one text of a pair that more of the rows have is a prompt or a category, and no passage


def shared_passages(fields: Fields) -> np.ndarray:
    """(rows,): the same id for rows whose texts are nearly the same.

    In a pair, one such text is enough. Each row then goes with the larger of its two sets, so that no chain of rows
    joins the whole file.
    """
    rows = len(fields)
    columns = [_near_copies(fields.tokenized(name)) for name in fields.texts]
    if len(columns) < 2:
        return _numbered(columns[0] if columns else np.arange(rows))
    options = [_numbered(columns[0] * rows + columns[1]), *columns]
    sizes = np.stack([np.bincount(ids)[ids] for ids in options])
    sizes[1:][sizes[1:] > max(LARGEST_SHARE * rows, 20)] = 0
    best = sizes.argmax(axis=0)
    return _numbered(np.stack(options)[best, np.arange(rows)] * len(options) + best)


def _numbered(keys: np.ndarray) -> np.ndarray:
    return np.asarray(pd.factorize(keys)[0])


def _near_copies(column: TokenizedColumn) -> np.ndarray:
    """(rows,): the first row of each row's set. A set joins another only if their first rows are alike."""
    words = column.presence[:, np.flatnonzero(column.is_word)] if column.is_word.any() else column.presence
    leaders, random = np.arange(len(column)), np.random.default_rng(0)
    rows = np.flatnonzero(np.diff(words.indptr))  # a text without words is like no other
    for _ in range(BANDS if len(rows) else 0):
        own, keys = words[rows], np.zeros(len(rows), dtype=np.uint64)
        for _ in range(BAND_SIZE):
            hashes = random.integers(2**32, size=words.shape[1], dtype=np.uint32)
            keys = keys * np.uint64(0x9E3779B97F4A7C15) + np.minimum.reduceat(hashes[own.indices], own.indptr[:-1])
        _, firsts, buckets = np.unique(keys, return_index=True, return_inverse=True)
        later = np.flatnonzero(firsts[buckets] != np.arange(len(rows)))
        joining = later[_similarity(own[later], own[firsts[buckets[later]]]) >= LEAST_SIMILARITY]
        leaders[rows[joining]] = rows[firsts[buckets[joining]]]
        leaders, rows = leaders[leaders], np.delete(rows, joining)
    return leaders


def _similarity(ours: sparse.csr_array, theirs: sparse.csr_array) -> np.ndarray:
    shared = np.diff(ours.multiply(theirs).tocsr().indptr)
    return np.asarray(shared / (np.diff(ours.indptr) + np.diff(theirs.indptr) - shared))
