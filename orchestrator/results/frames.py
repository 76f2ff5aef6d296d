"""Results as pandas DataFrames, for notebooks."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd

from trainers.errors import InputError, nearest
from trainers.metrics.names import METRICS

Content = Mapping[str, Any]
Rows = Iterator[dict[str, Any]]

_FIGURES = (*METRICS, "train_weighted_accuracy", "threshold")


def to_frame(results: Content, what: str | None = None) -> "pd.DataFrame":
    """One table of what `run_sweep`, `load_results`, `evaluate` or `discover` returned.

    Of a sweep, `what` is "trials" (the default), "methods", "groups", "slices" or "comparisons". Of an evaluation it
    is "metrics" (the default), "groups", "slices", "comparisons" or "requirements". Of a discovery it is "findings"
    (the default), "rows", "examples" or "classes".
    """
    if isinstance(results, Mapping) and "trials" in results:
        tables = _OF_SWEEP
    elif isinstance(results, Mapping) and {"metrics", "slices", "groups"} <= results.keys():
        tables = _OF_EVALUATION
    elif isinstance(results, Mapping) and {"findings", "searched"} <= results.keys():
        tables = _OF_DISCOVERY
    else:
        raise InputError(
            f"to_frame takes what run_sweep, load_results, evaluate or discover returns, not {results!r:.80}."
        )
    what = next(iter(tables)) if what is None else what
    if what not in tables:
        raise InputError(f"to_frame: these results have no table {what!r}. {nearest(str(what), tables)}")
    return pd.DataFrame(
        tables[what](results), columns=_DISCOVERY_COLUMNS.get(what) if tables is _OF_DISCOVERY else None
    )


def _trials(results: Content) -> Rows:
    params = dict.fromkeys(name for trial in results["trials"] for name in trial["params"])
    figures = [
        (split, name)
        for split in ("validation", "test", *results["ood"])
        for name in _FIGURES
        if any(trial["metrics"].get(split, {}).get(name) is not None for trial in results["trials"])
    ]
    for trial in results["trials"]:
        facts = {key: trial[key] for key in ("status", "selected", "checkpoint", "error", "mlflow_run_id")}
        facts |= {f"{split}_{name}": trial["metrics"].get(split, {}).get(name) for split, name in figures}
        place = _place(results, trial)
        own = {f"params.{name}" if name in facts else name: trial["params"].get(name) for name in params}
        yield {"method": trial["method"]} | own | place | facts


def _methods(results: Content) -> Rows:
    """Each method's selected point, with its figures' means and standard deviations over the seeds."""
    for entry, params in results["selected"].items():
        trials = [trial for trial in _selected(results) if trial["entry"] == entry]
        row = {"method": trials[0]["method"], "label_noise": trials[0]["label_noise"], "params": dict(params)}
        row["seeds"] = len(trials)
        for split in ("validation", "test", *results["ood"]):
            scores = pd.DataFrame([trial["metrics"][split] for trial in trials], columns=_FIGURES).astype(float)
            for name, values in scores.dropna(axis=1).items():
                row |= {f"{split}_{name}": values.mean(), f"{split}_{name}_sd": values.std()}
        yield row


def _of_each_split(table: Callable[[Content], Rows]) -> Callable[[Content], Rows]:
    def rows(results: Content) -> Rows:
        for trial in _selected(results):
            for split, scores in trial["metrics"].items():
                yield from (_place(results, trial) | {"split": split} | row for row in table(scores))

    return rows


def _comparisons(results: Content) -> Rows:
    against_erm = [row for row in results.get("against_erm", []) if row["baseline"] != results["baseline"]]
    return (_flat(row) for row in (*results["comparisons"], *against_erm))


def _selected(results: Content) -> list[Content]:
    return [trial for trial in results["trials"] if trial["selected"] and trial["status"] == "finished"]


def _place(results: Content, trial: Content) -> dict[str, Any]:
    fold = {"fold": trial.get("fold")} if results.get("folds") else {}
    return {key: trial[key] for key in ("method", "seed", "label_noise")} | fold


def _groups(scores: Content) -> Rows:
    for name, group in scores["groups"].items():
        own = {key: value for key, value in group.items() if key != "interval"}
        wilson = {"intervals": {"accuracy": group["interval"]}} if "interval" in group else {}
        yield {"group": name} | _flat(own | wilson)


def _slices(scores: Content) -> Rows:
    return map(_flat, scores.get("slices") or [])


def _metrics(evaluation: Content) -> Rows:
    for name, value in evaluation["metrics"].items():
        row = _flat({"metric": name, "value": value, "interval": evaluation.get("intervals", {}).get(name)})
        yield row | {"worst": evaluation.get("worst", {}).get(name), "reason": evaluation.get("reasons", {}).get(name)}


def _differences(evaluation: Content) -> Rows:
    """Against the second model: overall, and then by slice and by group."""
    if not (against := evaluation.get("against")):
        raise InputError("to_frame: this evaluation compares no models. Give evaluate a second one as `against`.")
    parts = [
        {"n": against["rows"], **against["metrics"]},
        *against["slices"],
        *({"group": name, **group} for name, group in against["groups"].items()),
    ]
    for part in parts:
        place = {key: part.get(key) for key in ("column", "value", "group", "n")}
        yield from ({"metric": name} | place | _flat(part[name]) for name in METRICS if name in part)


def _findings(discovery: Content) -> Rows:
    for finding in discovery["findings"]:
        yield _flat(finding) | {"words": finding["words"], "diagnosis": (finding["reason"] or {}).get("diagnosis")}


def _rows_found(discovery: Content) -> Rows:
    return ({"finding": each["name"], "row": row} for each in discovery["findings"] for row in each["rows"])


def _examples(discovery: Content) -> Rows:
    for finding in discovery["findings"]:
        for example in finding["examples"]:
            texts = dict(zip(("text", "text_pair"), (each["text"] for each in example["texts"]), strict=False))
            yield {"finding": finding["name"]} | _flat(example) | texts


def _flat(record: Content) -> dict[str, Any]:
    """The record's plain values, with two columns for the ends of each interval."""
    row = {key: value for key, value in record.items() if key != "interval" and not isinstance(value, dict | list)}
    intervals = {f"{name}_": ends for name, ends in (record.get("intervals") or {}).items()}
    for start, ends in (intervals | ({"": record["interval"]} if "interval" in record else {})).items():
        row[f"{start}low"], row[f"{start}high"] = ends or (None, None)
    return row


_OF_SWEEP: dict[str, Callable[[Content], Rows]] = {
    "trials": _trials,
    "methods": _methods,
    "groups": _of_each_split(_groups),
    "slices": _of_each_split(_slices),
    "comparisons": _comparisons,
}
_OF_EVALUATION: dict[str, Callable[[Content], Rows]] = {
    "metrics": _metrics,
    "groups": _groups,
    "slices": _slices,
    "comparisons": _differences,
    "requirements": lambda evaluation: map(_flat, evaluation["requirements"]),
}
_OF_DISCOVERY: dict[str, Callable[[Content], Rows]] = {
    "findings": _findings,
    "rows": _rows_found,
    "examples": _examples,
    "classes": lambda discovery: map(_flat, discovery["classes"]),
}
# So that a table has its columns even if nothing was found.
_DISCOVERY_COLUMNS = {
    "findings": [
        *("name", "kind", "label", "column", "words", "n", "units"),
        *("accuracy", "low", "high", "rest_accuracy", "p_value", "importance", "diagnosis"),
    ],
    "rows": ["finding", "row"],
    "examples": ["finding", "row", "label", "prediction", "confidence", "text", "text_pair"],
}
