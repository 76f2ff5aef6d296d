"""An evaluation as one HTML page."""

from pathlib import Path, PurePosixPath

from orchestrator.report import drawing
from orchestrator.report.evaluation.answer import Evaluation, answer, notes, subject
from orchestrator.report.evaluation.tables import Tables, weakest_groups
from orchestrator.report.pages import render

MOST_BARS = 12
_SIGNATURE = "<!-- robust-sweep evaluate -->"


def evaluation_page(evaluation: Evaluation) -> str:
    weakest = [(name, group) for name, group in weakest_groups(evaluation) if not group["small"]]
    page = render(
        "evaluation.html",
        evaluation=evaluation,
        name=PurePosixPath(evaluation["data"]).name or evaluation["data"],
        answer=answer(evaluation),
        subject=subject(evaluation),
        notes=notes(evaluation),
        tables=Tables(evaluation),
        weakest=weakest[:MOST_BARS],
        calibration=_calibration(evaluation) if evaluation["calibration"] else None,
    )
    return f"{page.rstrip()}\n{_SIGNATURE}\n"


def is_evaluation_page(path: Path) -> bool:
    return path.read_bytes().rstrip().endswith(_SIGNATURE.encode())


def _calibration(evaluation: Evaluation) -> drawing.Plot:
    bins = evaluation["calibration"]
    ideal, own = drawing.marks(["perfect calibration", "a bin of rows; its area shows how many"]).values()
    confidence, accuracy = ([100 * each[key] for each in bins] for key in ("confidence", "accuracy"))
    largest, start = max(each["n"] for each in bins), 100 * bins[0]["low"]
    with drawing.chart("Confidence in the likeliest class (%)", "How often it is right (%)") as axes:
        axes.plot([start, 100], [start, 100], color=ideal.colour, linestyle="--", linewidth=1)
        axes.plot(confidence, accuracy, color=own.colour, linewidth=1)
        axes.scatter(confidence, accuracy, [8 + 200 * each["n"] / largest for each in bins], own.colour)
        axes.margins(0.08)
        title = "A dot below the dashed line shows too much confidence, and one above it too little."
        return drawing.Plot(title, drawing.image(axes), [own, ideal._replace(symbol="- -")])
