"""How numbers and users' text are shown."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import IO, Any

from rich import box
from rich.console import Console
from rich.table import Table

LEVEL = 0.05  # of the significance tests
UNWRAPPED_WIDTH = 160  # for files and pipes
_JOINER = re.compile(r"(?<=[^\x00-\u05ff\u200c\u200d])[\u200c\u200d]")  # as in Persian, Indic scripts and emoji


def plain_console(file: IO[str] | None = None) -> Console:
    """A console that reads nothing in users' text as markup."""
    file = file or sys.stdout
    width = None if file.isatty() else UNWRAPPED_WIDTH
    return Console(file=file, width=width, markup=False, highlight=False, emoji=False)


def new_table(left: list[str], right: list[str]) -> Table:
    """A table for the terminal, with these headings aligned left and right. A long cell is folded, never cut."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in left:
        table.add_column(heading, overflow="fold")
    for heading in right:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def printable(text: str) -> str:
    """The text with its control characters spelled out. Joiners stay where they are part of a word or an emoji."""
    joiners = {found.start() for found in _JOINER.finditer(text)}
    return "".join(c if c.isprintable() or i in joiners else ascii(c)[1:-1] for i, c in enumerate(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Sequence[str], word: str = "and") -> str:
    """The names as in a sentence: "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def group_labels_cell(method: Mapping[str, Any]) -> str:
    """Where a method used group labels, with the source of any groups that it took in their place."""
    found = method.get("found_groups")
    return str(method["group_labels"]) + (f" (groups: {', '.join(found)})" if found else "")


def in_quotes(name: str) -> str:
    """A group's name in a sentence. One that quotes words itself, as a finding's does, gets single marks."""
    return f"\u2018{name}\u2019" if "“" in name else f"“{name}”"


def capital(text: str) -> str:
    """The text as it starts a sentence. Unlike `str.capitalize`, it leaves "AUC" as it is."""
    return text[:1].upper() + text[1:]


def rounded(value: object) -> str:
    """A setting's value, with a real number cut to three significant digits."""
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:,.0f} days"


def size(count: float) -> str:
    unit, name = next((each for each in ((1e9, "GB"), (1e6, "MB")) if count >= each[0]), (1e3, "kB"))
    return f"{count / unit:,.1f} {name}"
