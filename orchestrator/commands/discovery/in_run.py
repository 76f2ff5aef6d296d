"""The findings that a run shows in its own report. It imports the search only when asked, and never torch."""

import shlex
from dataclasses import replace
from typing import Any, NoReturn

from orchestrator.planning.plan import Plan
from orchestrator.results.records import Results, TrialRecord
from orchestrator.results.study import Study, ranked_entries
from orchestrator.store.root import Root
from orchestrator.store.stages import digest
from trainers.errors import InputError


def default_method(results: Results) -> str | None:
    """Ordinary training, whose failures a fix starts from, if a trial of it has finished. None stands for the best."""
    finished = {trials[0].method for trials in ranked_entries(results).values()}
    return results.erm if results.erm in finished else None


def searched_trial(results: Results) -> TrialRecord | None:
    """The trial whose predictions `findings_of_run` searches. There is none under `data.folds`."""
    if results.folds or not ranked_entries(results):
        return None
    return Study(Root(""), results).model(default_method(results))


def other_columns_key(plan: Plan) -> str:
    """A hash of the validation rows' other columns, which no stage's key covers."""
    from orchestrator.commands.discovery.options import Searching
    from orchestrator.commands.discovery.run_source import source_columns

    try:
        found = source_columns(plan.sweep.resolved()["data"], plan.corpus.splits["validation"], None, None, Searching())
    except InputError:
        return ""
    return digest([found.validation, found.skipped]) if found.validation or found.skipped else ""


def findings_of_run(plan: Plan, results: Results) -> dict[str, Any] | None:
    """What `findings.json` would hold for a run whose rows and predictions are written, but without flips."""
    from orchestrator.commands.discovery.from_run import run_subject
    from orchestrator.commands.discovery.options import MAX_ROWS, Searching
    from orchestrator.commands.discovery.record import findings_record, search_subject
    from orchestrator.commands.discovery.subject import NoModelError
    from orchestrator.commands.scoring.progress import Status

    if (trial := searched_trial(results)) is None or len(plan.corpus.splits["validation"].rows) > MAX_ROWS:
        return None

    def no_model() -> NoReturn:
        raise NoModelError("A run leaves that test to `robust-sweep discover`.")

    name, notes = plan.root.shown(results.name), list[str]()
    subject = run_subject(name, Study(plan.root.child(results.name), results), trial, None, Searching(), notes)
    subject = replace(subject, answered=subject.answered._replace(load=no_model))
    record = findings_record(subject, search_subject(subject, None, Status(False)), None, Status(False))
    command = shlex.join(["robust-sweep", "discover", plan.root.child(results.name).location])
    return record | {
        "next": [{"why": "Write these groups to a file for a sweep", "command": command}],
        "warnings": notes,
    }
