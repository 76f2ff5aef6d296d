"""Says why a model fails on a slice, as far as the data can show it."""

from detection.slices.reasons.explanation import explain
from detection.slices.reasons.flips import Model, can_edit

__all__ = ["Model", "can_edit", "explain"]
