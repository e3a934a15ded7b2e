"""Compiled loops that fit operators. Applying a recipe needs none of them."""

import numpy as np

from eafe.numerics import LARGEST
from eafe.numerics.jit import kernel
from eafe.numerics.linear import dot, regress, solve, standardise


@kernel
def fill_undefined(values: np.ndarray) -> tuple[float, float, float]:
    """Replace undefined values by the mean of the others. Returns the mean, least and greatest."""
    count, total = 0.0, 0.0
    for i in range(len(values)):
        defined = abs(values[i]) <= LARGEST
        count += 1.0 if defined else 0.0
        total += values[i] if defined else 0.0
    low, high = np.inf, -np.inf
    for i in range(len(values)):
        if abs(values[i]) <= LARGEST:
            low, high = (
                values[i] if values[i] < low else low,
                values[i] if values[i] > high else high,
            )
    if not count:
        low = high = 0.0
    mean = min(max(total / max(count, 1.0), low), high)
    if count < len(values):
        for i in range(len(values)):
            values[i] = values[i] if abs(values[i]) <= LARGEST else mean
    return mean, low, high


@kernel
def linear_weights(x: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights and centres for the rows of x, so that their weighted sum follows the target.

    Numbers use least squares, two classes logistic regression, and more the leading discriminant.
    """
    size, n_rows = x.shape
    design, target = np.ones((size + 1, n_rows), np.float32), np.empty(n_rows, np.float32)
    centres, scales, weights = np.empty(size), np.empty(size), np.zeros(size)
    for j in range(size):
        centres[j], scales[j] = standardise(x[j], design[j])
    if n_classes <= 2:
        unit = standardise(y, target)[1]
        if n_classes:
            unit = 1.0
            for i in range(n_rows):
                target[i] = y[i]
        found = regress(design, target, 0.3 if n_classes else 0.03, 4 if n_classes else 0)
        for j in range(size):
            weights[j] = found[j] * unit / scales[j]
        return weights, centres

    means, counts = np.zeros((n_classes, size)), np.zeros(n_classes)
    for i in range(n_rows):
        label = int(y[i])
        counts[label] += 1
        for j in range(size):
            means[label, j] += design[j, i]
    gram, between = np.empty((size, size)), np.zeros((size, size))
    for a in range(size):
        weights[a] = 1 + 0.37 * a
        for b in range(size):
            gram[a, b] = dot(design[a], design[b]) * (1 + 1e-5 * (a == b)) + 0.3 * (a == b)
            for label in range(n_classes):
                between[a, b] += means[label, a] * means[label, b] / max(counts[label], 1)
    for a in range(size):
        solve(gram.copy(), between[a])
    for _ in range(24):  # power iteration
        step, length = np.zeros(size), 1e-300
        for a in range(size):
            for b in range(size):
                step[b] += between[a, b] * weights[a]
        for a in range(size):
            length += step[a] ** 2
        for a in range(size):
            weights[a] = step[a] / np.sqrt(length)
    for j in range(size):
        weights[j] /= scales[j]
    return weights, centres


@kernel
def weakest_term(x: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[int, float]:
    """The row of x that a regression on all of them would miss least, and its χ² beyond chance."""
    size, n_rows = x.shape
    design, gram = np.empty((size, n_rows), np.float32), np.empty((size, size))
    for a in range(size):
        standardise(x[a], design[a])
        for b in range(a + 1):
            gram[a, b] = dot(design[a], design[b]) * (1 + 1e-5 * (a == b)) + 0.01 * (a == b)
    inverse = np.zeros((size, size))
    for a in range(size):
        inverse[a, a] = 1
        solve(gram.copy(), inverse[a])
    outcome, target = y.copy(), np.empty(n_rows, np.float32)
    moments, support = np.empty(size), np.zeros(size)
    for label in range(n_classes if n_classes > 2 else 1):
        for i in range(n_rows if n_classes > 2 else 0):
            outcome[i] = y[i] == label
        standardise(outcome, target)
        unexplained, slopes = float(n_rows), np.zeros(size)
        for a in range(size):
            moments[a] = dot(design[a], target)
            for b in range(size):
                slopes[b] += inverse[a, b] * moments[a]
        for a in range(size):
            unexplained -= slopes[a] * moments[a]
        for a in range(size):
            support[a] += slopes[a] ** 2 / inverse[a, a] / max(unexplained / n_rows, 1e-4) - 1
    weakest = 0
    for a in range(size):
        weakest = a if support[a] < support[weakest] else weakest
    return weakest, support[weakest]


@kernel
def one_output(y: np.ndarray, n_classes: int, cell: np.ndarray, n_cells: int) -> np.ndarray:
    """The target as one number per row: of many classes, the one the cells tell apart best."""
    if n_classes <= 2:
        return y.copy()
    counts, sizes = np.zeros((n_classes, n_cells)), np.zeros(n_cells)
    for i in range(len(y)):
        counts[np.uint64(y[i]), cell[i]] += 1
        sizes[cell[i]] += 1
    best, best_label = -1.0, 0
    for label in range(n_classes):
        squares, total = 0.0, 0.0
        for c in range(n_cells):
            squares += counts[label, c] * (counts[label, c] - 1) / max(sizes[c] - 1, 1)
            total += counts[label, c]
        if squares - total**2 / len(y) > best:
            best, best_label = squares - total**2 / len(y), label
    chosen = np.empty(len(y))
    for i in range(len(y)):
        chosen[i] = y[i] == best_label
    return chosen


# A row barely moves the mean of so many. Means that differ by shard would tell more: beside the
# key itself, they let a model work out what each shard left out.
_LARGE_CELL = 100


@kernel
def held_out_means(
    cell: np.ndarray, n_cells: int, y: np.ndarray, n_classes: int, shard: np.ndarray, n_shards: int
) -> np.ndarray:
    """For each shard the cells' mean targets in the other shards, and then in all of them.

    The last cell is for unseen keys. Means shrink to the overall one by empirical Bayes: the more
    so, the less the cells differ.
    """
    target = one_output(y, n_classes, cell, n_cells)
    n_rows, mean, squares = len(y), 0.0, 0.0
    for i in range(n_rows):
        mean += target[i] / n_rows
    counts, sums = np.zeros((n_shards + 1, n_cells)), np.zeros((n_shards + 1, n_cells))
    for i in range(n_rows):
        squares += (target[i] - mean) ** 2
        for part in (np.int64(shard[i]), n_shards):
            counts[part, cell[i]] += 1
            sums[part, cell[i]] += target[i] - mean
    between = 0.0
    for c in range(n_cells):
        between += sums[n_shards, c] ** 2 / max(counts[n_shards, c], 1)
    noise = (squares - between) / max(n_rows - n_cells, 1)
    signal = (between - (n_cells - 1) * noise) / n_rows
    prior_rows = min(max(noise / signal, 0.5), 50.0) if signal > 0 else 50.0
    means = np.full((n_shards + 1, n_cells + 1), mean)
    for part in range(n_shards + 1):
        for c in range(n_cells):
            count, total = counts[n_shards, c], sums[n_shards, c]
            if part < n_shards and count < _LARGE_CELL:
                count, total = count - counts[part, c], total - sums[part, c]
            means[part, c] += total / (count + prior_rows)
    return means


@kernel
def whole_number_cells(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(x, return_inverse=True)` without sorting, or nothing if x is not small codes."""
    ranks = np.zeros(2 * len(x) + 2, np.int64)
    cell = np.empty(len(x), np.int64)
    for i in range(len(x)):
        if not (0 <= x[i] < len(ranks) and x[i] == np.floor(x[i])):
            return np.empty(0), cell
        cell[i] = int(x[i])
        ranks[cell[i]] = 1
    keys, n_keys = np.empty(len(x)), 0
    for value in range(len(ranks)):
        if ranks[value]:
            keys[n_keys], ranks[value] = value, n_keys
            n_keys += 1
    for i in range(len(x)):
        cell[i] = ranks[cell[i]]
    return keys[:n_keys], cell
