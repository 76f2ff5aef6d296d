"""Puts an exported model into the model registry of the sweep's MLflow."""

import os
import re
import shlex
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.results.records import TrialRecord
from orchestrator.results.study import Study, describe_trial
from orchestrator.tracking.description import card_description
from orchestrator.tracking.destination import has_tracking_server
from orchestrator.tracking.relocation import relocate
from orchestrator.tracking.server import DATABASE, database_uri, import_mlflow, mlflow_cause
from orchestrator.tracking.working_copy import WorkingCopy, is_shared
from trainers.errors import InputError

mlflow = import_mlflow()

_NAME = re.compile(r"\w([\w .-]{0,198}\w)?")  # `/`, `@`, `#` and others have a meaning in models:/NAME/1


class Registry:
    """Where one trial's model will be registered. Making it checks all that can be checked before the export."""

    def __init__(self, study: Study, trial: TrialRecord, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise InputError(
                f"--register: {name[:80]!r} cannot name a model. Use up to 200 letters, digits, spaces and . _ -, "
                "with a letter or digit at each end."
            )
        self._study, self._trial, self._name, root = study, trial, name, study.folder.parent
        self.server = os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = self.server or database_uri(root.local)
        self._where = "the server at MLFLOW_TRACKING_URI" if self.server else str(root.local / DATABASE)
        lacking = InputError(
            f"--register: {self._where} lacks this trial's run. "
            f"First run: robust-sweep rebuild {shlex.quote(root.location)}"
        )
        if not trial.mlflow_run_id or not (self.server or (root.local / DATABASE).is_file()):
            raise lacking
        if not has_tracking_server():
            root.check_writable("", DATABASE)
        with self._explained():
            shared = not self.server and is_shared(root.local / DATABASE)
            self._working = WorkingCopy(root.local / DATABASE) if shared else None
            home = self._working.folder if self._working else root.local
            self._client = mlflow.MlflowClient(self.server or database_uri(home))
            if not self.server:
                relocate(home / DATABASE, root.local)
            try:
                run = self._client.get_run(trial.mlflow_run_id)
            except mlflow.MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
                raise lacking from error
            if run.info.lifecycle_stage != "active":
                raise lacking
            self._client.search_registered_models(max_results=1)  # a server may have runs, and no registry
        self._run = run.info

    def register(self, export: Path) -> str:
        """Adds the exported folder as the name's next version, and returns the URI that loads it."""
        from orchestrator.tracking.packaged_model import package

        study, run = self._study, self._run
        # A folder for each version: the same trial, trained again on other hardware, is another model.
        place = f"models/{uuid.uuid4().hex[:12]}"
        with tempfile.TemporaryDirectory(prefix="robust-sweep-") as scratch:
            package(export, Path(scratch, "model"), study.test.texts)
            with self._explained():
                # By its address: the client remembers where a run's artifacts went, even for a copy of its database.
                repository = mlflow.store.artifact.artifact_repository_registry.get_artifact_repository
                repository(run.artifact_uri, tracking_uri=self.uri).log_artifacts(str(Path(scratch, "model")), place)
        with self._explained():
            uri = self._add_version(place, export)
            while self._working and not self._working.save():  # another command has saved meanwhile
                self._working.refresh()
                uri = self._add_version(place, export)
        return uri

    def _add_version(self, place: str, export: Path) -> str:
        try:
            self._client.create_registered_model(self._name)
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        created = self._client.create_model_version(
            self._name,
            f"runs:/{self._run.run_id}/{place}",
            self._run.run_id,
            tags={"sweep": self._study.results.name, "trial": describe_trial(self._trial)},
            description=card_description((export / "README.md").read_text("utf-8")),
        )
        return f"models:/{self._name}/{created.version}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # from MLflow, SQLAlchemy or the HTTP client
            raise InputError(
                f"--register: MLflow cannot write to the registry of {self._where} ({mlflow_cause(error)}). "
                "No version was added."
            ) from error
