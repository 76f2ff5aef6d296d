"""Adjusts a repaired model's last layer on validation rows, with no group labels.

A short training removes too little of a shortcut, and leaves the classes out of balance by chance. So one number says
how much more of the shortcut to subtract from the logits, and one for each class shifts its logit.
"""

import numpy as np
from scipy import optimize
from scipy.special import logsumexp, softmax

from detection.bias.words import STRONG_ODDS, WEAK_ODDS, odds_ratio

PRICES = (1.0, 1.5, 2.0, 3.0, 5.0)  # points of the weakest cell's accuracy that one of average accuracy may be worth
TEMPERATURE = 0.25  # of the softmax that stands in for the argmax
SOFT_MINIMUM = 0.03  # cells within about this much of the weakest count too
DOUBT = 0.5  # a cell of n rows counts as DOUBT / √n better than it is, so that a few rows decide nothing
PENALTY = 10.0  # on the squared adjustments, divided by the number of rows


def cells(log_bias: np.ndarray, shares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """An id for each label, class to which the shortcut points, and how firmly. `shares` are those of the classes."""
    ratios = odds_ratio(np.exp(log_bias), shares)
    cues, tops = np.where(ratios.max(axis=1) >= WEAK_ODDS, ratios.argmax(axis=1) + 1, 0), ratios.max(axis=1)
    return np.unique((2 * cues + (tops >= STRONG_ODDS)) * len(shares) + labels, return_inverse=True)[1]


def shortcut_layer(embeddings: np.ndarray, log_bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight and bias of the linear layer that best reads the bias model's centred scores from the embeddings."""
    from sklearn.linear_model import RidgeCV

    centred = log_bias - log_bias.mean(axis=0)
    fitted = RidgeCV(alphas=np.logspace(-5, 0, 6) * embeddings.var(axis=0).sum() + 1e-9).fit(embeddings, centred)
    return fitted.coef_, fitted.intercept_


def objective(logits: np.ndarray, labels: np.ndarray, ids: np.ndarray, price: float) -> tuple[float, np.ndarray]:
    """A smooth weakest-cell accuracy plus `price` times the average accuracy, and its gradient by the logits."""
    chances, sizes = softmax(logits / TEMPERATURE, axis=1), np.bincount(ids)
    right = chances[np.arange(len(labels)), labels]
    weakness = -(np.bincount(ids, right) / sizes + DOUBT / np.sqrt(sizes)) / SOFT_MINIMUM
    row_weights = (softmax(weakness) / sizes)[ids] + price / len(labels)
    gradient = (row_weights * right / TEMPERATURE)[:, None] * (np.eye(logits.shape[1])[labels] - chances)
    return float(price * right.mean() - SOFT_MINIMUM * logsumexp(weakness)), gradient


def adjustments(
    logits: np.ndarray, shortcut: np.ndarray, labels: np.ndarray, ids: np.ndarray, price: float, least: float = 0.0
) -> tuple[float, np.ndarray]:
    """The amount, from `least` to 1, and the shifts that make `logits - amount × shortcut + shifts` best."""
    # Noisy labels leave all logits small, so both are measured in their own spread.
    spread, own = (float((each - each.mean(axis=1, keepdims=True)).std()) + 1e-9 for each in (logits, shortcut))
    logits, shortcut = logits / spread, shortcut / own

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        value, by_logits = objective(logits - values[0] * shortcut + values[1:], labels, ids, price)
        gradient = np.r_[-(by_logits * shortcut).sum(), by_logits.sum(axis=0)]
        return PENALTY * (values @ values) / len(labels) - value, 2 * PENALTY * values / len(labels) - gradient

    bounds = [(least * own / spread, own / spread), *[(None, None)] * logits.shape[1]]
    found = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(found[0] * spread / own), found[1:] * spread
