"""What growing a tree needs: its settings, its scratch space, and random numbers."""

from typing import Any, NamedTuple

import numpy as np

from eafe.numerics.jit import inner
from eafe.scoring.binning import FINE, N_BINS

BAND = 16
"""A regression tree examines this many columns at once."""

GROUP = 4
"""A classifier counts this many columns in one pass over a node."""

MOST_DRAWS = 7
"""A bootstrap takes a row at most this often. Chance would exceed it for one row in 100,000."""

u64 = np.uint64  # Unsigned indexes spare numba's check for negative ones.


class Growth(NamedTuple):
    """How trees grow."""

    n_classes: int  # 0 for a regression tree, which tries every column
    n_tried: int  # columns that a classifier tries at each node
    min_leaf: int  # for a regression tree
    max_depth: int
    n_leaves: int  # unless 0, only the best nodes are split
    sharp: bool  # whether a threshold may lie within a bin


_NODE = np.dtype(
    [
        ("dead", np.uint64),  # a bit for each column, or band, that cannot split these rows
        ("start", np.uint32),  # its part of `rows`
        ("end", np.uint32),
        ("first_query", np.uint32),  # its part of `queries`
        ("last_query", np.uint32),
        ("path", np.uint32),  # a hash of the turns that lead to it
        ("gain", np.float32),  # below -0.5 if there is no split
        ("column", np.uint32),
        ("threshold", np.uint32),  # the last level that goes left
    ],
    align=True,
)


class Workspace(NamedTuple):
    """A tree's inputs and scratch space. The caller fills the first five."""

    y: np.ndarray  # by row: a number or a class code
    weight: np.ndarray  # by row
    draws: np.ndarray  # a forest's weights again, as bytes
    rows: np.ndarray  # the training rows, in class order; then room for three times as many
    queries: np.ndarray  # the rows to predict, likewise
    codes: np.ndarray  # a classifier's `y` again, as whole numbers
    nodes: np.ndarray  # open nodes from the front, leaves from the back
    class_ends: np.ndarray  # at the position in `rows` where a class starts: where it ends
    columns: np.ndarray  # their order in `bands`; for a classifier, those that a node tries
    twins: np.ndarray  # by given column: its twin, or 0
    visits: np.ndarray  # one number: the nodes seen so far
    last_tried: np.ndarray  # by column, up to a power of two: the visit that last drew it
    bands: np.ndarray  # the bins as (bands, rows, BAND), for a regression tree
    band_tops: np.ndarray  # each band's highest bin
    sums: np.ndarray  # flat: (classes, GROUP, bins), or a histogram (bins, BAND, 2) kept at zero
    jitter: np.ndarray  # factors just above 1, which break ties between columns


def make_workspace(
    bins: np.ndarray, owners: np.ndarray, y: np.ndarray, n_classes: int
) -> Workspace:
    """Scratch space for one thread. The first two are what `with_twins` returns."""
    (n_columns, n_rows), n_given = bins.shape, int(owners.max()) + 1
    twins = np.zeros(n_given, np.uint64)
    twins[owners[n_given:]] = np.arange(n_given, n_columns)
    # Columns with few bins share a band, which then has few thresholds to try.
    tops = np.zeros(0, np.uint8) if n_classes else bins.max(axis=1) // FINE
    columns = np.arange(n_columns) if n_classes else np.argsort(~tops, kind="stable")
    bands = np.zeros((-(-len(tops) // BAND), n_rows, BAND), np.uint8)
    for band, first in zip(bands, range(0, n_columns, BAND)):
        band[:, : n_columns - first] = bins[columns[first : first + BAND]].T
    rows, queries, class_ends = np.empty((3, 4 * (n_rows + 1)), np.uint32)
    sums = np.zeros((max(n_classes * GROUP, 2 * BAND) + 1) * N_BINS, np.float32)
    return Workspace(
        y.astype(np.float32),
        np.empty(n_rows, np.float32),
        np.empty(n_rows, np.uint8),
        rows,
        queries,
        y.astype(np.uint16) if n_classes else np.empty(0, np.uint16),
        np.empty(2 * n_rows + 2, _NODE),
        class_ends,
        columns.astype(np.uint64),
        twins,
        np.zeros(1, np.uint64),
        np.zeros(1 << (n_given - 1).bit_length(), np.uint64),
        bands,
        tops[columns[::BAND]] if len(tops) else tops,
        sums[-sums.ctypes.data % 64 // 4 :],  # Vectors must not straddle cache lines.
        _JITTER,
    )


_JITTER = (1 + np.random.default_rng(0).permutation(256 + BAND) * 2.0**-22).astype(np.float32)


@inner
def draw(state: Any, bound: int) -> tuple[Any, Any]:
    """The generator's next state, and a number below `bound`."""
    state = state * u64(6364136223846793005) + u64(1442695040888963407)
    return state, ((state >> u64(32)) * u64(bound)) >> u64(32)


@inner
def dead_bit(number: int) -> Any:
    """A column's or band's bit in a node's `dead`. Only the first 64 have one."""
    return u64(number < 64) << (u64(number) & u64(63))
