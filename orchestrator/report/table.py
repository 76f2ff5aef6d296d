"""The one table type. The terminal draws it with rich, and HTML, Markdown and LaTeX with their templates."""

from collections.abc import Iterable
from typing import NamedTuple

import rich.table
from rich.cells import cell_len
from rich.text import Text

from orchestrator.wording import new_table, printable

Cell = str | tuple[str, ...]  # one line, or several

# On a page, in rem. The letters are those of DejaVu Sans, which is wider than other systems' fonts.
_LETTER, _BOLD, _PADDING = 0.54, 1.15, 1.1
_WORD, _LINE, _PROSE = (
    16,
    22,
    60,
)  # in letters: a longer word may be broken, a longer line wrapped; a longer one is prose


class Column(NamedTuple):
    heading: str
    right: bool  # aligned so, as figures are
    wraps: bool  # in a narrow terminal


def text_column(heading: Cell, wraps: bool = True) -> Column:
    return Column(_shown(heading), right=False, wraps=wraps)


def figure_column(heading: Cell, wraps: bool = True) -> Column:
    return Column(_shown(heading), right=True, wraps=wraps)


class Table:
    """A title, columns and rows of plain text. Control characters are spelled out here, and each format escapes its own
    markup."""

    def __init__(self, title: str, columns: Iterable[Column]) -> None:
        self.title = printable(title)
        self.columns = list(columns)
        self.rows: list[list[str]] = []
        # For a heat map on a page, by row and column.
        self.shades: dict[tuple[int, int], float] = {}  # from 0 to 1
        self.framed: set[tuple[int, int]] = set()

    def add_row(self, *cells: Cell) -> None:
        """Adds a row. Cells that are missing at its end are blank."""
        self.rows.append([*map(_shown, cells), *[""] * (len(self.columns) - len(cells))])

    def least_widths(self) -> list[float]:
        """The width in rem that each column needs on a page, to keep figures and ordinary words on one line."""
        widths = []
        for i, column in enumerate(self.columns):
            lines = [line for row in self.rows for line in row[i].split("\n")]
            line, word = _longest(lines), min(_longest(" ".join(lines).split()), _WORD)
            cells = min(line, _LINE) if column.right or line > _PROSE else max(word, min(line, _WORD) * 0.75)
            heading = _BOLD * min(_longest(column.heading.split()), _WORD)
            widths.append(round(_LETTER * max(cells, heading) + _PADDING, 1))
        return widths

    def for_terminal(self) -> rich.table.Table:
        """The table as rich draws it, without its title."""
        drawn = new_table([], [])
        for heading, right, wraps in self.columns:
            drawn.add_column(Text(heading), justify="right" if right else "left", overflow="fold", no_wrap=not wraps)
        for row in self.rows:
            drawn.add_row(*map(Text, row))
        return drawn


def _longest(texts: Iterable[str]) -> float:
    """The greatest width in letters, of which some are broad."""
    return max((cell_len(text) + sum(c.isupper() or c in "mw%+=" for c in text) / 2 for text in set(texts)), default=0)


def _shown(cell: Cell) -> str:
    return printable(cell) if isinstance(cell, str) else "\n".join(map(printable, cell))
