"""Finds the slices of rows on which a model fails, and names them."""
