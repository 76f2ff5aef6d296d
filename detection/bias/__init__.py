"""Bias models: what the labels look like to a model that sees only a shortcut."""
