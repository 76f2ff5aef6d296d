"""Training rows per second, against `transformers.Trainer`, with randomly initialised models on generated rows.

It needs only torch, transformers, accelerate and peft, and downloads nothing. It uses a GPU if there is one.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, BertConfig, DistilBertConfig

from benchmarks.lengths import fever_lengths
from trainers.data.tokens import Tokens
from trainers.training.distributed import ProcessGroup

BATCH = 32
GROUPED_BATCHES = 50  # Trainer sorts this many at a time by length
GPU_STEPS = 200
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Both sides get the heap of a sweep's workers. A bare machine cannot import these settings from the orchestrator.
HEAP = {"tcache_count": 0, "mxfast": 0, "mmap_threshold": 32 << 20, "trim_threshold": 256 << 20}
OURS, PLAIN, GROUPED = "robust-sweep", "Trainer", "Trainer, grouped by length"


class Model(NamedTuple):
    title: str
    config: Any
    cpu_steps: int  # that are timed
    lora_rank: int = 0


def _bert(layers: int, width: int, heads: int) -> BertConfig:
    return BertConfig(
        num_hidden_layers=layers, hidden_size=width, num_attention_heads=heads, intermediate_size=4 * width
    )


MODELS = {
    "tiny": Model("BERT-tiny", _bert(2, 128, 2), 300),
    "minilm": Model("MiniLM-L6", _bert(6, 384, 12), 15),
    "distilbert": Model("DistilBERT", DistilBertConfig(), 20),
    "base": Model("BERT-base", BertConfig(), 6),
    "lora": Model("BERT-base, LoRA of rank 8", BertConfig(), 6, lora_rank=8),
}


@dataclass(frozen=True)
class Work:
    """Every set-up trains on the same rows, and is timed on the same ones."""

    model: str
    warm_up: int  # steps
    steps: int
    precision: str = "auto"

    def rows(self) -> tuple[Tokens, np.ndarray]:
        """Tokens and labels, in batches that are grouped by length: those of the warm-up, and then the timed ones."""
        config, rng = MODELS[self.model].config, np.random.default_rng(1)
        lengths = np.concatenate([grouped_lengths(self.warm_up, seed=1), grouped_lengths(self.steps, seed=0)])
        ids = rng.integers(1000, config.vocab_size, lengths.sum())
        types = np.zeros_like(ids if hasattr(config, "type_vocab_size") else ids[:0])
        return Tokens(ids, types, lengths, 0), rng.integers(2, size=len(lengths))

    def order(self, setup: str) -> np.ndarray:
        rows = np.arange(BATCH * (self.warm_up + self.steps))
        parts = np.split(rows, [BATCH * self.warm_up])
        return rows if setup == GROUPED else np.concatenate(list(map(np.random.default_rng(2).permutation, parts)))


def grouped_lengths(steps: int, seed: int) -> np.ndarray:
    """The lengths of so many batches, spread evenly over those that Trainer's grouping makes in a long training.

    Sorting only the few rows of a short run would leave Trainer more padding than it usually has.
    """
    groups = -(-steps // GROUPED_BATCHES)
    lengths = fever_lengths(groups * GROUPED_BATCHES * BATCH, seed).reshape(groups, -1)
    batches = np.sort(lengths)[:, ::-1].reshape(-1, BATCH)
    return np.ravel(batches[((np.arange(steps) + 0.5) * len(batches) / steps).astype(int)])


class Clock:
    """Starts at the first step after the warm-up, once every process has come that far."""

    def __init__(self, warm_up: int, barrier: Any) -> None:
        self._left, self._barrier, self.started = warm_up, barrier, 0.0

    def step_begins(self) -> None:
        if self._left == 0:
            self._barrier.wait(600)
            self.started = now()
        self._left -= 1


def now() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.monotonic()


def train_ours(network: Any, work: Work, order: np.ndarray, clock: Clock) -> None:
    from trainers.models.classifiers import StockClassifier
    from trainers.models.tune import Tune
    from trainers.training.batch import Batch, weighted_loss
    from trainers.training.loop import TrainingTask, train
    from trainers.training.objective import Objective

    class AsGiven(Objective):
        def draw(self, rng: np.random.Generator) -> np.ndarray:
            return order

    def loss(batch: Batch) -> torch.Tensor:
        clock.step_begins()
        return weighted_loss(batch)

    model, (tokens, labels) = StockClassifier(network), work.rows()
    if rank := MODELS[work.model].lora_rank:
        model.freeze(Tune("lora", rank))
    # Trainer's defaults. This stands in for `Recipe`, which needs pydantic.
    recipe: Any = SimpleNamespace(optimizer="adamw", lr=5e-5, weight_decay=0.0, schedule="linear", warmup=0.0)
    vars(recipe).update(clip_norm=1.0, batch_size=BATCH, precision=work.precision, steps=lambda rows: rows // BATCH)
    task = TrainingTask(
        tokens=tokens, labels=labels, objective=AsGiven.uniform(len(labels)), recipe=recipe, seed=0, loss=loss
    )
    for _ in train(model, task, ProcessGroup(torch.device(DEVICE))):
        pass


def train_peer(network: Any, work: Work, order: np.ndarray, clock: Clock) -> None:
    from transformers import TrainerCallback

    from benchmarks.trainer_peer import fast_trainer, with_lora

    class Timing(TrainerCallback):
        def on_step_begin(self, *_: Any, **__: Any) -> None:
            clock.step_begins()

    if rank := MODELS[work.model].lora_rank:
        network = with_lora(network, rank, uses_bf16(work.precision))
    tokens, labels = work.rows()
    ids = np.split(tokens.ids, np.cumsum(tokens.lengths))
    rows = [{"input_ids": ids[i], "labels": labels[i]} for i in order]
    for row in rows if len(tokens.types) else ():
        row["token_type_ids"] = np.zeros_like(row["input_ids"])
    with tempfile.TemporaryDirectory() as folder:
        trainer = fast_trainer(
            network, rows, folder, DEVICE, work.precision, num_train_epochs=1, train_sampling_strategy="sequential"
        )
        trainer.add_callback(Timing())
        trainer.train()


def uses_bf16(precision: str) -> bool:
    return ProcessGroup(torch.device(DEVICE)).uses_bf16(precision)


def timed(setup: str, work: Work, threads: int, barrier: Any) -> tuple[float, float]:
    torch.set_num_threads(threads)
    network = AutoModelForSequenceClassification.from_config(MODELS[work.model].config)
    clock = Clock(work.warm_up, barrier)
    (train_ours if setup == OURS else train_peer)(network, work, work.order(setup), clock)
    return clock.started, now()


def rows_per_second(setup: str, work: Work, processes: int, threads: int) -> float:
    """Of so many trainings at once, together. Each has a fresh process, so that no set-up warms another."""
    context: Any = multiprocessing.get_context("forkserver" if (DEVICE, sys.platform) == ("cpu", "linux") else "spawn")
    context.set_forkserver_preload(["transformers.trainer", "peft"])  # saves each process their import
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        barrier = manager.Barrier(processes)
        running = [pool.submit(timed, setup, work, threads, barrier) for _ in range(processes)]
        starts, ends = zip(*(each.result() for each in running), strict=True)
    return float(processes * work.steps * BATCH / (max(ends) - min(starts)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--steps", type=int, help=f"timed steps (default: {GPU_STEPS} on a GPU, by model on a CPU)")
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto", help="of both sides")
    parser.add_argument(
        "--at-once", type=int, help="trainings on a CPU (default: one a core; BERT-base needs 6 GB each)"
    )
    parser.add_argument(
        "--every-setup", action="store_true", help="also Trainer without grouping, and one training on all cores"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"there is no model {min(unknown)!r}. Choose from {', '.join(MODELS)}.")
    if min(each for each in (arguments.steps, arguments.at_once, 1) if each is not None) < 1:
        parser.error("--steps and --at-once must be 1 or more.")

    os.environ.setdefault("GLIBC_TUNABLES", ":".join(f"glibc.malloc.{name}={value}" for name, value in HEAP.items()))
    # A sweep runs one training on each core, and `Trainer` is given the same chance.
    cores = os.cpu_count() or 1
    at_once = min(arguments.at_once or cores, cores) if DEVICE == "cpu" else 1
    layouts = sorted({at_once, 1} if arguments.every_setup else {at_once})
    peers = [PLAIN, GROUPED] if arguments.every_setup else [GROUPED]
    machine = torch.cuda.get_device_name() if DEVICE == "cuda" else f"{cores} CPU cores"
    precision = "bf16" if uses_bf16(arguments.precision) else "fp32"
    print(f"Rows a second on {machine}, in {precision}, with torch {torch.__version__}\n")
    print(_line("Model", "Steps", "Processes × threads", *peers, "Ours", "Ratio"))
    print(_line("---", *["---:"] * (len(peers) + 4)), flush=True)
    for name in arguments.models or MODELS:
        steps = arguments.steps or (MODELS[name].cpu_steps if DEVICE == "cpu" else GPU_STEPS)
        work = Work(name, -(-steps // 5), steps, arguments.precision)
        for processes in layouts:
            threads = cores // processes
            rates = [rows_per_second(setup, work, processes, threads) for setup in (*peers, OURS)]
            figures = [*(f"{rate:,.1f}" for rate in rates), f"{rates[-1] / max(rates[:-1]):.2f}"]
            print(_line(MODELS[name].title, steps, f"{processes} × {threads}", *figures), flush=True)


def _line(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    main()
