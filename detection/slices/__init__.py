"""Finds the slices of rows on which a model fails, and names them."""

SEARCH_VERSION = 1  # raise it when the same rows would give other findings
MAX_TRAINING_ROWS = 200_000  # that a search is given. More are sampled.
