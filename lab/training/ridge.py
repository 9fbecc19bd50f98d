"""Ridge regression from Gram matrices, so that memory does not grow with the number of pairs.

minimise  mean over rows of ‖target − input @ weights − bias‖²  +  penalty · ‖weights‖²
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from clearecho.lab.data.pairs import batches
from clearecho.stream.messages import Floats

MAX_AXES = 2048  # larger images are regressed within the span of this many of them
PENALTIES = np.logspace(-5, 2, 15)  # to choose from, relative to the inputs' mean variance


class Affine(NamedTuple):
    weights: Floats  # (inputs, outputs)
    bias: Floats

    def __call__(self, rows: Floats) -> Floats:
        result: Floats = rows @ self.weights + self.bias
        return result


def covariance(a: Floats, b: Floats) -> NDArray[np.float64]:
    """Of each column of `a` with each of `b`. Sums of batches are kept in double precision."""
    mean_a, mean_b = column_means(a), column_means(b)
    total = np.zeros((a.shape[1], b.shape[1]))
    for rows in batches(a):
        total += (a[rows] - mean_a).T @ (b[rows] - mean_b)
    return total / len(a)


def column_means(rows: Floats) -> Floats:
    means: Floats = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    return means


def regress(inputs: Floats, targets: Floats, penalty: float) -> Affine:
    """For inputs that are few, and used once."""
    gram = covariance(inputs, inputs) + penalty * np.eye(inputs.shape[1])
    factor = scipy.linalg.cho_factor(gram, check_finite=False)
    solved = scipy.linalg.cho_solve(factor, covariance(inputs, targets), check_finite=False)
    weights = solved.astype(np.float32)
    return Affine(weights, column_means(targets) - column_means(inputs) @ weights)


class Ridge:
    """For inputs that meet many targets or penalties: their Gram matrix is diagonalised once."""

    def __init__(self, inputs: Floats) -> None:
        self._inputs, self._mean = inputs, column_means(inputs)
        if inputs.shape[1] <= min(len(inputs), MAX_AXES):
            variances, axes = np.linalg.eigh(covariance(inputs, inputs))
        else:
            span, _ = np.linalg.qr((inputs[:: -(-len(inputs) // MAX_AXES)] - self._mean).T)
            within = inputs @ span
            variances, turn = np.linalg.eigh(covariance(within, within))
            axes = span @ turn
        self._axes = axes.astype(np.float32)
        self._variances = variances.clip(0).astype(np.float32)[:, None]
        self._unit = max(float(self._variances.sum()) / inputs.shape[1], 1e-12)

    def fit(self, targets: Floats, penalty: float) -> Affine:
        weights = self._axes @ (self._along_axes(targets) / (self._variances + penalty))
        return Affine(weights, column_means(targets) - self._mean @ weights)

    def best_penalty(self, targets: Floats, held_inputs: Floats, held_targets: Floats) -> float:
        """The penalty with the least squared error on rows that were held out."""
        along, wanted = self._along_axes(targets), held_targets - column_means(targets)
        held = (held_inputs - self._mean) @ self._axes
        penalties = [float(share * self._unit) for share in PENALTIES]
        errors = [
            np.linalg.norm(held @ (along / (self._variances + penalty)) - wanted)
            for penalty in penalties
        ]
        return penalties[np.argmin(errors)]

    def _along_axes(self, targets: Floats) -> Floats:
        along: Floats = self._axes.T @ covariance(self._inputs, targets).astype(np.float32)
        return along


def tuned(inputs: Floats, targets: Floats, held_inputs: Floats, held_targets: Floats) -> Affine:
    """The ridge regression whose penalty does best on the rows that were held out."""
    ridge = Ridge(inputs)
    return ridge.fit(targets, ridge.best_penalty(targets, held_inputs, held_targets))
