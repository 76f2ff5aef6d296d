"""Where progress is shown: on standard error, live on a terminal, and in plain lines elsewhere."""

import sys
from typing import Self

from rich.console import Console, RenderableType
from rich.live import Live

LINE_SECONDS = 15  # between plain lines


class Display:
    def __init__(self, show: bool, content: RenderableType | None = None) -> None:
        # Bound to the stream itself, since `sys.stderr` points at Ray's log file while Ray runs.
        self._console = Console(
            file=sys.stderr, quiet=not show, force_jupyter=False, markup=False, highlight=False, emoji=False
        )
        self._live = Live(content, console=self._console, transient=True, redirect_stdout=False, redirect_stderr=False)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
