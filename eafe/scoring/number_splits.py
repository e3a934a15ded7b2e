"""A regression tree's best split, among all columns. Each lane is one column of a band.

A small node tries its own rows' bins as thresholds, and a band with few bins tries them all. Only
a large node of many bins is worth a histogram.
"""

from typing import Any

import numpy as np

from eafe.numerics.jit import inner
from eafe.numerics.lanes import if_above, lane, lanes_of, largest, middle_of_first_run
from eafe.scoring.binning import FINE, N_BINS
from eafe.scoring.workspace import BAND, Workspace, draw, u64

zeros, load = lanes_of(BAND)
_FEW_ROWS, _FEW_BINS = 28, 17


@inner
def centre(space: Workspace, start: int, end: int) -> tuple[float, float, bool]:
    """A node's weight and mean, and whether its targets differ. Notes each row's deviation."""
    first = space.y[space.rows[u64(start)]]
    if end - start == 1:
        return 1.0, np.float64(first), False
    total, weighted, mixed = 0.0, 0.0, False
    for i in range(start, end):
        row = space.rows[u64(i)]
        total += space.weight[row]
        weighted += space.weight[row] * space.y[row]
        mixed |= space.y[row] != first
    mean = np.float32(weighted / total)
    for i in range(start, end):  # Centring keeps float32 exact enough in deep nodes.
        row = space.rows[u64(i)]
        space.deviation[u64(i)] = (space.y[row] - mean) * space.weight[row]
    return total, weighted / total, mixed


@inner
def _better(best: Any, threshold: Any, weight: Any, deviation: Any, node: Any) -> Any:
    """Each lane's best gain and threshold so far, given one side's sums at one more threshold."""
    total, least = node
    balance = weight * (total - weight)
    gains = if_above(balance, least, deviation * deviation / balance, -1)
    return if_above(gains, best[0], gains, best[0]), if_above(gains, best[0], threshold, best[1])


@inner
def _bins(space: Workspace, band: int, position: int) -> Any:
    row = u64(band) * u64(space.bands.shape[1]) + space.rows[u64(position)]
    return load(space.bands, row * u64(BAND))


@inner
def _by_comparison(space: Workspace, band: int, start: int, end: int, node: Any) -> Any:
    best, top = (zeros() - 1, zeros()), np.int64(space.band_tops[u64(band)])
    own = end - start < top
    for k in range(0, end - start if own else top, 4):
        if own:
            a, b = _bins(space, band, start + k), _bins(space, band, min(start + k + 1, end - 1))
            c = _bins(space, band, min(start + k + 2, end - 1))
            d = _bins(space, band, min(start + k + 3, end - 1))
        else:
            a = zeros() + (k * FINE + FINE - 1)
            b, c, d = a + FINE, a + 2 * FINE, a + 3 * FINE
        wa = wb = wc = wd = sa = sb = sc = sd = zeros()
        for i in range(start, end):
            x, w, s = (
                _bins(space, band, i),
                space.weight[space.rows[u64(i)]],
                space.deviation[u64(i)],
            )
            wa, sa = if_above(x, a, wa + w, wa), if_above(x, a, sa + s, sa)
            wb, sb = if_above(x, b, wb + w, wb), if_above(x, b, sb + s, sb)
            wc, sc = if_above(x, c, wc + w, wc), if_above(x, c, sc + s, sc)
            wd, sd = if_above(x, d, wd + w, wd), if_above(x, d, sd + s, sd)
        best = _better(_better(best, a, wa, sa, node), b, wb, sb, node)
        best = _better(_better(best, c, wc, sc, node), d, wd, sd, node)
    return best


@inner
def _by_histogram(space: Workspace, band: int, start: int, end: int, node: Any) -> Any:
    table, width = space.histogram, min(BAND, len(space.columns) - band * BAND)
    for i in range(2 * N_BINS * BAND):
        table[i] = 0
    for i in range(start, end):
        row = space.rows[u64(i)]
        weight, deviation = space.weight[row], space.deviation[u64(i)]
        for j in range(width):
            cell = u64(space.bands[u64(band), row, u64(j)]) // u64(FINE) * u64(2 * BAND) + u64(j)
            table[cell] += weight
            table[cell + u64(BAND)] += deviation
    best, weights, deviations = (zeros() - 1, zeros()), zeros(), zeros()
    for top in range(np.int64(space.band_tops[u64(band)])):
        weights = weights + load(table, top * 2 * BAND)
        deviations = deviations + load(table, top * 2 * BAND + BAND)
        best = _better(best, top * FINE + FINE - 1, weights, deviations, node)
    return best


@inner
def best_number_split(
    space: Workspace,
    bins: np.ndarray,
    start: int,
    end: int,
    total: float,
    min_leaf: int,
    state: Any,
) -> Any:
    """The gain (below -0.5 if there is no split), the column, the last level that goes left."""
    # As in LightGBM, a side's rows are counted by its share of the weight.
    least = (min_leaf - 1) * total / (end - start) + total * 2e-7 * (min_leaf > 1)
    node = np.float32(total), np.float32(least * (total - least))
    best, place, threshold = np.float32(-1), 0, np.float32(0)
    for band in range(len(space.bands)):
        if start < space.dead_until[u64(band)]:
            continue
        if end - start <= _FEW_ROWS or space.band_tops[u64(band)] < _FEW_BINS:
            gains, thresholds = _by_comparison(space, band, start, end, node)
        else:
            gains, thresholds = _by_histogram(space, band, start, end, node)
        state, offset = draw(state, 256)
        gains = gains * load(space.jitter, offset)
        gain = largest(gains)
        space.dead_until[u64(band)] = end * ((gain < 0) & (end - start <= _FEW_ROWS))
        if gain > best:
            j = middle_of_first_run(gains, gain)
            best, place, threshold = gain, band * BAND + j, lane(thresholds, j)
    # The split lies midway between the bins that this node's rows occupy.
    column, low, high = u64(space.columns[u64(place)]), np.int64(threshold), N_BINS * FINE
    if end - start > 4 * N_BINS:
        high = low + 1
    else:
        for i in range(start, end):
            found = np.int64(bins[column, space.rows[u64(i)]])
            high = min(high, found if found > low else N_BINS * FINE)
    return best * np.float32(total) if best >= 0 else np.float32(-1), column, (low + high - 1) >> 1
