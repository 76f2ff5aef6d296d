"""Options that stand for keys of a sweep file's `data` block, in sets that any command may take."""

import contextlib
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from orchestrator.cli.options import encoding_option, sheet_option

F = TypeVar("F", bound=Callable[..., Any])

# Each option's key under `data`.
KEYS = {
    **{name: name for name in ("text", "label", "subset", "sheet", "encoding", "class_names", "unlabelled")},
    **{name: name for name in ("binarize", "several_labels", "votes", "split_column")},
    **{name: f"groups.{name}" for name in ("overlapping", "decimal", "date_order")},
    "group": "groups.columns",
    "bin": "groups.bins",
    "split_name": "splits",
    "keep_together": "split.by",
}


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _columns(name: str, description: str, **settings: Any) -> Callable[[F], F]:
    return click.option(name, multiple=True, metavar="COLUMN...", help=description, **settings)


def _number(word: str) -> int | float | str:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(word)
    return word.strip()


def _bins(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
    """`age=4` is four bins. `age=30,50`, `age=30,` and `day=2024-01-01` are edges."""
    bins: dict[str, Any] = {}
    for value in values:
        column, equals, rule = value.rpartition("=")
        if not equals:
            raise click.BadParameter("write COLUMN=BINS, as in age=30,50 or age=4 or opened=month.")
        edges = [_number(word) for word in rule.strip("[]").split(",") if word.strip()]
        bins[column] = _number(rule) if rule.isalnum() else edges
    return bins


def _split_names(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write SPLIT=NAME, as in validation=validation_matched.")
    return {split: name for split, _, name in (value.partition("=") for value in values)}


column_options = _together(
    _columns("--text", "The text, or a pair of texts. Default: text.", default=["text"]),
    click.option("--label", default="label", metavar="COLUMN", help="The class. Default: label."),
)
reading_options = _together(
    click.option("--subset", metavar="NAME", help="A Hub data set's configuration, or a folder in the source."),
    sheet_option,
    encoding_option,
    click.option("--class-names/--class-numbers", default=None, help="Where the source names its numbered classes."),
    click.option("--unlabelled", multiple=True, metavar="LABEL...", help="Labels that mean none. '' keeps them all."),
    _columns("--binarize", "Scores from 0 to 1, to be read as 0 and 1."),
    click.option("--several-labels", type=click.Choice(["drop", "keep"]), help="Rows that have more than one label."),
    click.option("--votes", type=click.Choice(["majority"]), help="Rows with the same text become one row."),
)
quantity_options = _together(
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="Of numbers such as 1,250."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="Of dates such as 5/3/2024."),
)
group_options = _together(
    _columns("--group", "Segments that must all be served well."),
    _columns("--overlapping", "Yes-or-no columns, each scored by itself."),
    click.option(
        "--bin",
        multiple=True,
        metavar="COLUMN=BINS...",
        callback=_bins,
        help="Groups of numbers or dates: edges (age=30,50), a count (age=4), or year, quarter or month.",
    ),
    quantity_options,
)
split_options = _together(
    click.option("--split-column", metavar="COLUMN", help="Says train, validation or test. Default: `split`."),
    click.option(
        "--split-name", multiple=True, metavar="SPLIT=NAME...", callback=_split_names, help="As in test=holdout."
    ),
    click.option("--keep-together", metavar="COLUMN", help="Rows with one value, such as a customer's, share a split."),
)


def data_block(options: Mapping[str, Any]) -> dict[str, Any]:
    """The `data` block for the options of these sets that were given."""
    block: dict[str, Any] = {}
    for name, key in KEYS.items():
        if (value := options.get(name)) not in (None, (), {}):
            parent, _, own = key.rpartition(".")
            (block.setdefault(parent, {}) if parent else block)[own] = list(value) if type(value) is tuple else value
    return block


def with_options(message: str) -> str:
    """A message about keys of `data`, with the options that stand for them."""
    flags = {key: f"--{name.replace('_', '-')}" for name, key in KEYS.items()}
    named = [
        f"data.{key} is {flag}"
        for key, flag in flags.items()
        if re.search(rf"\bdata\.{key}\b", message) and flag not in message
    ]
    return f"{message} (As an option, {' and '.join(named)}.)" if named else message
