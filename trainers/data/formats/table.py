"""The wanted columns of one split, as text, and how they are found among a source's own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from trainers.errors import InputError, listed, nearest


@dataclass(frozen=True)
class Table:
    """Columns of text, with the place in the source that each row comes from."""

    origin: str  # what messages call it
    columns: dict[str, list[str]]
    positions: list[int] | None = None  # among the source's records, where these are only some of them
    numbers: list[int] | None = None  # as a spreadsheet or an editor shows the rows of the file

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def position(self, row: int) -> int:
        return row if self.positions is None else self.positions[row]

    def number(self, row: int) -> int:
        return self.position(row) + 1 if self.numbers is None else self.numbers[row]

    def place(self, row: int) -> str:
        """Where a row is in the source, for a message."""
        return f"{self.origin}, record {self.position(row) + 1}"

    def take(self, rows: Sequence[int]) -> "Table":
        """A table of only these rows."""
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return Table(self.origin, columns, [self.position(row) for row in rows], [self.number(row) for row in rows])


@dataclass(frozen=True)
class Wanted:
    """The columns to read from a source, and the other names that they may have there."""

    names: Sequence[str]
    aliases: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None  # of a workbook
    advice: str = "Check the columns that `data` names, as in data.text, data.label and data.groups."
    encoding: str | None = None  # of a text file; by default UTF-8
    class_names: bool = False  # whether numbered classes are read as the names that the file has for them
    notes: list[str] = field(default_factory=list, compare=False)  # a reader adds its warnings here
    majority: bool = False  # whether most of a record's annotators decide its label, where they disagree
    optional: Sequence[str] = ()  # nested fields that a whole header lists too, if they exist
    unkept: Collection[str] = ()  # those of `names` that must be there, but whose cells are not needed

    def note(self, warning: str) -> None:
        if warning not in self.notes:  # a file may be read more than once
            self.notes.append(warning)

    def find(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Where each wanted column may be. An exact name beats one in another case, which beats an alias."""
        folded = [_fold(cell) for cell in header]
        found = {}
        for name in self.names:
            tries = [(header, name), (folded, _fold(name)), (folded, self.aliases.get(name))]
            for cells, spelling in tries:
                if places := [i for i, cell in enumerate(cells) if cell == spelling]:
                    found[name] = places
                    break
        return found

    def locate(self, header: Sequence[str], origin: str) -> dict[str, int]:
        """The position of each wanted column. Raises `InputError` for one that is missing or occurs twice."""
        found = self.find(header)
        for name in self.names:
            if name not in found:
                raise self.missing(name, header, origin)
            if len(found[name]) > 1:
                raise InputError(f"{origin} has {len(found[name])} columns named {name!r}. Rename all but one.")
        return {name: places[0] for name, places in found.items()}

    def missing(self, name: str, header: Sequence[str], origin: str) -> InputError:
        """The error for a column that is not in the header."""
        hint = nearest(name, [cell for cell in header if len(cell) < 200])
        hint = f" {hint}" if hint.startswith("Did") else ""
        columns = listed(header, most=20)
        return InputError(f"{origin} has no column {name!r}. Its columns are {columns}.{hint} {self.advice}")


def _fold(name: str) -> str:
    return name.strip().casefold()
