"""Saved views of a sweep's trials in the MLflow UI, and the links that open them.

The UI keeps a saved view as JSON in a tag of the experiment. It nests runs under a closed parent unless they are
sorted by something other than their date, and it has no way to name a plot's axes in a link.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, urlencode

from orchestrator.results.records import Results, TrialRecord
from orchestrator.store.hashes import digest
from trainers.metrics.names import METRICS

PARENT_TAG = "mlflow.parentRunId"
LATEST_TAG = "robust_sweep.latest"  # of an experiment: the parent run that its views show
VIEW_TAG = "mlflow.sharedViewState."
OUR_VIEWS = f"{VIEW_TAG}robust-sweep-"
TRIALS_VIEW = f"{OUR_VIEWS}trials"


def objective(metric: str) -> str:
    """The name in MLflow of the figure by which trials are selected."""
    return f"validation/{metric}"


def view_tags(results: Results, parent: str, created: int) -> dict[str, str]:
    """A table of all the trials, and a plot for each method that has several points. `created` is in milliseconds."""
    metric, trials = results.selection.metric, [trial for trial in results.trials if trial.status != "pruned"]
    children = f"tags.`{PARENT_TAG}` = '{parent}'"
    grids = {method: _varied(trial for trial in trials if trial.method == method) for method in results.methods}
    columns = list(dict.fromkeys(name for names in grids.values() for name in names))
    views = {TRIALS_VIEW: ("Trials", _state(metric, children, columns, ["method"], "Method"))}
    for method, params in grids.items():
        if params:
            state = _state(metric, f"{children} and params.method = '{method}'", params, params, method)
            views[f"{OUR_VIEWS}{digest(method)[:8]}"] = (f"Grid of {method}", state)
    return {LATEST_TAG: parent} | {
        tag: json.dumps({"name": name, "createdAt": created + place, "state": json.dumps(state)})
        for place, (tag, (name, state)) in enumerate(views.items())
    }


def links(experiment: str, tags: Mapping[str, str]) -> dict[str, str]:
    """The UI's pages for an experiment with these tags, by title. Each follows the address of the UI."""

    def link(page: str, **query: str) -> str:
        # Without a workflow type, the UI shows its menus for language-model traces.
        query = {"workflowType": "machine_learning", **query}
        return f"#/experiments/{experiment}/{page}?{urlencode(query, quote_via=quote)}"

    if TRIALS_VIEW not in tags:  # its first run has not ended, or was an earlier release's
        return {"Trials": link("runs", searchFilter="params.method != ''", orderByKey="tags.`mlflow.runName`")}
    views = {tag: json.loads(value) for tag, value in tags.items() if tag.startswith(OUR_VIEWS)}
    pages = {"Trials": link("runs", viewStateShareKey=TRIALS_VIEW.removeprefix(VIEW_TAG))}
    for tag in sorted(views.keys() - {TRIALS_VIEW}, key=lambda tag: views[tag]["createdAt"]):
        pages[views[tag]["name"]] = link("runs", viewStateShareKey=tag.removeprefix(VIEW_TAG), compareRunsMode="CHART")
    return pages | {"Verdict": link(f"runs/{tags[LATEST_TAG]}")}


def _varied(trials: Iterable[TrialRecord]) -> list[str]:
    """The settings in which these trials differ."""
    values: dict[str, set[str]] = {}
    for trial in trials:
        for name, value in trial.params.items():
            values.setdefault(name, set()).add(str(value))
    return [name for name, own in values.items() if len(own) > 1]


def _state(metric: str, runs: str, columns: list[str], axes: list[str], title: str) -> dict[str, Any]:
    shown = dict.fromkeys([objective(metric), f"test/{metric}", "test/worst_group_accuracy", "test/accuracy"])
    table = [*(f"metrics.`{name}`" for name in shown), "tags.`selected`", *(f"params.`{name}`" for name in columns)]
    widths = {"attributes.`Run Name`": 300} | {f"metrics.`{name}`": 40 + 7 * len(name) for name in shown}
    heading = f"{title} against validation {METRICS[metric].title}"
    section = {"uuid": "objective", "name": heading, "display": True, "isReordered": True, "columns": 1}
    plot = {
        "uuid": "parallel",
        "type": "PARALLEL",
        "metricSectionId": section["uuid"],
        "selectedParams": axes,
        "selectedMetrics": [objective(metric)],
        "showAllRuns": True,
    }
    return {
        "searchFilter": runs,
        "orderByKey": f"metrics.`{objective(metric)}`",
        "orderByAsc": METRICS[metric].lower_is_better,
        "selectedColumns": table,
        "columnOrder": ["attributes.`Run Name`", *table],
        "columnWidths": widths,
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [section],
        "compareRunCharts": [plot],
        "isAccordionReordered": True,  # or the UI sorts its own sections in among them
    }
