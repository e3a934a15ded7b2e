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
def multiply(left: np.ndarray, right: np.ndarray, weight: Any, out: np.ndarray) -> None:
    """Write `left @ (right * weight).T` to `out`. With a weight, only the lower triangle is sure.

    Unlike with BLAS, a row's result does not depend on the other rows. Blocks of 4 × 2 let each
    load serve several sums.
    """
    last = len(left) - 1
    for j in range(0, len(right), 2):
        j1 = min(j + 1, len(right) - 1)
        p, q = right[j], right[j1]
        for i in range(0 if weight is None else j - j % 4, len(left), 4):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            a, b, c, d = left[i], left[i1], left[i2], left[i3]
            ap = bp = cp = dp = aq = bq = cq = dq = np.float32(0)
            for k in range(len(p)):
                u, v = p[k], q[k]
                if weight is not None:
                    u, v = u * weight[k], v * weight[k]
                ap, bp, cp, dp = ap + a[k] * u, bp + b[k] * u, cp + c[k] * u, dp + d[k] * u
                aq, bq, cq, dq = aq + a[k] * v, bq + b[k] * v, cq + c[k] * v, dq + d[k] * v
            out[i, j], out[i1, j], out[i2, j], out[i3, j] = ap, bp, cp, dp
            out[i, j1], out[i1, j1], out[i2, j1], out[i3, j1] = aq, bq, cq, dq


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
        multiply(design, design, curvature, hessian)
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
