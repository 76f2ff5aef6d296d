"""Top-label calibration: how often the most probable class is right, against its probability."""

from typing import NamedTuple

import numpy as np

BINS = 15
_EDGES = np.linspace(0, 1, BINS + 1)


class TopLabel(NamedTuple):
    """Each row's most probable class. It is not the prediction where a threshold decides."""

    confidence: np.ndarray
    right: np.ndarray
    bins: np.ndarray  # a confidence on an edge is in the lower bin

    @classmethod
    def of(cls, probabilities: np.ndarray, labels: np.ndarray) -> "TopLabel":
        top = probabilities.argmax(axis=1)
        confidence = probabilities[np.arange(len(top)), top].astype(np.float64)
        return cls(confidence, top == labels, np.searchsorted(_EDGES[1:-1], confidence))

    def gaps(self) -> np.ndarray:
        """For each bin, its accuracy less its confidence, times its share of the rows."""
        return np.bincount(self.bins, self.right - self.confidence, BINS) / len(self.bins)

    def error(self) -> float:
        """The expected calibration error (ECE)."""
        return float(np.abs(self.gaps()).sum())

    def table(self) -> list[dict[str, float]]:
        """The bins that have rows."""
        sizes, confidence, right = (
            np.bincount(self.bins, weights, BINS).tolist() for weights in (None, self.confidence, self.right)
        )
        return [
            {"low": i / BINS, "high": (i + 1) / BINS, "n": n, "confidence": confidence[i] / n, "accuracy": right[i] / n}
            for i, n in enumerate(sizes)
            if n
        ]
