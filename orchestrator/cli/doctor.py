"""The command that checks a machine or a cluster before a run."""

import math
import os
import signal
import sys
from collections import Counter
from typing import TYPE_CHECKING

import click

from orchestrator.cli.options import address_option, out_option, set_option

if TYPE_CHECKING:
    from rich.console import Console

    from orchestrator.cluster.checks import Check

CHECKS_FAILED = 1
_STYLES = {"ok": "green", "skipped": "dim", "warning": "yellow", "failed": "bold red"}


@click.command()
@click.argument("sweep", required=False)
@set_option
@out_option
@address_option
@click.option(
    "--timeout",
    default=120.0,
    show_default=True,
    type=click.FloatRange(0, 86_400, min_open=True),
    metavar="SECONDS",
    help="After which a check counts as failed.",
)
def doctor(sweep: str | None, overrides: tuple[str, ...], out: str, address: str | None, timeout: float) -> None:
    """Check this machine or a cluster before a run.

    It checks the store, MLflow, each node's versions, GPUs and shared memory, and an all-reduce between the nodes.
    With SWEEP, it also loads the data and the model, and checks that a training fits. It exits with 1 if a check fails.
    """
    if overrides and not sweep:
        raise click.UsageError("--set changes a sweep, so it needs SWEEP.")
    if math.isnan(timeout):  # which passes every comparison of a range
        raise click.BadParameter("nan is not a number of seconds.", param_hint="--timeout")
    from orchestrator.config.sweep_file import load_sweep

    loaded = load_sweep(sweep, overrides) if sweep else None

    from orchestrator.commands.doctor import Doctor
    from orchestrator.wording import counted, plain_console

    # Both are bound to the streams themselves, which point at Ray's log while Ray runs.
    console, errors = plain_console(), plain_console(sys.stderr)
    statuses, said = Counter[str](), set[str]()

    def on_check(check: "Check") -> None:
        statuses[check.status] += 1
        _show(console, check)

    def doing(activity: str) -> None:
        if activity not in said:
            said.add(activity)
            errors.print(activity, soft_wrap=True)

    examination = Doctor(loaded, out, address, timeout, on_check, doing)
    try:
        examination.examine()
    except KeyboardInterrupt:  # a check's thread cannot be stopped
        errors.print("\nInterrupted.")
        os._exit(128 + signal.SIGINT)
    failed, warnings = statuses["failed"], counted(statuses["warning"], "warning")
    verdict = f"{counted(failed, 'check')} failed" if failed else "No check failed"
    console.print(f"\n{verdict}{f', with {warnings}' if statuses['warning'] else ''}.")
    if examination.stuck:
        console.file.flush()
        os._exit(CHECKS_FAILED)
    sys.exit(CHECKS_FAILED if failed else 0)


def _show(console: "Console", check: "Check") -> None:
    from rich.table import Table
    from rich.text import Text

    from orchestrator.cluster.checks import some_of
    from orchestrator.wording import printable

    status, name = Text(f"{check.status:8}", _STYLES[check.status]), f"{check.name:14}"
    text = printable(f"{some_of(check.nodes)}: {check.text}" if check.nodes else check.text)
    if not console.is_terminal:  # one line a check, for logs and grep
        console.print(status, name, text, soft_wrap=True)
        return
    line = Table.grid(padding=(0, 1))
    line.add_column(no_wrap=True, width=len(status))
    line.add_column(no_wrap=True, width=len(name))
    line.add_column(overflow="fold")
    line.add_row(status, name, text)
    console.print(line)
