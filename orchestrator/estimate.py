"""Rough costs of a plan: time, disk and memory."""

import time
from dataclasses import dataclass

import numpy as np

from orchestrator.plan import Plan, Step
from orchestrator.resources import Allocation
from trainers.recipe import Recipe

INFERENCE_COST = 0.15  # of a row, where training on it costs 1
ASSUMED_ERROR_SHARE = 0.25  # until the identification model has run
PROCESS_BYTES = 0.8e9
ACTIVATION_BYTES = 100  # for each token, layer and unit of width
TIMING_SECONDS = 1.5
START_SECONDS = 40  # Ray, and two waves of workers importing torch
DDP_START_SECONDS = 25  # for each training


def work(plan: Plan, step: Step) -> float:
    """The rows that a step trains on, with inference counted in at its lower cost."""
    rows = {name: len(split.rows) for name, split in plan.corpus.splits.items()}
    point, detect = step.trial.point, plan.lineages[step.trial].detect
    if step.name == "infer" and step.stage:
        return float(INFERENCE_COST * rows[step.stage.spec["split"]])
    if step.name not in ("identify", "final"):
        return 0.0

    recipe, epoch_rows = point.train, float(rows.pop("train"))
    if step.model:
        recipe = Recipe(**step.model.train.spec["recipe"])
        epoch_rows = step.model.objective.epoch_rows if step.model.objective else epoch_rows
    elif detect:
        guess = epoch_rows * point.method.epoch_growth(ASSUMED_ERROR_SHARE)
        epoch_rows = plan.store.info(detect)["epoch_rows"] if step.stage else guess
    trained = recipe.epochs * epoch_rows * (1 if step.model else point.method.row_cost())
    return float(trained + INFERENCE_COST * np.ceil(recipe.epochs) * sum(rows.values()))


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


@dataclass(frozen=True)
class Estimate:
    seconds: float
    disk_bytes: float


def estimate(plan: Plan, steps: list[Step], allocation: Allocation) -> Estimate:
    rows = len(plan.corpus.splits["train"].rows)
    trainings = sum(step.name in ("identify", "final") for step in steps)
    sizes = {
        "identify": 4 * _parameters(plan),
        "final": 4 * _parameters(plan),
        "infer": 4 * rows * plan.loaded[0].network.config.hidden_size,
        "detect": 34 * rows,
    }
    seconds = sum(work(plan, step) for step in steps) / (_rows_per_second(plan, allocation) * allocation.workers)
    if allocation.workers > 1:
        seconds += DDP_START_SECONDS * trainings
    at_once = max(1, min(allocation.concurrent, trainings))
    return Estimate(START_SECONDS + seconds / at_once, sum(sizes.get(step.name, 0) for step in steps))


def _rows_per_second(plan: Plan, allocation: Allocation) -> float:
    """Times a few real steps of one worker, on this machine."""
    import torch

    from trainers.data.tokens import tokenize
    from trainers.loop import REPORTS, train
    from trainers.model import build_classifier
    from trainers.objective import Objective
    from trainers.world import World

    model, tokenizer = build_classifier(plan.graph.pretrained, len(plan.corpus.classes), 0), plan.loaded[1]
    split = plan.corpus.splits["train"]
    # With REPORTS steps, the loop reports after each. The rate is low so that no timing run diverges.
    recipe = plan.sweep.points[0].train.model_copy(update={"epochs": 1, "lr": 1e-6})
    size = min(recipe.batch_size, len(split.rows))
    recipe = recipe.model_copy(update={"batch_size": size})
    sample = np.random.default_rng(0).integers(len(split.rows), size=REPORTS * size)
    texts = [[column[row] for row in sample] for column in split.texts]
    tokens = tokenize(tokenizer, texts, plan.sweep.settings.model.max_length)

    torch.set_num_threads(allocation.cpus)
    world = World(
        torch.device("cuda" if allocation.gpus else "cpu"), parts=plan.sweep.settings.resources.accumulation_steps
    )
    uniform = Objective.uniform(len(sample))
    ends: list[float] = []  # the first step, which warms up, is not counted
    for _ in train(model, tokens, split.gold.labels[sample], uniform, recipe, 0, world):
        ends.append(time.perf_counter())
        if ends[-1] - ends[0] > TIMING_SECONDS:
            break
    return size / float(np.median(np.diff(ends)))
