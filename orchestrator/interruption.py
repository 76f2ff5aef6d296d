"""How a run is stopped from outside: by SIGTERM, by Ctrl-C, or because its own node is being taken away.

Each unwinds the run as a `KeyboardInterrupt`, which every library lets through. Signals belong to the whole process,
and so does the state here.
"""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

TERMINATED = 128 + signal.SIGTERM
# From the request to stop. Slurm and Kubernetes send SIGKILL after 30 seconds.
CHECKPOINTS_BY, THREADS_BY, EXIT_BY = 20, 24, 28


class Terminated(SystemExit):
    """The run was told to end, and has kept what it could."""

    def __init__(self) -> None:
        super().__init__(TERMINATED)


@dataclass
class _Run:
    owns_process: bool  # SIGTERM would have ended the process, were it not for us
    stopped_at: float | None = None
    terminated: bool = False
    signalled: bool = False  # by a real SIGTERM
    holds: int = 0
    last_resort: threading.Timer | None = None


_run: _Run | None = None


@contextmanager
def interruptible() -> Iterator[None]:
    """Within the block, SIGTERM acts as Ctrl-C does, and the block then raises `Terminated`.

    A handler of the calling program's is put back afterwards, and only then hears of the signal. Python lets only
    the main thread handle signals, so in any other they stay the calling program's business.
    """
    global _run
    if _run:
        yield
        return
    before = {number: signal.getsignal(number) for number in _signals_to_take()}
    run = _run = _Run(owns_process=before.get(signal.SIGTERM) is signal.SIG_DFL)
    try:
        for number in before:
            signal.signal(number, _handle)
        yield
    except BaseException:  # a library may have turned the interruption into an error of its own
        if not run.terminated:
            raise
    finally:
        _run = None
        if run.last_resort:
            run.last_resort.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)
    if run.signalled and callable(before[signal.SIGTERM]):
        signal.raise_signal(signal.SIGTERM)
    if run.terminated:
        raise Terminated


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For short work that must not be left half done. A request to stop takes effect after the block."""
    run = _run or _Run(owns_process=False)
    was_stopping = run.stopped_at is not None
    run.holds += 1
    try:
        yield
    finally:
        run.holds -= 1
    if not was_stopping:
        check_interruption()


def terminate() -> None:
    """Ends the run as SIGTERM does, from its next `check_interruption`. Any thread may call it."""
    if (run := _run) is None or run.terminated:
        return
    run.terminated, run.stopped_at = True, run.stopped_at or time.monotonic()
    if run.owns_process:
        run.last_resort = threading.Timer(EXIT_BY, _exit_now)
        run.last_resort.daemon = True
        run.last_resort.start()


def stopping() -> bool:
    return (run := _run) is not None and run.stopped_at is not None


def check_interruption() -> None:
    """For loops that wait. Python drops an exception that a signal raises inside a finalizer."""
    if (run := _run) and run.stopped_at is not None and not run.holds:
        raise KeyboardInterrupt


def deadline(seconds: float) -> float:
    """That long after the request to stop or, if there was none, from now. It is on the clock `time.monotonic`."""
    return (((run := _run) and run.stopped_at) or time.monotonic()) + seconds


def _signals_to_take() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        return []
    free = {
        signal.SIGTERM: signal.getsignal(signal.SIGTERM) not in (signal.SIG_IGN, None),
        signal.SIGINT: signal.getsignal(signal.SIGINT) is signal.default_int_handler,
    }
    return [number for number, is_free in free.items() if is_free]


def _handle(number: int, _: object) -> None:
    if (run := _run) is None:
        return
    again, run.stopped_at = run.stopped_at is not None, run.stopped_at or time.monotonic()
    if number == signal.SIGTERM:  # a job's manager and its script often both send one
        run.signalled = True
        terminate()
    elif again:  # the user will not wait
        raise KeyboardInterrupt
    if not again:
        check_interruption()


def _exit_now() -> None:
    """Ray's calls hang once its cluster is gone, and so may a store's or a tracking server's."""
    with suppress(OSError):
        os.write(2, b"\nTerminated, with no time left to tidy up. To resume, run the same command again.\n")
    os._exit(TERMINATED)
