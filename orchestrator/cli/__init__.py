"""The `robust-sweep` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import signal
import sys
from typing import Any

import click

from orchestrator.cli import clusters, discovery, doctor, evaluation, models, results, roots, starter, sweeps
from orchestrator.interruption import Terminated
from trainers.errors import InputError, TrainingError

BAD_INPUT, INTERRUPTED = 2, 130
RESUME = " To resume from the last checkpoints, run the same command again."


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of their use

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # which click ends quietly
        except (InputError, TrainingError, OSError) as error:
            from orchestrator.wording import printable

            click.echo(f"Error: {printable(str(error))}", err=True)
            sys.exit(BAD_INPUT if isinstance(error, InputError) else sweeps.TRIALS_FAILED)
        except KeyboardInterrupt:
            click.echo(f"\nInterrupted.{RESUME if ctx.invoked_subcommand == 'run' else ''}", err=True)
            sys.exit(INTERRUPTED)
        except Terminated:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a further one must not change the exit status
            click.echo(f"\nTerminated.{RESUME}", err=True)
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="robust-sweep")
def main() -> None:
    """Train and compare methods that fix a text classifier's worst group.

    Try `robust-sweep run quickstart`, or start from your own file with `robust-sweep init`. To see where a model
    that you already have fails, try `robust-sweep evaluate` and `robust-sweep discover`.
    """
    # torch, transformers, Ray and MLflow make millions of lasting objects. Searching them for garbage would add
    # seconds to each run, during the imports and again at exit.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


for command in (
    *(evaluation.evaluate, discovery.discover),
    *(starter.init, sweeps.plan, clusters.fetch, doctor.doctor, sweeps.run, clusters.slurm_job),
    *(results.report, results.audit, results.compare),
    *(models.export, models.predict),
    *(roots.ui, roots.rebuild, roots.clean),
):
    main.add_command(command)
