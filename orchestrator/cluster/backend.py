"""What the engine asks of a cluster."""

from collections.abc import Callable, Mapping
from typing import Protocol

from orchestrator.config.grid import Trial
from orchestrator.planning.search import Search
from orchestrator.stages.base import Stage
from orchestrator.stats.selection import Scores

OnEnd = Callable[[BaseException | None], None]


class Backend(Protocol):
    """Callbacks may come from any thread."""

    capacity: Mapping[str, int]

    def needs(self, stage: Stage) -> Mapping[str, int]:
        """The share of `capacity` that a stage takes."""

    def start(self, stage: Stage, on_end: OnEnd) -> None:
        """Runs a stage once."""

    def search(self, search: Search, on_trial: Callable[[Trial], None], on_end: OnEnd) -> None:
        """Takes over the search: asks it for trials, and tells it each result that `end_trial` is given."""

    def end_trial(self, trial: Trial, validation: Scores | None) -> None:
        """Ends a trial with its validation metrics, or with None if it failed."""

    def progress(self) -> Mapping[str, float]:
        """The share done of each running job that has reported one."""

    def save_trainings(self) -> None:
        """Has every running training write a checkpoint and stop. It waits for them, but only so long."""

    def waiting(self) -> str | None:
        """What to show while a stage waits for nodes. Raises `TrainingError` once that has taken too long."""
