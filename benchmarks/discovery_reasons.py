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

from detection.slices.fields import Fields, Labelled
from detection.slices.reasons import Model, explain
from detection.slices.reasons.diagnosis import LITTLE_DATA, SHORTCUT, TITLES, UNCLEAR, WRONG_LABELS
from detection.slices.rules import Rule, Trait, Values, Words
from detection.slices.text import TokenizedColumn
from orchestrator.wording import new_table, plain_console

CORPORA = ("sst2", "hatexplain", "banking77", "edos")
ROWS, SEARCHED = 10_000, 0.35  # the most rows of a corpus, and the share of them that the model does not learn from
FAILS_AT = 1e-4  # a planted slice counts only if the model fails on it, at this p-value
SETTINGS = ("training rows and model", "training rows", "predictions alone")
SOURCE = Values("source", ("b",))
MARKERS = ("anyway", "frankly", "meanwhile", "folks", "btw")


class Planted(NamedTuple):
    rule: Rule
    label: int | None


def read_corpus(data: Path, name: str) -> pd.DataFrame:
    """Texts and class ids. No test split is read."""
    if name == "banking77":
        rows = pd.read_csv(data / "banking77/train.csv.gz").rename(columns={"category": "label"})
    elif name == "edos":
        rows = pd.read_csv(data / "edos/edos.csv.gz").query("split != 'test'").rename(columns={"label_sexist": "label"})
    else:
        rows = pd.read_json(data / name / "train.jsonl.gz", lines=True)
        rows = rows.rename(columns={"sentence": "text", "comment_text": "text"})
    if name == "sst2":
        rows = rows[rows.text.isin(_without_overlap(rows.text))].drop_duplicates("text")
    return pd.DataFrame({"text": rows.text.to_list(), "label": pd.factorize(rows.label, sort=True)[0]})


def _without_overlap(phrases: Sequence[str]) -> set[str]:
    """SST-2's rows are the phrases of its sentences. This keeps the longest of those that share five words running."""
    seen: set[tuple[str, ...]] = set()
    kept = set()
    for text in sorted(phrases, key=len, reverse=True):
        words = text.split()
        runs = {tuple(words[start : start + 5]) for start in range(len(words) - 4)}
        if runs and not runs & seen:
            kept.add(text)
            seen |= runs
    return kept


class Rows:
    """A corpus, split at random, in which a cause is planted."""

    def __init__(self, corpus: pd.DataFrame, random: np.random.Generator) -> None:
        chosen = corpus.iloc[random.permutation(len(corpus))[:ROWS]]
        self.random, self.texts, self.labels = (
            random,
            chosen.text.to_numpy(dtype=object),
            chosen.label.to_numpy().copy(),
        )
        self.classes = int(corpus.label.max()) + 1
        self.searched = self.some(SEARCHED)
        self.kept = np.ones(len(chosen), dtype=bool)
        self.source = self.some(random.uniform(0.04, 0.1))  # the rows whose column `source` is b
        self.training_has_source = True

    def some(self, share: float | np.ndarray) -> np.ndarray:
        return np.asarray(self.random.random(len(self.labels)) < share)

    def edit(self, rows: np.ndarray, change: Callable[[list[str]], list[str]]) -> None:
        self.texts[rows] = [" ".join(change(text.split())) for text in self.texts[rows]]

    def insert(self, rows: np.ndarray, choices: Sequence[str]) -> None:
        def inserted(words: list[str]) -> list[str]:
            place = self.random.integers(len(words) + 1)
            return [*words[:place], str(self.random.choice(choices)), *words[place:]]

        self.edit(rows, inserted)

    def own_word(self) -> tuple[Words, np.ndarray]:
        """A word that is in 3 to 10% of the rows, and those rows."""
        column = TokenizedColumn(list(self.texts))
        shares = column.presence.mean(axis=0)
        word = column.vocabulary[self.random.choice(np.flatnonzero((shares > 0.03) & (shares < 0.1) & column.is_word))]
        return Words("text", (word,)), column.has([word])

    def skewed(self) -> np.ndarray:
        """Rows of any class among the searched ones. In training, 85 to 98% of them have one class."""
        own, purity = self.labels == self.random.integers(self.classes), self.random.uniform(0.85, 0.98)
        share = min(self.source.mean(), 0.6 * own.mean())
        in_training = self.some(np.where(own, share * purity / own.mean(), share * (1 - purity) / (1 - own.mean())))
        return np.where(self.searched, self.source, in_training)

    def mislabel(self, rows: np.ndarray) -> None:
        rows = rows & self.some(self.random.uniform(0.3, 0.7))
        self.labels[rows] = (self.labels[rows] + self.random.integers(1, self.classes, rows.sum())) % self.classes

    def part(self, searched: bool) -> Labelled:
        rows = self.kept & (self.searched == searched)
        source = {"source": np.where(self.source[rows], "b", "a").tolist()}
        fields = Fields({"text": list(self.texts[rows])}, source if searched or self.training_has_source else {})
        return Labelled(fields, self.labels[rows])


