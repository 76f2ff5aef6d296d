"""The stage of a trial whose method turns out, in the middle of a run, to be unable to use its found groups."""

from dataclasses import dataclass

from orchestrator.stages.base import Resource, Stage
from orchestrator.stages.context import Context
from trainers.errors import TrainingError


@dataclass(frozen=True, eq=False, kw_only=True)
class Refusal(Stage):
    """It fails and is never stored. So the trial fails as any other does, and the sweep goes on."""

    step = kind = "refusal"
    title = "Refuse the found groups"
    resource = Resource.DRIVER

    def run(self, context: Context) -> None:
        raise TrainingError(self.spec["cause"])
