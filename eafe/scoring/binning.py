"""Columns as small whole numbers, which is all that a tree needs."""

import numpy as np

from eafe.numerics.jit import kernel

N_BINS = 64
_SAMPLE = 1 << 15


def bin_column(values: np.ndarray) -> np.ndarray:
    """Each value's bin as uint8: 0 for missing, then 1 to 63 in rising order."""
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
    edges = _edges(ordered)
    bins = np.empty(len(values), np.uint8)
    for i in range(len(values)):
        position = np.uint64(0)
        for level in range(6):
            step = np.uint64(N_BINS >> (level + 1))
            position += step * np.uint64(values[i] >= edges[position + step])
        bins[i] = position
    return bins
