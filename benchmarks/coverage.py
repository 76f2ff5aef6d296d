"""How often the 95% intervals hold the true figure, and how wide they are, on samples of synthetic populations."""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks.populations import Population
from trainers.metrics.figures import SLICE_FIGURES, score
from trainers.metrics.intervals import score_with_intervals
from trainers.metrics.paired import compare_models, compare_seeds

MIXED = (0.05, 0.6, 0.85, 0.97)
CLOSE = (0.75, 0.85, 0.9)
POPULATIONS = {
    "5 rows": Population(MIXED, 5),
    "10 rows": Population(MIXED, 10),
    "20 rows": Population(MIXED, 20),
    "50 rows": Population(MIXED, 50),
    "500 rows, overconfident": Population(CLOSE, 500, overconfidence=2),
    "20 rows, 8 tied slices": Population([0.8] * 8, 20),
    "200 rows, 4 tied slices": Population([0.8] * 4, 200),
    "50 rows, AUC 0.99": Population([0.95] * 2, 50, overconfidence=3),
    "5 rows, 20 classes": Population([0.7] * 2, 5, classes=20),
    "100 templates": Population(CLOSE, 200, clusters=100, across="slices", correlation=0.8),
    "30 unequal clusters": Population(CLOSE, 200, clusters=30, unequal=True, overconfidence=2),
    "40 clusters, 4 large and alike": Population([0.85] * 2, 288, clusters=40, large=4, correlation=0.99),
    "10 clusters, nearly copies": Population(CLOSE, 100, clusters=10, correlation=0.95),
    "10 clusters, unrelated rows": Population(CLOSE, 100, clusters=10, correlation=0),
    "3 clusters": Population(CLOSE, 60, clusters=3),
    "1 cluster a slice": Population(CLOSE, 30, clusters=1, across="labels"),
}
GAIN = 0.2  # of the first model's margin over the second's
SEED_SPREAD = 0.1  # the standard deviation of a seed's gain
SEED_METRICS = ("accuracy", "macro_f1", "auc", "ece", "worst_group_accuracy", "worst_fpr", "fpr_gap")

KINDS = ("Overall rates", "Group and slice rates", "Macro F1", "AUC", "Slice AUCs", "ECE", "Worst values", "Gaps")
Key = tuple[str, ...]  # a kind, and then what tells its figures apart


class Coverage(NamedTuple):
    """Of all figures of one kind."""

    share: float  # of the intervals that held the true figure
    lowest: float  # that share, for the one figure with the lowest
    width: float
    scatter: float  # the width of the middle 95% of the estimates, which is about what an ideal interval would have


def _kind(metric: str) -> str:
    if metric.startswith("worst"):
        return "Worst values"
    if metric.endswith("gap"):
        return "Gaps"
    return {"macro_f1": "Macro F1", "auc": "AUC", "ece": "ECE"}.get(metric, "Overall rates")


def _places(result: dict[str, Any]) -> Iterator[tuple[Key, dict[str, Any], str]]:
    """Each figure's key, the record that holds it, and its name there."""
    for name in result["metrics"]:
        yield (_kind(name), name), result["metrics"] | {"intervals": result.get("intervals")}, name
    for each in result["slices"]:
        for name in (name for name in SLICE_FIGURES if name in each):
            yield ("Slice AUCs" if "auc" in name else "Group and slice rates", each["value"], name), each, name
    for group, each in result["groups"].items():
        yield ("Group and slice rates", group), each, "accuracy"


def _true_figures(population: Population, gains: Iterable[float]) -> Iterator[dict[Key, float]]:
    for gain in gains:
        truth, (model,) = population.whole([gain])
        yield {key: record[name] for key, record, name in _places(score(truth, *model, population.labels))}


def _summary(found: dict[Key, list[list[float]]], true: dict[Key, float]) -> dict[str, Coverage]:
    """`found` has each figure's estimate, lower end and upper end, in each sample."""
    kinds = defaultdict(list)
    for key, samples in found.items():
        values, low, high = np.array(samples).T
        held = (low <= true[key]) & (true[key] <= high)
        kinds[key[0]].append((held.mean(), (high - low).mean(), np.ptp(np.quantile(values, [0.025, 0.975]))))
    columns = {kind: np.array(figures).T for kind, figures in kinds.items()}
    return {kind: Coverage(c[0].mean(), c[0].min(), c[1].mean(), c[2].mean()) for kind, c in columns.items()}


