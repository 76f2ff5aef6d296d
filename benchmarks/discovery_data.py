"""Real data sets for the benchmarks of `discover`, with synthetic columns beside their text.

Words and traits are defined here, and not taken from the search, so that it cannot find a slice by sharing its code.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix
from sklearn.feature_extraction.text import CountVectorizer

from detection.slices.fields import Fields

WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
PUNCTUATION = re.compile(r"[^\w\s']+")
FEWEST_ROWS = 20  # of a word or phrase that counts
NUMBERS = ("age", "amount", "created")
DATES = frozenset({"created"})


@dataclass(frozen=True)
class Source:
    files: tuple[str, ...]
    texts: tuple[str, ...]  # in a pair, the passage that rows share comes first
    label: str
    shown: tuple[str, ...] = ()  # its own columns that the search is given


SOURCES = {
    "FEVER": Source(("fever/test.jsonl.gz",), ("evidence", "claim"), "label"),
    "MultiNLI": Source(("multinli/test.jsonl.gz",), ("premise", "hypothesis"), "label"),
    "EDOS": Source(("edos/edos.csv.gz",), ("text",), "label_sexist", ("split",)),
    "HateXplain": Source(("hatexplain/train.jsonl.gz",), ("comment_text",), "label"),
    "Banking77": Source(("banking77/train.csv.gz", "banking77/test.csv.gz"), ("text",), "category"),
    "NusaX": Source(("nusax/nusax.csv.gz",), ("text",), "label", ("language", "split")),
    "HateCheck": Source(("ood/hatecheck.csv.gz",), ("test_case",), "label_gold", ("target_ident",)),
}


@dataclass(frozen=True)
class Table:
    """All that a search is shown, but for the predictions."""

    texts: dict[str, list[str]]
    categories: dict[str, np.ndarray]
    numbers: dict[str, np.ndarray]  # NaN if blank; a date is its ordinal
    labels: np.ndarray
    classes: list[str]

    def fields(self) -> Fields:
        categories = {name: values.tolist() for name, values in self.categories.items()}
        return Fields(self.texts, categories, self.numbers, DATES & set(self.numbers))

    def take(self, rows: np.ndarray) -> "Table":
        return replace(
            self,
            texts={name: [texts[row] for row in rows] for name, texts in self.texts.items()},
            categories={name: values[rows] for name, values in self.categories.items()},
            numbers={name: values[rows] for name, values in self.numbers.items()},
            labels=self.labels[rows],
        )


@cache
def read(data: Path, name: str) -> pd.DataFrame:
    frames = [
        pd.read_json(data / file, lines=True) if ".jsonl" in file else pd.read_csv(data / file, keep_default_na=False)
        for file in SOURCES[name].files
    ]
    return pd.concat(frames, ignore_index=True)


def other_columns(rows: int, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Synthetic categories and numbers, which have nothing to do with the text or the label."""

    def zipf(name: str, values: int) -> np.ndarray:
        weights = 1 / np.arange(1, values + 1)
        return rng.choice([f"{name} {i}" for i in rng.permutation(values)], rows, p=weights / weights.sum())

    amount = rng.lognormal(4, 1.2, rows).round(2)
    amount[rng.random(rows) < 0.05] = np.nan
    age, day = rng.triangular(18, 30, 90, rows).round(), rng.integers(730, size=rows)
    return (
        {"channel": zipf("channel", 4), "region": zipf("region", 15), "product": zipf("product", 60)},
        dict(zip(NUMBERS, (age, amount, day + float(date(2023, 1, 1).toordinal())), strict=True)),
    )


def table_of(data: Path, name: str, rng: np.random.Generator) -> Table:
    source, frame = SOURCES[name], read(data, name)
    categories, numbers = other_columns(len(frame), rng)
    categories |= {column: frame[column].to_numpy(str) for column in source.shown}
    classes, labels = np.unique(frame[source.label].to_numpy(str), return_inverse=True)
    texts = {column: frame[column].tolist() for column in source.texts}
    return Table(texts, categories, numbers, labels, classes.tolist())


def predictions_with(wrong: np.ndarray, table: Table, rng: np.random.Generator) -> np.ndarray:
    """The label, or on the wrong rows any other class."""
    count = len(table.classes)
    return np.asarray((table.labels + wrong * rng.integers(1, count, len(wrong))) % count)


def words(text: str) -> list[str]:
    return WORD.findall(text.lower())


def terms(text: str) -> list[str]:
    """Its words, and its phrases of two or three words that no punctuation cuts."""
    runs = map(words, PUNCTUATION.split(text))
    return [" ".join(run[i : i + n]) for run in runs for n in (1, 2, 3) for i in range(len(run) - n + 1)]


@cache
def term_rows(texts: tuple[str, ...]) -> tuple[np.ndarray, csc_matrix]:
    """The words and phrases, and a matrix of (rows, terms) that says which rows have each."""
    counter = CountVectorizer(analyzer=terms, binary=True, min_df=FEWEST_ROWS, dtype=np.int32)
    matrix = counter.fit_transform(texts).tocsc()
    return counter.get_feature_names_out().astype(str), matrix


def _capitals(text: str) -> float:
    return sum(map(str.isupper, text)) / max(1, sum(map(str.isalpha, text)))


def _other_script(text: str) -> bool:
    return not text.isascii() and any(c.isalpha() and not unicodedata.name(c, "").startswith("LATIN") for c in text)


TRAITS: dict[str, Callable[[str], float]] = {
    "words": lambda text: len(text.split()),
    "characters": len,
    "digits": lambda text: sum(map(str.isdigit, text)),
    "share of capitals": _capitals,
    "letters that are not Latin": _other_script,
}


@cache
def trait_values(texts: tuple[str, ...], trait: str) -> np.ndarray:
    return np.array([TRAITS[trait](text) for text in texts], dtype=float)


@cache
def overlap(passages: tuple[str, ...], texts: tuple[str, ...]) -> np.ndarray:
    """The share of each text's distinct words that its passage has too."""
    pairs = ((set(words(passage)), set(words(text))) for passage, text in zip(passages, texts, strict=True))
    return np.array([len(passage & text) / max(1, len(text)) for passage, text in pairs])
