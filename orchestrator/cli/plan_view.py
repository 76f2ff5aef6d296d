"""What `plan` prints about the grid and its cost."""

import shutil

from rich.console import Console

from orchestrator.config.sweep import Sweep
from orchestrator.planning.estimate import estimate, prediction_bytes
from orchestrator.planning.plan import Plan, Step
from orchestrator.planning.resources import Allocation
from orchestrator.stages.base import stage_types
from orchestrator.store.root import first_existing
from orchestrator.wording import counted, duration, group_labels_cell, new_table, printable, size

MANY_PREDICTIONS = 1e8  # bytes


def show_grid(console: Console, sweep: Sweep) -> None:
    """The part that needs neither the data nor the model."""
    seeds, folds = len(sweep.settings.seeds), sweep.settings.data.folds or 1
    repeats = seeds * folds * len(sweep.settings.data.label_noise)  # of each point
    headline = f"{sweep.name}: {counted(sweep.trial_count * folds, 'trial')}" + f" in {folds} folds" * (folds > 1)
    searched = sweep.settings.search.algorithm != "grid"
    # Other first models, and those that a search chooses, are counted with the stages.
    hooks = ("first_models", "stage_names")
    finds = sweep.settings.select.groups or any("found_groups" in given for given in sweep.protocol().values())
    if not (searched or finds) and not any(point.method.overrides(hook) for point in sweep.points for hook in hooks):
        recipes = {(point.identify, repr(point.model)) for point in sweep.points if point.identify}
        headline += f", {counted(repeats * len(recipes), 'identification training')}"
    console.print(f"{headline}\n", style="bold")
    table = new_table(["Method", "Group labels"], ["Points" if searched else "Grid points", "Seeds", "Trials"])
    for label, given in sweep.protocol().items():
        name, points = f"{label} (baseline)" if label == sweep.baseline else label, given["grid_points"]
        table.add_row(name, group_labels_cell(given), f"{points:,}", f"{seeds:,}", f"{points * repeats:,}")
    console.print(table, "")


def show_stages(console: Console, plan: Plan) -> None:
    stages = new_table(["Stage"], ["New", "Stored"])
    open_ended = {step.name for step in plan.steps() if step.stage is None}
    for name, counts in plan.stages.items():
        bound = "up to " if name in open_ended else ""
        if any(counts.values()):
            stages.add_row(stage_types()[name].title, f"{bound}{counts['new']:,}", f"{counts['stored']:,}")
    console.print(stages, "")
    if damaged := plan.damaged():
        others = f" The same holds for {counted(len(damaged) - 1, 'other file')}." if damaged[1:] else ""
        console.print(f"{printable(damaged[0])} is damaged, and a run computes it again.{others}", soft_wrap=True)
    if open_ended:
        console.print("Trials that come to the same recipe and row weights share one training.", soft_wrap=True)
    search = plan.search()
    if plan.sweep.settings.search.algorithm != "grid" and (later := search.expected()):
        console.print(
            f"Optuna has yet to choose {counted(len(later), 'trial')}. They are counted here at random points.",
            soft_wrap=True,
        )
    if plan.sweep.settings.search.prune:
        running = len(search.asked) + len(search.expected())
        console.print(f"With pruning, {running:,} of the {plan.trials:,} trials run.", soft_wrap=True)


def show_estimate(console: Console, plan: Plan, steps: list[Step], allocation: Allocation) -> None:
    cost, predictions = estimate(plan, steps, allocation), prediction_bytes(plan)
    disk_bytes = cost.disk_bytes + predictions
    each = counted(allocation.cpus, "CPU") + (f" and {allocation.gpus:g} GPU" if allocation.gpus else "")
    console.print(
        f"Roughly {duration(cost.seconds)} on this machine ({counted(allocation.concurrent, 'training')} at a time, "
        f"each on {counted(allocation.workers, 'worker')} with {each}), and {disk_bytes / 1e9:,.1f} GB of disk.",
        soft_wrap=True,
    )
    if cost.state_bytes:
        states = size(cost.state_bytes)
        console.print(f"Of that, {states} is the outputs of frozen layers, which `clean` removes.", soft_wrap=True)
    if predictions >= MANY_PREDICTIONS:
        every = plan.sweep.settings.predictions == "all"
        advice = " `predictions: selected` writes only those of each method's selected point." if every else ""
        console.print(f"Of that, {size(predictions)} is predictions, which `clean` keeps.{advice}", soft_wrap=True)
    folder = plan.root.local
    free = shutil.disk_usage(first_existing(folder)).free
    if disk_bytes > free and not plan.root.remote:
        console.print(f"Warning: {folder} has only {size(free)} free.", style="yellow", soft_wrap=True)
