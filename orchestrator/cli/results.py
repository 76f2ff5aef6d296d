"""The commands that read the results of a sweep."""

from pathlib import Path

import click

from orchestrator.cli.options import encoding_option, folder_argument, method_option, seed_option, sheet_option, tell


@click.command()
@folder_argument
@click.option(
    "--format",
    "kind",
    type=click.Choice(["html", "markdown", "latex"], case_sensitive=False),
    help="Default: as the ending of --output says, else html.",
)
@click.option("--output", "-o", metavar="FILE", help="Default: report.html, .md or .tex in ROOT/NAME.")
def report(folder: str, kind: str | None, output: str | None) -> None:
    """Write the report of a sweep that has run."""
    from orchestrator.report import publishing
    from orchestrator.report.backups import Backup, is_report
    from orchestrator.report.spreadsheet import checked_output, replacing
    from orchestrator.results.study import Study

    kinds = {f".{suffix}": name for name, suffix in publishing.SUFFIXES.items() if kind in (None, name)}
    path = checked_output(output, *kinds) if output else None
    suffix, study = path.suffix.lower() if path else next(iter(kinds)), Study.pooled(folder)
    content = publishing.report(study, kinds[suffix]).encode()
    if path:
        with replacing(path, Backup(lambda old: is_report(old, content), tell)) as partial:
            partial.write_bytes(content)
    else:
        study.folder.write(f"report{suffix}", content)
    click.echo(f"Wrote {path or folder.partition('?')[0].rstrip('/') + f'/report{suffix}'}")


@click.command()
@folder_argument
@click.option("--output", "-o", default="audit.csv", show_default=True, metavar="FILE", help="A .csv or .xlsx file.")
@click.option("--top", default=1000, show_default=True, type=click.IntRange(1, 1_000_000), help="Rows to list.")
@click.option("--method", help="Rank by the loss of this method's models. Default: cross-fitted judges.")
def audit(folder: str, output: str, top: int, method: str | None) -> None:
    """List the training rows most likely mislabelled."""
    from orchestrator.commands import audit as auditing
    from orchestrator.report.backups import Backup, is_audit
    from orchestrator.report.spreadsheet import checked_output, write_csv, write_workbook
    from orchestrator.results.study import Study
    from orchestrator.wording import counted

    path, study = checked_output(output, ".csv", ".xlsx"), Study.pooled(folder)
    study.protect(path)
    found = auditing.audit(study, method, top, tell)
    (write_csv if path.suffix.lower() == ".csv" else write_workbook)(path, found.table, backup=Backup(is_audit, tell))
    rows = counted(found.rows, "row" if study.results.folds else "training row")
    click.echo(
        f"Wrote {output}: the {len(found.table) - 1:,} most suspect of {rows}.\n"
        f"Judged by {found.judges}, with {counted(found.disputed, 'label')} in dispute."
    )
    if found.finding:
        likely = counted(int(found.finding.suspects.sum()), "label")
        click.echo(
            f"They estimate that {found.finding.rate:.1%} are wrong, and find {likely} more likely wrong than right."
        )
    click.echo("Read before you relabel: the hard rows of a small group can rank high too.")


@click.command()
@folder_argument
@click.argument("predictions", type=click.Path(path_type=Path))
@click.option("--column", default="prediction", show_default=True, help="Holds the other model's classes.")
@click.option("--unknown-is-wrong", is_flag=True, help="Count a blank or unknown class as an error.")
@method_option
@seed_option
@sheet_option
@encoding_option
def compare(
    folder: str,
    predictions: Path,
    column: str,
    unknown_is_wrong: bool,
    method: str | None,
    seed: int | None,
    sheet: str | None,
    encoding: str | None,
) -> None:
    """Compare the selected model with another, by group.

    PREDICTIONS holds the other model's answers to the test rows, or to the whole source file. Rows are matched by
    their text, else by a column `row` that counts the source's records from 0, else by their order.
    """
    from orchestrator.cli.contrast_view import show_contrast
    from orchestrator.commands.contrast import contrast
    from orchestrator.commands.other_model import read_other_model
    from orchestrator.results.study import Study, describe_trial
    from orchestrator.wording import plain_console, printable

    study, console = Study.pooled(folder), plain_console()
    trial = study.model(method, seed)
    data, records = study.results.settings.data, study.results.records["test"]
    other_model = read_other_model(predictions, column, sheet, study.test, data, records, unknown_is_wrong, encoding)
    for note in other_model.notes:
        tell(f"Warning: {note}")
    theirs = f"{printable(str(predictions))}, with rows matched by {other_model.matched_by}"
    sides = f"Ours: {describe_trial(trial)}\nTheirs: {theirs}"
    console.print(f"{sides}\n\nTest accuracy (%)", soft_wrap=True)
    ours, checks = study.test_predictions(trial), study.results.checks
    show_contrast(console, contrast(ours, other_model.predictions, study.test.truth, study.results.classes))
    if folds := study.results.folds:
        tell(
            f"Warning: ours are the predictions of {folds.count} models, each for the fold that it had not seen. "
            "These p-values allow for the choice of rows, and not for the models' shared training rows."
        )
    if checks and (leaks := checks.leaks["test"]):
        tell(f"Warning: {leaks:,} of the test rows repeat a training or validation text, which favours ours.")
