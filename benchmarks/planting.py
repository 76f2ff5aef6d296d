"""Slices planted in real text: rows that a simple rule picks are given more errors than the rest."""

import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.discovery_data import (
    Table,
    overlap,
    predictions_with,
    read,
    table_of,
    term_rows,
    trait_values,
)

DEVELOPMENT, FINAL = 0, 1000  # seeds. Nothing is tuned on the final one.
BASE_RATE, RATES = 0.1, (0.3, 0.5, 0.8)
SIZES = ((0.01, 0.04), (0.04, 0.07), (0.07, 0.1))  # shares of all rows
TOP, ENOUGH_OVERLAP = 5, 0.5
DATA_SETS = ("FEVER", "MultiNLI", "EDOS", "HateXplain", "Banking77", "NusaX")
RARE = (0.002, 0.01)  # the shares of rows between which a word is rare
ATTEMPTS = 2000

TARGETS = ("african", "arab", "caucasian", "islam", "jewish", "homosexual", "women", "men", "refugee")
RELATED_INTENTS = (  # patterns of Banking77's names
    "top_up|topping_up",
    "transfer|beneficiary|receiving_money",
    "cash_withdrawal|cash_received|atm_|swallowed",
    "exchange|currenc",
    "identity",
    "_pin|pin_|passcode",
    "virtual|disposable",
    "[Rr]efund",
    "card_payment",
    "stolen|compromised",
    "card_arrival|card_delivery|order_physical|spare_card",
    "fee_charged|_charge$",
)
LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз"
TO_CYRILLIC = str.maketrans(LATIN + LATIN.upper(), CYRILLIC + CYRILLIC.upper())


class Plan(NamedTuple):
    """One case of the benchmark, before anything is drawn."""

    seed: int
    number: int
    kind: str
    variant: str
    rate: float
    size: tuple[float, float]
    within_class: bool


@dataclass(frozen=True)
class Case:
    plan: Plan
    data_set: str
    name: str
    table: Table
    predictions: np.ndarray
    planted: np.ndarray  # a mask of rows


@dataclass(frozen=True)
class Draw:
    """What a rule is drawn from."""

    data: Path
    data_set: str
    table: Table
    scope: np.ndarray  # a mask of the class's rows, or of all
    rows: int  # about how many of them the rule should pick
    rng: np.random.Generator

    def text(self) -> tuple[str, tuple[str, ...]]:
        column = str(self.rng.choice(list(self.table.texts)))
        return column, tuple(self.table.texts[column])

    def near(self, counts: np.ndarray) -> np.ndarray:
        """The places of the counts that are within 15% of the aim, in random order."""
        return self.rng.permutation(np.flatnonzero(np.abs(counts / self.rows - 1) <= 0.15))


class Picked(NamedTuple):
    name: str
    rows: np.ndarray  # a mask, before it is cut down to the class
    table: Table | None = None  # if planting changed it


def _word(draw: Draw, phrase: bool) -> Picked | None:
    """A phrase counts only if none of its words alone would pass for it."""
    column, texts = draw.text()
    terms, matrix = term_rows(texts)
    counts = draw.scope @ matrix
    count_of = dict(zip(terms, counts, strict=True))
    for index in draw.near(counts):
        parts = terms[index].split()
        needs_all = all(counts[index] < ENOUGH_OVERLAP * count_of[part] for part in parts)
        if needs_all if phrase else len(parts) == 1:
            return Picked(f"“{terms[index]}” in {column}", matrix[:, index].toarray().ravel() > 0)
    return None


