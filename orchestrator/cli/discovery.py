"""The command that finds where a model fails."""

from pathlib import Path
from typing import Any

import click

from orchestrator.cli import data_options
from orchestrator.cli.options import SeveralValues, seed_option, tell


@click.command(cls=SeveralValues)
@click.argument("data", metavar="FILE_OR_RUN")
@click.option("--text", multiple=True, metavar="COLUMN...", help="The text, or a pair. Default: as trained, else text.")
@click.option("--label", metavar="COLUMN", help="The true class. Default: as trained, else label.")
@click.option("--model", metavar="MODEL", help="An export, a run (ROOT/NAME), or a Hugging Face folder or Hub id.")
@click.option("--predictions", metavar="COLUMN", help="In place of --model: a model's predicted classes.")
@click.option("--column", multiple=True, metavar="COLUMN...", help="The other columns to try. Default: all that suit.")
@click.option("--skip", multiple=True, metavar="COLUMN...", help="Other columns not to try.")
@click.option("--cluster", metavar="COLUMN", help="Rows with one value, such as a template's, count as one.")
@click.option("--train", metavar="FILE", help="The model's training rows, in which a cue's link to a label is counted.")
@click.option("--embed", metavar="MODEL", help="A Hugging Face encoder, to find topics by meaning. It is slower.")
@click.option("--map", multiple=True, metavar="FILE_LABEL=MODEL_LABEL...", help="Where the names differ.")
@click.option("--output", "-o", metavar="FOLDER", help="Gets the report, the JSON and the groups. Default: found/NAME.")
@click.option("--score", metavar="COLUMN", help="With --predictions: the probability of the positive class.")
@click.option("--positive", metavar="CLASS", help="The class of --score. Default: the usual one of two.")
@click.option(
    "--score-of", type=click.Choice(["positive", "predicted"]), help="Whose probability a score is. Default: positive."
)
@click.option("--unknown-is-wrong", is_flag=True, help="Count a blank or unknown prediction as an error.")
@click.option("--method", help="Of a run. Default: ordinary training; with --model, the best on validation.")
@seed_option
@click.option("--max-length", type=int, metavar="TOKENS", help="Of a Hugging Face model. Default: its own limit.")
@click.option("--split", metavar="NAME", help="Search only this split, or `all`. Default: never the test split.")
@click.option("--split-column", metavar="COLUMN", help="Names each row's split, in one file. Default: `split`.")
@data_options.reading_options
@data_options.quantity_options
def discover(data: str, output: str | None, unlabelled: tuple[str, ...], **options: Any) -> None:
    """Find and name the slices on which a model fails.

    Give a labelled file (or a folder, an archive, a URL or a Hub id) with --model or --predictions. With neither, a
    quick model of our own is searched. Or give a run, ROOT/NAME, to search its validation rows.

    \b
    robust-sweep discover week.csv --text body --label topic --predictions answer
    robust-sweep discover runs/tickets
    """
    from orchestrator.cli.discovery_view import show_discovery
    from orchestrator.commands import discover as discovering
    from orchestrator.report.publishing import PAGE_NAME
    from orchestrator.wording import plain_console, printable

    folder = discovering.default_output(data) if output is None else output
    found = discovering.discover(data, output=folder, unlabelled=unlabelled or None, **options)
    for warning in found["warnings"]:
        tell(f"Warning: {printable(warning)}")
    show_discovery(plain_console(), found)
    files = {"Report": Path(folder, PAGE_NAME), "Findings": Path(folder, discovering.FINDINGS_NAME)}
    click.echo()
    for title, path in (files | {"Groups": found["groups_file"]}).items():
        if path:
            click.echo(f"{title}: {printable(str(path))}")
    for step in found["next"]:
        click.echo(f"\n{step['why']}:\n  {printable(step['command'])}")
