"""Wall time of the whole sweep that `init` writes, against one stock embedding pass and against `tune: all`.

    python -m benchmarks.frozen 'data/banking77 --label category'

The argument is a data set, as `init` takes it, for which `init` chooses `tune: head`.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.defaults import write_sweep
from benchmarks.grid import timed
from orchestrator import load_results, load_sweep, plan_sweep
from orchestrator.planning.plan import Plan

BATCH_ROWS = 64


@torch.no_grad()
def stock_pass(plan: Plan) -> float:
    """Seconds to embed every split in fp32, sorted by length, on all cores. Imports and loading are not counted."""
    folder, length = plan.pretrained.folder, plan.pretrained.settings.max_length
    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder).eval()
    started = time.monotonic()
    rows = [row for split in plan.corpus.splits.values() for row in zip(*split.texts, strict=True)]
    rows.sort(key=lambda row: sum(map(len, row)))
    for start in range(0, len(rows), BATCH_ROWS):
        columns = map(list, zip(*rows[start : start + BATCH_ROWS], strict=True))
        inputs = tokenizer(*columns, padding=True, truncation=True, max_length=length, return_tensors="pt")
        mask = inputs["attention_mask"][..., None]
        (network(**inputs).last_hidden_state * mask).sum(dim=1).div(mask.sum(dim=1))
    return time.monotonic() - started


def whole_model(file: Path, root: Path, limit: float) -> str:
    """Runs the same sweep with `tune: all`, and ends it after `limit` seconds."""
    changes = ["--set=model.tune=all", "--set=model.pooling=mean", "--set=train.lr=1e-4", "--set=train.precision=auto"]
    command = [Path(sys.executable).with_name("robust-sweep"), "run", file, *changes, "--address=local", "--out", root]
    started = time.monotonic()
    with subprocess.Popen(
        [*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            errors = process.communicate(timeout=limit)[1]
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            process.communicate()
            return f"stopped after {limit:.0f} s, with {len(list(root.glob('store/train/*/manifest.json')))} trainings"
    if process.returncode:
        sys.exit(errors)
    return f"{time.monotonic() - started:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--patience", type=float, default=5, help="`tune: all` gets so many times the sweep's time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sweep(options.data, file := folder / "frozen.yaml", Path(__file__).parents[1])
        plan = plan_sweep(load_sweep(file), folder / "head")  # downloads the model before any clock starts
        once = min(stock_pass(plan) for _ in range(2))
        print(f"One stock pass: {once:.1f} s", flush=True)
        seconds = timed("run", file, "--address=local", "--out", folder / "head")
        trainings = load_results(folder / "head" / "frozen")["stages"]["trainings"]
        print(f"{plan.trials} trials, {trainings} trainings: {seconds:.0f} s, or {seconds / once:.1f} passes")
        if options.patience:
            print(f"With `tune: all`: {whole_model(file, folder / 'all', options.patience * seconds)}")


if __name__ == "__main__":
    main()
