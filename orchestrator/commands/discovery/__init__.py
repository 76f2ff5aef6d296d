"""Brings the rows of a file or of a run to the search for failing slices, and writes down what it finds."""
