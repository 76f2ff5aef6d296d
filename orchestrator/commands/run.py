"""Runs or resumes a sweep, from the checks to the results."""

from pathlib import Path
from typing import Any

from orchestrator.cluster.address import cluster_address
from orchestrator.commands.reference.adding import with_reference
from orchestrator.commands.reference.keeping import References
from orchestrator.commands.run_findings import with_findings
from orchestrator.config.grid import Trial
from orchestrator.config.sweep import Sweep
from orchestrator.execution.engine import Execution
from orchestrator.execution.progress import Progress
from orchestrator.interruption import interruptible, uninterrupted
from orchestrator.planning.plan import Plan, plan_sweep
from orchestrator.planning.resources import allocate, this_machine
from orchestrator.report.publishing import PAGE_NAME, publish_page
from orchestrator.results.assembly import assemble
from orchestrator.results.checks import check_data, data_warnings
from orchestrator.results.files import make_way, read_results, write_results
from orchestrator.results.hashes import output_hashes
from orchestrator.results.learning import learning_warnings, with_fault
from orchestrator.results.outcome import Outcome, evaluate, write_predictions
from orchestrator.results.pooling import pool_folds
from orchestrator.results.records import Results
from orchestrator.results.rows import rows_paths, write_rows
from orchestrator.results.study import Study
from orchestrator.stats.selection import ranked_score
from orchestrator.store.claims import claim
from orchestrator.store.damage import despite_damage
from orchestrator.store.stages import STORE

MOST_NOTES = 8  # on damaged files, in the results. The terminal has had them all.


def run_sweep(
    sweep: Sweep, out: str | Path = "runs", address: str | None = None, progress: bool = True
) -> dict[str, Any]:
    """Computes what the store under `out` lacks, and returns the content of `results.json`.

    Raises `InputError` for a fault in the input, and `OSError` if `out` fails midway. A trial that fails
    raises nothing: see its `status`. After SIGTERM, it saves the running trainings and raises `SystemExit(143)`.
    """
    return execute_sweep(sweep, out, address, progress).to_json()


def execute_sweep(sweep: Sweep, out: str | Path, address: str | None = None, progress: bool = True) -> Results:
    """Runs a sweep as `run_sweep` does, and returns its results as a typed object."""
    with interruptible():
        address = cluster_address(address)
        plan = plan_sweep(sweep, out)
        plan.root.check_writable(sweep.name, STORE)
        with References(plan) as references:
            return _execute(plan, references, address, progress)


def _execute(plan: Plan, references: References, address: str | None, progress: bool) -> Results:
    sweep = plan.sweep
    if has_work := not plan.search().finished:  # otherwise torch is never imported, which saves seconds
        if address is None:
            allocate(sweep.settings.resources, [this_machine()], plan.trials)
        _ = plan.model_sizes  # a model that does not load is refused before anything is written

    from orchestrator.tracking.tracker import Tracker

    outcomes: dict[Trial, Outcome] = {}
    folder, warnings = plan.root.child(sweep.name), make_way(plan.root, sweep.name)
    rows_key, earlier = plan.rows_key, read_results(plan.root, sweep.name)
    same_rows = earlier and earlier.rows.get("test") == rows_paths(rows_key)["test"]
    checks = check_data(plan, earlier.checks if earlier and same_rows else None)
    every_trial = sweep.settings.predictions == "all"
    select = sweep.settings.select
    with Progress(select.title, progress, select.lower_is_better) as display, Tracker(plan, display.warn) as tracker:

        def record(trial: Trial, cause: str | None) -> None:
            part = plan.part(trial)
            outcome = outcomes[trial] = (
                Outcome(trial, error=cause) if cause else with_fault(part, evaluate(part, trial))
            )
            if every_trial:
                write_predictions(part, outcome)
            with uninterrupted():  # or the trial's run might stay open
                tracker.log_trial(outcome)
            if not cause:
                display.offer(str(trial), ranked_score(outcome.metrics["validation"].to_json(), select))

        # The data's warnings come before the wait, as well as under the table.
        display.warn(warnings + (data_warnings(plan, checks) if has_work else []))
        execution = Execution(plan, address, display, record, meanwhile=tracker.open, on_stop=tracker.interrupted)

        def complete() -> tuple[list[Trial], Results, str | None]:
            trials = execution.run()
            display.doing("Comparing")
            every = [outcomes.get(trial, Outcome(trial)) for trial in trials]
            rows = write_rows(plan.root, sweep.name, rows_key, plan.corpus.splits)
            if plan.folds:
                results, trials = pool_folds(plan, every, execution.counts(), rows, checks)
            else:
                results = assemble(plan, every, execution.counts(), rows, checks)
            recorded = zip(every, results.trials, strict=False)  # pooled records come last
            chosen = [
                outcome for outcome, own in recorded if outcome.training and (own.selected or own.selected_in_fold)
            ]
            results = results.replace(warnings=[*results.warnings, *learning_warnings(plan, chosen)])
            results = with_reference(plan, results, chosen, references, display.doing)
            results = results.replace(warnings=[*results.warnings, *_few([*warnings, *plan.store.notes])])
            for outcome in () if every_trial else chosen:
                write_predictions(plan.part(outcome.trial), outcome)
            results = with_findings(plan, results, earlier, display.doing)
            display.doing("Writing the report")
            return trials, results, publish_page(Study(folder, results), display.warn)

        trials, results, page = despite_damage(complete, plan.distrust)
        results = tracker.log_sweep(results, trials, page)
        with uninterrupted():
            write_results(plan.root, results, output_hashes(folder, results, *[PAGE_NAME] * bool(page)))
    claim(plan.root, sweep.name, [step.stage.key for step in plan.new_steps(execution.failed) if step.stage])
    return results


def _few(notes: list[str]) -> list[str]:
    more = len(notes) - MOST_NOTES
    return notes if more < 2 else [*notes[:MOST_NOTES], f"So were {more:,} more files."]
