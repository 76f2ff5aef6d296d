"""The command that writes a first sweep file."""

import shlex
from typing import Any

import click

from orchestrator.cli import data_options
from orchestrator.cli.options import SeveralValues, tell
from trainers.errors import InputError


@click.command(cls=SeveralValues)
@click.argument("source")
@data_options.column_options
@data_options.group_options
@click.option("--groups", metavar="FILE", help="The groups.yaml that `discover` wrote.")
@click.option("--as-given", is_flag=True, help="Cross the --group columns as they are: no bins, no overlapping.")
@data_options.reading_options
@data_options.split_options
@click.option("--model", metavar="NAME", help="A Hub id or a folder. Default: one for the language and this machine.")
@click.option("--output", "-o", default="sweep.yaml", show_default=True, metavar="SWEEP")
@click.option("--force", is_flag=True, help="Replace SWEEP if it is there.")
def init(
    source: str, groups: str | None, as_given: bool, model: str | None, output: str, force: bool, **options: Any
) -> None:
    """Write a sweep file for your own data.

    SOURCE is a file, a folder, an archive, a URL or a Hub id.
    """
    from orchestrator.commands.starter.writing import write_starter
    from orchestrator.wording import counted, printable

    data = {"source": source, **data_options.data_block(options)}
    if groups is not None:
        data.setdefault("groups", {})["file"] = groups
    try:
        corpus, choices = write_starter(data, output, force=force, model=model, as_given=as_given)
    except InputError as error:
        raise InputError(data_options.with_options(str(error).replace("data.groups.file:", "--groups:"))) from error
    for warning in corpus.warnings:
        tell(f"Warning: {printable(data_options.with_options(warning))}")
    sizes = ", ".join(f"{len(split.rows):,} {name}" for name, split in corpus.splits.items())
    click.echo(
        f"Wrote {output}: {len(corpus.classes):,} classes, {counted(len(corpus.group_names), 'group')}; {sizes} rows."
    )
    for choice in choices:
        click.echo(f"  {printable(choice)}")
    click.echo(f"Next: robust-sweep plan {shlex.quote(output)}")
