"""The one training loop."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import torch

from trainers.data.tokens import Tokens
from trainers.errors import TrainingError
from trainers.training.batch import Batch, Loss, Training, weighted_loss
from trainers.training.distributed import ProcessGroup
from trainers.training.forward import Forward
from trainers.training.objective import Objective
from trainers.training.optimizer import Optimizer

if TYPE_CHECKING:  # benchmarks/training.py runs this module without pydantic
    from trainers.models.classifiers import Classifier
    from trainers.training.recipe import Recipe

REPORTS = 50  # points on the loss curve...
LONGEST_REPORT_GAP = 200  # ...or more, where they would be more steps apart than this


@dataclass(frozen=True, kw_only=True)
class TrainingTask:
    """What a model is trained on, and how. It is the same on every worker."""

    tokens: Tokens
    labels: np.ndarray  # (rows,): class ids
    objective: Objective
    recipe: "Recipe"
    seed: int  # of the row order, the dropout and the loss's own draws
    loss: Loss = weighted_loss
    twin: bool = False  # a copy of the model trains beside it, for the loss to use


@dataclass(frozen=True)
class Report:
    """One point on a training's loss curve."""

    step: int
    steps: int
    loss: float  # the mean since the last report
    lr: float
    epoch_ended: bool  # also true at the last step, which may cut an epoch short


class Checkpointer(Protocol):
    """Saves a training's state, and restores it after a crash. Every worker makes the same calls."""

    def restore(self) -> dict[str, Any] | None: ...
    def due(self, step: int) -> bool: ...
    def save(self, state: dict[str, Any]) -> None: ...


def train(
    model: "Classifier",
    task: TrainingTask,
    process_group: ProcessGroup,
    checkpointer: Checkpointer | None = None,
    twin: "Classifier | None" = None,
) -> Iterator[Report]:
    """Trains `model` in place. All workers get the same reports, and may evaluate the model at any.

    A task's twin is a copy of the model, unless the caller gives its own, to have it afterwards.
    """
    objective, recipe, seed = task.objective, task.recipe, task.seed
    networks = [model, *([(twin or copy.deepcopy(model)).train()] if task.twin else [])]
    networks = [each.to(process_group.device) for each in networks]
    forward = Forward(networks, task.tokens, process_group, process_group.uses_bf16(recipe.precision))
    training = Training(objective, task.tokens, task.labels, forward, process_group.device)
    optimizer = Optimizer(networks, recipe, task.tokens, [table for each in networks for table in each.word_tables()])
    steps = recipe.steps(objective.epoch_rows)
    gap = min(math.ceil(steps / REPORTS), LONGEST_REPORT_GAP)
    torch.manual_seed(int(np.random.SeedSequence([seed, process_group.rank]).generate_state(1)[0]))  # for dropout

    # The loss stays on the device between reports: reading it would make every step wait for a GPU.
    loss_sum, reported, done = torch.zeros((), device=process_group.device), 0, 0
    if checkpointer and (saved := checkpointer.restore()):
        # The step alone fixes the rate, the sampler's position and the method's random draws.
        loss_sum, reported, done = saved["loss_sum"], saved["reported"], saved["step"]
        for place, network in enumerate(networks):
            names = (name for name in saved["weights"] if name.startswith(f"{place}."))
            network.load_trained({name.partition(".")[2]: saved["weights"][name] for name in names})
        optimizer.load_state_dict(saved["optimizer"])
        training.state.update(saved["method"])
        process_group.restore_random_states(saved["random"])
    saved = None  # frees a copy of the weights
    model.train()
    for step, (rows, last_rows) in enumerate(islice(_batches(objective, recipe, seed), done, steps), start=done + 1):
        lr = learning_rate(recipe, step, steps)
        value = task.loss(Batch(rows, np.random.default_rng([seed, step, 1]), training))
        (value * process_group.size).backward()  # DDP averages the workers' gradients, and we want their sum
        optimizer.step(lr)
        loss_sum += value.detach()

        epoch_ended = last_rows or step == steps
        if epoch_ended or step % gap == 0:
            mean_loss = loss_sum.item() / (step - reported)
            if not math.isfinite(mean_loss):
                raise TrainingError(f"the loss became NaN by step {step} of {steps}. Lower lr ({recipe.lr:g}).")
            yield Report(step, steps, mean_loss, lr, epoch_ended)
            if not model.training:
                model.train()
            loss_sum, reported = torch.zeros_like(loss_sum), step
        if checkpointer and step < steps and checkpointer.due(step):
            states = enumerate(network.trained_state() for network in networks)
            weights = {f"{place}.{name}": weight for place, state in states for name, weight in state.items()}
            learnt = {"weights": weights, "optimizer": optimizer.state_dict()}
            so_far = {"step": step, "loss_sum": loss_sum, "reported": reported, "random": process_group.random_states()}
            checkpointer.save({**learnt, **so_far, "method": training.state})


def learning_rate(recipe: "Recipe", step: int, steps: int) -> float:
    """The rate at a step, counted from 1. It rises through the warm-up, and then follows the schedule."""
    rising = int(recipe.warmup * steps)
    if step <= rising:
        return recipe.lr * step / (rising + 1)
    return recipe.lr * (1 - (step - 1 - rising) / (steps - rising) if recipe.schedule == "linear" else 1)


def _batches(objective: Objective, recipe: "Recipe", seed: int) -> Iterator[tuple[np.ndarray, bool]]:
    """Global batches without end, the same on every worker, each with whether it closes an epoch."""
    for epoch in count():
        rows = objective.draw(np.random.default_rng([seed, epoch]))
        for start in range(0, len(rows), recipe.batch_size):
            yield rows[start : start + recipe.batch_size], start + recipe.batch_size >= len(rows)
