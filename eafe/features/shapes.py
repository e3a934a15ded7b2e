"""Compiled loops that fit curved responses: polylines, waves, and the direction of a ridge."""

import numpy as np

from eafe.features.fitting import fill_undefined, one_output
from eafe.numerics import LARGEST
from eafe.numerics.jit import inner, kernel
from eafe.numerics.linear import dot, solve, standardise


@inner
def _place_knots(ordered: np.ndarray, knots: np.ndarray) -> int:
    """Distinct quantiles of the sorted values, padded with the last. Returns how many differ."""
    size, count = len(ordered), 0
    while size and np.isnan(ordered[size - 1]):
        size -= 1
    for k in range(len(knots)):
        knot = ordered[int((0.004 + 0.992 * k / (len(knots) - 1)) * size)] if size else 0.0
        knot = min(max(knot, -LARGEST), LARGEST)
        if count == 0 or knot - knots[count - 1] > 1e-9 * abs(knot) + 1e-100:
            knots[count] = knot
            count += 1
    for k in range(count, len(knots)):
        knots[k] = knots[count - 1]
    return count


@inner
def _penalise_bends(
    gram: np.ndarray, first: int, knots: np.ndarray, heights: np.ndarray, noise: float
) -> None:
    """Pull one polyline towards a line: the more so, the less its present `heights` bend."""
    bends = 0.0
    for penalise in (False, True):
        for k in range(1, len(knots) - 1):
            at, right = first + k, (knots[k] - knots[k - 1]) / (knots[k + 1] - knots[k - 1])
            weights = right - 1, 1.0, -right
            if not penalise:
                bends += (heights[at] + weights[0] * heights[at - 1] - right * heights[at + 1]) ** 2
                bends -= 2 * noise / gram[at, at]  # What chance alone would bend.
                continue
            stiffness = noise / max(bends / (len(knots) - 2), 2e-3 * noise)
            for a in range(3):
                for b in range(a + 1):
                    gram[at - 1 + a, at - 1 + b] += stiffness * weights[a] * weights[b]


