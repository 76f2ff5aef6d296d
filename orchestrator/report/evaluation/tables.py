"""The tables of an evaluation, with the worst rows first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.report.cells import figures_table
from orchestrator.report.evaluation.answer import Evaluation, clear_sign, shown_worst, slice_name
from orchestrator.report.metric_tables import confusion_table
from orchestrator.report.table import Cell, Table, figure_column, text_column
from orchestrator.wording import capital
from trainers.metrics.names import METRICS

Record = Mapping[str, Any]

_RATES = {"accuracy": "Accuracy", "fpr": "False positives", "fnr": "False negatives", "auc": "Subgroup AUC"}
_BIASES = {"bpsn_auc": "BPSN AUC", "bnsp_auc": "BNSP AUC"}


@dataclass(frozen=True)
class Tables:
    evaluation: Evaluation
    one_line: bool = False  # whether an interval stands beside its figure, and not below
    brief: bool = False  # for a terminal: fewer lines, and slices without their BPSN and BNSP AUCs

    def requirements(self) -> Table:
        columns = [text_column("Requirement"), figure_column("Measured"), text_column("Result")]
        table = Table("Requirements", columns)
        for each in self.evaluation["requirements"]:
            value, interval = each["value"], self.evaluation["intervals"][each["metric"]]
            result = "holds" if each["holds"] else "FAILS"
            if value is None:
                table.add_row(each["text"], "–", f"FAILS, as {self.evaluation['reasons'][each['metric']]}")
                continue
            # As many digits as tell the figure from the bound, which is a fraction too.
            digits = next((n for n in range(3, 12) if round(value, n) != round(each["bound"], n)), 3)
            if interval[0] < each["bound"] < interval[1]:
                result += ", but the bound is inside the interval"
            table.add_row(each["text"], self._cell(f"{value:.{digits}f}", "[{:.3f}, {:.3f}]".format(*interval)), result)
        return table

    def overall(self) -> Table:
        table = Table("All rows (%)", [text_column("Metric"), figure_column("Value", wraps=False)])
        table.columns += [text_column("Where")] * self.one_line
        for name, value in self.evaluation["metrics"].items():
            if value is not None:
                title, where = capital(METRICS[name].title), shown_worst(self.evaluation, name)
                figures = _percent(value), _interval(self.evaluation["intervals"][name])
                cell = _beside(*figures) if self.brief else figures
                if self.one_line:
                    table.add_row(title, cell, where)
                else:
                    table.add_row((title, f"({where})") if where else title, cell)
        return table

    def slices(self) -> list[Table]:
        """A table for each column, and one for all those that have a single slice, as yes-or-no columns do."""
        by_column, tables = defaultdict(list), []
        for each in self.evaluation["slices"]:
            by_column[each["column"]].append(each)
        parts = {f"By {column}": own for column, own in by_column.items() if len(own) > 1}
        parts["Slices"] = [own[0] for own in by_column.values() if len(own) == 1]
        for title, own in parts.items():
            headings = _RATES if self.brief else _RATES | _BIASES
            shown = {key: heading for key, heading in headings.items() if any(each[key] is not None for each in own)}
            table = figures_table(f"{title}, worst first (%)", ["Slice"], ["n", *shown.values()])
            for each in sorted(own, key=_worst_first):
                name = slice_name(each) if title == "Slices" else each["value"] or "(blank)"
                table.add_row(
                    name + " *" * each["small"], f"{each['n']:,}", *(self._figure(each, key) for key in shown)
                )
            tables += [table] * bool(own)
        return tables

    def groups(self) -> Table:
        table = figures_table("Groups, worst first (%)", ["Group"], ["n", "Accuracy", "Interval"])
        for name, each in weakest_groups(self.evaluation):
            interval = _interval(each["intervals"]["accuracy"])
            table.add_row(name + " *" * each["small"], f"{each['n']:,}", _percent(each["accuracy"]), interval)
        return table

    def confusion(self) -> Table:
        confusion = self.evaluation["confusion"]
        return confusion_table("Confusion matrix", confusion["labels"], confusion["counts"], confusion["intervals"])

    def calibration(self) -> Table:
        table = figures_table("Calibration (%)", ["Confidence"], ["n", "Mean confidence", "Accuracy"])
        for each in self.evaluation["calibration"]:
            edges = f"{100 * each['low']:.0f} to {100 * each['high']:.0f}"
            table.add_row(edges, f"{each['n']:,}", _percent(each["confidence"]), _percent(each["accuracy"]))
        return table

    def comparison(self) -> list[Table]:
        """Overall, by group, and then by slice for each figure. The largest losses come first."""
        if not (against := self.evaluation["against"]):
            return []
        overall = self._differences(f"Against {against['name']} (%)", "Metric", counts=False)
        for name, each in against["metrics"].items():
            if each["difference"] is not None:
                overall.add_row(capital(METRICS[name].title), *self._difference(each, METRICS[name].lower_is_better))
        parts = [("Accuracy by group", "Group", "accuracy", list(against["groups"].items()))]
        slices = [(slice_name(each), each) for each in against["slices"]]
        parts += [(f"{heading} by slice", "Slice", key, slices) for key, heading in _RATES.items()]
        tables = [overall]
        for title, heading, key, rows in parts:
            table, lower = self._differences(f"{title}, largest loss first (%)", heading), key in ("fpr", "fnr")
            own = [(name, each) for name, each in rows if each[key]["difference"] is not None]
            for name, each in sorted(own, key=lambda row: row[1][key]["difference"] * (-1 if lower else 1)):
                table.add_row(name, f"{each['n']:,}", *self._difference(each[key], lower))
            tables += [table] * bool(own)
        return tables

    def _differences(self, title: str, heading: str, counts: bool = True) -> Table:
        figures = map(figure_column, [*["n"] * counts, "This", "Other", "Difference", "p"])
        return Table(title, [text_column(heading), *figures, text_column("Clearly", wraps=False)])

    def _difference(self, each: Record, lower_is_better: bool) -> list[Cell]:
        p_value = each["p_value"] if each["p_holm"] is None else each["p_holm"]
        return [
            _percent(each["model"]),
            _percent(each["against"]),
            self._cell(f"{100 * each['difference']:+.1f}", _interval(each["interval"], "+")),
            "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}",
            ("worse", "", "better")[1 + clear_sign(each) * (-1 if lower_is_better else 1)],
        ]

    def _figure(self, each: Record, key: str) -> Cell:
        return "–" if each[key] is None else self._cell(_percent(each[key]), _interval(each["intervals"][key]))

    def _cell(self, figure: str, interval: str) -> Cell:
        return _beside(figure, interval) if self.one_line else (figure, interval)


def weakest_groups(evaluation: Evaluation) -> list[tuple[str, Record]]:
    return sorted(evaluation["groups"].items(), key=lambda each: _worst_first(each[1]))


def _worst_first(each: Record) -> tuple[bool, float, int]:
    return each["small"], each["accuracy"], -each["n"]


def _beside(figure: str, interval: str) -> str:
    return f"{figure} {interval:>14}"


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _interval(ends: Sequence[float], sign: str = "") -> str:
    return f"[{100 * ends[0]:{sign}.1f}, {100 * ends[1]:{sign}.1f}]"
