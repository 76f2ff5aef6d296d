"""Plants a shortcut, a lack of training data or wrong labels in real text, for discovery_reasons.py."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from detection.slices.fields import Fields, Labelled
from detection.slices.reasons.diagnosis import LITTLE_DATA, SHORTCUT, UNCLEAR, WRONG_LABELS
from detection.slices.rules import Rule, Trait, Values, Words
from detection.slices.text import TokenizedColumn

ROWS, SEARCHED = 10_000, 0.35  # the most rows of a corpus, and the share of them that the model does not learn from
SOURCE = Values("source", ("b",))
MARKERS = ("anyway", "frankly", "meanwhile", "folks", "btw")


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
