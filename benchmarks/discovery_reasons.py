"""How often `discover` names the cause that was planted in real text: python -m benchmarks.discovery_reasons DATA

DATA has a folder for each corpus (docs/reasons.md). With --speed, it times the reasons instead.
"""

import argparse
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import hypergeom
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.planted_causes import PLANTINGS, Rows, read_corpus
from detection.slices.fields import Fields, Labelled
from detection.slices.reasons import Model, explain
from detection.slices.reasons.diagnosis import TITLES
from detection.slices.rules import Rule, Trait, Words
from orchestrator.wording import new_table, plain_console

CORPORA = ("sst2", "hatexplain", "banking77", "edos")
FAILS_AT = 1e-4  # a planted slice counts only if the model fails on it, at this p-value
SETTINGS = ("training rows and model", "training rows", "predictions alone")


class Planted(NamedTuple):
    rule: Rule
    label: int | None


@dataclass(frozen=True)
class Case:
    corpus: str
    planting: str
    found: Planted
    searched: Labelled
    training: Labelled
    classes: list[str]
    predictions: np.ndarray
    model: Model

    def diagnosis(self, setting: str) -> str:
        training = self.training if setting in SETTINGS[:2] else None
        model = self.model if setting == SETTINGS[0] else None
        reasons = explain([self.found], *self.searched, self.predictions, self.classes, training=training, model=model)
        return str(reasons[0]["diagnosis"])


def _answers(predict: Callable[[Sequence[str]], np.ndarray], columns: Mapping[str, Sequence[str]]) -> np.ndarray:
    return predict(columns["text"])


def failing_slice(rule: Rule, searched: Labelled, predictions: np.ndarray) -> Planted | None:
    """The planted rule in all classes or in one, whichever fails most surely; or None, if the model copes."""
    cued, wrong, chances = rule.holds(searched.fields), predictions != searched.labels, {}
    for label in (None, *np.unique(searched.labels).tolist()):
        own = np.ones(len(cued), dtype=bool) if label is None else searched.labels == label
        chances[label] = hypergeom.sf(
            (own & cued & wrong).sum() - 1, own.sum(), (own & wrong).sum(), (own & cued).sum()
        )
    best = min(chances, key=chances.__getitem__)
    return Planted(rule, best) if chances[best] < FAILS_AT else None


def cases(data: Path, corpora: Sequence[str], seeds: Sequence[int]) -> Iterator[Case]:
    for name in corpora:
        corpus = read_corpus(data, name)
        for seed in seeds:
            for number, (planting, (_, plant)) in enumerate(PLANTINGS.items()):
                rows = Rows(corpus, np.random.default_rng([seed, number, CORPORA.index(name)]))
                rule, training, searched = plant(rows), rows.part(searched=False), rows.part(searched=True)
                linear = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(C=0.5, tol=0.01, random_state=0))
                model = partial(_answers, linear.fit(training.fields.texts["text"], training.labels).predict)
                predictions, classes = model(searched.fields.texts), list(map(str, range(rows.classes)))
                if found := failing_slice(rule, searched, predictions):
                    yield Case(name, planting, found, searched, training, classes, predictions, model)


def show_diagnoses(all_cases: Iterator[Case]) -> None:
    causes: Counter[tuple[str, str, str]] = Counter()
    outcomes: dict[str, list[list[bool]]] = {name: [] for name in (*PLANTINGS, *CORPORA)}
    for case in all_cases:
        cause, given = PLANTINGS[case.planting][0], [case.diagnosis(setting) for setting in SETTINGS]
        causes.update((setting, cause, each) for setting, each in zip(SETTINGS, given, strict=True))
        for name in (case.planting, case.corpus):
            outcomes[name].append([each == cause for each in given])
    confusion, detail = new_table(["Known", "Planted"], list(TITLES)), new_table(["Right"], ["Slices", *SETTINGS])
    for setting in SETTINGS:
        for cause in TITLES:
            confusion.add_row(setting, cause, *(str(causes[setting, cause, each]) for each in TITLES))
    for name, own in outcomes.items():
        detail.add_row(name, str(len(own)), *(str(sum(each[i] for each in own)) for i in range(len(SETTINGS))))
    plain_console().print(confusion, "", detail)


def show_speed(data: Path, sizes: Sequence[int]) -> None:
    """FEVER's pairs, repeated if need be, as searched and as training rows. The search has tokenised both before."""
    fever = pd.read_json(data / "fever/train.jsonl.gz", lines=True)
    table = new_table([], ["Rows", "Seconds", "Peak MB"])
    words = ["not", "only", "film", "american", "born", "actor", "the united states"]
    rules: list[Rule] = [Words("claim", (word,)) for word in words]
    rules += [Words("evidence", tuple(words)), Trait("claim", "digits", 1, None), Trait("evidence", "words", 50, None)]
    for size in sizes:
        samples = [fever.sample(size, replace=size > len(fever), random_state=seed) for seed in (0, 1)]
        searched, training = (
            Labelled(Fields({name: rows[name].to_list() for name in ("claim", "evidence")}), ids)
            for rows in samples
            for ids in [pd.factorize(rows.label, sort=True)[0]]
        )
        for fields in (searched.fields, training.fields):
            for name in fields.texts:
                assert fields.tokenized(name).presence.nnz
        predictions = (searched.labels + (np.random.default_rng(0).random(size) < 0.2)) % 3
        run = partial(
            explain,
            [Planted(rule, 2) for rule in rules],
            *searched,
            predictions,
            ["0", "1", "2"],
            training=training,
            model=lambda columns: np.zeros(len(columns["claim"]), dtype=int),
        )
        started = time.process_time()
        run()
        seconds = time.process_time() - started
        tracemalloc.start()
        run()
        table.add_row(f"{size:,}", f"{seconds:.1f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
        tracemalloc.stop()
    plain_console().print(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(100, 104), help="0 to 3 set the thresholds")
    parser.add_argument("--speed", nargs="+", type=int, metavar="ROWS")
    arguments = parser.parse_args()
    if arguments.speed:
        show_speed(arguments.data, arguments.speed)
    else:
        show_diagnoses(cases(arguments.data, arguments.corpora, arguments.seeds))


if __name__ == "__main__":
    main()
