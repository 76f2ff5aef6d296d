"""The commands that work on all the sweeps under a ROOT."""

import sys

import click


@click.command()
@click.argument("root", default="runs")
@click.option("--port", default=5000, show_default=True, type=click.IntRange(1, 65535), help="Port on 127.0.0.1.")
def ui(root: str, port: int) -> None:
    """Serve the MLflow UI for the sweeps under ROOT (default: runs), on loopback."""
    from orchestrator.tracking.server import serve_ui

    serve_ui(root, port)


@click.command()
@click.argument("root", default="runs")
def rebuild(root: str) -> None:
    """Bring MLflow up to date from the store under ROOT (default: runs).

    It needs neither the data nor the sweep files, and adds only what is missing.
    """
    from orchestrator.store.root import Root
    from orchestrator.tracking import rebuild as rebuilding
    from orchestrator.tracking.destination import browsing
    from orchestrator.wording import counted, printable

    trials, damaged = rebuilding.rebuild(Root.at(root))
    for name, count in sorted(trials.items()):
        click.echo(f"{printable(name)}: {counted(count, 'trial')}")
    for path in damaged:
        click.echo(f"Warning: {printable(path)} is damaged. Running its sweep again fixes it.", err=True)
    click.echo(browsing(root))


@click.command()
@click.argument("root")
@click.option("--dry-run", is_flag=True, help="Only show what would be removed.")
@click.option("--yes", "-y", is_flag=True, help="On a terminal, do not ask first.")
def clean(root: str, dry_run: bool, yes: bool) -> None:
    """Free the weights under ROOT that no sweep selected, and the leftovers of abandoned work."""
    from orchestrator.cli.clean_view import show_cleaning
    from orchestrator.commands.clean import find_removable
    from orchestrator.store.root import Root
    from orchestrator.wording import plain_console, size

    place = Root.at(root)
    cleaning = find_removable(place)
    show_cleaning(plain_console(), cleaning)
    total = size(sum(item.size for item in cleaning.items))
    if not cleaning.items:
        click.echo("There is nothing to remove.")
    elif dry_run or (sys.stdin.isatty() and not yes and not click.confirm(f"Remove {total}?", err=True)):
        click.echo(f"Nothing was removed. That would have freed {total}.")
    else:
        removable = set(find_removable(place).items)  # a sweep may have started meanwhile
        removed = [item for item in cleaning.items if item in removable]
        for item in removed:
            place.remove(item.path)
        click.echo(f"Freed {size(sum(item.size for item in removed))}.")
