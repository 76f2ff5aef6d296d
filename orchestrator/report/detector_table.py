"""The table of what each detector of wrong labels did, made from `results.json` alone."""

import statistics
from collections import defaultdict

from orchestrator.report.cells import of_first_fold
from orchestrator.report.table import Cell, Table, figure_column, text_column
from orchestrator.results.records import Results

# By key: the heading, the factor and the format.
_COLUMNS: dict[str, tuple[Cell, int, str]] = {
    "estimated_noise": (("Estimated", "noise"), 100, ".1f"),
    "removed": (("Rows", "removed"), 100, ".1f"),
    "clean_minority_removed": (("Clean minority", "removed"), 100, ".1f"),
    "precision": ("Precision", 100, ".1f"),
    "recall": ("Recall", 100, ".1f"),
    "auroc": ("AUROC", 1, ".2f"),
    "error_set_auroc": (("AUROC in", "error set"), 1, ".2f"),
    "lambda_up": ("lambda_up", 1, ".1f"),
}


def detector_table(results: Results) -> Table | None:
    """The table for one level of noise. A detector's row is from the selected point that used it, else the first."""
    points: dict[tuple[str, str], dict[str, list[dict[str, float]]]] = defaultdict(lambda: defaultdict(list))
    trials = [
        trial for trial in results.trials if trial.fold is None or (trial.fold == 1 and not trial.selected_in_fold)
    ]
    for trial in sorted(trials, key=lambda trial: not trial.selected):
        # A detector is named with its settings, so a search over one of those would add a row for every point.
        if trial.detector and (trial.selected or not results.methods[trial.method].ranges):
            points[trial.method, trial.detector.name][repr(trial.params)].append(trial.detector.figures())
    rows = {key: next(iter(each.values())) for key, each in points.items()}
    known = {key for seeds in rows.values() for figures in seeds for key in figures}
    if not known & {"auroc", "estimated_noise", "lambda_up"}:  # the table of flagged rows says all the rest
        return None
    columns = {key: column for key, column in _COLUMNS.items() if key in known}
    table = Table(
        of_first_fold(results, "Detectors of wrong labels, mean over seeds, with shares in %"),
        [text_column("Method"), text_column("Detector"), *(figure_column(heading) for heading, *_ in columns.values())],
    )
    for key in sorted(rows, key=lambda key: (list(results.methods).index(key[0]), key[1])):
        cells = []
        for name, (_, factor, shape) in columns.items():
            values = [figures[name] for figures in rows[key] if name in figures]
            cells.append(format(factor * statistics.fmean(values), shape) if values else "–")
        table.add_row(*key, *cells)
    return table
