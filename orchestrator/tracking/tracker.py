"""Records a sweep as it runs: one parent run, and one child run for each trial.

Only the driver writes. No fault of MLflow's stops a sweep, since the store has every record.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from orchestrator.config.grid import Trial
from orchestrator.config.models import dotted, model_key
from orchestrator.interruption import stopping
from orchestrator.planning.plan import Plan
from orchestrator.results.outcome import Outcome
from orchestrator.results.records import Results
from orchestrator.stages.base import Stage
from orchestrator.stages.detect import Detect
from orchestrator.stages.distances import MeasureDistances
from orchestrator.stages.infer import Infer
from orchestrator.stages.inputs import TrialInputs
from orchestrator.stages.repair import Repair
from orchestrator.stages.train import FirstTraining, training_spec
from orchestrator.store.stages import StageId, digest
from orchestrator.tracking.content import sweep_params, trial_metrics
from orchestrator.tracking.destination import known_problem
from orchestrator.tracking.records import Record, write_record
from orchestrator.tracking.server import TrackingError, quieten_mlflow

if TYPE_CHECKING:
    from orchestrator.tracking.mirror import Mirror
    from orchestrator.tracking.shared_mirror import SharedMirror


class Tracker:
    def __init__(self, plan: Plan, warn: Callable[[list[str]], None]) -> None:
        self._plan, self._warn = plan, warn
        self._params, self._experiment = sweep_params(plan), plan.sweep.settings.experiment
        select = plan.sweep.settings.select
        # What changes a trial's figures starts a new parent. More seeds or grid points join this one.
        checkpoint = None
        if select.checkpoint == "best":
            rule = select.model_dump(
                mode="json", exclude_defaults=True, exclude={"metric", "min_accuracy", "checkpoint"}
            )
            checkpoint = [select.metric, select.min_accuracy, *rule.items()]
        self._key = digest([plan.sweep.name, plan.texts_key, plan.scoring_key, self._params, checkpoint])
        self._records: dict[Trial, Record] = {}
        self._mirror: Mirror | SharedMirror | None = None
        self._opened = False

    def __enter__(self) -> Self:
        quieten_mlflow()
        return self

    def open(self) -> None:
        """Imports MLflow and starts the sweep's run, which takes seconds. The first trial does so at the latest."""
        if not self._opened:
            self._opened = True
            self._copy([])

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self._end("KILLED" if kind is KeyboardInterrupt or stopping() else "FAILED")

    def interrupted(self) -> None:
        """Marks the sweep's run now, since leaving the cluster may take all the time that is left."""
        self._end("KILLED")

    def _end(self, status: str) -> None:
        mirror, self._mirror = self._mirror, None
        if mirror:
            with suppress(TrackingError):
                mirror.end(status)

    def log_trial(self, outcome: Outcome) -> None:
        trial, fold = outcome.trial, {"fold": outcome.trial.fold} if outcome.trial.fold else {}
        plan, point = self._plan.part(trial), trial.point
        identity = [point.label, point.portable.identity(), self._stage_keys(trial), *fold.values()]
        key = digest([self._key, *identity, *([model_key(point.model)] if point.model else [])])
        # A fold's own counts of rows would take the place of its settings on the axes of the UI's Compare page.
        shared = {name: value for name, value in self._params.items() if not (fold and name.startswith("rows."))}
        params = {"method": point.label, "seed": trial.seed, **fold, **point.settings(), **shared}
        if point.model:
            params |= dotted(point.model) | {"model.revision": plan.model_of(trial).fingerprint}
        if outcome.training is None:
            record = self._record(key, str(trial), False, params, {"error": outcome.error})
        else:
            info = plan.store.info(outcome.training)
            tags, times = (
                {"training": outcome.training.key, **info["ran_on"]},
                {n: info[n] for n in ("started", "finished")},
            )
            metrics = trial_metrics(outcome, info, plan.sweep.settings.select)
            record = self._record(key, str(trial), True, params, tags, metrics=metrics, **times)
        self._records[trial] = record
        self.open()
        if self._mirror:  # one that is down gets its next try at the end
            self._copy([record])

    def log_sweep(self, results: Results, every: list[Trial], page: str | None) -> Results:
        """Records the sweep's own run, and returns the results with their run ids. `every` lists their trials."""
        records = [self._records.get(trial) for trial in every]  # a pruned trial has no run
        trials, children = list(filter(None, records)), [record.key if record else "" for record in records]
        tags = {"baseline": results.baseline} | {f"version.{name}": each for name, each in results.versions.items()}
        whole = all(trial.status == "FINISHED" for trial in trials)
        own = {"results": results, "children": children, "page": page}
        parent = self._record(self._key, results.name, whole, self._params, tags, **own)
        self._copy([parent] if self._mirror else [*trials, parent])
        return parent.results_with(self._mirror.run_ids if self._mirror else {})

    def _stage_keys(self, trial: Trial) -> list[str]:
        """What tells a trial's run from others. It is known before the trial has run, and the same if it fails."""
        plan = self._plan.part(trial)
        lineage = plan.lineage(trial)
        earlier: list[Stage] = [
            stage for kind in (FirstTraining, Infer, MeasureDistances, Detect) for stage in lineage.all(kind)
        ]
        if repair := lineage.first(Repair):  # its embeddings are planned only once its row weights are stored
            earlier = [stage for stage in earlier if repair.key not in (parent.key for parent in stage.parents)]
        plain = training_spec(TrialInputs(plan.graph.inputs_of(trial), trial), lineage, trial.point.train, None)
        if lineage.before:  # the later keys wait for the groups
            earlier, identify = list(lineage.before), trial.point.identify
            plain |= {"identify": identify and identify.keyed()}
        return [*(stage.key for stage in earlier), StageId(FirstTraining.kind, plain).key]

    def _record(
        self, key: str, name: str, whole: bool, params: dict[str, Any], tags: dict[str, Any], **rest: Any
    ) -> Record:
        texts = [{name: str(value) for name, value in each.items()} for each in (params, tags)]
        status = "FINISHED" if whole else "FAILED"
        rest["experiment"] = self._experiment
        record = Record(self._plan.sweep.name, self._key, key, name, status, texts[0], texts[1], **rest)
        write_record(self._plan.root, record)
        return record

    def _copy(self, records: list[Record]) -> None:
        from orchestrator.tracking.shared_mirror import open_mirror

        try:
            self._mirror = self._mirror or open_mirror(
                self._plan.root, self._plan.sweep.name, self._key, self._experiment
            )
            for record in records:
                self._mirror.copy(record)
                if record.results:
                    self._mirror.present(record.results)
        except TrackingError as error:
            self._mirror = None
            remedy = known_problem(self._experiment or self._plan.sweep.name)
            self._warn([" ".join(filter(None, [str(error), remedy, "Nothing is lost: the store keeps every run."]))])
