"""Faults in a corpus that do not stop a run, but can spoil its figures."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trainers.data.corpus import Corpus
from trainers.data.settings import SPLITS
from trainers.data.spelling import text_keys
from trainers.data.tokens import Tokens, tokenize
from trainers.metrics.accuracy import ungrouped_rows

LENGTH_SAMPLE = 2000  # rows of a group

Place = tuple[str, int]  # a split, and a row's number in its file


@dataclass
class Finding:
    """How many rows have one kind of fault, with an example: a row, and the row that it repeats."""

    counts: dict[str, int]  # rows, by split
    example: tuple[Place, Place] | None = None

    def add(self, place: Place, other: Place) -> None:
        self.counts[place[0]] += 1
        self.example = self.example or (place, other)


@dataclass(frozen=True)
class Repeats:
    """The rows whose text occurs more than once, by kind."""

    duplicates: Finding  # rows whose text an earlier row of their split has
    leaks: Finding  # rows whose text an earlier split has
    conflicts: Finding  # rows whose text some other row has under another label


def find_repeats(corpus: Corpus) -> Repeats:
    """Finds texts that occur more than once, within a split or across splits."""
    sharing: dict[str, list[tuple[Place, int]]] = defaultdict(list)
    for name in SPLITS:
        split = corpus.splits[name]
        for key, number, label in zip(text_keys(split.texts), split.numbers, split.truth.labels.tolist(), strict=True):
            if key.strip():
                sharing[key].append(((name, number), label))

    found = Repeats(*(Finding(dict.fromkeys(SPLITS, 0)) for _ in range(3)))
    for rows in (rows for rows in sharing.values() if len(rows) > 1):
        first = rows[0]
        dissent = next((row for row in rows if row[1] != first[1]), None)
        earliest: dict[str, Place] = {}
        for place, label in rows:
            if earliest.setdefault(place[0], place) != place:
                found.duplicates.add(place, earliest[place[0]])
            if place[0] != first[0][0]:
                found.leaks.add(place, first[0])
            if dissent:
                found.conflicts.add(place, (dissent if label == first[1] else first)[0])
    return found


def leaked_rows(corpus: Corpus) -> dict[str, np.ndarray]:
    """Masks of the validation rows whose text is in train, and of other scored rows whose text is in either."""
    seen, masks = set(text_keys(corpus.splits["train"].texts)), {}
    for name in corpus.scored:
        keys = list(text_keys(corpus.splits[name].texts))
        masks[name] = np.array([key in seen and bool(key.strip()) for key in keys])
        if name == "validation":
            seen.update(keys)
    return masks


class TextShares(NamedTuple):
    """What a tokenizer loses of each group's text."""

    truncated: dict[str, float]  # the share of rows that are cut
    unknown: dict[str, float]  # the share of a row's tokens that are unknown, as a mean over rows


def text_shares(corpus: Corpus, tokenizer: Any, max_length: int) -> TextShares:
    """Measures each group over all splits, and each out-of-distribution set. A large one is sampled."""
    splits, rng = [corpus.splits[name] for name in SPLITS], np.random.default_rng(0)
    texts = [
        [text for column in columns for text in column] for columns in zip(*(s.texts for s in splits), strict=True)
    ]
    shares = TextShares({}, {})

    def measure(name: str, texts: list[list[str]], rows: np.ndarray) -> None:
        if len(rows):
            rows = rng.choice(rows, min(len(rows), LENGTH_SAMPLE), replace=False)
            tokens = tokenize(tokenizer, [[column[row] for row in rows] for column in texts], max_length + 1)
            shares.truncated[name] = float((tokens.lengths > max_length).mean())
            shares.unknown[name] = _unknown_share(tokenizer, tokens, len(texts))

    for group, name in enumerate(corpus.group_names):
        measure(name, texts, np.flatnonzero(np.concatenate([split.truth.members(group) for split in splits])))
    ungrouped = [ungrouped_rows(split.truth, corpus.classes) for split in splits]
    for name in ungrouped[0]:
        measure(name, texts, np.flatnonzero(np.concatenate([masks[name] for masks in ungrouped])))
    for name in corpus.ood:
        measure(f"out of distribution: {name}", corpus.splits[name].texts, np.arange(len(corpus.splits[name].rows)))
    return shares


def _unknown_share(tokenizer: Any, tokens: Tokens, columns: int) -> float:
    """The share of a row's tokens that the tokenizer does not know, as a mean over rows.

    Rows count equally, since a whole unknown sentence may be a single token.
    """
    if tokenizer.unk_token_id in (tokenizer.bos_token_id, tokenizer.eos_token_id):  # as in GPT-2, which reads any byte
        return 0.0
    rows = np.repeat(np.arange(len(tokens)), tokens.lengths)
    unknown = np.bincount(rows[tokens.ids == tokenizer.unk_token_id], minlength=len(tokens))
    own = tokens.lengths - tokenizer.num_special_tokens_to_add(pair=columns == 2)
    return float((unknown / np.maximum(own, 1)).mean())
