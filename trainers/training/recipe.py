"""The settings of one training: a sweep file's `train` and `identify` blocks.

They stand apart from the loop so that a sweep can be checked without importing torch.
"""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from trainers.settings import Released, Settings


class Recipe(Settings):
    epochs: float = Field(default=2.0, gt=0, le=1000)  # may be fractional
    batch_size: int = Field(default=32, ge=1)  # over all workers together
    lr: float = Field(default=2e-5, gt=0)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["linear", "constant"] = "linear"
    warmup: Annotated[float, Released(0.0)] = Field(default=0.0, ge=0, lt=1)  # the share of steps in which lr rises
    clip_norm: float = Field(default=1.0, ge=0)  # 0 turns clipping off
    precision: Literal["auto", "bf16", "fp32"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _sgd_defaults(cls, block: Any) -> Any:
        """SGD is JTT's first stage, which has a constant rate and no clipping."""
        if isinstance(block, dict) and str(block.get("optimizer")).lower() == "sgd":
            return {"schedule": "constant", "clip_norm": 0.0, **block}
        return block

    def steps(self, epoch_rows: int) -> int:
        return max(1, math.ceil(round(self.epochs * math.ceil(epoch_rows / self.batch_size), 9)))
