"""What growing a tree needs: its settings, its scratch space, and random numbers."""

from typing import Any, NamedTuple

import numpy as np

from eafe.numerics.jit import inner
from eafe.scoring.binning import FINE, N_BINS

BAND = 16
"""A regression tree examines this many columns at once."""

MOST_DRAWS = 7
"""A bootstrap takes a row at most this often. Chance would exceed it for one row in 100,000."""

u64 = np.uint64  # Unsigned indexes spare numba's check for negative ones.


class Growth(NamedTuple):
    """How trees grow."""

    n_classes: int  # 0 for a regression tree, which tries every column
    n_tried: int  # columns that a classifier tries at each node
    min_leaf: int  # for a regression tree
    max_depth: int


class Workspace(NamedTuple):
    """A tree's inputs and scratch space. The caller fills the first five."""

    y: np.ndarray  # by row: a number or a class code
    weight: np.ndarray  # by row
    draws: np.ndarray  # a forest's weights again, as bytes
    rows: np.ndarray  # the training rows, in class order
    queries: np.ndarray  # the rows to predict
    spare: np.ndarray
    stack: np.ndarray
    columns: np.ndarray  # their order in `bands`; for a classifier, the node that last tried each
    dead_until: np.ndarray  # by column or band: it cannot split nodes that start before this
    deviation: np.ndarray  # by position in `rows`: weight × (y − the node's mean)
    class_ends: np.ndarray  # by class present in the node
    bands: np.ndarray  # the bins as (bands, rows, BAND), for a regression tree
    band_tops: np.ndarray  # each band's highest bin
    histogram: np.ndarray  # (bins, 2, BAND), flat: weights and deviations
    jitter: np.ndarray  # factors just above 1, which break ties between columns


def make_workspace(bins: np.ndarray, y: np.ndarray, n_classes: int) -> Workspace:
    """Scratch space for one thread."""
    n_columns, n_rows = bins.shape
    # Columns with few bins share a band, which then has few thresholds to try.
    tops = np.zeros(0, np.uint8) if n_classes else bins.max(axis=1) // FINE
    columns = np.arange(n_columns) if n_classes else np.argsort(~tops, kind="stable")
    bands = np.zeros((-(-len(tops) // BAND), n_rows, BAND), np.uint8)
    for band, first in zip(bands, range(0, n_columns, BAND)):
        band[:, : n_columns - first] = bins[columns[first : first + BAND]].T
    rows, queries, spare = np.empty((3, n_rows + 1), np.uint32)
    return Workspace(
        y.astype(np.float32),
        np.empty(n_rows, np.float32),
        np.empty(n_rows, np.uint8),
        rows,
        queries,
        spare,
        np.empty(6 * (n_rows + 2), np.uint32),
        columns.astype(np.uint64),
        np.empty(n_columns, np.uint32),
        np.empty(n_rows, np.float32),
        np.empty(n_classes + 1, np.uint32),
        bands,
        tops[columns[::BAND]] if len(tops) else tops,
        np.empty(2 * N_BINS * BAND, np.float32),
        _JITTER,
    )


_JITTER = (1 + np.random.default_rng(0).permutation(256 + BAND) * 2.0**-22).astype(np.float32)


@inner
def draw(state: Any, bound: int) -> tuple[Any, Any]:
    """The generator's next state, and a number below `bound`."""
    state = state * u64(6364136223846793005) + u64(1442695040888963407)
    return state, ((state >> u64(32)) * u64(bound)) >> u64(32)