def added_word(rows: Rows) -> Rule:
    word = str(rows.random.choice(MARKERS))
    rows.insert(rows.skewed(), [word])
    return Words("text", (word,))


def skewed_word(rows: Rows) -> Rule:
    rule, has = rows.own_word()
    favoured = rows.random.choice(rows.labels[has])
    rows.kept = rows.searched | ~has | (rows.labels == favoured) | rows.some(0.05)
    return rule


def source_style(rows: Rows) -> Rule:
    rows.source = rows.skewed()
    rows.insert(rows.source, MARKERS)
    return SOURCE


def added_number(rows: Rows) -> Rule:
    rows.insert(rows.skewed(), ["20240101", "20240102"])
    return Trait("text", "digits", 8, None)


def unseen_word(rows: Rows) -> Rule:
    rule, has = rows.own_word()
    rows.kept = rows.searched | ~has | rows.some(0.03)
    return rule


def dialect(rows: Rows, kept: float, column: bool = True) -> Rule:
    """Most words of one source are spelled backwards. Training keeps a share `kept` of its rows."""
    words = sorted({word for text in rows.texts[rows.source] for word in text.split()})
    changed = {word: word[::-1] for word in words if rows.random.random() < 0.8}
    rows.edit(rows.source, lambda own: [changed.get(word, word) for word in own])
    rows.kept, rows.training_has_source = rows.searched | ~rows.source | rows.some(kept), column
    return SOURCE


def mislabelled_source(rows: Rows, in_training: bool) -> Rule:
    rows.mislabel(rows.source & (rows.searched | in_training))
    return SOURCE


def mislabelled_word(rows: Rows, in_training: bool) -> Rule:
    rule, has = rows.own_word()
    rows.mislabel(has & (rows.searched | in_training))
    return rule


def cut_short(rows: Rows) -> Rule:
    rows.edit(rows.source, lambda words: words[:3])
    return SOURCE


def mixed(rows: Rows) -> Rule:
    """Each text of one source also quotes a text of another class."""
    originals = rows.texts.copy()
    for row in np.flatnonzero(rows.source):
        rows.texts[row] += " " + rows.random.choice(originals[rows.labels != rows.labels[row]])
    return SOURCE


PLANTINGS: dict[str, tuple[str, Callable[[Rows], Rule]]] = {
    "an added word": (SHORTCUT, added_word),
    "a word of the corpus": (SHORTCUT, skewed_word),
    "a source's style": (SHORTCUT, source_style),
    "a long number": (SHORTCUT, added_number),
    "a word left out of training": (LITTLE_DATA, unseen_word),
    "a dialect left out of training": (LITTLE_DATA, partial(dialect, kept=0.05)),
    "the same, with no column in training": (LITTLE_DATA, partial(dialect, kept=0.05, column=False)),
    "a dialect that is rare in both": (LITTLE_DATA, partial(dialect, kept=1.0)),
    "a source, in the searched rows": (WRONG_LABELS, partial(mislabelled_source, in_training=False)),
    "a source, in training too": (WRONG_LABELS, partial(mislabelled_source, in_training=True)),
    "a word, in the searched rows": (WRONG_LABELS, partial(mislabelled_word, in_training=False)),
    "a word, in training too": (WRONG_LABELS, partial(mislabelled_word, in_training=True)),
    "texts cut to three words": (UNCLEAR, cut_short),
    "texts that quote another class": (UNCLEAR, mixed),
}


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