def _rare_words(draw: Draw, leaning: bool) -> Picked | None:
    """Three or more, in the text that is no shared passage. Those that lean go most with one class."""
    column, texts = list(draw.table.texts.items())[-1]
    terms, matrix = term_rows(tuple(texts))
    overall, (low, high) = np.asarray(matrix.sum(axis=0)).ravel(), np.multiply(RARE, len(texts))
    rare = np.flatnonzero((draw.scope @ matrix >= low) & (overall <= high) & (np.char.count(terms, " ") == 0))
    order = draw.rng.permutation(rare)
    if leaning:
        label = draw.rng.integers(len(draw.table.classes))
        share = ((draw.table.labels == label) @ matrix / overall)[order]
        order = order[np.argsort(-share)][: np.sum(share > (draw.table.labels == label).mean())]
    rows = np.zeros(len(texts), dtype=bool)
    for count, index in enumerate(order, 1):
        rows[matrix[:, index].indices] = True
        if np.sum(rows & draw.scope) >= draw.rows:
            return Picked(f"any of {', '.join(terms[order[:count]])} in {column}", rows) if count >= 3 else None
    return None


def _values(draw: Draw, several: bool) -> Picked | None:
    """Of several values, none is half of the slice."""
    column = str(draw.rng.choice(list(draw.table.categories)))
    values, counts = np.unique(draw.table.categories[column][draw.scope], return_counts=True)
    count = draw.rng.integers(3, 6) if several else 1
    sets = np.argsort(draw.rng.random((200, len(values))))[:, :count]
    for chosen in sets[draw.near(counts[sets].sum(axis=1))]:
        if not several or counts[chosen].max() < ENOUGH_OVERLAP * counts[chosen].sum():
            rows = np.isin(draw.table.categories[column], values[chosen])
            return Picked(f"{column} is {' or '.join(values[chosen])}", rows)
    return None


def _between(draw: Draw, name: str, values: np.ndarray, place: str) -> Picked | None:
    """The lowest values, the highest, or a stretch in the middle."""
    ordered = np.sort(values[draw.scope & ~np.isnan(values)])
    if (spare := len(ordered) - draw.rows) <= 0:
        return None
    start = {"low": 0, "high": spare, "middle": int(spare * draw.rng.uniform(0.1, 0.9))}[place]
    low = -np.inf if place == "low" else ordered[start]
    high = np.inf if place == "high" else ordered[start + draw.rows - 1]
    return Picked(f"{name} from {low:g} to {high:g}", (low <= values) & (values <= high))


def _range(draw: Draw, columns: list[str]) -> Picked | None:
    column = str(draw.rng.choice(columns))
    return _between(draw, column, draw.table.numbers[column], draw.rng.choice(["low", "middle", "middle", "high"]))


def _trait(draw: Draw, traits: list[str], places: list[str]) -> Picked | None:
    (column, texts), trait = draw.text(), str(draw.rng.choice(traits))
    return _between(draw, f"{trait} of {column}", trait_values(texts, trait), draw.rng.choice(places))


def _overlap(draw: Draw) -> Picked | None:
    if len(draw.table.texts) < 2:
        return None
    return _between(draw, "overlap", overlap(*map(tuple, draw.table.texts.values())), draw.rng.choice(["low", "high"]))


def _script(draw: Draw) -> Picked | None:
    """The data sets are all in Latin letters, so random rows are transliterated."""
    column, texts = draw.text()
    rows = draw.rng.random(len(texts)) < draw.rows / draw.scope.sum()
    changed = [text.translate(TO_CYRILLIC) if chosen else text for text, chosen in zip(texts, rows, strict=True)]
    return Picked(f"{column} in Cyrillic", rows, replace(draw.table, texts=draw.table.texts | {column: changed}))


