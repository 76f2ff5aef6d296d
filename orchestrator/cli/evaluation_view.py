"""What `evaluate` prints."""

from rich.console import Console

from orchestrator.report.evaluation.answer import Evaluation, answer, notes, subject
from orchestrator.report.evaluation.tables import Tables
from orchestrator.report.table import Table
from orchestrator.wording import printable

MOST_ROWS = 10
MOST_SLICE_TABLES = 6
ONE_LINE_WIDTH = 130  # in a narrower terminal, an interval stands below its figure


def show_evaluation(console: Console, evaluation: Evaluation) -> None:
    def show(table: Table | None, most_rows: int = MOST_ROWS) -> None:
        if table and table.rows:
            more, table.rows = len(table.rows) - most_rows, table.rows[:most_rows]
            console.print(f"\n{table.title}", style="bold")
            console.print(table.for_terminal())
            if more > 0:
                console.print(f"and {more:,} more")

    def say(sentence: str, style: str | None = None) -> None:
        console.print(printable(sentence), style=style, soft_wrap=not console.is_terminal)

    found, tables = answer(evaluation), Tables(evaluation, one_line=console.width >= ONE_LINE_WIDTH, brief=True)
    say(found.headline, "bold")
    for sentence in found.details:
        say(sentence)
    show(tables.requirements(), len(evaluation["requirements"]))
    show(tables.overall(), len(evaluation["metrics"]))
    for table in tables.slices()[:MOST_SLICE_TABLES]:
        show(table)
    show(tables.groups())
    show(tables.confusion(), 12)
    for position, table in enumerate(tables.comparison()[:2]):
        show(table, MOST_ROWS if position else len(evaluation["metrics"]))
    console.print()
    for sentence in (subject(evaluation), *notes(evaluation)):
        say(sentence)