def one_model(population: Population, samples: int, resamples: int, seed: int = 0) -> dict[str, Coverage]:
    rng, found = np.random.default_rng(seed), defaultdict(list)
    for _ in range(samples):
        truth, (model,) = population.sample([0], rng)
        for key, record, name in _places(score_with_intervals(truth, *model, population.labels, resamples)):
            if record[name] is not None:
                found[key].append([record[name], *record["intervals"][name]])
    return _summary(found, *_true_figures(population, [0]))


def two_models(population: Population, samples: int, resamples: int, seed: int = 0) -> dict[str, Coverage]:
    rng, found = np.random.default_rng(seed), defaultdict(list)
    for _ in range(samples):
        truth, (ours, theirs) = population.sample([GAIN, 0], rng)
        for key, record, name in _places(compare_models(truth, ours, theirs, population.labels, resamples)):
            if record[name]["difference"] is not None:
                found[key].append([record[name]["difference"], *record[name]["interval"]])
    first, second = _true_figures(population, [GAIN, 0])
    return _summary(found, {key: first[key] - second[key] for key in first})


def false_alarms(population: Population, samples: int, seed: int = 0) -> tuple[float, float]:
    """For two equally good models, how often p is below 0.05: for accuracy, and for any group after Holm."""
    rng, alarms = np.random.default_rng(seed), []
    for _ in range(samples):
        truth, models = population.sample([0, 0], rng)
        ours, theirs = (model._replace(probabilities=None) for model in models)
        result = compare_models(truth, ours, theirs, population.labels, resamples=2)  # which the tests do not use
        by_group = min(each["accuracy"]["p_holm"] for each in result["groups"].values())
        alarms.append([result["metrics"]["accuracy"]["p_value"] < 0.05, by_group < 0.05])
    overall, any_group = np.mean(alarms, axis=0)
    return overall, any_group


def two_methods(population: Population, seeds: int, samples: int, resamples: int, seed: int = 0) -> dict[str, Coverage]:
    """By metric. A method's true figure is its mean over all seeds, by Gauss-Hermite quadrature."""
    rng, found = np.random.default_rng(seed), defaultdict[Key, list[list[float]]](list)
    for _ in range(samples):
        truth, models = population.sample(rng.normal(np.repeat([GAIN, 0], seeds), SEED_SPREAD).tolist(), rng)
        for metric in SEED_METRICS:
            if each := compare_seeds(truth, models[:seeds], models[seeds:], population.labels, metric, resamples):
                found[metric,].append([each.difference, *each.interval])
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)
    first, second = (
        np.average(
            [
                [true[_kind(m), m] for m in SEED_METRICS]
                for true in _true_figures(population, gain + SEED_SPREAD * nodes)
            ],
            axis=0,
            weights=weights,
        )
        for gain in (GAIN, 0)
    )
    return _summary(found, {(metric,): true for metric, true in zip(SEED_METRICS, first - second, strict=True)})


def _print_table(title: str, columns: Iterable[str], rows: Iterable[tuple[str, dict[str, Coverage]]]) -> None:
    columns, lowest = list(columns), []
    print(f"\n| {title} | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for name, row in rows:
        cells = [
            f"{100 * c.share:.1f} · {100 * c.width:.0f}/{100 * c.scatter:.0f}" for c in map(row.__getitem__, columns)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        lowest += [(each.lowest, name, kind) for kind, each in row.items()]
    print("\nThe lowest of any one figure: {:.1%} ({}; {})".format(*min(lowest)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["model", "paired", "tests", "seeds"])
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--resamples", type=int, default=300, help="fewer than the product's, to save time")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    effort = (given.samples, given.resamples, given.seed)
    print("Each cell: coverage (%) · mean width / width of the middle 95% of the estimates (points)")
    for table, title, simulate in [("model", "One model", one_model), ("paired", "Two models", two_models)]:
        if table in given.tables:
            _print_table(title, KINDS, ((name, simulate(each, *effort)) for name, each in POPULATIONS.items()))
    if "tests" in given.tables:
        print("\n| Equal models | p < 0.05 for accuracy | for any group, after Holm |\n| --- | ---: | ---: |")
        for name, each in POPULATIONS.items():
            print("| {} | {:.1%} | {:.1%} |".format(name, *false_alarms(each, given.samples, given.seed)), flush=True)
    if "seeds" in given.tables:
        cases = [("20 rows, 8 tied slices", 3), ("50 rows, AUC 0.99", 5), ("100 templates", 5)]
        rows = ((f"{name}; {seeds} seeds", two_methods(POPULATIONS[name], seeds, *effort)) for name, seeds in cases)
        _print_table("Two methods", SEED_METRICS, rows)


if __name__ == "__main__":
    main()
