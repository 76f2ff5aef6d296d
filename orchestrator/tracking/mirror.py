"""Copies one sweep's records to MLflow. Runs are found again by a key in their tags, so copying twice adds nothing."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock

from filelock import FileLock

from orchestrator.results.records import Results
from orchestrator.store.hashes import digest
from orchestrator.store.root import Root
from orchestrator.tracking.content import sweep_artifacts, sweep_metrics
from orchestrator.tracking.description import sweep_description
from orchestrator.tracking.destination import has_tracking_server
from orchestrator.tracking.records import KEY_TAG, TRACKING_FORMAT, Record
from orchestrator.tracking.relocation import ARTIFACTS, relocate
from orchestrator.tracking.server import (
    DATABASE,
    TrackingError,
    database_uri,
    import_mlflow,
    mlflow_cause,
)
from orchestrator.tracking.views import LATEST_TAG, OUR_VIEWS, PARENT_TAG, view_tags

import_mlflow()

from mlflow import MlflowClient  # noqa: E402
from mlflow.entities import Metric, Param, Run, RunTag  # noqa: E402

FORMAT_TAG = "robust_sweep.format"
CONTENT_TAG = "robust_sweep.content"
DESCRIPTION_TAG = "mlflow.note.content"
DESCRIBED_TAG = "robust_sweep.description"  # a digest of the description as we wrote it


class Mirror:
    def __init__(
        self, root: Root, sweep: str, key: str, experiment: str | None = None, database_folder: Path | None = None
    ) -> None:
        home = database_folder or root.local  # where SQLite opens the database
        self._folder, self._server = root.local, os.environ.get("MLFLOW_TRACKING_URI")
        self._database, self._runs = home / DATABASE, dict[str, Run]()
        self._last_known: int | None = None  # `_last_row`, while every run up to it that may be ours is in `_runs`
        with self._explained():
            self._folder.mkdir(parents=True, exist_ok=True)
            # Two processes cannot both create the database, and must not both create a run.
            self._lock = FileLock(home / f".{DATABASE}.lock") if os.access(home, os.W_OK) else Lock()
            with self._lock:
                self._client = MlflowClient(self._server or database_uri(home))
                if not self._server:
                    relocate(self._database, self._folder)
                self._experiment = self._open_experiment(experiment or sweep)
            self._parent = self._run(key, sweep, {}, None).info.run_id
            self._last_known = self._last_row()
            children = self._search(f"tags.`{PARENT_TAG}` = '{self._parent}'")
            self._runs |= {run.data.tags[KEY_TAG]: run for run in children if KEY_TAG in run.data.tags}

    @property
    def run_ids(self) -> dict[str, str]:
        return {key: run.info.run_id for key, run in self._runs.items()}

    def copy(self, record: Record) -> None:
        """Copies a record to its run, which a failed trial keeps for a later success. The parent's must come last."""
        with self._explained():
            run = self._run(record.key, record.name, {PARENT_TAG: self._parent}, record.started)
            run_id, metrics = run.info.run_id, record.metrics
            if record.results:
                self._mark_choices(record)
                metrics = [(name, value, time.time(), 0) for name, value in sweep_metrics(record.results).items()]
            content = record.content
            current = (run.data.tags.get(CONTENT_TAG), run.info.status) == (content, record.status)
            if (in_root := self._has_artifacts_in_root(run)) or not current:  # those in ROOT may have been damaged
                self._log_artifacts(run_id, record, in_root)
            if current:
                return
            if "error" in run.data.tags and "error" not in record.tags:
                self._client.delete_tag(run_id, "error")
            self._client.log_batch(
                run_id,
                self._unlogged(
                    run, [Metric(name, value, int(1000 * when), step) for name, value, when, step in metrics]
                ),
                [Param(name, value) for name, value in record.params.items()],
                [RunTag(name, value) for name, value in record.tags.items()],
            )
            self._client.set_tag(run_id, CONTENT_TAG, content)
            self._client.set_terminated(run_id, record.status, int(1000 * (record.finished or time.time())))

    def present(self, results: Results, latest: bool = True) -> None:
        """Describes the parent run and, if it is the `latest` of its sweep, turns the experiment's views to it."""
        with self._explained():
            parent, tags = self._client.get_run(self._parent), self._client.get_experiment(self._experiment).tags
            views = view_tags(results, self._parent, parent.info.start_time)
            if latest or LATEST_TAG not in tags:
                for tag, value in views.items():
                    if tags.get(tag) != value:
                        self._client.set_experiment_tag(self._experiment, tag, value)
                for tag in tags.keys() - views.keys():
                    if tag.startswith(OUR_VIEWS):
                        self._client.delete_experiment_tag(self._experiment, tag)
            self._describe(parent, sweep_description(results))

    def end(self, status: str) -> None:
        """Ends the parent run of a sweep that stopped before it had results."""
        with self._explained():
            self._client.set_terminated(self._parent, status)

    def _describe(self, run: Run, text: str) -> None:
        """Leaves a description that a user has written, edited or removed."""
        shown = run.data.tags.get(DESCRIPTION_TAG)
        if shown != text and run.data.tags.get(DESCRIBED_TAG) == (None if shown is None else digest(shown)):
            tags = [RunTag(DESCRIPTION_TAG, text), RunTag(DESCRIBED_TAG, digest(text))]
            self._client.log_batch(run.info.run_id, tags=tags)

    def _has_artifacts_in_root(self, run: Run) -> bool:
        """Under any ROOT, since a database elsewhere still names the one that this was copied from."""
        place = run.info.artifact_uri or ""
        return not self._server or (place.startswith("file:") and f"/{ARTIFACTS}/{run.info.run_id}/" in place)

    def _log_artifacts(self, run_id: str, record: Record, in_root: bool) -> None:
        texts = sweep_artifacts(record.results_with(self.run_ids)) if record.results else {}
        for name, text in (texts | ({"report.html": record.page} if record.page else {})).items():
            if in_root:  # the client remembers where a run's artifacts went, even for a copy of its database
                Root.at(self._folder).keep(f"{ARTIFACTS}/{run_id}/artifacts/{name}", text.encode())
            else:
                self._client.log_text(run_id, text, name)

    def _unlogged(self, run: Run, metrics: list[Metric]) -> list[Metric]:
        """The metrics that the run lacks. MLflow only appends, so a repeated training would have its curves twice.

        It shows a metric's latest value, so one that has changed is dated after the one that it replaces.
        """
        history = [each for name in run.data.metrics for each in self._client.get_metric_history(run.info.run_id, name)]
        latest = {(each.key, each.step): each for each in sorted(history, key=lambda each: each.timestamp)}
        return [
            Metric(new.key, new.value, max(new.timestamp, old.timestamp + 1), new.step) if old else new
            for new in metrics
            if (old := latest.get((new.key, new.step))) is None or old.value != new.value
        ]

    def _mark_choices(self, parent: Record) -> None:
        assert parent.results
        trials = dict(zip(parent.children, parent.results.trials, strict=True))
        for key, run in self._runs.items():  # those of grid points that have left the sweep too
            trial = trials.get(key)
            marks = {"selected": trial and (trial.selected or trial.selected_in_fold), "pruned": trial and trial.pruned}
            tags = [RunTag(tag, str(bool(mark)).lower()) for tag, mark in marks.items()]
            if key != parent.key and any(run.data.tags.get(tag.key) != tag.value for tag in tags):
                self._client.log_batch(run.info.run_id, tags=tags)

    def _open_experiment(self, name: str) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            served = has_tracking_server()
            # Without this tag the UI tries to infer what kind of experiment it is.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.create_experiment(name, None if served else (self._folder / ARTIFACTS).as_uri(), tags)
        if experiment.lifecycle_stage != "active":  # a deleted experiment keeps its name
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def _run(self, key: str, name: str, tags: dict[str, str], started: float | None) -> Run:
        if key not in self._runs:
            tags = {KEY_TAG: key, FORMAT_TAG: str(TRACKING_FORMAT), "mlflow.source.name": "robust-sweep", **tags}
            mine = [f"tags.`{tag}` = '{tags[tag]}'" for tag in (KEY_TAG, PARENT_TAG) if tag in tags]
            with self._lock:
                # A search reads every run's tags, so it is left out until another process adds a run.
                alone = self._last_known is not None and self._last_known == self._last_row()
                found, start = [] if alone else self._search(" and ".join(mine)), int(1000 * (started or time.time()))
                self._runs[key] = (
                    found[0] if found else self._client.create_run(self._experiment, start, tags, name[:250])
                )
                self._last_known = self._last_row() if alone else None
        return self._runs[key]

    def _last_row(self) -> int | None:
        """SQLite's number for the newest run. A server has none."""
        if self._server:
            return None
        with closing(sqlite3.connect(self._database, timeout=30)) as database:
            return int(database.execute("SELECT max(rowid) FROM runs").fetchone()[0])

    def _search(self, condition: str) -> list[Run]:
        runs: list[Run] = []
        token = None
        while True:
            page = self._client.search_runs([self._experiment], condition, page_token=token)
            runs += page
            if not (token := page.token):
                return runs

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # from MLflow, SQLAlchemy or the HTTP client
            where = "the server at MLFLOW_TRACKING_URI" if self._server else self._folder / DATABASE
            raise TrackingError(f"MLflow cannot write to {where} ({mlflow_cause(error)}).") from error
