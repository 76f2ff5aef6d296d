"""Finds the rows that share a passage or a template. A model is right or wrong on such rows together."""

import numpy as np
import pandas as pd
from scipy import sparse

from detection.slices.fields import Fields
from detection.slices.text import TokenizedColumn

# Two texts are alike by the Jaccard overlap of their distinct words, or by that with more weight on rare words. The
# first finds templates with rare fillers, such as names, and the second short ones with common fillers.
LEAST_SIMILARITY, LEAST_WEIGHTED_SIMILARITY = 0.6, 0.5
# Texts that overlap by 0.6 share one of these bands of min-hashes with a chance of 0.95, and by 0.7 of 0.99.
BANDS, BAND_SIZE = 12, 3
LARGEST_SHARE = 0.05  # one text of a pair that more of the rows have is a prompt or a category, and no passage


def shared_passages(fields: Fields, weighted: bool = False) -> np.ndarray:
    """(rows,): the same id for rows whose texts are nearly the same.

    In a pair, one such text is enough. Each row then goes with the larger of its two sets, so that no chain of rows
    joins the whole file.
    """
    rows = len(fields)
    columns = [_near_copies(fields.tokenized(name), weighted) for name in fields.texts]
    if len(columns) < 2:
        return _numbered(columns[0] if columns else np.arange(rows))
    options = [_numbered(columns[0] * rows + columns[1]), *columns]
    sizes = np.stack([np.bincount(ids)[ids] for ids in options])
    sizes[1:][sizes[1:] > max(LARGEST_SHARE * rows, 20)] = 0
    best = sizes.argmax(axis=0)
    return _numbered(np.stack(options)[best, np.arange(rows)] * len(options) + best)


def _numbered(keys: np.ndarray) -> np.ndarray:
    return np.asarray(pd.factorize(keys)[0])


def _near_copies(column: TokenizedColumn, weighted: bool) -> np.ndarray:
    """(rows,): the first row of each row's set. A set joins another only if their first rows are alike."""
    kept = np.flatnonzero(column.is_word | ~column.is_word.any())
    weights = np.log((len(column) + 1) / column.row_counts[kept]) if weighted else np.ones(len(kept))
    least = LEAST_WEIGHTED_SIMILARITY if weighted else LEAST_SIMILARITY
    leaders, random, words = np.arange(len(column)), np.random.default_rng(0), column.presence[:, kept]
    rows = np.flatnonzero(np.diff(words.indptr))  # a text without words is like no other
    for _ in range(BANDS if len(rows) else 0):
        own, keys = words[rows], np.zeros(len(rows), dtype=np.uint64)
        for _ in range(BAND_SIZE):
            hashes = (random.exponential(size=len(kept)) / weights).astype(np.float32).view(np.uint32)
            keys = keys * np.uint64(0x9E3779B97F4A7C15) + np.minimum.reduceat(hashes[own.indices], own.indptr[:-1])
        _, firsts, buckets = np.unique(keys, return_index=True, return_inverse=True)
        later = np.flatnonzero(firsts[buckets] != np.arange(len(rows)))
        joining = later[_similarity(own[later], own[firsts[buckets[later]]], weights) >= least]
        leaders[rows[joining]] = rows[firsts[buckets[joining]]]
        leaders, rows = leaders[leaders], np.delete(rows, joining)
    return leaders


def _similarity(ours: sparse.csr_array, theirs: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    shared = ours.multiply(theirs) @ weights
    return np.asarray(shared / (ours @ weights + theirs @ weights - shared))
