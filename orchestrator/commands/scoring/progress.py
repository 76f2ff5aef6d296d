"""Says what is being done to a file, and how long that will take."""

import time

from rich.spinner import Spinner
from rich.text import Text

from orchestrator.execution.display import LINE_SECONDS, Display
from orchestrator.wording import duration, printable


class Status(Display):
    def __init__(self, show: bool = True) -> None:
        self._spinner = Spinner("dots")
        super().__init__(show, self._spinner)
        self._activity, self._started, self._next_line = "", 0.0, 0.0

    def say(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    def doing(self, activity: str, is_slow: bool = False) -> None:
        """In plain lines, an activity is named at once if it `is_slow`, and otherwise only if it proves to be."""
        self._activity, self._started = printable(activity), time.monotonic()
        self._next_line = self._started + (0 if is_slow else LINE_SECONDS / 3)
        self._spinner.update(text=Text(self._activity))

    def advance(self, share: float) -> None:
        """Takes the share of the activity that is done."""
        now, line = time.monotonic(), f"{self._activity}: {share:.0%}"
        if 0 < share < 1 and now - self._started > 2:
            line += f", about {duration((now - self._started) * (1 - share) / share)} left"
        if self._console.is_interactive:
            self._spinner.update(text=Text(line))
        elif now >= self._next_line:
            self._console.print(line, soft_wrap=True)
            self._next_line = now + LINE_SECONDS
