"""The commands that take a sweep to a cluster."""

import sys

import click

from orchestrator.cli import doctor, sweeps
from orchestrator.cli.options import set_option, tell


@click.command()
@click.argument("sweep")
@set_option
@click.option("--embed", "encoders", multiple=True, metavar="MODEL", help="Also this model, for discover --embed.")
def fetch(sweep: str, overrides: tuple[str, ...], encoders: tuple[str, ...]) -> None:
    """Download a sweep's models and data, so that it runs offline.

    SWEEP is a YAML file, or the name of a ready one, such as quickstart.
    """
    from orchestrator.config.sweep_file import load_sweep

    loaded = load_sweep(sweep, overrides)

    from huggingface_hub.constants import HF_HOME

    from orchestrator.commands.fetch import fetch_sweep
    from orchestrator.wording import printable
    from trainers.data.download import cache_folder

    for line in fetch_sweep(loaded, encoders):
        click.echo(printable(line))
    click.echo(f"It now runs with HF_HUB_OFFLINE=1, wherever these folders are seen:\n  {cache_folder()}\n  {HF_HOME}")


@click.command(hidden=True, context_settings={"ignore_unknown_options": True})
@click.option("--requeues", default=20, show_default=True, type=click.IntRange(0), help="The most, at the time limit.")
@click.option("--doctor", "checking", is_flag=True, help="Only check the job's nodes, as doctor does.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def slurm_job(context: click.Context, requeues: int, checking: bool, arguments: tuple[str, ...]) -> None:
    """Run a sweep on Ray, over the nodes of this Slurm job. deploy/slurm.sbatch calls it.

    ARGUMENTS are those of run, or of doctor.
    """
    name, chosen = ("doctor", doctor.doctor) if checking else ("run", sweeps.run)
    given = chosen.make_context(name, list(arguments), context.parent).params
    if given["address"] is not None:
        raise click.UsageError("The job starts its own Ray. Remove --address.")

    from orchestrator.cluster.slurm.job import require_job
    from orchestrator.commands.slurm_job import Signals, run_job
    from orchestrator.config.sweep_file import load_sweep

    require_job()
    signals = Signals()
    ddp = not checking and load_sweep(given["sweep"], given["overrides"]).settings.resources.workers > 1
    command = [sys.executable, sys.argv[0], name, *arguments]
    sys.exit(run_job(command, signals, dashboard=ddp, requeues=requeues, say=tell))
