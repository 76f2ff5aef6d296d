"""Reads and writes `results.json`."""

import json
import time
from pathlib import Path
from typing import Any

from orchestrator.root import Root
from trainers.errors import InputError, first_line

RESULTS_FORMAT = 1
RESULTS_NAME = "results.json"

Results = dict[str, Any]


class DamagedResults(InputError):
    pass


def write_results(root: Root, results: Results) -> None:
    text = json.dumps(results, indent=1, ensure_ascii=False, allow_nan=False)
    root.write(f"{results['name']}/{RESULTS_NAME}", text.encode())


def load_results(folder: str | Path) -> Results:
    """The results of the sweep in `ROOT/NAME`."""
    root = Root.at(folder)
    if (results := _read(root, RESULTS_NAME)) is None:
        raise InputError(f"There is no {root.shown(RESULTS_NAME)}. Give the folder of a sweep that has run, ROOT/NAME.")
    return results


def read_results(root: Root, name: str) -> dict[str, Any] | None:
    return _read(root, f"{name}/{RESULTS_NAME}")


def _read(root: Root, path: str) -> dict[str, Any] | None:
    try:
        results = dict(json.loads(root.read(path)))
        newer = results["format"] > RESULTS_FORMAT
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(str(error)) from error
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedResults(
            f"{root.shown(path)} is not a results file ({first_line(error)}). Run its sweep again."
        ) from error
    if newer:
        raise InputError(
            f"{root.shown(path)} has format {results['format']}, and this release reads up to {RESULTS_FORMAT}. "
            "Upgrade robust-sweep."
        )
    return results


def make_way(root: Root, name: str) -> list[str]:
    """A run replaces its results. A file that it cannot read is moved aside, with a warning."""
    try:
        read_results(root, name)
    except DamagedResults:
        path = f"{name}/{RESULTS_NAME}"
        aside = f"{path}.{time.strftime('%Y%m%d-%H%M%S')}.damaged"
        root.write(aside, root.read(path))
        root.remove(path)
        return [f"{RESULTS_NAME} could not be read, and is now {root.shown(aside)}."]
    return []
