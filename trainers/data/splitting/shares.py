"""Assigns rows to splits in given shares, over all the rows and within each stratum."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

TOLERANCE = 0.02  # by which a split may miss its share of the rows


def split_rows(
    units: Sequence[str], strata: Sequence[Hashable], labels: Sequence[int], shares: Sequence[float], seed: int
) -> list[list[int]]:
    """The rows of each split, in the order of `shares`. The first split gets rows of every class.

    Rows of one unit, such as a customer or a text, stay together. A row whose label is below zero counts for no
    share. Units are taken in the order of a seeded hash, so the order of the rows makes no difference.
    """

    def miss(splits: list[list[int]]) -> tuple[int, float]:
        """The number of empty splits, and the most rows by which a split misses its share."""
        sizes = [sum(labels[row] >= 0 for row in rows) for rows in splits]
        return sizes.count(0), max(abs(size - share * sum(sizes)) for size, share in zip(sizes, shares, strict=True))

    members = unit_members(units, seed)
    splits = _every_class_first(split_units(members, strata, shares), members, labels)
    labelled = [unit for unit, label in zip(units, labels, strict=True) if label >= 0]
    # Two units' rows can be lost to rounding alone.
    if miss(splits) <= (0, len(labelled) * max(TOLERANCE, 2 / len(set(labelled))) + 1e-6):
        return splits
    carried = _every_class_first(_split_with_carry(members, strata, labels, shares, seed), members, labels)
    return min(splits, carried, key=miss)


def fold_rows(
    units: Sequence[str], strata: Sequence[Hashable], labels: Sequence[int], folds: int, seed: int
) -> list[list[int]]:
    """The rows of each of `folds` equal parts, as `split_rows` makes them, unless that puts a whole class in one."""
    shares = [1 / folds] * folds

    def confined(parts: list[list[int]]) -> int:
        spread = Counter(label for rows in parts for label in {labels[row] for row in rows})
        return sum(count == 1 for count in spread.values())

    parts = split_rows(units, strata, labels, shares, seed)
    if not confined(parts):
        return parts
    return min(parts, _split_with_carry(unit_members(units, seed), strata, labels, shares, seed), key=confined)


def split_units(members: list[list[int]], strata: Sequence[Hashable], shares: Sequence[float]) -> list[list[int]]:
    """Gives each unit to the split in which its strata are furthest below their share.

    Strata of one size all round the same way, so with many small ones a split can be far from its share.
    """
    totals = Counter(strata)
    held = {stratum: [0] * len(shares) for stratum in totals}
    splits: list[list[int]] = [[] for _ in shares]
    for rows in members:
        counts = Counter(strata[row] for row in rows)
        lags = [0.0] * len(shares)
        for stratum, count in counts.items():
            seen = sum(held[stratum]) + count
            for split, share in enumerate(shares):  # a rare stratum weighs as much as a common one
                lags[split] += count / totals[stratum] * (share * seen - held[stratum][split])
        split = _furthest_behind(lags)
        splits[split] += rows
        for stratum, count in counts.items():
            held[stratum][split] += count
    return [sorted(rows) for rows in splits]


def _split_with_carry(
    members: list[list[int]], strata: Sequence[Hashable], labels: Sequence[int], shares: Sequence[float], seed: int
) -> list[list[int]]:
    """Goes through the classes, and their strata, one by one. What rounding takes from a split, the next makes up."""
    totals = Counter(strata)
    order = {stratum: _hash(seed, repr(stratum).casefold()) for stratum in totals}

    def rarest_stratum(rows: list[int]) -> tuple[int, bytes]:
        return min((labels[row] < 0, totals[strata[row]], labels[row], order[strata[row]]) for row in rows)[2:]

    held, splits = [0] * len(shares), [list[int]() for _ in shares]
    for rows in sorted(members, key=rarest_stratum):
        size = sum(labels[row] >= 0 for row in rows)
        split = _furthest_behind([share * (sum(held) + size) - own for share, own in zip(shares, held, strict=True)])
        splits[split] += rows
        held[split] += size
    return [sorted(rows) for rows in splits]


def _every_class_first(splits: list[list[int]], members: list[list[int]], labels: Sequence[int]) -> list[list[int]]:
    """Moves a unit to the first split for each class that it lacks."""
    lacking = {label for label in labels if label >= 0} - {labels[row] for row in splits[0]}
    moved: set[int] = set()
    for rows in sorted(members, key=len) if lacking else []:
        if own := lacking.intersection(labels[row] for row in rows):
            lacking -= own
            moved.update(rows)
    return [sorted([*splits[0], *moved]), *([row for row in rows if row not in moved] for rows in splits[1:])]


def unit_members(units: Sequence[str], seed: int) -> list[list[int]]:
    """The rows of each unit, with the units in a seeded order."""
    members: dict[str, list[int]] = defaultdict(list)
    for row, unit in enumerate(units):
        members[unit].append(row)
    return [members[unit] for unit in sorted(members, key=lambda unit: _hash(seed, unit))]


def _hash(seed: int, name: str) -> bytes:
    return hashlib.sha256(f"{seed} {name}".encode()).digest()


def _furthest_behind(lags: list[float]) -> int:
    return max(range(len(lags)), key=lambda split: round(lags[split], 12))
