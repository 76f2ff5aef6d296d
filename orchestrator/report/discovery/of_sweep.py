"""What the report of a sweep without groups says of the slices on which its model fails."""

import shlex
from typing import NamedTuple

from orchestrator.report.discovery.answer import Discovery, Finding, candidates, certainty, failure, missed, share
from orchestrator.report.discovery.tables import findings_table
from orchestrator.report.methods import named
from orchestrator.report.table import Table, figure_column, text_column
from orchestrator.report.weak_spot import only_classes
from orchestrator.results.records import Results
from orchestrator.wording import counted

MOST_DETAILED = 3  # findings, whose examples the results keep
MOST_IN_TERMINAL = 5


class FoundSection(NamedTuple):
    title: str
    opening: str
    discovery: Discovery
    table: Table
    detailed: list[Finding]
    reasons: list[str]  # of those, for the formats without charts
    notes: list[str]
    offer: str  # which the command follows


def discover_command(folder: str) -> str:
    return shlex.join(["robust-sweep", "discover", folder])


def inside_classes(results: Results) -> list[str]:
    """The verdict's sentence, if it has one, for one level of label noise."""
    if not (record := results.discovery):
        advice = "The only groups are the classes. To look inside them, run robust-sweep discover, or set data.groups."
        return [advice] * only_classes(results)
    if all(trial.label_noise != record.label_noise for trial in results.trials):
        return []
    method, rows = named(results, record.method), counted(record.to_json()["searched"]["rows"], "validation row")
    if not record.findings:
        return [f"Inside the classes, a search of {rows} found no slice on which {method} is clearly worse."]
    first, *others = record.findings
    more = f" The search found {counted(len(others), 'more slice')}." * bool(others)
    return [f"On validation rows, {method} fails on {failure(first)}.{more}"]


def found_section(results: Results) -> FoundSection | None:
    if not (record := results.discovery):
        return None
    discovery, detailed = record.to_json(), record.findings[:MOST_DETAILED]
    opening = (
        f"The sweep names no groups, so its {counted(discovery['searched']['rows'], 'validation row')} were searched "
        f"for slices on which {_model(results)} fails. No test row was searched."
    )
    if record.findings:
        offer = "For every finding in full, with flip rates, and for groups that a sweep can train with, run:"
    elif discovery["accuracy"] == 1:
        opening, offer = f"{opening} It gets them all right.", "For the whole search, run:"
    else:
        opening, offer = f"{opening} Nothing was found. {missed(discovery)}", "For the whole search, run:"
    return FoundSection(
        title="Where the model fails",
        opening=opening,
        discovery=discovery,
        table=findings_table(discovery),
        detailed=list(detailed),
        reasons=[f"{each['name']}: {each['reason']['summary']}" for each in detailed if each["reason"]],
        notes=[" ".join([*candidates(discovery), certainty(discovery)]), *discovery["warnings"]],
        offer=offer,
    )


def brief_table(results: Results) -> Table | None:
    """The first findings, for the terminal."""
    if not (record := results.discovery) or not record.findings:
        return None
    figures = (figure_column(heading, wraps=False) for heading in ("n", "Right", "The rest"))
    table = Table(f"Where {_model(results)} fails, on validation rows", [text_column("Slice"), *figures])
    for each in record.findings[:MOST_IN_TERMINAL]:
        table.add_row(each["name"], f"{each['n']:,}", share(each["accuracy"]), share(each["rest_accuracy"]))
    return table


def _model(results: Results) -> str:
    assert results.discovery
    settings, record = results.settings, results.discovery
    which = [f"seed {record.seed}"] * (len(settings.seeds) > 1)
    which += [f"label noise {record.label_noise:g}"] * any(settings.data.label_noise)
    return named(results, record.method) + f" with {' and '.join(which)}" * bool(which)
