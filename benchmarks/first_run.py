"""Wall time from a fresh clone to the demo's table, for this checkout's last commit and for an earlier one."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).parent.parent
COMMAND = "robust-sweep run quickstart"  # make prints it once all is installed
# With any of these, the clone would run other code or join a cluster.
NOT_INHERITED = ("PYTHONPATH", "VIRTUAL_ENV", "VENV", "RAY_ADDRESS", "MLFLOW_TRACKING_URI", "MAKEFLAGS")
CACHES = ("PIP_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE", "ROBUST_SWEEP_CACHE", "MPLCONFIGDIR")


class Timing(NamedTuple):
    install: float  # seconds, with the clone's
    run: float
    printed: str  # by the sweep


def first_run(commit: str, folder: Path, python: str) -> Timing:
    """Clones into `folder` and runs `make demo`. Every cache starts empty, so packages and the model are downloaded."""
    environment = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    environment |= {name: str(folder / name.lower()) for name in CACHES}
    clone, started = folder / "clone", time.monotonic()
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", REPOSITORY, clone], check=True)
    subprocess.run(["git", "checkout", "--quiet", "--detach", commit], cwd=clone, check=True)
    lines, installed, ready = list[str](), None, 0
    with subprocess.Popen(
        ["make", "--no-print-directory", "demo", f"PYTHON={python}"],
        cwd=clone,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as make:
        for line in make.stdout or ():
            lines.append(line)
            if installed is None and line.rstrip().endswith(COMMAND):
                installed, ready = time.monotonic(), len(lines)
    if make.returncode or installed is None:
        sys.exit(f"{''.join(lines[-30:])}`make demo` failed at {commit}.")
    return Timing(installed - started, time.monotonic() - installed, "".join(lines[ready:]))


def full_hash(name: str) -> str:
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
    found = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    if found.returncode:
        sys.exit(f"{name} is not a commit of this repository.")
    return found.stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", nargs="?", help="the commit to compare with")
    parser.add_argument("--python", default="python3", help="the interpreter from which the clones make their venv")
    options = parser.parse_args()
    timings = {}
    # Ours goes first, so that it gains nothing from a cache between here and the registry.
    for name, commit in {name: full_hash(name) for name in ("HEAD", options.earlier) if name}.items():
        with tempfile.TemporaryDirectory() as folder:
            timings[name] = first_run(commit, Path(folder), options.python)
        print(f"{name} printed:\n{timings[name].printed}", flush=True)
    print("| Commit | Install (s) | Run (s) | In all (s) |\n| --- | ---: | ---: | ---: |")
    for name, (install, run, _) in timings.items():
        print(f"| {name} | {install:.0f} | {run:.0f} | {install + run:.0f} |")


if __name__ == "__main__":
    main()
