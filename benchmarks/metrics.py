"""`evaluate` on a column of predictions: against fairlearn's bootstrap, and on a million rows."""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv

from benchmarks.memory import peak_bytes
from trainers.metrics.resampling import RESAMPLES

RATES = ("accuracy", "fpr", "fnr")
Scorer = Callable[[Path], np.ndarray]  # gives each segment's rates


def write_file(path: Path, rows: int, slices: int) -> None:
    """Synthetic rows, of which five on average share a customer."""
    rng = np.random.default_rng(0)
    segments, customers = rng.integers(slices, size=rows), rng.integers(rows // 5, size=rows)
    scores = 1 / (1 + np.exp(rng.normal(1 - segments / slices, 2)))
    classes = pa.array(["ok", "toxic"])
    columns = {
        "text": [f"This is message {row} of the week, about as long as a short comment." for row in range(rows)],
        "label": classes.take((rng.random(rows) < scores).astype(int)),
        "answer": classes.take((scores > 0.5).astype(int)),
        "score": scores.round(6),
        "old_answer": classes.take((scores + rng.normal(0, 0.2, rows) > 0.5).astype(int)),
        "segment": [f"s{segment:02}" for segment in segments],
        "customer": [f"c{customer}" for customer in customers],
    }
    csv.write_csv(pa.table(columns), path)


def ours(**options: Any) -> Scorer:
    from orchestrator.commands.evaluate import evaluate

    def rates(path: Path) -> np.ndarray:
        result = evaluate(path, predictions="answer", group="segment", positive="toxic", progress=False, **options)
        return np.array([[each[rate] for rate in RATES] for each in result["slices"]])

    return rates


def peer(resamples: int) -> Scorer:
    import pandas as pd
    from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
    from sklearn.metrics import accuracy_score

    def rates(path: Path) -> np.ndarray:
        table = pd.read_csv(path, usecols=["label", "answer", "segment"])
        frame = MetricFrame(
            metrics=dict(zip(RATES, (accuracy_score, false_positive_rate, false_negative_rate), strict=True)),
            y_true=(table["label"] == "toxic").astype(int),
            y_pred=(table["answer"] == "toxic").astype(int),
            sensitive_features=table["segment"],
            n_boot=resamples,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        )
        return np.asarray(frame.by_group)

    return rates


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    with_imports: float  # the CPU seconds of the whole process
    memory: float
    rates: np.ndarray


def timed(imported: Callable[[], Scorer], path: Path) -> Timing:
    scorer = imported()
    started, used = time.monotonic(), time.process_time()
    rates = scorer(path)
    seconds, total = time.monotonic() - started, time.process_time()
    return Timing(seconds, total - used, total, peak_bytes(psutil.Process()), rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-rows", type=int, nargs="*", default=[2_000], help="up to 2,048 are not bundled")
    parser.add_argument("--peer-resamples", type=int, default=RESAMPLES, help="fewer make a quick run")
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000_000])
    given, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    print("| Rows | | Seconds | CPU seconds | with imports | Peak memory |\n| ---: | --- | ---: | ---: | ---: | ---: |")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh, tempfile.TemporaryDirectory() as folder:
        path, ratios = Path(folder, "rows.csv"), []

        def run(rows: int, name: str, imported: Callable[[], Scorer]) -> Timing:
            timing = fresh.submit(timed, imported, path).result()
            times = " | ".join(f"{seconds:.2f}" for seconds in timing[:3])
            print(f"| {rows:,} | {name} | {times} | {timing.memory / 1e9:.2f} GB |", flush=True)
            return timing

        for rows in given.peer_rows:
            write_file(path, rows, slices=4)
            name = f"fairlearn's `MetricFrame`, {given.peer_resamples:,} resamples"
            theirs, own = run(rows, name, partial(peer, given.peer_resamples)), run(rows, "ours", ours)
            np.testing.assert_allclose(own.rates, theirs.rates, rtol=1e-12)
            ratios.append((rows, theirs.cpu_seconds / own.cpu_seconds, theirs.with_imports / own.with_imports))
        for rows in given.rows:
            write_file(path, rows, slices=12)
            run(rows, "ours", ours)
            everything = partial(ours, score="score", cluster="customer", against="old_answer", output=folder)
            run(rows, "ours, with `--score`, `--cluster`, `--against` and `-o`", everything)
    for ratio in ratios:
        print("On {:,} rows the rates are equal, and ours is {:.0f} times as fast; {:.0f} with imports.".format(*ratio))


if __name__ == "__main__":
    main()
