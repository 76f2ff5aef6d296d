"""Estimates of several groups' rates that allow for how few rows each rests on.

The lowest of several observed accuracies is mostly that of whichever small group was unlucky. A hierarchical model
draws each group towards the others, as far as the spread among them could be chance.
"""

import numpy as np

# The values that the standard deviation of the groups' true rates may take, on the arcsine scale, where a rate runs
# from 0 to π/2. Near 50%, they are 2 points and more.
SPREADS = np.geomspace(0.02, 1, 12)[:, None]
MOST_ERRORS = 2  # standard errors by which a group may move, so that many good groups cannot hide one that fails


def shrunk_rates(rates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each group's rate under a normal hierarchical model. `rates` is (..., groups), and `sizes` is (groups,).

    The groups' mean has a flat prior, and their spread a uniform one.
    """
    # On this scale a rate's variance depends on its rows alone, also at 0 and 1.
    observed = np.arcsin(np.sqrt((rates * sizes + 3 / 8) / (sizes + 3 / 4)))
    noise = 1 / (4 * sizes + 2)

    precision = 1 / (noise + SPREADS**2)  # (spreads, groups)
    total = precision.sum(axis=1, keepdims=True)
    offset = observed[..., None, :] - (observed @ precision.T)[..., None] / total  # from the groups' weighted mean
    misfit = (precision * offset**2 - np.log(precision)).sum(axis=-1, keepdims=True) + np.log(total)
    # The spreads are further apart as they grow, so each stands for a stretch as long as itself.
    posterior = SPREADS * np.exp((misfit.min(axis=-2, keepdims=True) - misfit) / 2)
    pull = (posterior * noise * precision * offset).sum(axis=-2) / posterior.sum(axis=-2)

    limit = MOST_ERRORS * np.sqrt(noise)
    return np.asarray(np.sin(observed - np.clip(pull, -limit, limit)) ** 2)
