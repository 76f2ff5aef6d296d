"""Adds to the results of a sweep without groups the slices on which its model fails."""

from collections.abc import Callable, Mapping
from typing import Any

from detection.slices import SEARCH_VERSION
from orchestrator.commands.discovery.in_run import findings_of_run, other_columns_key, searched_trial
from orchestrator.planning.plan import Plan
from orchestrator.report.discovery.of_sweep import MOST_DETAILED
from orchestrator.report.weak_spot import only_classes
from orchestrator.results.hashes import renew_hashes
from orchestrator.results.records import DiscoveryRecord, Results, TrialRecord
from orchestrator.store.damage import Damaged
from orchestrator.store.hashes import file_hash
from orchestrator.store.stages import digest
from trainers.data.layouts.parts import Files
from trainers.data.sources import source_parts
from trainers.errors import first_line

MOST_ROWS = 100_000  # a run does not wait for the search of more
MOST_EXAMPLES = 2


def with_findings(plan: Plan, results: Results, earlier: Results | None, doing: Callable[[str], None]) -> Results:
    """The rows and predictions must be written. The findings of `earlier` results are kept if they still apply."""
    trial = searched_trial(results) if only_classes(results) else None
    if trial is None or len(plan.corpus.splits["validation"].rows) > MOST_ROWS:
        return results
    try:
        key = _key(plan, results, trial)
        if earlier and earlier.discovery and earlier.discovery.key == key:
            return results.replace(discovery=earlier.discovery)
        doing("Searching for where the model fails")
        renew_hashes(plan.root.child(results.name), trial.predictions.values())  # their training may be a new one
        found = findings_of_run(plan, results)
        assert found
        own = {"key": key, "method": trial.method, "seed": trial.seed, "label_noise": trial.label_noise}
        return results.replace(discovery=DiscoveryRecord.from_json(own | _kept(found)))
    except Damaged:
        raise  # the run computes it again
    except Exception as error:  # the results must not be lost for the sake of a search
        warning = f"The validation rows could not be searched for where the model fails: {first_line(error)}"
        return results.replace(warnings=[*results.warnings, warning])


def _key(plan: Plan, results: Results, trial: TrialRecord) -> str:
    folder = plan.root.child(results.name)
    files = [file_hash(folder.read(paths["validation"])) for paths in (results.rows, trial.predictions)]
    model = [trial.method, trial.params, trial.seed, trial.label_noise]
    columns = [_without(results.sweep["data"], "source", "revision", "ood", "label_noise"), _source_key(plan)]
    return digest([SEARCH_VERSION, results.versions["robust-sweep"], plan.rows_key, files, model, columns])


def _source_key(plan: Plan) -> str:
    """Covers the source's other columns. Hashing files is far quicker than reading those columns from them."""
    parts = source_parts(plan.sweep.settings.data, []).values()
    if not all(isinstance(part, Files) for part in parts):
        return other_columns_key(plan)
    return digest([file_hash(file.read_bytes()) for part in parts if isinstance(part, Files) for file in part.files])


def _kept(found: Mapping[str, Any]) -> dict[str, Any]:
    """What a report needs. Without paths, it stays true when ROOT is moved."""
    findings = [
        _without(each, "rows", "merged")
        | {"examples": each["examples"][: MOST_EXAMPLES * (place < MOST_DETAILED)]}
        | {"reason": each["reason"] and _without(each["reason"], "examples") | {"flips_note": None}}
        for place, each in enumerate(found["findings"])
    ]
    searched = _without(found["searched"], "description", "run")
    return _without(found, "data", "training", "groups_file", "next") | {"searched": searched, "findings": findings}


def _without(record: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in keys}
