"""How often each test of a cross-validation finds a difference, on synthetic data: `python -m benchmarks.folds`.

Two methods fit a ridge classifier, each on its own half of the features. The halves are alike, so the methods are
equally good and every finding is a false alarm, unless `gain` strengthens the first half. A seed drops a random fifth
of the training rows.
"""

import argparse
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import stats

from orchestrator.stats import resampled
from orchestrator.stats.significance import paired_bootstrap, paired_t_test
from trainers.metrics.truth import GroundTruth

FEATURES = 10  # of each method
LEVEL = 0.05
RESAMPLES = 400
TESTS = ("t-test over seeds", "t-test over folds", "one split", "corrected")


class Scenario(NamedTuple):
    rows: int = 600
    folds: int = 5
    seeds: int = 3
    rare: int = 50  # rows of each of the two small groups
    signal: float = 0.25  # how far each feature moves with the label
    unstable: float = 0.0  # the spread of a random shift in each model's bias
    apart: bool = False  # whether the small groups have features of their own, as another language has words
    gain: float = 0.0  # the share by which the first method's features move further


FALSE_ALARMS = [
    Scenario(),
    Scenario(seeds=1),
    Scenario(folds=2),
    Scenario(folds=10),
    Scenario(rows=200, rare=15),
    Scenario(rare=3),
    Scenario(signal=0.05),
    Scenario(signal=0.0),
    Scenario(apart=True, seeds=1),
    Scenario(unstable=0.7, seeds=1),
]
POWER = [Scenario(folds=folds, gain=gain) for gain in (0.5, 1.0, 2.0) for folds in (5, 10)]


def simulate(scenario: Scenario, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, GroundTruth]:
    """One data set: the right answers, as (methods, seeds, rows), each row's fold, and the truth."""
    rows, folds, seeds, rare, signal, unstable, apart, gain = scenario
    groups = np.repeat(np.arange(4), [rare, rare, rows // 2 - rare, rows // 2 - rare])
    labels, tested_in = groups % 2, np.arange(rows) % folds  # so each group is spread evenly over the folds
    signs = 2.0 * labels - 1
    small = (groups < 2)[:, None]
    shift = signal * signs[:, None] * np.where(small, 0.5, 1.0)  # the small groups are harder
    kept = (rng.random((folds, seeds, rows)) < 0.8) & (tested_in != np.arange(folds)[:, None, None])
    right = np.empty((2, seeds, rows), bool)
    for method, strength in enumerate((1 + gain, 1)):
        x = rng.normal(size=(rows, FEATURES)) + strength * shift
        x = np.column_stack([*([x * small, x * ~small] if apart else [x]), np.ones(rows)])
        trained_on = kept[:, :, None, :] * x.T  # (folds, seeds, features, rows)
        weights = np.linalg.solve(trained_on @ x + np.eye(x.shape[1]), trained_on @ signs[:, None])[..., 0]
        weights[..., -1] += unstable * rng.normal(size=(folds, seeds))
        right[method] = np.einsum("rsf,rf->sr", weights[tested_in], x) * signs > 0
    return right, tested_in, GroundTruth(labels, groups, list("abcd"), np.bincount(groups))


def findings(scenario: Scenario, repeats: int, seed: int = 0) -> dict[tuple[str, str], float]:
    """By metric and test, the share of data sets on which it finds a difference. Under "difference", the mean one."""
    rng, found = np.random.default_rng(seed), defaultdict(list)
    for _ in range(repeats):
        right, tested_in, truth = simulate(scenario, rng)
        pooled = paired_bootstrap(right[0], right[1], truth, RESAMPLES)
        alone = tested_in == 0  # a sweep without folds has only these test rows, and its bootstrap
        single = paired_bootstrap(right[0][:, alone], right[1][:, alone], truth.only(alone), RESAMPLES)
        for metric, strata in (("accuracy", 0 * truth.groups), ("worst_group_accuracy", truth.groups)):
            ours, theirs = (getattr(resampled, metric)(each, tested_in, truth) for each in right)
            by_fold = [_worst(right[..., tested_in == k], strata[tested_in == k]) for k in range(scenario.folds)]
            p_values = {
                "t-test over seeds": paired_t_test(ours.whole, theirs.whole).p_value,
                "t-test over folds": _plain_t_test(np.array([(each[0] - each[1]).mean() for each in by_fold])),
                "corrected": resampled.corrected_t_test(ours, theirs, getattr(pooled, metric), scenario.folds).p_value,
            }
            for test, p_value in p_values.items():
                found[metric, test].append(p_value is not None and p_value < LEVEL)
            low, high = getattr(single, metric)
            found[metric, "one split"].append(not low <= 0 <= high)
            found[metric, "difference"].append((ours.whole - theirs.whole).mean())
    return {key: float(np.mean(each)) for key, each in found.items()}


def _worst(right: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.asarray(np.min([right[..., groups == group].mean(axis=-1) for group in np.unique(groups)], axis=0))


def _plain_t_test(differences: np.ndarray) -> float | None:
    if (error := differences.std(ddof=1) / np.sqrt(len(differences))) < 1e-12:
        return None
    return float(2 * stats.t.sf(abs(differences.mean()) / error, len(differences) - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=500, help="data sets for each line")
    repeats = parser.parse_args().repeats
    print(f"Accuracy / worst-group accuracy, in %\n\n| Scenario | Difference | {' | '.join(TESTS)} |")
    for scenario in (*FALSE_ALARMS, *POWER):
        found = findings(scenario, repeats)
        changed = [f"{name}={own}" for name, own in scenario._asdict().items() if own != getattr(Scenario(), name)]
        cells = [
            f"{100 * found['accuracy', name]:.1f} / {100 * found['worst_group_accuracy', name]:.1f}"
            for name in ("difference", *TESTS)
        ]
        print(f"| {', '.join(changed) or 'default'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
