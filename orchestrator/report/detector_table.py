"""The table of what each detector of wrong labels did, made from `results.json` alone."""

import statistics
from collections import defaultdict
from typing import Any

from rich.table import Table

from orchestrator.report.wording import new_table
from orchestrator.results import Results

# By key: the heading, the factor and the format.
_COLUMNS = {
    "estimated_noise": ("Estimated\nnoise", 100, ".1f"),
    "removed": ("Rows\nremoved", 100, ".1f"),
    "clean_minority_removed": ("Clean minority\nremoved", 100, ".1f"),
    "precision": ("\nPrecision", 100, ".1f"),
    "recall": ("\nRecall", 100, ".1f"),
    "auroc": ("\nAUROC", 1, ".2f"),
    "error_set_auroc": ("AUROC in\nerror set", 1, ".2f"),
    "lambda_up": ("\nlambda_up", 1, ".1f"),
}


def detector_table(results: Results) -> Table | None:
    """For one level of noise. A detector's row is from the selected grid point if that used it, else from the first."""
    points: dict[tuple[str, str], dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for trial in sorted(results["trials"], key=lambda trial: not trial["selected"]):
        if figures := trial.get("detector"):
            points[trial["method"], figures["name"]][repr(trial["params"])].append(figures)
    rows = {key: next(iter(each.values())) for key, each in points.items()}
    known = {key for seeds in rows.values() for figures in seeds for key, value in figures.items() if value is not None}
    if not known & {"auroc", "estimated_noise", "lambda_up"}:  # the table of flagged rows says all the rest
        return None
    columns = {key: column for key, column in _COLUMNS.items() if key in known}
    table = new_table(["\nMethod", "\nDetector"], [heading for heading, *_ in columns.values()])
    for key in sorted(rows, key=lambda key: (list(results["methods"]).index(key[0]), key[1])):
        cells = []
        for name, (_, factor, shape) in columns.items():
            values = [figures[name] for figures in rows[key] if figures.get(name) is not None]
            cells.append(format(factor * statistics.fmean(values), shape) if values else "–")
        table.add_row(*key, *cells)
    return table
