"""Each MLflow run as a JSON file in the store, from which a database can be rebuilt without the data."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from orchestrator.results.records import Results
from orchestrator.store.hashes import sealed, unseal
from orchestrator.store.root import Root
from orchestrator.store.stages import STORE, digest
from trainers.errors import InputError

TRACKING_FORMAT = 1
KEY_TAG = "robust_sweep.key"  # of each run in MLflow
FOLDER = f"{STORE}/tracking"


@dataclass(frozen=True)
class Record:
    sweep: str
    parent: str  # the key of the sweep's own run
    key: str
    name: str
    status: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: list[tuple[str, float, float, int]] = field(default_factory=list)  # names, values, times and steps
    started: float | None = None
    finished: float | None = None
    results: Results | None = None  # of a parent, without run ids
    children: list[str] = field(default_factory=list)  # of a parent: the key of each trial's run, or ""
    page: str | None = None  # of a parent: the HTML report
    experiment: str | None = None  # its name, if that is not the sweep's

    @property
    def content(self) -> str:
        """A digest that stays the same when a finished sweep is run again."""
        fields = self.to_json()
        return digest(fields | {"results": fields["results"] and fields["results"] | {"stages": None}})

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "experiment" or value}  # as released
        return fields | {"results": self.results and self.results.to_json()}

    def results_with(self, run_ids: Mapping[str, str]) -> Results:
        assert self.results
        return self.results.with_run_ids(run_ids.get(self.key), map(run_ids.get, self.children))


def write_record(root: Root, record: Record) -> None:
    root.keep(f"{FOLDER}/{record.parent}/{record.key}.json", sealed({"format": TRACKING_FORMAT, **record.to_json()}))


def read_records(root: Root, parent: str, damaged: list[str]) -> Iterator[Record]:
    """The records of a sweep's trials, and then its own if it finished. Unreadable ones are listed in `damaged`."""
    for name in sorted(root.sizes(f"{FOLDER}/{parent}"), key=lambda name: (name == f"{parent}.json", name)):
        if name.startswith("."):
            continue
        path = f"{FOLDER}/{parent}/{name}"
        try:
            fields = dict(json.loads(root.read(path)))
            if fields["format"] > TRACKING_FORMAT:
                raise InputError(f"{root.shown(path)} is from a newer release. Upgrade robust-sweep.")
            unseal(fields)
            del fields["format"]
            results = fields.pop("results", None)
            yield Record(**fields, results=None if results is None else Results.from_json(results))
        except (ValueError, KeyError, TypeError):
            damaged.append(root.shown(path))
