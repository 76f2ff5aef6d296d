"""Computes stages in this process, for the commands that need one or two and start no Ray."""

from collections.abc import Callable, Sequence

from orchestrator.stages.base import Lineage, Stage
from orchestrator.stages.context import Context


def compute_here(stages: Sequence[Stage], context: Context, announce: Callable[[Stage], None]) -> None:
    """Runs those of `stages` that the store lacks, in their order. `announce` hears of each before it starts."""
    for stage in Lineage(tuple(stages)).missing(context.store):
        announce(stage)
        context.store.withdraw(stage.id)
        stage.run(context.of(stage))
