"""The figures of each slice, and their worst values and gaps."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from trainers.metrics.auc import Ranking
from trainers.metrics.truth import GroundTruth

RATES = ("accuracy", "fpr", "fnr")
AUCS = ("auc", "bpsn_auc", "bnsp_auc")
SLICE_FIGURES = RATES + AUCS
WORST = {  # a metric, and the slices' figure that it is the worst of
    "worst_fpr": "fpr",
    "worst_fnr": "fnr",
    "worst_subgroup_auc": "auc",
    "worst_bpsn_auc": "bpsn_auc",
    "worst_bnsp_auc": "bnsp_auc",
}
GAPS = {"fpr_gap": "fpr", "fnr_gap": "fnr"}

_NEEDS = {
    "fpr": "{}negative rows",
    "fnr": "{}positive rows",
    "auc": "{0}positive rows and {0}negative rows",
    "bpsn_auc": "{}negative rows, with positive rows outside it",
    "bnsp_auc": "{}positive rows, with negative rows outside it",
}


class Slices:
    """The slices that have rows, numbered through all columns."""

    def __init__(self, truth: GroundTruth) -> None:
        self.names: list[tuple[str, str]] = []  # column and value
        self._columns = []
        sizes, positives, families = [], [], []
        positive = truth.labels == truth.positive
        for position, slicing in enumerate(truth.slices):
            inside = slicing.ids >= 0
            counts = np.bincount(slicing.ids[inside], minlength=len(slicing.values))
            of_positives = np.bincount(slicing.ids[inside & positive], minlength=len(slicing.values))
            if present := np.flatnonzero(counts).tolist():
                self._columns.append((slicing.ids, np.cumsum(counts > 0) - 1, len(present)))
                self.names += [(slicing.column, slicing.values[i]) for i in present]
                sizes += counts[present].tolist()
                positives += of_positives[present].tolist()
                families += [-1 if slicing.overlapping else position] * len(present)
        self.sizes = np.array(sizes, dtype=np.int64)
        self.families = np.array(families, dtype=np.int64)  # a gap is between two slices of one family
        self.positives = np.array(positives, dtype=np.int64)
        # Like a group, a figure can be the worst only if it rests on `min_size` of the slice's rows, of each label.
        enough_positives = self.positives >= truth.min_size
        enough_negatives = self.sizes - self.positives >= truth.min_size
        self.deciding = {
            "accuracy": self.sizes >= truth.min_size,
            "fpr": enough_negatives,
            "fnr": enough_positives,
            "auc": enough_positives & enough_negatives,
            "bpsn_auc": enough_negatives,
            "bnsp_auc": enough_positives,
        }

    def by_column(self) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        """For each column: the rows that are in a slice, which of its slices each is in, and how many it has."""
        for ids, renumbered, count in self._columns:
            rows = np.flatnonzero(ids >= 0)
            yield rows, renumbered[ids[rows]], count

    def name(self, index: int) -> str:
        return "=".join(self.names[index])

    def candidates(self, figure: str, values: np.ndarray) -> np.ndarray:
        """The slices that can be the worst in a figure."""
        return np.flatnonzero(self.deciding[figure] & ~np.isnan(values))

    def comparable(self, figure: str, values: np.ndarray) -> list[np.ndarray]:
        """The candidates of each family that has two or more."""
        candidates = self.candidates(figure, values)
        families = [candidates[self.families[candidates] == family] for family in dict.fromkeys(self.families.tolist())]
        return [family for family in families if len(family) > 1]


def rate_terms(truth: GroundTruth, predictions: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each rate as two masks: the rows that it is a share of, and those that count towards it."""
    right = predictions == truth.labels
    terms = {"accuracy": (np.ones(len(right), bool), right)}
    if truth.positive is not None:
        positive, flagged = truth.labels == truth.positive, predictions == truth.positive
        terms |= {
            "precision": (flagged, positive),
            "recall": (positive, flagged),
            "fpr": (~positive, flagged),
            "fnr": (positive, ~flagged),
        }
    return terms


def slice_figures(
    slices: Slices, truth: GroundTruth, predictions: np.ndarray, probabilities: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Each of `SLICE_FIGURES` for every slice. NaN is undefined."""
    figures = {name: np.full(len(slices.names), np.nan) for name in SLICE_FIGURES}
    terms = rate_terms(truth, predictions)
    ranking = None
    if slices.names and truth.positive is not None and probabilities is not None:
        ranking = Ranking(probabilities[:, truth.positive], truth.labels == truth.positive)
    start = 0
    for rows, ids, count in slices.by_column():
        found = {} if ranking is None else ranking.slice_aucs(rows, ids, count)
        for name in terms.keys() & RATES:
            among, hits = (mask[rows] for mask in terms[name])
            with np.errstate(invalid="ignore"):
                found[name] = np.bincount(ids, among & hits, count) / np.bincount(ids, among, count)
        for name, values in found.items():
            figures[name][start : start + count] = values
        start += count
    return figures


def slice_table(slices: Slices, figures: dict[str, np.ndarray], lacking: dict[str, str]) -> list[dict[str, Any]]:
    """A record for each slice. `lacking` has the reason for each figure that no slice can have."""
    columns = {name: [None if math.isnan(v) else v for v in values.tolist()] for name, values in figures.items()}
    table = []
    for i, ((column, value), n) in enumerate(zip(slices.names, slices.sizes.tolist(), strict=True)):
        own, positives = {name: columns[name][i] for name in SLICE_FIGURES}, int(slices.positives[i])
        missing = [name for name in own if own[name] is None]
        table.append(
            {
                "column": column,
                "value": value,
                "n": n,
                "positives": None if "fnr" in lacking else positives,
                "small": not slices.deciding["accuracy"][i],
                "too_small_for": [name for name in own if name not in missing and not slices.deciding[name][i]],
                **own,
                "reasons": {name: lacking.get(name) or _why_undefined(name, n, positives) for name in missing},
            }
        )
    return table


def _why_undefined(figure: str, rows: int, positives: int) -> str:
    if positives == 0 and figure in ("fnr", "auc", "bnsp_auc"):
        return "the slice has no positive rows"
    if positives == rows and figure in ("fpr", "auc", "bpsn_auc"):
        return "the slice has no negative rows"
    return f"there are no {'positive' if figure == 'bpsn_auc' else 'negative'} rows outside the slice"


def worst_slice(slices: Slices, figure: str, values: np.ndarray) -> tuple[float, str] | None:
    """The highest error rate or the lowest AUC, and the slice that has it."""
    if not len(candidates := slices.candidates(figure, values)):
        return None
    worst = candidates[values[candidates].argmin() if figure in AUCS else values[candidates].argmax()]
    return float(values[worst]), slices.name(worst)


def widest_gap(slices: Slices, figure: str, values: np.ndarray) -> tuple[float, str] | None:
    """The largest difference between two slices of one family, and those slices."""
    if not (families := slices.comparable(figure, values)):
        return None
    family = max(families, key=lambda family: np.ptp(values[family]))
    high, *_, low = family[np.argsort(-values[family], kind="stable")]
    return float(values[high] - values[low]), f"{slices.name(high)} against {slices.name(low)}"


def why_no_slice(slices: Slices, metric: str, min_size: int) -> str:
    """Why a worst value or a gap is undefined, for a model that could have it."""
    if not slices.names:
        return "the rows are not divided into slices"
    needs = _NEEDS[(WORST | GAPS)[metric]].format(f"at least {min_size:,} " if min_size > 1 else "")
    return f"no column has two slices with {needs}" if metric in GAPS else f"no slice has {needs}"
