"""Redraws the edge of a slice that is already significant, so that it has the rows that fail."""