@kernel
def polylines(
    x: np.ndarray, ordered: np.ndarray, y: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Knots and heights of one polyline for each row of x, so that their sum follows the target.

    `ordered` is a sorted sample of each row. A missing value counts as a height of 0.
    """
    n_terms, n_rows = x.shape
    most = 6 if n_rows < 300 else 9 if n_rows < 1500 else 12
    knots, counts = np.empty((n_terms, most)), np.empty(n_terms, np.int64)
    cell = np.zeros((n_terms, n_rows), np.int64)
    shares = np.zeros((n_terms, n_rows, 2))  # Of the knots to a value's left and right.
    for j in range(n_terms):
        own, values, cells = knots[j], x[j], cell[j]
        counts[j] = _place_knots(ordered[j], own)
        for k in range(1, counts[j] - 1):
            for i in range(n_rows):
                cells[i] += values[i] >= own[k]
        for i in range(n_rows if counts[j] > 1 else 0):
            left = np.uint64(cells[i])
            right = (values[i] - own[left]) / (own[left + np.uint64(1)] - own[left])
            if not np.isnan(right):
                right = min(max(right, 0.0), 1.0)
                shares[j, i, 0], shares[j, i, 1] = 1 - right, right

    target = np.empty(n_rows, np.float32)
    unit = standardise(one_output(y, n_classes, cell[0], most), target)[1]
    size, one = n_terms * most, np.uint64(1)
    gram, moments = np.zeros((size, size)), np.zeros(size)
    for j in range(n_terms):
        for i in range(n_rows):
            a = np.uint64(j * most + cell[j, i])
            moments[a] += shares[j, i, 0] * target[i]
            moments[a + one] += shares[j, i, 1] * target[i]
        for other in range(j + 1):
            for i in range(n_rows):
                a, b = np.uint64(j * most + cell[j, i]), np.uint64(other * most + cell[other, i])
                gram[a, b] += shares[j, i, 0] * shares[other, i, 0]
                gram[a, b + one] += shares[j, i, 0] * shares[other, i, 1]
                gram[a + one, b] += shares[j, i, 1] * shares[other, i, 0]
                gram[a + one, b + one] += shares[j, i, 1] * shares[other, i, 1]
    for k in range(size):
        gram[k, k] += 0.3

    heights, noise = moments.copy(), float(n_rows)
    solve(gram.copy(), heights)
    for k in range(size):
        noise -= heights[k] * moments[k]
    noise = max(noise / max(n_rows - size, 1), 1e-6)
    for j in range(n_terms):
        _penalise_bends(gram, j * most, knots[j, : counts[j]], heights, noise)
    solve(gram, moments)
    found = np.empty((n_terms, most))
    for j in range(n_terms):
        for k in range(most):
            found[j, k] = moments[j * most + min(k, counts[j] - 1)] * unit
    return knots, found


_N_ANGLES, _N_SLICES = 12, 12


@kernel
def ridge_weights(x: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights and centres for x's two rows, so that some curve in their sum follows the target."""
    n_rows = x.shape[1]
    u, v, target = (
        np.empty(n_rows, np.float32),
        np.empty(n_rows, np.float32),
        np.empty(n_rows, np.float32),
    )
    centres, weights = np.empty(2), np.empty(2)
    centres[0], scale_u = standardise(x[0], u)
    centres[1], scale_v = standardise(x[1], v)
    # With v made independent of u, even steps in the angle are even steps in the result.
    link = dot(u, v) / n_rows
    rest = np.sqrt(max(1 - link**2, 1e-4))
    standardise(y, target)
    label = np.zeros(n_rows, np.uint32)
    for i in range(n_rows):
        v[i] = (v[i] - link * u[i]) / rest
        if n_classes > 2:
            label[i], target[i] = y[i], 1

    cell, explained, best = np.empty(n_rows, np.uint32), np.zeros(_N_ANGLES), 0
    for k in range(_N_ANGLES):
        cosine, sine = (
            np.float32(np.cos(k * np.pi / _N_ANGLES)),
            np.float32(np.sin(k * np.pi / _N_ANGLES)),
        )
        for i in range(n_rows):
            z = cosine * u[i] + sine * v[i]
            squashed = z / np.sqrt(z * z + np.float32(1.5))  # Slices hold about equal counts.
            cell[i] = np.int32((squashed + np.float32(1)) * np.float32(0.4999 * _N_SLICES))
        counts, sums = (
            np.zeros(_N_SLICES, np.int32),
            np.zeros((max(n_classes, 1), _N_SLICES), np.float32),
        )
        for i in range(n_rows):
            counts[cell[i]] += 1
            sums[label[i], cell[i]] += target[i]
        for c in range(len(sums)):
            for s in range(_N_SLICES):
                explained[k] += sums[c, s] ** 2 / max(counts[s], 1)
        best = k if explained[k] > explained[best] else best
    before, after = explained[best - 1], explained[(best + 1) % _N_ANGLES]
    peak = best + (after - before) / (2 * (2 * explained[best] - before - after) + 1e-12)
    along_v = np.sin(peak * np.pi / _N_ANGLES) / rest
    weights[0] = (np.cos(peak * np.pi / _N_ANGLES) - link * along_v) / scale_u
    weights[1] = along_v / scale_v
    return weights, centres


@kernel
def wave_shape(x: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[float, float]:
    """Frequency and phase of the sine wave in x that follows the target best."""
    n_cells = 64
    x = x.copy()
    _, low, high = fill_undefined(x)
    width = max(high - low, 1e-100) / (n_cells - 1)
    cell = np.empty(len(x), np.int64)
    for i in range(len(x)):
        cell[i] = int((x[i] - low) / width + 0.5)
    target = np.empty(len(x), np.float32)
    standardise(one_output(y, n_classes, cell, n_cells), target)
    counts, sums = np.zeros(n_cells), np.zeros(n_cells)
    for i in range(len(x)):
        counts[cell[i]] += 1 / len(x)
        sums[cell[i]] += target[i]
    best, frequency, phase = -1.0, 1.0, 0.0
    for k in range(len(_TURNS)):
        s = c = ss = cc = sc = sy = cy = 0.0
        for j in range(n_cells):
            sine, cosine, share = _SINES[k, j], _COSINES[k, j], counts[j]
            s, c, sy, cy = (
                s + share * sine,
                c + share * cosine,
                sy + sums[j] * sine,
                cy + sums[j] * cosine,
            )
            ss, cc, sc = ss + share * sine**2, cc + share * cosine**2, sc + share * sine * cosine
        ss, cc, sc = ss - s * s + 1e-3, cc - c * c + 1e-3, sc - s * c
        a, b = (cc * sy - sc * cy) / (ss * cc - sc * sc), (ss * cy - sc * sy) / (ss * cc - sc * sc)
        if a * sy + b * cy > best:
            best, frequency, phase = a * sy + b * cy, _TURNS[k] / width, np.arctan2(b, a)
    return frequency, (phase - frequency * low) % (2 * np.pi)


# From half a cycle to twelve cycles over the column's range, in radians per cell.
_TURNS = 2 * np.pi / 63 * np.concatenate([np.arange(0.5, 4, 0.125), np.arange(4, 12.1, 0.25)])
_SINES, _COSINES = (wave(np.outer(_TURNS, np.arange(64))) for wave in (np.sin, np.cos))
