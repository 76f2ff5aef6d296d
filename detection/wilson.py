"""The interval of a share, for the search and the metrics alike."""

import math

Z_95 = 1.959963984540054


def wilson_interval(share: float, n: float) -> list[float]:
    """The 95% Wilson score interval for an accuracy of `share` on `n` rows."""
    spread = Z_95**2 / n
    centre = (share + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return [max(0.0, centre - margin), min(1.0, centre + margin)]
