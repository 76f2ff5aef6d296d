"""Adds the reference to the results of a sweep, with a warning for a model that is below it."""

from collections.abc import Callable
from typing import Any

from orchestrator.commands.reference.keeping import References
from orchestrator.planning.plan import Plan
from orchestrator.report.reference import shortfall_warnings
from orchestrator.report.tables import by_noise
from orchestrator.results.outcome import Outcome
from orchestrator.results.records import Results
from orchestrator.results.reference import reference_record
from trainers.errors import first_line


def with_reference(
    plan: Plan, results: Results, chosen: list[Outcome], references: References, doing: Callable[[str], None]
) -> Results:
    """`chosen` are the finished trials that the sweep, or their fold, selected."""
    if not plan.sweep.settings.reference:
        return results
    if references.pending:
        doing("Fitting the TF-IDF reference")
    try:
        fitted = references.fitted()
    except Exception as error:  # the results must not be lost for the sake of a reference
        warning = f"The TF-IDF reference could not be fitted: {first_line(error).rstrip('.')}. "
        return results.replace(warnings=[*results.warnings, warning + "Run again, or set reference: false."])
    records = []
    for level, part in by_noise(results).items():
        logits = [dict(zip(plan.corpus.scored, each.logits, strict=True)) for each in fitted[level]]
        fits: dict[str, list[Any]] = {
            "c": [each.c for each in fitted[level]],
            "rows": [each.rows for each in fitted[level]],
        }
        records.append(reference_record(plan, part, level, logits, chosen, fits))
    results = results.replace(reference=records)
    return results.replace(warnings=[*results.warnings, *shortfall_warnings(by_noise(results))])
