"""What a stage is given when it runs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from detection.fan_out import Mapper
from orchestrator.config.selection import Selection
from orchestrator.store.stages import StageId, Store
from trainers.errors import TrainingError
from trainers.metrics.truth import GroundTruth
from trainers.models.pretrained import Pretrained

if TYPE_CHECKING:
    import torch

    from orchestrator.stages.base import Stage
    from trainers.training.distributed import ProcessGroup


class Preempted(TrainingError):
    """A stage was stopped, or its node taken away, through no fault of its own."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What all the stages of a sweep share. It holds no test label and no training row's group."""

    store: Store
    pretrained: Pretrained
    # These two decide only which earlier epoch's weights a training keeps.
    select: Selection = field(default_factory=Selection)
    validation: Mapping[str, GroundTruth] = field(default_factory=dict)  # by the key of the prepare stage
    # With `select.groups`, the stage that has those rows' groups: by that key and the level of label noise.
    found_groups: Mapping[tuple[str, float], StageId] = field(default_factory=dict)
    accumulation_steps: int = 1
    checkpoint_seconds: float = math.inf
    device: "torch.device | None" = None  # by default a GPU, if there is one
    report: Callable[[float], None] = lambda share_done: None
    must_stop: Callable[[], bool] = lambda: False  # a training then writes a checkpoint, and raises `Preempted`
    map: Mapper = map

    def of(self, stage: "Stage") -> "Context":
        """The context in which this stage runs, which has the stage's own model."""
        return replace(self, pretrained=stage.pretrained) if stage.pretrained else self

    def selection_truth(self, prepare: StageId, label_noise: float) -> GroundTruth | None:
        """What a training's epochs are judged by. None for the one that the groups are about to be found from."""
        from orchestrator.stages.groups import read_grouping

        truth = self.validation.get(prepare.key)
        if truth is None or not self.select.groups:
            return truth
        stage = self.found_groups.get((prepare.key, label_noise))
        return read_grouping(self.store, stage).truth(truth) if stage and self.store.has(stage) else None

    def process_group(self) -> "ProcessGroup":
        from trainers.training.distributed import ProcessGroup

        group = ProcessGroup.current(self.device) if self.device else ProcessGroup.alone()
        return replace(group, parts=self.accumulation_steps)
