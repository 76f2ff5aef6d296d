"""A count out of a total, and whether one is clearly above another."""

from math import sqrt
from typing import NamedTuple

import numpy as np

Z = 2.33  # one-sided, at 1%


class Share(NamedTuple):
    hits: int
    n: int

    @classmethod
    def of(cls, mask: np.ndarray) -> "Share":
        return cls(int(mask.sum()), len(mask))

    @property
    def rate(self) -> float:
        return self.hits / self.n if self.n else 0.0

    @property
    def figure(self) -> float | None:
        """The rate as the JSON has it."""
        return self.rate if self.n else None

    @property
    def percent(self) -> str:
        """Only none is 0%, and only all is 100%."""
        if 0 < self.rate <= 0.005:
            return "under 1%"
        return "over 99%" if 0.995 <= self.rate < 1 else f"{self.rate:.0%}"

    def __str__(self) -> str:
        return f"{self.hits:,} of {self.n:,}"

    def exceeds(self, other: "Share") -> bool:
        """Whether Newcombe's interval for the difference is above zero."""
        return self.rate - other.rate > sqrt(self._margin(-1) ** 2 + other._margin(1) ** 2)

    def _margin(self, side: int) -> float:
        """How far one end of the Wilson interval is from the rate."""
        if not self.n:
            return 1.0
        spread = Z**2 / self.n
        end = (self.rate + spread / 2 + side * sqrt(spread * self.rate * (1 - self.rate) + spread**2 / 4)) / (
            1 + spread
        )
        return abs(end - self.rate)
