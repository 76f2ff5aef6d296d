"""Kills the processes of a local Ray once the driver is done with them, or is itself gone.

Ray's agents outlive a killed driver by minutes. This file therefore runs as a process of its own, and waits for the
end of a pipe, which the system closes however the driver ends. It imports nothing else of ours.
"""

import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import psutil

DYING_SECONDS = 3


@contextmanager
def killed_afterwards(children: Sequence["subprocess.Popen[bytes]"]) -> Iterator[None]:
    """After the block, these processes and their descendants are killed."""
    family = _with_descendants(_processes(child.pid for child in children))
    command = [sys.executable, "-P", __file__, *(str(process.pid) for process in family)]
    # In a session of its own, it is spared by a signal to the driver's process group.
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as janitor:
        try:
            yield
        finally:
            _kill(family)
            janitor.kill()
            for child in children:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.1)


def _processes(pids: Iterable[int]) -> list[psutil.Process]:
    """psutil notes when each has started, and so spares a later process that gets the same id."""
    found = []
    for pid in pids:
        with suppress(psutil.Error):
            found.append(psutil.Process(pid))
    return found


def _with_descendants(processes: list[psutil.Process]) -> list[psutil.Process]:
    family = dict.fromkeys(processes)
    for process in processes:
        with suppress(psutil.Error):
            family |= dict.fromkeys(process.children(recursive=True))
    return list(family)


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.suspend()  # or it might start another
    for process in (family := _with_descendants(processes)):
        with suppress(psutil.Error):
            process.kill()
    until = time.monotonic() + DYING_SECONDS
    for process in family:  # `wait_procs` would wait for zombies, which in a container nobody may collect
        with suppress(psutil.Error):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < until:
                time.sleep(0.01)


if __name__ == "__main__":
    watched = _processes(map(int, sys.argv[1:]))
    sys.stdin.read()
    _kill(watched)