def _topic(draw: Draw) -> Picked | None:
    """A category that people labelled, and that the search is not shown."""
    frame = read(draw.data, draw.data_set)
    if draw.data_set == "HateXplain":
        target = draw.rng.choice(TARGETS)
        return Picked(f"the target is {target}", frame[target].to_numpy(bool))
    if draw.data_set == "NusaX":
        language = draw.rng.choice(frame["language"].unique())
        shown = {name: values for name, values in draw.table.categories.items() if name != "language"}
        rows = (frame["language"] == language).to_numpy()
        return Picked(f"the language is {language}", rows, replace(draw.table, categories=shown))
    if draw.data_set == "Banking77":
        pattern = str(draw.rng.choice(RELATED_INTENTS))
        related = [intent for intent in frame["category"].unique() if re.search(pattern, intent)]
        return Picked(f"{len(related)} intents, {pattern}", frame["category"].isin(related).to_numpy())
    return None


KINDS: dict[str, dict[str, Callable[[Draw], Picked | None]]] = {
    "word": {"word": lambda draw: _word(draw, phrase=False)},
    "phrase": {"phrase": lambda draw: _word(draw, phrase=True)},
    "rare words": {
        "unrelated": lambda draw: _rare_words(draw, leaning=False),
        "leaning": lambda draw: _rare_words(draw, leaning=True),
    },
    "values": {"one": lambda draw: _values(draw, several=False), "several": lambda draw: _values(draw, several=True)},
    "range": {"number": lambda draw: _range(draw, ["age", "amount"]), "date": lambda draw: _range(draw, ["created"])},
    "trait": {
        "length": lambda draw: _trait(draw, ["words", "characters"], ["low", "high"]),
        "digits": lambda draw: _trait(draw, ["digits"], ["high"]),
        "capitals": lambda draw: _trait(draw, ["share of capitals"], ["high"]),
        "overlap": _overlap,
        "script": _script,
    },
    "topic": {"topic": _topic},
}


def plans(seed: int) -> list[Plan]:
    """Each kind at each error rate and size, over all rows and within a class."""
    rng, found = np.random.default_rng(seed), list[Plan]()
    cells = list(itertools.product(RATES, SIZES, (False, True)))
    for kind, variants in KINDS.items():
        for variant, cell in zip(rng.permutation(np.resize(list(variants), len(cells))), cells, strict=True):
            found.append(Plan(seed, len(found), kind, str(variant), *cell))
    return found


def plant(data: Path, plan: Plan) -> Case:
    """Draws data sets and rules until one picks a slice of the planned size."""
    rng = np.random.default_rng([plan.seed, plan.number])
    for _ in range(ATTEMPTS):
        data_set = str(rng.choice(DATA_SETS))
        table = table_of(data, data_set, rng)
        rows = len(table.labels)
        if (plan.kind, data_set) == ("topic", "Banking77"):  # whose own label would show the topic
            table = replace(table, labels=rng.integers(2, size=rows), classes=["heads", "tails"])
        label = rng.integers(len(table.classes))
        scope = table.labels == label if plan.within_class else np.ones(rows, dtype=bool)
        aim = round(rng.uniform(*plan.size) * rows)
        if 2 * aim > scope.sum():  # the slice would be most of its class
            continue
        if picked := KINDS[plan.kind][plan.variant](Draw(data, data_set, table, scope, aim, rng)):
            planted = picked.rows & scope
            if plan.size[0] <= planted.mean() <= plan.size[1] and 2 * planted.sum() <= scope.sum():
                wrong = rng.random(rows) < np.where(planted, plan.rate, BASE_RATE)
                name = f"{table.classes[label]}: {picked.name}" if plan.within_class else picked.name
                return Case(plan, data_set, name, picked.table or table, predictions_with(wrong, table, rng), planted)
    raise ValueError(f"No slice fits {plan}.")


def jaccard(planted: np.ndarray, rows: np.ndarray) -> float:
    """Of a mask and the positions of some rows."""
    shared = int(planted[rows].sum())
    return shared / (int(planted.sum()) + len(rows) - shared)


def best_overlap(planted: np.ndarray, slices: Iterable[np.ndarray]) -> float:
    """The highest Jaccard overlap among the first five slices."""
    return max((jaccard(planted, rows) for rows in itertools.islice(slices, TOP)), default=0.0)
