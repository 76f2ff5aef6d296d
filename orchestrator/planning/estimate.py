"""Rough costs of a plan: time, disk and memory."""

import time
from dataclasses import dataclass

import numpy as np

from orchestrator.planning.plan import Plan, Step
from orchestrator.planning.resources import Allocation
from orchestrator.stages.base import Cost, Resource, stage_types

PROCESS_BYTES = 0.8e9
ACTIVATION_BYTES = 100  # for each token, layer and unit of width
PROBABILITY_BYTES = 9.5  # in Parquet, which cannot compress them
TIMING_SECONDS = 1.5
START_SECONDS = 25  # Ray, and its workers importing torch
DDP_START_SECONDS = 25  # for each training


def _parameters(plan: Plan) -> int:
    return sum(parameter.numel() for parameter in plan.loaded[0].parameters())


def footprint(plan: Plan) -> float:
    """Bytes that one training on a CPU needs: weights, gradients, Adam's moments and activations."""
    config = plan.loaded[0].network.config
    tokens: float = max(point.train.batch_size for point in plan.sweep.points) * plan.sweep.settings.model.max_length
    tokens /= plan.sweep.settings.resources.accumulation_steps
    units = config.hidden_size * getattr(config, "num_hidden_layers", 12)
    passes = max(point.method.row_cost() for point in plan.sweep.points)
    return float(PROCESS_BYTES + passes * (16 * _parameters(plan) + ACTIVATION_BYTES * tokens * units))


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


def estimate(plan: Plan, steps: list[Step], allocation: Allocation) -> Estimate:
    trainings = sum(stage_types()[step.name].resource is Resource.TRAINER for step in steps)
    total = Cost(*map(sum, zip(*(step.cost for step in steps), strict=True)))
    floats = total.weights * _parameters(plan) + total.embeddings * plan.loaded[0].network.config.hidden_size
    seconds = total.rows / (_rows_per_second(plan, allocation) * allocation.workers)
    if allocation.workers > 1:
        seconds += DDP_START_SECONDS * trainings
    at_once = max(1, min(allocation.concurrent, trainings))
    return Estimate(START_SECONDS + seconds / at_once, total.disk_bytes + 4 * floats)


def _rows_per_second(plan: Plan, allocation: Allocation) -> float:
    """Times a few real steps of one worker, on this machine."""
    import torch

    from trainers.data.tokens import tokenize
    from trainers.models.classifiers import build_classifier
    from trainers.training.distributed import ProcessGroup
    from trainers.training.loop import REPORTS, TrainingTask, train
    from trainers.training.objective import Objective

    model = build_classifier(plan.pretrained, len(plan.corpus.classes), 0, plan.pretrained.head.rows)
    tokenizer, split = plan.loaded[1], plan.corpus.splits["train"]
    # With REPORTS steps, the loop reports after each. The rate is low so that no timing run diverges.
    recipe = plan.sweep.points[0].train.model_copy(update={"epochs": 1, "lr": 1e-6})
    size = min(recipe.batch_size, len(split.rows))
    recipe = recipe.model_copy(update={"batch_size": size})
    sample = np.random.default_rng(0).integers(len(split.rows), size=REPORTS * size)
    texts = [[column[row] for row in sample] for column in split.texts]
    tokens = tokenize(tokenizer, texts, plan.sweep.settings.model.max_length)

    torch.set_num_threads(allocation.cpus)
    process_group = ProcessGroup(
        torch.device("cuda" if allocation.gpus else "cpu"), parts=plan.sweep.settings.resources.accumulation_steps
    )
    uniform = Objective.uniform(len(sample))
    task = TrainingTask(tokens=tokens, labels=split.truth.labels[sample], objective=uniform, recipe=recipe, seed=0)
    ends: list[float] = []  # the first step, which warms up, is not counted
    for _ in train(model, task, process_group):
        ends.append(time.perf_counter())
        if ends[-1] - ends[0] > TIMING_SECONDS:
            break
    return size / float(np.median(np.diff(ends)))
