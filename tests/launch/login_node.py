"""Submits deploy/slurm.sbatch to the cluster of slurm_nodes.sh, and prints what it saw as JSON.

A job on two nodes meets its time limit in the middle of two trainings, and goes on with another first node.
Meanwhile a second job, on one of those nodes and with the same ROOT, starts to train and is cancelled.
"""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

SCRIPT, STUDY, OUT = sys.argv[1:]
NOTES = Path(os.environ["NOTES"])
NODES = ["node1", "node2", "node3"]


def run(*command, check=True):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
    assert not (check and done.returncode), (command, done.stdout)
    return done.stdout.strip()


def submit(*options, sweep=()):
    return run("sbatch", "--parsable", *options, SCRIPT, STUDY, "--out", OUT, *sweep)


def described(job):
    return dict(re.findall(r"(\w+)=(\S*)", run("scontrol", "show", "job", job)))


def ended(job):
    return described(job)["JobState"] in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL")


def output(job):
    file = Path(f"slurm-{job}.out")
    return file.read_text() if file.exists() else ""


def until(condition, *running):
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline
        for job in running:
            assert not ended(job) or condition(), output(job)
        time.sleep(1)


def waiting(job):
    return len(list(NOTES.glob(f"waiting-{job}-*")))


def of_jobs():
    """The processes of jobs on any node, with their environments."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "SLURM_JOB_ID" in (environment := process.environ()):
                yield process, environment


def listening(node):
    lines = run("ip", "netns", "exec", node, "ss", "-Hltn").splitlines()
    return sorted({int(line.split()[3].rpartition(":")[2]) for line in lines})


def scratch(node):
    """The files in the node's own temporary folder, with their permissions."""
    (first, *_) = run("ip", "netns", "pids", node).split()
    return {each.name: each.stat().st_mode & 0o777 for each in Path(f"/proc/{first}/root/run/scratch").iterdir()}


def dropped():
    """How many packets the first node has sent to addresses beyond the cluster."""
    names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(counts[names.index("InAddrErrors")])


def main():
    until(lambda: run("sinfo", "--noheader", "--states=idle", "--format=%D", check=False) == "3")
    run("ip", "netns", "exec", "node1", "bash", "-c", "echo > /dev/udp/10.78.1.1/9")  # to see that it is counted
    job = submit("--nodes=2", "--cpus-per-task=1", "--gpus-per-node=1", "--mem=3G", "--time=60")
    until(lambda: waiting(job) == 2, job)
    first = described(job)["BatchHost"]
    other = submit(
        f"--nodelist={first}",
        "--cpus-per-task=2",
        "--mem-per-cpu=1G",
        sweep=["--set", "seeds=[7]", "--set", "name=other"],
    )
    until(lambda: waiting(other), job, other)

    tokens = {env["RAY_AUTH_TOKEN"] for _, env in of_jobs() if "RAY_AUTH_TOKEN" in env}
    commands = run("ps", "-eww", "-o", "args")
    address = re.search(r"Ray is at (\S+),", output(job))[1]
    joining = f"import ray; print(ray._raylet.GcsClient({address!r}).get_all_node_info(timeout=60))"
    seen = {
        "tokens": len(tokens),
        "tokens shown": [each for each in tokens if each in commands + output(job) + output(other)],
        "without the token": run("env", "RAY_AUTH_TOKEN=mine", sys.executable, "-c", joining, check=False),
        "ports": listening(first),
        "scratch": scratch(first),
    }

    run("scancel", other)
    until(lambda: ended(other))
    cancelled = described(other)  # before Slurm forgets it

    # Slurm now finds the job within two minutes of its limit, and sends the signal by itself.
    run("scontrol", "update", f"NodeName={first}", "State=DRAIN", "Reason=test")
    run("scontrol", "update", f"JobId={job}", "TimeLimit=1")
    until(lambda: "Stopping" in output(job), job)
    run("scontrol", "update", f"JobId={job}", "TimeLimit=60")
    until(lambda: described(job)["JobState"] == "PENDING", job)
    # Slurm would hold it for two minutes. Within the same second, the nodes would take it for the run that has ended.
    run("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    until(lambda: ended(job))

    patience = time.monotonic() + 60
    until(lambda: not list(of_jobs()) or time.monotonic() > patience)
    seen |= {
        "first node": first,
        "job": described(job) | {"output": output(job)},
        "other": cancelled | {"output": output(other)},
        "left": [process.cmdline() for process, _ in of_jobs()] + [name for node in NODES for name in scratch(node)],
        "dropped": dropped(),
    }
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
