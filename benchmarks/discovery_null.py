"""How often the search reports anything, on real text whose errors are random."""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from benchmarks.discovery_data import Table, predictions_with, read, table_of
from benchmarks.planting import DATA_SETS, DEVELOPMENT, FINAL
from detection.slices.search import find_slices

ROWS = 3000
ERROR_RATES = (0.05, 0.35)  # between which a run's, or a class's, is drawn
CORRELATIONS = (1.0, 0.3)  # of two errors in a cluster: wholly and partly
COPIES, TRANSLATIONS = "copies of a row", "NusaX's translations"
CLUSTERS: dict[str, tuple[str, Callable[[pd.DataFrame], pd.Series]]] = {
    "FEVER's evidence": ("FEVER", lambda frame: frame["evidence"]),
    "the first sentence of FEVER's evidence": ("FEVER", lambda frame: frame["evidence"].str.partition(" . ")[0]),
    "MultiNLI's premise": ("MultiNLI", lambda frame: frame["premise"]),
    "HateCheck's template": ("HateCheck", lambda frame: frame["templ_id"]),
    TRANSLATIONS: ("NusaX", lambda frame: frame["id"]),
    COPIES: ("EDOS", lambda frame: frame["rewire_id"]),
}


class Scenario(NamedTuple):
    cluster: str | None = None  # a key of CLUSTERS
    given: bool = False  # whether the search is told the clusters
    by_class: bool = False

    def __str__(self) -> str:
        if self.cluster is None:
            return "Independent, with a rate for each class" if self.by_class else "Independent"
        return f"By {self.cluster}, {'given' if self.given else 'not given'}"


SCENARIOS = [
    Scenario(),
    Scenario(by_class=True),
    *(Scenario(cluster, given) for given in (True, False) for cluster in CLUSTERS),
]
HIDDEN = Scenario(TRANSLATIONS, given=False)  # neither the text nor a column shows its clusters, so it is listed apart


class Sample(NamedTuple):
    table: Table
    predictions: np.ndarray
    clusters: np.ndarray


def sample(data: Path, scenario: Scenario, run: int, rng: np.random.Generator) -> Sample:
    """Whole clusters are drawn until there are enough rows. Every other run has the second correlation."""
    if scenario.cluster is None:
        name = DATA_SETS[run % len(DATA_SETS)]
        clusters = np.arange(len(read(data, name)))
    else:
        name, key = CLUSTERS[scenario.cluster]
        clusters = pd.factorize(key(read(data, name)))[0]
    rows = np.argsort(rng.permutation(clusters.max() + 1)[clusters], kind="stable")[:ROWS]
    if scenario.cluster == COPIES:
        rows = np.repeat(rows, np.minimum(rng.zipf(2, ROWS), 50))[:ROWS]
    rows = rng.permutation(rows)
    table, clusters = table_of(data, name, rng).take(rows), pd.factorize(clusters[rows])[0]
    rate, correlation = rng.uniform(*ERROR_RATES), CORRELATIONS[run % 2]
    if scenario.by_class:
        chances = rng.uniform(*ERROR_RATES, len(table.classes))[table.labels]
    elif scenario.cluster is None or correlation == 1:
        chances = (rng.random(len(rows)) < rate)[clusters]
    else:
        spread = 1 / correlation - 1
        chances = rng.beta(rate * spread, (1 - rate) * spread, len(rows))[clusters]
    return Sample(table, predictions_with(rng.random(len(rows)) < chances, table, rng), clusters)


def false_findings(data: Path, seed: int, scenario: Scenario, run: int) -> list[str]:
    rng = np.random.default_rng([seed, SCENARIOS.index(scenario), run])
    table, predictions, clusters = sample(data, scenario, run, rng)
    given = clusters if scenario.given else None
    findings = find_slices(table.fields(), table.labels, predictions, table.classes, clusters=given).findings
    return [f"{each.name:.150}: {len(each.rows)} rows, {each.units} units, p {each.p_value:.2g}" for each in findings]


def _row(name: str, reported: list[bool]) -> str:
    count, runs = sum(reported), len(reported)
    low, high = binomtest(count, runs).proportion_ci(method="wilson")
    return f"| {name} | {runs} | {count} | {count / runs:.1%} [{100 * low:.0f}, {100 * high:.0f}] |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--seed", type=int, default=DEVELOPMENT, help=f"the published figures are of {FINAL}")
    parser.add_argument("--runs", type=int, default=30, help="of each scenario")
    parser.add_argument("--only", default="", help="the scenarios with these words in their name")
    parser.add_argument("--processes", type=int, default=2)
    given = parser.parse_args()
    reported: dict[Scenario, list[bool]] = {}
    with ProcessPoolExecutor(given.processes) as pool:
        for scenario in (each for each in SCENARIOS if given.only in str(each)):
            found = list(pool.map(partial(false_findings, given.data, given.seed, scenario), range(given.runs)))
            reported[scenario] = [bool(names) for names in found]
            for run in np.flatnonzero(reported[scenario]):
                print(f"{scenario}, run {run}: {len(found[run])} findings. {found[run][0]}", flush=True)
    print("\n| Errors | Runs | With a finding | Share, with its 95% interval |\n| --- | ---: | ---: | ---: |")
    hidden = reported.pop(HIDDEN, [])
    rows = {str(scenario): runs for scenario, runs in reported.items()}
    rows |= {"**All of these**": [run for runs in reported.values() for run in runs], str(HIDDEN): hidden}
    print(*(_row(name, runs) for name, runs in rows.items() if runs), sep="\n")


if __name__ == "__main__":
    main()
