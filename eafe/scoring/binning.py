"""Columns as small whole numbers, which is all that a tree needs."""

import numpy as np

from eafe.numerics.jit import kernel

N_BINS = 64
FINE = 4
"""Each bin has this many levels, which a regression tree uses in its small nodes."""
_SAMPLE = 1 << 15


def bin_column(values: np.ndarray) -> np.ndarray:
    """Each value's level as uint8, in rising order. Its bin is `level // FINE`: 0 if missing."""
    values = np.require(values, np.float64, ["C", "W", "A"])
    return _assign(values, np.sort(values[:: 1 + len(values) // _SAMPLE]))


@kernel
def _edges(ordered: np.ndarray) -> np.ndarray:
    """The least value of each bin. Bins hold about equal counts, and narrow in sparse tails."""
    size = len(ordered)
    while size and np.isnan(ordered[size - 1]):
        size -= 1
    distinct, counts, n_distinct = np.empty(size), np.zeros(size), 0
    for i in range(size):
        n_distinct += i == 0 or ordered[i] != ordered[i - 1]
        distinct[n_distinct - 1] = ordered[i]
        counts[n_distinct - 1] += 1
    # No value or gap may weigh more than one bin, or a common value would waste the others.
    mass, total = np.zeros(size), 0.0
    for i in range(1, n_distinct):
        gap = (distinct[i] / 2 - distinct[i - 1] / 2) / (ordered[size - 1] / 2 - ordered[0] / 2)
        share = (counts[i] + counts[i - 1]) / (2 * size) + (gap / 2 if gap <= 1 else 0.0)
        mass[i] = min(share, 1.5 / N_BINS)
        total += mass[i]
    edges, used, carried = np.full(N_BINS, np.nan), 2, 0.0
    for i in range(1, n_distinct):
        carried += mass[i]
        free = N_BINS - used
        if free and (n_distinct - i <= free or carried >= total / (free + 1)):
            edges[used] = distinct[i]
            used, total, carried = used + 1, total - carried, 0.0
    edges[1] = -np.inf
    return edges


@kernel
def _assign(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    coarse, edges, first = _edges(ordered), np.full(N_BINS * FINE, np.nan), 0
    for b in range(1, N_BINS):  # Levels cut each bin into equal counts.
        end = first
        while end < len(ordered) and ordered[end] >= coarse[b]:
            if b + 1 < N_BINS and ordered[end] >= coarse[b + 1]:
                break
            end += 1
        edges[b * FINE] = coarse[b]
        for level in range(1, FINE if end > first else 0):
            edges[b * FINE + level] = ordered[first + (end - first) * level // FINE]
        first = end
    for level in range(FINE):
        edges[level] = -np.inf
    levels = np.empty(len(values), np.uint8)
    for i in range(len(values)):
        position = np.uint64(0)
        for depth in range(8):
            step = np.uint64(128 >> depth)
            position += step * np.uint64(values[i] >= edges[position + step])
        levels[i] = position
    return levels
