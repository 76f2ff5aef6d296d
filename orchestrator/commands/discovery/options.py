"""What the user says about a search, beside a file's and a model's flags. Each field is named as its flag is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trainers.errors import InputError

MAX_ROWS = 2_000_000  # that are searched


@dataclass(frozen=True, kw_only=True)
class Searching:
    column: Sequence[str] = ()
    skip: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    embed: str | None = None
    train: Any = None  # a path, or a table in memory

    def __post_init__(self) -> None:
        if both := set(self.column) & set(self.skip):
            raise InputError(f"--column and --skip both name {min(both)!r}. Remove one.")
        if self.decimal not in (None, "point", "comma"):
            raise InputError("--decimal is point or comma.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError("--date-order is dmy, mdy or ymd.")


def check_size(rows: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has {rows:,} rows to search, and the limit is {MAX_ROWS:,}. Take a sample of it.")
