"""A sweep file's `select` block."""

from typing import Literal

from pydantic import Field

from trainers.settings import Settings


class Selection(Settings):
    metric: Literal["worst_group_accuracy", "worst_class_accuracy", "accuracy"] = "worst_group_accuracy"
    checkpoint: Literal["last", "best"] = "last"
    min_accuracy: float = Field(default=0.0, ge=0, le=1)  # a floor on average validation accuracy
