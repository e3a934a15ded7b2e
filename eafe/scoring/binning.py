"""Columns as small whole numbers, which is all that a tree needs."""

import numpy as np

from eafe.numerics.jit import kernel
from eafe.numerics.lanes import count_reached
from eafe.scoring.folds import TRAIN

N_BINS = 64
FINE = 4
"""Each bin has this many levels, which a regression tree uses in its small nodes."""
_SAMPLE = 1 << 15
u64 = np.uint64


def bin_column(values: np.ndarray) -> np.ndarray:
    """Each value's level as uint8, in rising order. Its bin is `level // FINE`: 0 if missing."""
    values = np.array(values, np.float64)  # A copy always has the layout that was compiled for.
    return _assign(values, np.sort(values[:: 1 + len(values) // _SAMPLE]))


def rank_column(values: np.ndarray) -> np.ndarray:
    """Like `bin_column`, but every distinct value has a level of its own while there are enough."""
    known, levels = ~np.isnan(values), np.zeros(len(values), np.uint8)
    distinct, ranks = np.unique(values[known], return_inverse=True)
    levels[known] = FINE + ranks * FINE * (N_BINS - 1) // max(len(distinct), N_BINS - 1)
    return levels


def with_twins(levels: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns and then their twins, and the column that each of those stands for.

    A column has a twin if training rows lack a value. The twin has those in its highest bin, so a
    split can send them to either side.
    """
    gapped = np.flatnonzero(levels.min(axis=1) < FINE)
    if len(gapped):
        gapped = gapped[((levels[gapped] < FINE) & (roles == TRAIN).any(axis=0)).any(axis=1)]
    owners = np.concatenate([np.arange(len(levels)), gapped])
    return (np.vstack([levels, levels[gapped] - FINE]) if len(gapped) else levels), owners


@kernel
def _edges(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's least value, and where its values start in `ordered`.

    Bins hold about equal counts, and narrow in sparse tails.
    """
    size = len(ordered)
    while size and np.isnan(ordered[size - 1]):
        size -= 1
    runs, n_distinct = np.empty(size + 1, np.uint32), min(size, 1)  # Where each value starts.
    runs[0] = 0
    for i in range(1, size):
        runs[u64(n_distinct)] = i
        n_distinct += ordered[u64(i)] != ordered[u64(i - 1)]
    runs[n_distinct] = size
    distinct = np.empty(n_distinct)
    for i in range(n_distinct):
        distinct[i] = ordered[runs[i]]
    # No value or gap may weigh more than one bin, or a common value would waste the others.
    mass, total = np.empty(n_distinct), 0.0
    for i in range(1, n_distinct):
        gap = (distinct[i] / 2 - distinct[i - 1] / 2) / (ordered[size - 1] / 2 - ordered[0] / 2)
        share = (runs[i + 1] - runs[i - 1]) / (2 * size) + (gap / 2 if gap <= 1 else 0.0)
        mass[i] = min(share, 1.5 / N_BINS)
        total += mass[i]
    edges, used, carried = np.full(N_BINS, np.nan), 2, 0.0
    starts = np.full(N_BINS + 1, size)
    for i in range(1, n_distinct):
        carried += mass[i]
        free = N_BINS - used
        if free and (n_distinct - i <= free or carried >= total / (free + 1)):
            edges[used], starts[used] = distinct[i], runs[i]
            used, total, carried = used + 1, total - carried, 0.0
    edges[1], starts[1] = -np.inf, 0
    return edges, starts


@kernel
def _assign(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    (coarse, starts), edges = _edges(ordered), np.full(N_BINS * FINE + 1, np.nan)
    for b in range(1, N_BINS):  # Levels cut each bin into equal counts.
        first, end = starts[b], starts[b + 1]
        edges[b * FINE] = coarse[b]
        for level in range(1, FINE if end > first else 0):
            edges[b * FINE + level] = ordered[first + (end - first) * level // FINE]
    for level in range(FINE):
        edges[level] = -np.inf
    levels = np.empty(len(values), np.uint8)
    # Two rounds of sixteen comparisons each find one of the 256 levels.
    outer = edges[16::16].copy()
    for i in range(len(values)):
        position = u64(16) * count_reached(outer, 0, values[i])
        levels[i] = position + count_reached(edges, position + u64(1), values[i])
    return levels
