"""Each MLflow run as a JSON file in the store, from which a database can be rebuilt without the data."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field

from orchestrator.results import Results
from orchestrator.root import Root
from orchestrator.store import STORE, digest
from trainers.errors import InputError

TRACKING_FORMAT = 1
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

    @property
    def content(self) -> str:
        """Stays the same when a finished sweep is run again."""
        return digest(asdict(self) | {"results": self.results and self.results | {"stages": None}})

    def results_with(self, run_ids: Mapping[str, str]) -> Results:
        assert self.results
        pairs = zip(self.results["trials"], self.children, strict=True)
        trials = [trial | {"mlflow_run_id": run_ids.get(key)} for trial, key in pairs]
        return self.results | {"mlflow_run_id": run_ids.get(self.key), "trials": trials}


def write_record(root: Root, record: Record) -> None:
    content = json.dumps({"format": TRACKING_FORMAT, **asdict(record)}, allow_nan=False)
    root.keep(f"{FOLDER}/{record.parent}/{record.key}.json", content.encode())


def read_records(root: Root, parent: str, damaged: list[str]) -> Iterator[Record]:
    """A sweep's trials, and then its own record, if it ever came to an end."""
    for name in sorted(root.sizes(f"{FOLDER}/{parent}"), key=lambda name: (name == f"{parent}.json", name)):
        if name.startswith("."):
            continue
        path = f"{FOLDER}/{parent}/{name}"
        try:
            fields = json.loads(root.read(path))
            if fields.pop("format") > TRACKING_FORMAT:
                raise InputError(f"{root.shown(path)} is from a newer release. Upgrade robust-sweep.")
            yield Record(**fields)
        except (ValueError, KeyError, TypeError):
            damaged.append(root.shown(path))
