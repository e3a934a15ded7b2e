"""Ridge and logistic regression for small, standardised designs of shape (columns, rows)."""

from typing import Any

import numpy as np

from eafe.numerics import LARGEST
from eafe.numerics.jit import inner, kernel


@inner
def dot(left: np.ndarray, right: np.ndarray) -> Any:
    total = np.float32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inner
def sigmoid(x: np.float32) -> np.float32:
    # (1 - x/1024) ** 1024 is close enough to exp(-x) here, and it vectorises.
    power = np.float32(1) - min(max(x, np.float32(-30)), np.float32(30)) * np.float32(1 / 1024)
    for _ in range(10):
        power *= power
    return np.float32(1) / (np.float32(1) + power)


@kernel
def moments(values: np.ndarray) -> tuple[float, float]:
    """Mean and standard deviation of the defined values. The deviation is never zero."""
    count, total, squares = 0.0, 0.0, 0.0
    for i in range(len(values)):
        defined = abs(values[i]) <= LARGEST
        count += 1.0 if defined else 0.0
        total += values[i] if defined else 0.0
    mean = total / max(count, 1.0)
    for i in range(len(values)):
        squares += (values[i] - mean) ** 2 if abs(values[i]) <= LARGEST else 0.0
    deviation = np.sqrt(squares / max(count, 1.0))
    mean = mean if abs(mean) > 1e-12 * deviation else 0.0  # Less than that is rounding error.
    return mean, deviation if deviation > 1e-14 * abs(mean) + 1e-150 else 1.0


@kernel
def standardise(values: np.ndarray, out: np.ndarray) -> tuple[float, float]:
    """Write z-scores to `out`, with 0 for undefined values. Returns the mean and deviation."""
    mean, deviation = moments(values)
    scale = 1 / deviation
    for i in range(len(values)):
        out[i] = (values[i] - mean) * scale if abs(values[i]) <= LARGEST else 0.0
    return mean, deviation


@kernel
def solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Solve a positive definite system given by its lower triangle. Overwrites both arguments."""
    size = len(vector)
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(max(rest, 1e-3)) if i == j else rest / matrix[j, j]
        for k in range(i):
            vector[i] -= matrix[i, k] * vector[k]
        vector[i] /= matrix[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] /= matrix[i, i]
        for k in range(i):
            vector[k] -= matrix[i, k] * vector[i]


@inner
def _weighted_gram(design: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """At least the lower triangle, in blocks of 4 × 2, so that each load serves several sums."""
    last = len(design) - 1
    for a0 in range(0, last + 1, 4):
        a1, a2, a3 = min(a0 + 1, last), min(a0 + 2, last), min(a0 + 3, last)
        w, x, y, z = design[a0], design[a1], design[a2], design[a3]
        for b0 in range(0, a3 + 1, 2):
            b1 = min(b0 + 1, last)
            left, right = design[b0], design[b1]
            wp = xp = yp = zp = wq = xq = yq = zq = np.float32(0)
            for i in range(len(weight)):
                p, q = left[i] * weight[i], right[i] * weight[i]
                wp, xp, yp, zp = wp + w[i] * p, xp + x[i] * p, yp + y[i] * p, zp + z[i] * p
                wq, xq, yq, zq = wq + w[i] * q, xq + x[i] * q, yq + y[i] * q, zq + z[i] * q
            out[a0, b0], out[a1, b0], out[a2, b0], out[a3, b0] = wp, xp, yp, zp
            out[a0, b1], out[a1, b1], out[a2, b1], out[a3, b1] = wq, xq, yq, zq


@kernel
def regress(design: np.ndarray, y: np.ndarray, ridge: float, newton_steps: int) -> np.ndarray:
    """Coefficients for a float32 design whose last column is all ones.

    With `newton_steps` of 0 the loss is squared error. Otherwise it is logistic, for y in {0, 1}.
    """
    size, n_rows = design.shape
    coefficients, step, hessian = np.zeros(size), np.empty(size), np.empty((size, size))
    margin = np.zeros(n_rows, np.float32)
    error, curvature = np.empty_like(margin), np.empty_like(margin)
    for _ in range(max(newton_steps, 1)):
        for i in range(n_rows):
            chance = sigmoid(margin[i]) if newton_steps else margin[i]
            error[i] = y[i] - chance
            # The floor damps the steps that would overshoot on nearly separable rows.
            curvature[i] = max(chance * (1 - chance), 2e-3) if newton_steps else 1.0
        _weighted_gram(design, curvature, hessian)
        for a in range(size):
            penalty = ridge if a < size - 1 else 0.0
            hessian[a, a] = hessian[a, a] * (1 + 1e-5) + penalty
            step[a] = dot(design[a], error) - penalty * coefficients[a]
        solve(hessian, step)
        for a in range(size):
            coefficients[a] += step[a]
            column, change = design[a], np.float32(step[a])
            for i in range(n_rows):
                margin[i] += change * column[i]
    return coefficients
