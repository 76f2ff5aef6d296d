"""Brings MLflow up to date with every sweep in a store."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from orchestrator.results.files import read_results, write_results
from orchestrator.results.hashes import read_hashes
from orchestrator.store.root import Root, StoreError
from orchestrator.tracking.destination import has_tracking_server, known_problem
from orchestrator.tracking.records import FOLDER, Record, read_records
from orchestrator.tracking.server import DATABASE, TrackingError
from orchestrator.tracking.shared_mirror import open_mirror
from trainers.errors import InputError


class Rebuilt(NamedTuple):
    trials: Counter[str]  # by sweep
    damaged: list[str]  # records


def rebuild(root: Root) -> Rebuilt:
    if not (parents := root.folders(FOLDER)):
        raise InputError(f"{root.shown('')} holds no trial. Give what `run` had as --out.")
    if not has_tracking_server():
        root.check_writable("", DATABASE)
    rebuilt = Rebuilt(Counter(), [])
    for parent in parents:
        if records := list(read_records(root, parent, rebuilt.damaged)):
            try:
                _copy(root, records)
            except TrackingError as error:
                known = known_problem(records[-1].experiment or records[-1].sweep)
                raise InputError(
                    f"{error} {known or 'Start the server, or move the damaged database away.'}"
                ) from error
            rebuilt.trials[records[0].sweep] += sum(record.key != parent for record in records)
    return rebuilt


def _copy(root: Root, records: list[Record]) -> None:
    last = records[-1]
    mirror = open_mirror(root, last.sweep, last.parent, last.experiment)
    for record in records:
        mirror.copy(record)
    if last.results is None:
        mirror.end("KILLED")
        return
    latest = False
    with suppress(InputError, StoreError):  # results that cannot be read or written are left as they are
        stored, renumbered = read_results(root, last.sweep), last.results_with(mirror.run_ids)
        latest = stored is not None and stored.without_run_ids() == renumbered.without_run_ids()
        if latest and stored != renumbered:
            write_results(root, renumbered, read_hashes(root.child(last.sweep)))
    mirror.present(last.results, latest)
