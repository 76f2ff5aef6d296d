"""What selection loses on small validation groups, under each `select.rule`, from the logits of finished sweeps.

Each draw takes a sample of the validation rows, and each rule chooses a candidate on it. The rule's regret is the
worst-group accuracy by which its choice falls short of the best candidate's on other rows.
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orchestrator import load_sweep
from orchestrator.config.grid import Trial
from orchestrator.planning.plan import Plan, plan_sweep
from orchestrator.stages.train import Predicts
from orchestrator.stats.shrinkage import shrunk_rates

SIZES = (20, 50, 100)  # rows a group
NATURAL = 50  # rows a group on average, in a sample that keeps the groups' proportions
RESAMPLES = 200
Z_BOUND = 1.645  # of a one-sided 95% bound, the other usual remedy for small groups


class Rows(NamedTuple):
    """One split, as the candidates answered it."""

    right: np.ndarray  # (candidates, seeds, rows): 1 or 0
    members: np.ndarray  # (rows, groups): 1 or 0

    def rates(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The accuracies and sizes of the groups that are present, where each row counts `weights` times."""
        taken = np.flatnonzero(weights)
        members = self.members[taken] * weights[taken, None].astype(np.float32)
        sizes = members.sum(axis=0, dtype=np.float64)
        return (self.right[..., taken] @ members)[..., sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]

    def figures(self, weights: np.ndarray) -> np.ndarray:
        """Worst-group and average accuracy in points, as means over the seeds: (2, candidates)."""
        average = self.right @ weights.astype(np.float32) / weights.sum()
        return np.asarray(100 * np.stack([self.rates(weights)[0].min(axis=-1), average]).mean(axis=-1))


def stored_rows(plan: Plan, split: str) -> Rows:
    """Every point is two candidates: its model halfway through its epochs, and at the end."""
    truth, candidates = plan.corpus.splits[split].truth, []
    for point in plan.sweep.points:
        models = [plan.graph.lineage(Trial(point, seed)).all(Predicts)[0] for seed in plan.sweep.settings.seeds]
        if not all(model.is_stored(plan.store) for model in models):
            raise SystemExit(f"Run the sweep {plan.sweep.name} first.")
        answers = np.array([plan.store.read_array(model.id, f"logits-{split}").argmax(axis=2) for model in models])
        epochs = answers.shape[1]
        candidates += [answers[:, epoch - 1] == truth.labels for epoch in sorted({max(epochs // 2, 1), epochs})]
    members = np.stack([truth.members(group) for group in range(len(truth.group_names))], axis=1)
    return Rows(np.array(candidates, np.float32), members.astype(np.float32))


def sample(members: np.ndarray, size: int | None, rng: np.random.Generator) -> np.ndarray:
    """A mask of `size` rows of each group, but at most half of it; for None, of rows in their natural proportions."""
    taken, sizes = np.zeros(len(members), bool), members.sum(axis=0).astype(int)
    if size is None:
        taken[rng.choice(len(taken), min(NATURAL * len(sizes), len(taken) // 2), replace=False)] = True
        return taken
    for group in np.argsort(sizes):  # where groups overlap, a larger one has some of its rows by its turn
        inside = members[:, group] > 0
        lacking = min(size, sizes[group] // 2) - taken[inside].sum()
        taken[rng.choice(np.flatnonzero(inside & ~taken), max(lacking, 0), replace=False)] = True
    return taken


def choices(validation: Rows, taken: np.ndarray) -> list[int]:
    """The candidates that the raw and the shrunk rule choose, as `choose_point` would, and that a lower bound does."""
    rates, sizes = validation.rates(taken)
    spread = Z_BOUND**2 / sizes
    wilson = (rates + spread / 2 - np.sqrt(spread * rates * (1 - rates) + spread**2 / 4)) / (1 + spread)
    estimates = (rates, shrunk_rates(rates, sizes), wilson)
    return [int(each.min(axis=-1).mean(axis=-1).round(12).argmax()) for each in estimates]


def table_lines(validation: Rows, test: Rows | None, draws: int) -> Iterator[str]:
    """Without `test`, a choice is scored on the validation rows that its sample left."""
    rng, typical = np.random.default_rng(0), np.median(validation.members.sum(axis=0))
    if test is not None:
        rows = len(test.members)
        whole = test.figures(np.ones(rows))
        weights = (np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES))
        resampled = np.array([test.figures(each) for each in weights])

    for size in [*(size for size in SIZES if 1.5 * size <= typical), None]:
        samples = [sample(validation.members, size, rng) for _ in range(draws)]
        raw, shrunk, bound = np.array([choices(validation, taken) for taken in samples]).T
        figures = np.array([validation.figures(~taken) if test is None else whole for taken in samples])
        best, each = figures[:, 0].max(axis=1), np.arange(draws)
        regrets = [(best - figures[each, 0, chosen]).mean() for chosen in (raw, bound, shrunk)]
        gains = figures[each, :, shrunk] - figures[each, :, raw]  # (draws, 2)
        variance = gains.var(axis=0, ddof=1) / draws
        if test is not None:  # which is a sample too, and the same one in every draw
            variance += (resampled[..., shrunk] - resampled[..., raw]).mean(axis=-1).var(axis=0, ddof=1)
        changes = [f"{gain:+.2f} ± {error:.2f}" for gain, error in zip(gains.mean(axis=0), variance**0.5, strict=True)]
        yield " | ".join([str(size or "natural"), *(f"{regret:.2f}" for regret in regrets), *changes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+", help="sweep files that have run, such as those in regret_sweeps/")
    parser.add_argument("--out", default="runs", help="the ROOT that has them")
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--test", action="store_true", help="score on the test split, not the other validation rows")
    arguments = parser.parse_args()
    print("| Data | Rows a group | Regret: raw | lower bound | shrunk | Gain in worst group | Gain on average |")
    for file in arguments.sweeps:
        plan = plan_sweep(load_sweep(file), arguments.out)
        validation, test = stored_rows(plan, "validation"), stored_rows(plan, "test") if arguments.test else None
        name = f"{plan.sweep.name}, {validation.members.shape[1]} groups, {len(validation.right)} candidates"
        for line in table_lines(validation, test, arguments.draws):
            print(f"| {name} | {line} |", flush=True)


if __name__ == "__main__":
    main()
