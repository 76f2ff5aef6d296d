"""Ordinary training from `init`'s sweep, against TF-IDF and against what an earlier commit's `init` wrote.

    python -m benchmarks.defaults --earlier 5e7f775 'data/banking77 --label category' 'data/sst2 --text sentence'

Each argument is a data set, as `init` takes it. Both sweeps are run by today's code, and scored on the test rows.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.grid import timed
from orchestrator import load_results

METRICS = ("accuracy", "macro_f1")
ERM_ALONE = ("--set=methods={erm: {}}", "--set=identify=null", "--address=local")


def checked_out(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=Path(__file__).parents[1], capture_output=True, check=True)
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def write_sweep(data: str, file: Path, code: Path) -> None:
    """Runs the `init` of the code in that folder."""
    program = [sys.executable, "-P", "-c", "from orchestrator.cli import main; main()"]
    environment = os.environ | {"PYTHONPATH": str(code)}
    command = [*program, "init", *shlex.split(data), "-o", str(file), "--force"]
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)


def cell(scores: list[dict[str, Any]]) -> str:
    return " / ".join(f"{100 * np.mean([each[metric] for each in scores]):.1f}" for metric in METRICS)


def described(sweep: dict[str, Any]) -> str:
    tune = str(sweep["model"].get("tune", "all")).replace("'", "")
    return f"{sweep['model']['name'].rpartition('/')[2]}, `{tune}`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--earlier", required=True, metavar="COMMIT")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--out", type=Path, help="a ROOT to keep, from which a second call goes on")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        root, seeds = options.out or folder / "runs", f"--set=seeds={list(range(options.seeds))}"
        versions = {"now": Path(__file__).parents[1], "earlier": checked_out(options.earlier, folder / "earlier")}
        over = "with one seed" if options.seeds == 1 else f"as the mean of {options.seeds} seeds"
        print(f"Test accuracy / macro F1 (%), {over}.\n")
        print("| Data | `init` chooses | Its ERM | TF-IDF | The earlier `init` |\n| --- | --- | --- | --- | --- |")
        for data in options.data:
            title, cells, results = Path(shlex.split(data)[0]).name.partition(".")[0], {}, {}
            for version, code in versions.items():
                write_sweep(data, file := folder / f"{title}-{version}.yaml", code)
                reference = f"--set=reference={str(version == 'now').lower()}"
                timed("run", file, *ERM_ALONE, seeds, reference, "--out", root)
                results[version] = load_results(root / file.stem)
                scores = [trial["metrics"]["test"] for trial in results[version]["trials"]]
                cells[version] = cell(scores)
            tfidf = cell([each["metrics"]["test"] for each in results["now"]["reference"]])
            row = title, described(results["now"]["sweep"]), cells["now"], tfidf, cells["earlier"]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
