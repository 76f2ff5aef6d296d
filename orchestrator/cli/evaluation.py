"""The command that scores any model on any file."""

import sys
from pathlib import Path
from typing import Any

import click

from orchestrator.cli import data_options
from orchestrator.cli.options import SeveralValues, method_option, seed_option, tell

REQUIREMENT_FAILED = 3


@click.command(cls=SeveralValues)
@click.argument("file")
@click.option("--text", multiple=True, metavar="COLUMN...", help="The text, or a pair. Default: as trained, else text.")
@click.option("--label", metavar="COLUMN", help="The true class. Default: as trained, else label.")
@click.option("--model", metavar="MODEL", help="An export, a run (ROOT/NAME), or a Hugging Face folder or Hub id.")
@click.option("--predictions", metavar="COLUMN", help="In place of --model: a model's predicted classes.")
@click.option("--score", metavar="COLUMN", help="With --predictions: the probability of the positive class.")
@data_options.group_options
@click.option("--groups", metavar="FILE", help="The groups.yaml of `discover`, or YAML with data.groups' keys.")
@click.option("--min-size", type=click.IntRange(1), metavar="ROWS", help="A smaller group or slice is never the worst.")
@click.option("--as-given", is_flag=True, help="Do not bin a --group column of many numbers or dates.")
@click.option("--cluster", metavar="COLUMN", help="Rows with one value, such as a template's, are resampled together.")
@click.option("--positive", metavar="CLASS", help="The label that error rates refer to. Default: the usual one of two.")
@click.option("--map", multiple=True, metavar="FILE_LABEL=MODEL_LABEL...", help="Where the names differ.")
@click.option("--against", metavar="MODEL_OR_COLUMN", help="A second model, to compare with on the same rows.")
@click.option("--against-score", metavar="COLUMN", help="As --score, for an --against column.")
@click.option(
    "--require", multiple=True, metavar="'METRIC>=VALUE'...", help="Or <=. If one fails, the exit status is 3."
)
@click.option("--output", "-o", metavar="FOLDER", help="Gets evaluation.json and report.html. Default: no files.")
@click.option(
    "--score-of", type=click.Choice(["positive", "predicted"]), help="Whose probability a score is. Default: positive."
)
@click.option("--unknown-is-wrong", is_flag=True, help="Count a blank or unknown prediction as an error.")
@method_option
@seed_option
@click.option("--max-length", type=int, metavar="TOKENS", help="Of a Hugging Face model. Default: its own limit.")
@click.option("--split", metavar="NAME", help="Score only this split. Default: test, of a folder or a Hub id.")
@click.option("--split-column", metavar="COLUMN", help="Names each row's split, in one file. Default: `split`.")
@data_options.reading_options
def evaluate(file: str, output: str | None, unlabelled: tuple[str, ...], **options: Any) -> None:
    """Score a model on a labelled file, by group.

    FILE may also be a folder, an archive, a URL or a Hub id. The model is --model, or else a column of its
    --predictions.

    \b
    robust-sweep evaluate week.csv --model model --group segment -o week
    robust-sweep evaluate week.csv --predictions answer --require 'fpr<=0.1'
    """
    from orchestrator.cli.evaluation_view import show_evaluation
    from orchestrator.commands import evaluate as evaluating
    from orchestrator.report.publishing import PAGE_NAME
    from orchestrator.wording import plain_console, printable

    evaluation = evaluating.evaluate(file, output=output, unlabelled=unlabelled or None, **options)
    for warning in evaluation["warnings"]:
        tell(f"Warning: {printable(warning)}")
    show_evaluation(plain_console(), evaluation)
    if output is None:
        click.echo("\nFor every slice, a page and JSON, add -o FOLDER.")
    else:
        click.echo(f"\nReport: {Path(output, PAGE_NAME)}\nFigures: {Path(output, evaluating.EVALUATION_NAME)}")
    if failed := [each["text"] for each in evaluation["requirements"] if not each["holds"]]:
        tell(printable(f"Not met: {'; '.join(failed)}"))
        sys.exit(REQUIREMENT_FAILED)
