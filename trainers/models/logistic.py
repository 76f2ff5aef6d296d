"""Logistic regression on sparse features, by Newton's method, within a budget of work.

It minimises what scikit-learn's does. That one has no limit on its conjugate gradients that bounds its time, and
multiplies by all classes at once, which SciPy does several times as slowly as one by one unless they are many.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import LinearOperator, cg

TOLERANCE = 1e-4  # it has converged once a whole step gains less than this share of the loss
STEP_TOLERANCE = 0.2  # of the gradient's norm, to which each step's linear system is solved
DIAGONAL_SHARE = 0.1  # of the loss's curvature in the preconditioner. With all of it, or none, more passes are needed.
MANY_CLASSES = 16  # from which one product for all is the faster
HALVINGS = 30  # of a step that does not lower the loss


@dataclass
class Logistic:
    """An estimator with scikit-learn's names. With `weights`, of a fit to the same rows, it starts from those."""

    c: float  # the inverse of the penalty
    budget: float  # in multiplications, or what takes as long
    weights: np.ndarray | None = None  # (classes, features + 1): the intercepts come last

    def fit(self, features: sparse.csr_array, labels: np.ndarray) -> Self:
        self.classes_, labels = np.unique(labels, return_inverse=True)
        problem = _Problem(_with_ones(features), labels, len(self.classes_), self.c)
        weights = np.zeros(problem.shape, np.float32) if self.weights is None else self.weights
        logits = _times(problem.features, weights)
        loss = problem.loss(weights, logits)
        left = max(1, int(self.budget / problem.work))  # passes over the features and back
        while left > 0:
            step, passes = problem.newton_step(weights, logits, left)
            left -= passes
            before, change = loss, _times(problem.features, step)
            for size in (0.5**halvings for halvings in range(HALVINGS)):
                moved = weights + size * step, logits + size * change
                if (lower := problem.loss(*moved)) < loss:
                    (weights, logits), loss = moved, lower
                    break
            if loss == before or (size == 1 and before - loss <= TOLERANCE * loss):
                break
        self.weights = weights
        return self

    def predict_proba(self, features: sparse.csr_array) -> np.ndarray:
        assert self.weights is not None
        return np.asarray(special.softmax(_times(_with_ones(features), self.weights), axis=0).T)


class _Problem:
    """The sum of the rows' cross-entropies, and the penalty. Logits are (classes, rows)."""

    def __init__(self, features: sparse.csr_array, labels: np.ndarray, classes: int, c: float) -> None:
        self.features, self.shape = features, (classes, features.shape[1])
        # Of one pass: the two products, and what is done to each weight and logit.
        self.work = 2 * features.nnz * min(classes, MANY_CLASSES + classes / 4) + 8 * classes * sum(features.shape)
        self._squares, self._truth = features.power(2), (labels, np.arange(len(labels)))
        # For two classes scikit-learn penalises the difference of their weights, whose square is twice theirs.
        self._strength = (2 if classes == 2 else 1) / c
        self._penalty = np.append(np.full(features.shape[1] - 1, self._strength), 0).astype(np.float32)

    def loss(self, weights: np.ndarray, logits: np.ndarray) -> float:
        entropy = -special.log_softmax(logits, axis=0)[self._truth].sum(dtype=np.float64)
        return float(entropy + self._strength * np.square(weights[:, :-1]).sum(dtype=np.float64) / 2)

    def newton_step(self, weights: np.ndarray, logits: np.ndarray, most: int) -> tuple[np.ndarray, int]:
        """The step, and the passes that it took."""
        shares, passes = special.softmax(logits, axis=0), 2
        errors = shares.copy()
        errors[self._truth] -= 1
        gradient = _times(self.features.T, errors) + self._penalty * weights
        diagonal = DIAGONAL_SHARE * _times(self._squares.T, shares * (1 - shares)).ravel() + self._strength

        def hessian_times(flat: np.ndarray) -> np.ndarray:
            nonlocal passes
            passes += 1
            direction = flat.reshape(self.shape)
            change = shares * _times(self.features, direction)
            change -= shares * change.sum(axis=0)
            return np.ravel(_times(self.features.T, change) + self._penalty * direction)

        hessian, scaling = (
            LinearOperator((weights.size, weights.size), times, dtype=np.float32)
            for times in (hessian_times, lambda flat: flat / diagonal)
        )
        step, _ = cg(hessian, -gradient.ravel(), rtol=STEP_TOLERANCE, maxiter=most, M=scaling)
        return step.reshape(self.shape), passes


def _with_ones(features: sparse.csr_array) -> sparse.csr_array:
    ones = sparse.csr_array(np.ones((features.shape[0], 1), np.float32))
    return sparse.hstack([sparse.csr_array(features), ones], format="csr", dtype=np.float32)


def _times(matrix: sparse.sparray, vectors: np.ndarray) -> np.ndarray:
    """`vectors @ matrix.T`, for one vector a class."""
    if len(vectors) >= MANY_CLASSES:
        return np.ascontiguousarray((matrix @ vectors.T).T)
    return np.stack([matrix @ vector for vector in vectors])
