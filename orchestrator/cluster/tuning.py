"""Runs a sweep's search under Ray Tune.

Tune's searcher proposes each trial before any of its stages has started. The trial then waits, holding no CPU, while
the scheduler computes its stages, which it may share with other trials. It ends with its validation metrics, and
Tune hands those to the searcher.
"""

import json
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from orchestrator.cluster.tune_trial import NUMBER, WaitingTrial
from orchestrator.config.grid import Trial
from orchestrator.config.selection import Selection
from orchestrator.planning.search import Search
from orchestrator.stats.selection import RANKED, Scores, summary
from orchestrator.wording import duration
from trainers.errors import TrainingError

TRIAL_RESTARTS = 3  # of a trial's own process, which loses no work with it
DEAF_SECONDS = 10 * 60  # in which Tune hears of no trial's end, though one has ended. It normally takes a second.


class Tuning:
    """Keeps up to `open_trials` trials open on the node `node`, until the search has ended or `stop` is set."""

    def __init__(self, board: Any, rule: Selection, node: str, open_trials: int, stop: threading.Event) -> None:
        self._board, self._node, self._open_trials, self._stop = board, node, open_trials, stop
        self._rule, self._mode = rule, "min" if rule.lower_is_better else "max"
        self._metrics: dict[str, str] = {f"validation_{name}": name for name in (RANKED, rule.metric, "accuracy")}
        self._numbers: dict[Trial, int] = {}
        self._ended = 0

    def run(self, search: Search, on_trial: Callable[[Trial], None]) -> None:
        searcher = _Searcher(search, on_trial, self._numbers, self._metrics, self._mode)
        stopper = _Stopper(self._stop, lambda: (self._ended, searcher.heard))
        place = tune.PlacementGroupFactory([{"memory": 2**20}], bundle_label_selector=[{"ray.io/node-id": self._node}])
        # The store is what resumes a sweep, so Tune's own state is thrown away.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            tune.Tuner(
                tune.with_resources(tune.with_parameters(WaitingTrial, board=self._board), place),
                tune_config=tune.TuneConfig(
                    metric=next(iter(self._metrics)),
                    mode=self._mode,
                    search_alg=searcher,
                    scheduler=_AmongOpenTrials(),  # type: ignore[no-untyped-call]
                    num_samples=-1,  # the searcher says when it has finished
                    max_concurrent_trials=self._open_trials,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    storage_path=folder,
                    verbose=0,
                    stop=stopper,
                    failure_config=tune.FailureConfig(max_failures=TRIAL_RESTARTS),
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()
        if stopper.gave_up:
            raise TrainingError(
                f"for {duration(DEAF_SECONDS)} Ray Tune could not start a trial on this node, which needs 1 MiB of "
                "Ray's `memory` resource. `ray status` shows what the node has. Run again to resume."
            )
        if not search.finished:
            raise TrainingError("Ray Tune lost a trial again and again. Run again to resume.")

    def end_trial(self, trial: Trial, validation: Scores | None) -> None:
        figures = summary(validation, self._rule) if validation else None
        result = {key: figures[name] for key, name in self._metrics.items()} if figures else {}
        self._board.post.remote(self._numbers[trial], result | {"failed": validation is None})
        self._ended += 1


class _Searcher(Searcher):
    """Tune's side of `Search`."""

    def __init__(
        self,
        search: Search,
        on_trial: Callable[[Trial], None],
        numbers: dict[Trial, int],
        metrics: dict[str, str],
        mode: str,
    ) -> None:
        super().__init__(metric=next(iter(metrics)), mode=mode)
        self._search, self._on_trial, self._numbers, self._metrics = search, on_trial, numbers, metrics
        self._open: dict[str, Trial] = {}
        self._lost, self.heard = False, 0

    def suggest(self, trial_id: str) -> Any:
        if self._lost or (trial := self._search.ask()) is None:
            return Searcher.FINISHED if self._lost or self._search.finished else None
        self._open[trial_id], self._numbers[trial] = trial, len(self._numbers)
        config = {"method": trial.point.label, **trial.point.params, "seed": trial.seed, NUMBER: self._numbers[trial]}
        config |= {"trial.fold": trial.fold} if trial.fold else {}
        _log("proposes", trial_id, config)
        self._on_trial(trial)
        return config

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self.heard += 1
        if error or not result or "failed" not in result:
            self._lost = True
            return
        heard = {key: result[key] for key in (*self._metrics, "failed") if key in result}
        _log("hears", trial_id, heard)
        validation = None if heard["failed"] else {name: heard[key] for key, name in self._metrics.items()}
        self._search.tell(self._open.pop(trial_id), validation)

    # Tune copies and saves its searcher, for a restore that never comes.
    def __deepcopy__(self, memo: object) -> "_Searcher":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        raise NotImplementedError


class _AmongOpenTrials(FIFOScheduler):
    """Tune's own scheduler looks through every finished trial, twice, at each event."""

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        return next((trial for trial in tune_controller.get_live_trials() if trial.status == trial.PENDING), None)


class _Stopper(tune.Stopper):
    """Tune would wait for ever for room for a trial's process. `counts` gives the trials that have ended, and of how
    many of them Tune has heard."""

    def __init__(self, stop: threading.Event, counts: Callable[[], tuple[int, int]]) -> None:
        self._stop, self._counts = stop, counts
        self._heard, self._since, self.gave_up = 0, time.monotonic(), False

    def __deepcopy__(self, memo: object) -> "_Stopper":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        ended, heard = self._counts()
        if heard >= ended or heard > self._heard:
            self._heard, self._since = heard, time.monotonic()
        self.gave_up |= time.monotonic() - self._since > DEAF_SECONDS
        return self._stop.is_set() or self.gave_up


def _log(verb: str, trial_id: str, values: dict[str, Any]) -> None:
    sys.stderr.write(f"Tune {verb} {trial_id}: {json.dumps(values, default=str)}\n")  # to Ray's log file
