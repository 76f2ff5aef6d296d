"""The wall time and peak memory of `robust-sweep discover --predictions`, on FEVER's rows."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.discovery_data import other_columns, words
from benchmarks.planting import BASE_RATE, jaccard

SIZES = (10_000, 100_000, 1_000_000)
NEGATIONS = {"not", "only", "never"}
COMMAND = (sys.executable, "-c", "from orchestrator.cli import main; main()")


def _spliced(texts: pd.Series, first: np.ndarray, second: np.ndarray) -> list[str]:
    """The first half of the words of one text, and the second half of another's."""
    halves = [(" ".join(each[: len(each) // 2]), " ".join(each[len(each) // 2 :])) for each in texts.str.split()]
    return [f"{halves[start][0]} {halves[end][1]}" for start, end in zip(first, second, strict=True)]


def write_rows(data: Path, rows: int, path: Path) -> np.ndarray:
    """Past the real rows, each is spliced from two random ones. Returns the mask of a planted slice."""
    rng, real = np.random.default_rng(0), pd.read_json(data / "fever/train.jsonl.gz", lines=True)
    frame = real[:rows]
    if rows > len(real):
        first, second = rng.integers(len(real), size=(2, rows - len(real)))
        made = {column: _spliced(real[column], first, second) for column in ("claim", "evidence")}
        frame = pd.concat([real, pd.DataFrame(made | {"label": real["label"].to_numpy()[first]})], ignore_index=True)
    categories, numbers = other_columns(rows, rng)
    days = [date.fromordinal(int(day)).isoformat() for day in numbers.pop("created")]
    planted = np.array([not NEGATIONS.isdisjoint(words(claim)) for claim in frame["claim"]])
    labels, classes = pd.factorize(frame["label"])
    wrong = rng.random(rows) < np.where(planted, 0.5, BASE_RATE)
    predictions = classes[(labels + wrong * rng.integers(1, len(classes), rows)) % len(classes)]
    frame.assign(**categories, **numbers, created=days, prediction=predictions).to_csv(path, index=False)
    return planted


def timed(command: list[str]) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and the peak of resident memory in bytes."""
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--rows", nargs="+", type=int, default=SIZES)
    given = parser.parse_args()
    print("| Rows | File (MB) | Seconds | CPU seconds | Peak memory (GB) | Overlap of the first finding |")
    print("| ---: " * 6 + "|")
    for rows in given.rows:
        with tempfile.TemporaryDirectory() as folder:
            file, output = Path(folder, "rows.csv"), Path(folder, "found")
            with ProcessPoolExecutor(1) as apart:  # a child's peak of memory starts at its parent's
                planted = apart.submit(write_rows, given.data, rows, file).result()
            columns = ["--text", "claim", "--text", "evidence", "--label", "label", "--predictions", "prediction"]
            seconds, cpu, memory = timed([*COMMAND, "discover", str(file), *columns, "-o", str(output)])
            findings = json.loads((output / "findings.json").read_bytes())["findings"]
            overlap = jaccard(planted, np.array(findings[0]["rows"])) if findings else 0.0
            figures = f"{seconds:.1f} | {cpu:.1f} | {memory / 1e9:.2f} | {overlap:.2f}"
            print(f"| {rows:,} | {file.stat().st_size / 1e6:.0f} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
