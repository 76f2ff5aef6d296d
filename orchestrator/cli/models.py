"""The commands that take a model out of the store, and use it."""

import json
import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.options import (
    SeveralValues,
    encoding_option,
    folder_argument,
    method_option,
    seed_option,
    sheet_option,
    tell,
)

if TYPE_CHECKING:
    from orchestrator.results.records import TrialRecord
    from orchestrator.results.study import Study


@click.command()
@folder_argument
@click.option("--output", "-o", type=click.Path(path_type=Path), metavar="FOLDER", help="New or empty.")
@click.option("--register", "name", metavar="NAME", help="Add it to MLflow's model registry, as NAME's next version.")
@method_option
@seed_option
def export(folder: str, output: Path | None, name: str | None, method: str | None, seed: int | None) -> None:
    """Write the selected model as a Hugging Face folder, or register it in MLflow, or both."""
    if output is None and name is None:
        raise click.UsageError("Missing option '--output' / '-o', or '--register'.")
    from orchestrator.results.study import Study

    study = Study.at(folder)
    trial = study.model(method, seed)
    if name is None:
        assert output
        _export(study, trial, output, f"Wrote {output}", chosen=method is not None)
        _show_use(output)
        return

    from orchestrator.tracking.registry import Registry

    registry = Registry(study, trial, name)
    with tempfile.TemporaryDirectory(prefix="robust-sweep-") as scratch:
        place = output or Path(scratch, "model")
        _export(study, trial, place, f"Wrote {output}" if output else "Exported", chosen=method is not None)
        if output:
            _show_use(output)
        uri = registry.register(place)
    # A server's address may hold a password.
    connect = "" if registry.server else f"  mlflow.set_tracking_uri({json.dumps(registry.uri)})\n"
    example = [["one text", "another"]] if study.results.settings.data.text[1:] else ["a text"]
    click.echo(
        f"Registered {uri}. To load it{', with MLFLOW_TRACKING_URI set as now' if registry.server else ''}:\n"
        f"  import mlflow\n{connect}  model = mlflow.pyfunc.load_model({json.dumps(uri, ensure_ascii=False)})\n"
        f"  model.predict({json.dumps(example)})"
    )


def _export(study: "Study", trial: "TrialRecord", folder: Path, done: str, chosen: bool) -> None:
    """`chosen` is whether the user named the method."""
    from orchestrator.commands import export as exporting
    from orchestrator.results.study import describe_trial
    from orchestrator.wording import printable

    metrics, rows, differing = exporting.export(study, trial, folder, tell)
    click.echo(
        f"{done}: {describe_trial(trial)}. Test accuracy is {metrics.accuracy:.1%} on average, and "
        f"{metrics.worst_group_accuracy:.1%} on the worst group.\n"
        f"It reproduces {rows - differing:,} of the {rows:,} reported test predictions."
    )
    if study.caveat:
        click.echo(study.caveat)
    if (rule := study.results.selection.threshold) and trial.test.threshold is not None:
        click.echo(
            f"It predicts “{printable(str(study.results.positive))}” from a probability of {trial.test.threshold:.4g} "
            f"up. On validation data, that threshold gave {rule.description}."
        )
    if not chosen and trial.method == study.results.baseline and len(study.results.selected) > 1:
        click.echo("This is the baseline, since no other method beat it on validation. --method chooses another.")
    if differing:
        tell("Warning: hardware rounds, and drops units, in its own way. The model card has this folder's own figures.")


def _show_use(output: Path) -> None:
    from trainers.models.exported import read_description

    if not (about := read_description(output)).has_head_file:
        click.echo(
            f'In Python: transformers.pipeline("text-classification", {json.dumps(str(output))}, truncation=True)'
            + (", which knows nothing of the threshold" if about.threshold is not None else "")
        )
    else:
        head = "`head: paper`" if about.head == "paper" else f"a head with {about.pooling} pooling"
        head = "an ensemble of prototypes" if about.ensemble else head
        click.echo(
            f"It has {head}, for which transformers has no class, so `pipeline` cannot load it.\n"
            f"In Python: {output / 'README.md'} has the code, which needs transformers alone."
        )
    click.echo(f"For a file: robust-sweep predict {shlex.quote(str(output))} FILE -o predictions.csv")


@click.command(cls=SeveralValues)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--output", "-o", default="predictions.csv", show_default=True, metavar="FILE.csv")
@click.option("--text", multiple=True, metavar="COLUMN...", help="Default: the columns that it was trained on.")
@click.option("--verbatim", is_flag=True, help="For programs: no BOM, and no ' before text that looks like a formula.")
@sheet_option
@encoding_option
def predict(
    folder: Path,
    file: Path,
    output: str,
    text: tuple[str, ...],
    verbatim: bool,
    sheet: str | None,
    encoding: str | None,
) -> None:
    """Add an exported model's predictions to the rows of a file."""
    from rich.console import Console

    from orchestrator.report.spreadsheet import checked_output
    from orchestrator.wording import counted

    path, notes = checked_output(output, ".csv"), list[str]()
    with Console(stderr=True).status("Loading the model") as status:
        from orchestrator.commands.predict import predict_file

        rows = predict_file(
            folder,
            file,
            path,
            text,
            sheet,
            verbatim,
            lambda done: status.update(f"{done:,} rows"),
            encoding,
            notes.append,
        )
    for note in notes:
        tell(note)
    click.echo(f"Wrote {output}: {counted(rows, 'row')}.")
