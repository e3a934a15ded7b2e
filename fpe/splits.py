"""How well a candidate would split the nodes of a few small trees, beside the existing columns.

Columns come as bin numbers, and the target is shaped (directions, rows). Nodes are numbered from 1,
and node k has the children 2k and 2k + 1.
"""

import numpy as np

from eafe.fpe.statistics import BINS
from eafe.numerics.jit import inner, kernel

_TREES, _DEPTH = 2, 4
_NODES = 2 << _DEPTH
_BANDS, _BAND_STARTS = ("top", "middle", "bottom"), (1, 4, _NODES // 2, _NODES)
SPLITS = tuple(f"{band}_{x}" for band in _BANDS for x in ("over_best", "over_usual", "of_best"))
"""Its gain beyond the best column's, beyond the best of a forest's draw, and as a ratio."""
f32 = np.float32


@inner
def _left_sums(places: np.ndarray, values: np.ndarray, flat: np.ndarray, sums: np.ndarray) -> None:
    """Sum `values` over each node's rows up to each bin. `flat` is a view of `sums`."""
    for k in range(len(flat)):
        flat[k] = 0
    for i in range(len(places)):
        flat[places[i]] += values[i]
    for node in range(_NODES // 2 - 1, 0, -1):
        for b in range(BINS):
            sums[b, node] = sums[b, 2 * node] + sums[b, 2 * node + 1]
    for b in range(1, BINS):
        for k in range(_NODES):
            sums[b, k] += sums[b - 1, k]


@kernel
def _best_cuts(
    bins: np.ndarray, leaves: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column, tree and node: the greatest fall in squared error, and its cut."""
    shape, n_rows = (len(bins), len(leaves), _NODES), bins.shape[1]
    falls, cuts = np.zeros(shape, f32), np.zeros(shape, np.uint32)
    sums, sizes, between = (
        np.empty((BINS, _NODES), f32),
        np.empty((BINS, _NODES), f32),
        np.empty((BINS, _NODES), f32),
    )
    flat_sums, flat_sizes = sums.reshape(-1), sizes.reshape(-1)
    places, ones = np.empty(n_rows, np.uint32), np.ones(n_rows, f32)
    for c in range(len(bins)):
        for tree in range(len(leaves)):
            for i in range(n_rows):
                places[i] = bins[c, i] * _NODES + leaves[tree, i]
            _left_sums(places, ones, flat_sizes, sizes)
            for d in range(len(y)):
                _left_sums(places, y[d], flat_sums, sums)
                for b in range(BINS - 1):
                    for k in range(_NODES):
                        lead = sums[b, k] * sizes[BINS - 1, k] - sums[BINS - 1, k] * sizes[b, k]
                        between[b, k] = lead * lead + (between[b, k] if d else f32(0))
            best, cut = falls[c, tree], cuts[c, tree]
            for b in range(BINS - 1):
                for k in range(_NODES):
                    left, size = sizes[b, k], sizes[BINS - 1, k]
                    fall = between[b, k] / max(size * left * (size - left), f32(1))
                    cut[k] = np.uint32(b) if fall > best[k] else cut[k]
                    best[k] = max(fall, best[k])
    return falls, cuts


class Trees:
    """Trees on the existing columns, which offer each node `n_tried` of them.

    Attributes
    ----------
    importance : array
        Each column's share of the fall in error, at the nodes where it is about the best.
    """

    def __init__(self, bins: np.ndarray, y: np.ndarray, n_tried: int) -> None:
        rng, n_tried = np.random.default_rng(0), min(n_tried, len(bins))
        self._y, self._leaves = y, np.array([_grow(bins, y, n_tried, rng) for _ in range(_TREES)])
        falls = _best_cuts(bins, self._leaves, y)[0]
        self._rivals = np.sort(falls, axis=0)[[-1, -(len(bins) // n_tried)]]
        used = (falls * (falls >= 0.8 * self._rivals[0])).sum(axis=(1, 2)) + 1e-9
        self.importance = used / used.sum()

    def describe(self, bins: np.ndarray) -> np.ndarray:
        """One row of `SPLITS` for each candidate."""
        return _compare(_best_cuts(bins, self._leaves, self._y)[0], self._rivals)


def _grow(bins: np.ndarray, y: np.ndarray, n_tried: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's leaf."""
    rows, draws = np.arange(bins.shape[1]), rng.random((len(bins), _NODES))
    nodes, offered = np.ones_like(bins[0]), draws <= np.sort(draws, axis=0)[n_tried - 1]
    for levels_left in range(_DEPTH, 0, -1):
        falls, cuts = _best_cuts(bins, nodes[None] << levels_left, y)
        columns = (falls[:, 0] * offered).argmax(axis=0)[nodes]
        nodes = 2 * nodes + (bins[columns, rows] > cuts[columns, 0, nodes])
    return nodes


@kernel
def _compare(falls: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    found = np.empty((len(falls), len(SPLITS)), f32)
    for c in range(len(falls)):
        for band in range(3):
            over_best = over_usual = own = best = 0.0
            for tree in range(_TREES):
                for k in range(_BAND_STARTS[band], _BAND_STARTS[band + 1]):
                    fall = falls[c, tree, k]
                    over_best += max(fall - rivals[0, tree, k], 0)
                    over_usual += max(fall - rivals[1, tree, k], 0)
                    own, best = own + fall, best + rivals[0, tree, k]
            found[c, 3 * band] = np.sqrt(over_best / _TREES)
            found[c, 3 * band + 1] = np.sqrt(over_usual / _TREES)
            found[c, 3 * band + 2] = min(own / (best + 1e-4), 3)
    return found
