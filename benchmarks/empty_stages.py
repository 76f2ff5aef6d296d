"""Two kinds of stage that do almost nothing, and the plug-in that names them. `scale.py` times the rest."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.stages.base import Lineage, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.inputs import TrialInputs
from orchestrator.stages.train import Predicts

STAGES_A_TRIAL = 2
PLUGIN = """from orchestrator import Method
class Guess(Method):
    name = "guess"
    point: int = 0
    def stage_names(self): return "prepare", "nothing", "guess"
"""


@dataclass(frozen=True, eq=False, kw_only=True)
class Nothing(Stage):
    step = kind = "nothing"
    title = "Store nothing"
    resource = Resource.CPU

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        parents = [stage.id for stage in earlier.stages]
        return [cls(spec=inputs.method_spec(parents) | {"seed": inputs.trial.seed}, parents=tuple(parents))]

    def run(self, context: Context) -> None:
        context.store.finish(self.id, {})


@dataclass(frozen=True, eq=False, kw_only=True)
class Guess(Predicts):
    step = kind = "guess"
    title = "Store random logits"
    resource = Resource.CPU

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        corpus, parent = inputs.sweep.corpus, earlier.stages[-1].id
        shapes = {split: [1, inputs.sweep.rows(split), len(corpus.classes)] for split in corpus.scored}
        return [cls(spec={"parent": parent.key, "shapes": shapes}, parents=(parent,))]

    def run(self, context: Context) -> None:
        rng, now = np.random.default_rng(list(self.key.encode())), time.time()
        for split, shape in self.spec["shapes"].items():
            context.store.write_array(self.id, f"logits-{split}", rng.standard_normal(shape, np.float32))
        info: dict[str, Any] = {"checkpoints": [1], "curve": [{"step": 1, "time": now}], "ran_on": {}}
        context.store.finish(self.id, info | {"started": now, "finished": now})
