"""The hashes of the files in `ROOT/NAME` that commands read. Where there are none, the files are taken as they are."""

import json
from collections.abc import Iterable
from contextlib import suppress

from orchestrator.results.records import Results
from orchestrator.store.hashes import file_hash, sealed, unseal
from orchestrator.store.root import Root

HASHES_FORMAT = 1
HASHES_NAME = "hashes.json"


def read_hashes(folder: Root) -> dict[str, str]:
    """By path. The first release wrote none, and a damaged list says nothing of the other files."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        content = dict(json.loads(folder.read(HASHES_NAME)))
        if unseal(content) and content["format"] <= HASHES_FORMAT:
            return dict(content["files"])
    return {}


def write_hashes(folder: Root, hashes: dict[str, str]) -> None:
    folder.write(HASHES_NAME, sealed({"format": HASHES_FORMAT, "files": hashes}, indent=1))


def renew_hashes(folder: Root, paths: Iterable[str]) -> None:
    """For files that were just written again, perhaps with more columns, and are read before the run ends."""
    hashes = read_hashes(folder)
    if (renewed := hashes | {path: file_hash(folder.read(path)) for path in paths if path in hashes}) != hashes:
        write_hashes(folder, renewed)


def output_hashes(folder: Root, results: Results, *others: str) -> dict[str, str]:
    """Of the rows, the selected trials' predictions and any `others`, which a run has just written."""
    selected = [trial for trial in results.trials if trial.selected or trial.selected_in_fold]
    predictions = [path for trial in selected for path in trial.predictions.values()]
    of_folds = [fold.rows for fold in results.folds.each] if results.folds else []
    rows = [path for each in (results.rows, *of_folds) for path in each.values()]
    return {path: file_hash(folder.read(path)) for path in sorted({*rows, *predictions, *others})}


def read_checked(folder: Root, path: str) -> bytes:
    """Raises `ValueError` for a file that has changed."""
    before, content = read_hashes(folder).get(path), folder.read(path)
    # A run that writes the file meanwhile changes its hash too.
    if before not in (None, file_hash(content)) and before == read_hashes(folder).get(path):
        raise ValueError(f"it has changed since it was written; if that is meant, delete {HASHES_NAME}")
    return content


def changed_files(folder: Root) -> list[str]:
    """Those that are there, and no longer have their hash."""
    changed = []
    for path, expected in read_hashes(folder).items():
        with suppress(FileNotFoundError):
            changed += [path] * (file_hash(folder.read(path)) != expected)
    return changed
