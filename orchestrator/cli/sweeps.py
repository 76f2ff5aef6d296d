"""The commands that check and run a sweep file."""

import shlex
import sys

import click

from orchestrator.cli.options import address_option, out_option, set_option
from orchestrator.interruption import interruptible

TRIALS_FAILED = 1

_sweep = click.argument("sweep")


@click.command()
@_sweep
@set_option
@out_option
@address_option
@interruptible()  # already while it imports its libraries
def run(sweep: str, overrides: tuple[str, ...], out: str, address: str | None) -> None:
    """Run or resume a sweep, and print its results.

    SWEEP is a YAML file, or the name of a ready one, such as quickstart.
    """
    from orchestrator.config.sweep_file import load_sweep

    loaded = load_sweep(sweep, overrides)

    from orchestrator.cluster.log import LOG_NAME
    from orchestrator.commands.run import execute_sweep
    from orchestrator.report.discovery.of_sweep import discover_command
    from orchestrator.report.publishing import PAGE_NAME
    from orchestrator.report.tables import show_results
    from orchestrator.results.files import RESULTS_NAME
    from orchestrator.tracking.destination import browsing
    from orchestrator.wording import counted, plain_console

    results = execute_sweep(loaded, out, address)
    show_results(plain_console(), results)
    stages, folder = (
        results.stages,
        f"{out.partition('?')[0] if '://' in out else out}".rstrip("/") + f"/{loaded.name}",
    )
    rebuild = f"To bring MLflow up to date: robust-sweep rebuild {shlex.quote(out)}"
    click.echo(
        f"\n{counted(stages.computed, 'stage')} computed ({counted(stages.trainings, 'training')}), "
        f"{stages.reused:,} reused.\nReport: {folder}/{PAGE_NAME}\nResults: {folder}/{RESULTS_NAME}\n"
        f"{browsing(out, results.mlflow_run_id) if results.mlflow_run_id else rebuild}"
    )
    if results.discovery and results.discovery.findings:
        query = "".join(out.partition("?")[1:]) if "://" in out else ""
        click.echo(f"Turn the findings into groups: {discover_command(folder + query)}")
    if any(trial.status == "failed" for trial in results.trials):
        click.echo(f"Some trials failed. The tracebacks are in {folder}/{LOG_NAME}.", err=True)
        sys.exit(TRIALS_FAILED)


@click.command()
@_sweep
@set_option
@out_option
def plan(sweep: str, overrides: tuple[str, ...], out: str) -> None:
    """Check a sweep and its data, and show what a run would compute.

    SWEEP is a YAML file, or the name of a ready one, such as quickstart.
    """
    from orchestrator.cli.plan_view import show_estimate, show_grid, show_stages
    from orchestrator.cli.preflight_view import show_data
    from orchestrator.cluster.autoscaler import launch_config, still_to_come
    from orchestrator.config.sweep_file import load_sweep
    from orchestrator.planning.estimate import footprint
    from orchestrator.planning.plan import plan_sweep
    from orchestrator.planning.resources import allocate, allocation_warnings, this_machine
    from orchestrator.wording import counted, plain_console

    loaded, console = load_sweep(sweep, overrides), plain_console()
    show_grid(console, loaded)
    planned = plan_sweep(loaded, out)
    steps = planned.new_steps()
    needed = footprint(planned) if steps else 1
    coming = still_to_come([], launch_config())
    nodes = [this_machine(), *coming]
    allocation = allocate(loaded.settings.resources, nodes, planned.trials, needed)
    _ = planned.model_sizes  # refuses a model that cannot be used
    show_data(console, planned)
    show_stages(console, planned)
    for warning in allocation_warnings(loaded.settings.resources, nodes) if steps else ():
        console.print(f"Warning: {warning}", style="yellow", soft_wrap=True)
    if steps and coming:
        console.print(f"On this cluster, up to {counted(allocation.concurrent, 'training')} would run at a time.")
    elif steps:
        show_estimate(console, planned, steps, allocation)
    else:
        console.print("Every stage is stored: a run computes nothing.")
