"""The body of `deploy/slurm.sbatch`: runs a command on Ray over the job's nodes, and requeues at the time limit."""

import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from orchestrator.cluster.slurm import job
from orchestrator.cluster.slurm.step import Stopped, ray_over_job
from orchestrator.wording import counted

TIME_LIMIT = signal.SIGUSR1  # as the script asks of Slurm
TERMINATED = 128 + signal.SIGTERM
DRIVER_SECONDS = 75  # to stop in. It needs 30 at most, and the signal comes 120 before the limit.


class Signals:
    """Notes the two signals by which Slurm ends a job."""

    def __init__(self) -> None:
        self.received: set[int] = set()
        for each in (TIME_LIMIT, signal.SIGTERM):
            signal.signal(each, lambda number, _: self.received.add(number))

    def stopping(self) -> bool:
        return bool(self.received)

    @property
    def only_time_limit(self) -> bool:
        """After SIGTERM, Slurm requeues a job that it has preempted, and one that was cancelled is to stay so."""
        return self.received == {TIME_LIMIT}


def run_job(
    command: Sequence[str], signals: Signals, dashboard: bool, requeues: int, say: Callable[[str], None]
) -> int:
    """Returns the job's exit status, which is the command's."""
    status = TERMINATED
    with suppress(Stopped), ray_over_job(dashboard, signals.stopping) as environment:
        say(f"Ray is at {environment['RAY_ADDRESS']}, on {counted(job.node_count(), 'node')}.")
        status = supervise(subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL), signals, say)
    if status == TERMINATED and signals.only_time_limit:
        if job.restarts() < requeues:
            say("Requeueing the job, which will go on from its checkpoints.")
            job.requeue()
        else:
            say(f"The job ends here, after {counted(job.restarts(), 'requeue')}. To go on, submit it again.")
    return status


def supervise(driver: "subprocess.Popen[bytes]", signals: Signals, say: Callable[[str], None]) -> int:
    """Waits for the driver, and passes a signal on to it as SIGTERM."""
    while driver.poll() is None and not signals.stopping():
        time.sleep(0.2)
    if driver.poll() is None:
        driver.terminate()
        say("The time limit is near. Stopping." if signals.only_time_limit else "Slurm is ending the job. Stopping.")
        try:
            driver.wait(DRIVER_SECONDS)
        except subprocess.TimeoutExpired:
            driver.kill()
            driver.wait()
    if driver.returncode >= 0:
        return driver.returncode
    return TERMINATED if signals.stopping() else 128 - driver.returncode
