"""Rough costs of a plan: time, disk and memory."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from orchestrator.config.grid import GridPoint
from orchestrator.planning.plan import ModelSize, Plan, Step
from orchestrator.planning.resources import Allocation
from orchestrator.stages.base import Cost, Resource, stage_types
from trainers.data.states import vector_counts
from trainers.data.tokens import Tokens, tokenize
from trainers.models.pretrained import Pretrained

PROCESS_BYTES = 0.8e9
ACTIVATION_BYTES = 100  # for each token, layer and unit of width
PROBABILITY_BYTES = 9.5  # in Parquet, which cannot compress them
TIMING_SECONDS = 1.5
ENCODED_BATCHES = 4  # that a timing runs through frozen layers, and then trains on again and again
LENGTH_SAMPLE = 4000  # rows
START_SECONDS = 25  # Ray, and its workers importing torch
DDP_START_SECONDS = 25  # for each training


def _points(plan: Plan, model: Pretrained) -> list[GridPoint]:
    return [point for point in plan.sweep.points if point.model in (None, model.settings)]


def footprint(plan: Plan) -> float:
    """Bytes that the largest training needs on a CPU: weights, gradients, Adam's moments and activations."""
    return max(_footprint(plan, *each) for each in zip(plan.models, plan.model_sizes, strict=True))


def _footprint(plan: Plan, model: Pretrained, size: ModelSize) -> float:
    points, tune = _points(plan, model), model.tune
    tokens: float = max(point.train.batch_size for point in points) * model.settings.max_length
    tokens /= plan.sweep.settings.resources.accumulation_steps
    units = size.width * (tune.size if tune.stores_states else size.layers)
    passes = max(point.method.row_cost() for point in points)
    weights = 4 * size.parameters + 12 * size.trained
    return float(PROCESS_BYTES + passes * (weights + ACTIVATION_BYTES * tokens * units))


def prediction_bytes(plan: Plan) -> float:
    """The size of the files of predictions, which hold a probability for each class."""
    settings, corpus = plan.sweep.settings, plan.corpus
    trials = plan.sweep.trial_count if settings.predictions == "all" else len(plan.sweep.spaces) * len(settings.seeds)
    rows = sum(len(part.corpus.splits[name].rows) for part in plan.parts for name in corpus.scored)
    return PROBABILITY_BYTES * trials * rows * (len(corpus.classes) + 1)


@dataclass(frozen=True)
class Estimate:
    seconds: float
    disk_bytes: float
    state_bytes: float = 0.0  # the part of that which is the outputs of frozen layers


class _Speeds(NamedTuple):
    """Rows a second, of one worker."""

    trained: float
    encoded: float


def estimate(plan: Plan, steps: list[Step], allocation: Allocation) -> Estimate:
    trainings = sum(stage_types()[step.name].resource is Resource.TRAINER for step in steps)
    parts = [
        _of_model(plan, model, size, costs, allocation)
        for model, size in zip(plan.models, plan.model_sizes, strict=True)
        if (costs := [step.cost for step in steps if _planned_with(plan, step) is model])
    ]
    seconds = sum(part.seconds for part in parts)
    if allocation.workers > 1:
        seconds += DDP_START_SECONDS * trainings
    at_once = max(1, min(allocation.concurrent, trainings))
    disk, states = sum(part.disk_bytes for part in parts), sum(part.state_bytes for part in parts)
    return Estimate(START_SECONDS + seconds / at_once, disk, states)


def _planned_with(plan: Plan, step: Step) -> Pretrained:
    """An untouched model is timed as the first of the sweep's that has its files."""
    alike = [model for model in plan.models if model.fingerprint == step.model.fingerprint]
    return next((model for model in alike if model is step.model), alike[0])


def _of_model(plan: Plan, model: Pretrained, size: ModelSize, costs: list[Cost], allocation: Allocation) -> Estimate:
    """One model's stages, one after the other."""
    total, speeds = Cost(*map(sum, zip(*costs, strict=True))), _speeds(plan, model, allocation)
    floats = total.weights * size.trained + total.embeddings * size.width
    seconds = (total.rows / speeds.trained + total.encoded / speeds.encoded) / allocation.workers
    states = 0.0
    if total.encoded:
        vectors = vector_counts(_sample(plan, model, LENGTH_SAMPLE)[0].lengths, model.tune.mode == "top").mean()
        states = 4 * total.encoded * float(vectors) * size.width
    return Estimate(seconds, total.disk_bytes + 4 * floats + states, states)


def _sample(plan: Plan, model: Pretrained, count: int) -> tuple[Tokens, np.ndarray]:
    """The tokens and labels of training rows, drawn with replacement."""
    from trainers.models.building import load_tokenizer

    split = plan.corpus.splits["train"]
    rows = np.random.default_rng(0).integers(len(split.rows), size=count)
    texts = [[column[row] for row in rows] for column in split.texts]
    return tokenize(load_tokenizer(model), texts, model.settings.max_length), split.truth.labels[rows]


def _speeds(plan: Plan, pretrained: Pretrained, allocation: Allocation) -> _Speeds:
    """Times a few real steps of one worker, on this machine."""
    import torch

    from trainers.models.building import build_classifier
    from trainers.training.distributed import ProcessGroup
    from trainers.training.encoding import encoded_in
    from trainers.training.loop import REPORTS, TrainingTask, train
    from trainers.training.objective import Objective

    model = build_classifier(pretrained, len(plan.corpus.classes), 0, pretrained.head.rows)
    recipe = _points(plan, pretrained)[0].train
    size = min(recipe.batch_size, len(plan.corpus.splits["train"].rows))
    batches = ENCODED_BATCHES if model.tune.stores_states else REPORTS
    # With REPORTS steps, the loop reports after each. The rate is low so that no timing run diverges.
    recipe = recipe.model_copy(update={"epochs": REPORTS / batches, "lr": 1e-6, "batch_size": size})
    tokens, labels = _sample(plan, pretrained, batches * size)

    torch.set_num_threads(allocation.cpus)
    process_group = ProcessGroup(
        torch.device("cuda" if allocation.gpus else "cpu"), parts=plan.sweep.settings.resources.accumulation_steps
    )
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        if model.tune.stores_states:
            tokens = encoded_in(Path(folder), model, tokens, process_group.device)
        uniform = Objective.uniform(len(tokens))
        encoded = len(tokens) / (time.perf_counter() - started)
        task = TrainingTask(tokens=tokens, labels=labels, objective=uniform, recipe=recipe, seed=0)
        ends: list[float] = []  # the first step, which warms up, is not counted
        for _ in train(model, task, process_group):
            ends.append(time.perf_counter())
            if ends[-1] - ends[0] > TIMING_SECONDS:
                break
    return _Speeds(size / float(np.median(np.diff(ends))), encoded)
