"""A regression tree's best split, among all columns. Each lane is one column of a band.

A small node tries its own rows' bins as thresholds, and a band with few bins tries them all. Only
a large node of many bins is worth a histogram.
"""

from typing import Any

import numpy as np

from eafe.numerics.jit import inner, keep_rolled
from eafe.numerics.lanes import (
    add_pair,
    if_above,
    lane,
    lanes_of,
    largest,
    middle_of_first_run,
    store,
    unzip,
)
from eafe.scoring.binning import FINE
from eafe.scoring.workspace import BAND, Workspace, dead_bit, draw, u64

zeros, load = lanes_of(BAND)
zero_pairs, load_pairs = lanes_of(2 * BAND)
_FEW_ROWS, _FEW_BINS = 28, 17


@inner
def summarise(space: Workspace, start: Any, end: Any) -> tuple[float, float, bool]:
    """Some rows' weight and mean, and whether their targets differ."""
    first = space.y[space.rows[start]]
    total, weighted, mixed = 0.0, 0.0, False
    for i in range(start, end):
        keep_rolled()
        row = space.rows[i]
        total += space.weight[row]
        weighted += space.weight[row] * space.y[row]
        mixed |= space.y[row] != first
    return total, weighted / total if end - start > 1 else np.float64(first), mixed


@inner
def _terms(space: Workspace, row: Any, mean: Any) -> Any:
    """A row's weight and weighted deviation. Centring keeps float32 exact enough in deep nodes."""
    return space.weight[row], (space.y[row] - mean) * space.weight[row]


@inner
def _better(best: Any, threshold: Any, weight: Any, deviation: Any, node: Any) -> Any:
    """Each lane's best gain and threshold so far, given one side's sums at one more threshold."""
    total, least, _ = node
    balance = weight * (total - weight)
    gains = if_above(balance, least, deviation * deviation / balance, -1)
    return if_above(gains, best[0], gains, best[0]), if_above(gains, best[0], threshold, best[1])


@inner
def _bins(space: Workspace, band: int, position: int) -> Any:
    row = u64(band) * u64(space.bands.shape[1]) + space.rows[u64(position)]
    return load(space.bands, row * u64(BAND))


@inner
def _add_above(x: Any, threshold: Any, weight: Any, deviation: Any, terms: Any) -> Any:
    """Both sums, with a row's terms added in the lanes where it lies above the threshold."""
    above = if_above(x, threshold, 1, 0)
    return weight + above * terms[0], deviation + above * terms[1]


@inner
def _by_comparison(space: Workspace, band: int, start: int, end: int, node: Any) -> Any:
    best, top = (zeros() - 1, zeros()), np.int64(space.band_tops[u64(band)])
    own = end - start < top
    for k in range(0, end - start if own else top, 2):  # More at once outgrow AVX2's registers.
        if own:
            a, b = _bins(space, band, start + k), _bins(space, band, min(start + k + 1, end - 1))
        else:
            a = zeros() + (k * FINE + FINE - 1)
            b = a + FINE
        wa = wb = sa = sb = zeros()
        for i in range(start, end):
            keep_rolled()
            x, terms = _bins(space, band, i), _terms(space, space.rows[u64(i)], node[2])
            wa, sa = _add_above(x, a, wa, sa, terms)
            wb, sb = _add_above(x, b, wb, sb, terms)
        best = _better(_better(best, a, wa, sa, node), b, wb, sb, node)
    return best


@inner
def _by_histogram(space: Workspace, band: int, start: int, end: int, node: Any) -> Any:
    table, width = space.sums, min(BAND, len(space.columns) - band * BAND)
    for i in range(start, end):
        row = space.rows[u64(i)]
        weight, deviation = _terms(space, row, node[2])
        levels = space.bands[u64(band), row]
        for j in range(BAND):  # A fixed count, so that it is unrolled.
            if j < width:
                cell = u64(levels[j]) // u64(FINE) * u64(2 * BAND) + u64(2 * j)
                add_pair(table, cell, weight, deviation)
    best, sums, last = (zeros() - 1, zeros()), zero_pairs(), np.int64(space.band_tops[u64(band)])
    for top in range(last):
        sums = sums + load_pairs(table, top * 2 * BAND)
        store(table, top * 2 * BAND, zero_pairs())
        weights, deviations = unzip(sums)
        best = _better(best, top * FINE + FINE - 1, weights, deviations, node)
    store(table, last * 2 * BAND, zero_pairs())
    return best


@inner
def _sharpened(space: Workspace, node: Any, place: int, sums: Any) -> int:
    """The best threshold among the levels of the bins on both sides of the node's own."""
    (total, least, mean), table = sums, space.sums
    lowest, levels = np.int64(node.threshold) - FINE, space.bands[place // BAND, :, place % BAND]
    for i in range(u64(node.start), u64(node.end)):
        row = space.rows[i]
        cell = min(max(int(np.int64(levels[row]) - lowest), 0), 2 * FINE)
        weight, deviation = _terms(space, row, mean)
        add_pair(table, u64(2 * cell), weight, deviation)
    best, threshold, left, off = 0.0, np.int64(node.threshold), 0.0, 0.0
    for cell in range(2 * FINE):
        left, off = left + table[2 * cell], off + table[2 * cell + 1]
        balance = left * (total - left)
        if table[2 * cell] and cell and balance > least and off * off > best * balance:
            best, threshold = off * off / balance, lowest + cell
    table[: 4 * FINE + 2] = 0
    return threshold


@inner
def best_number_split(space: Workspace, node: Any, min_leaf: int, sharp: bool, state: Any) -> None:
    """Set a node's gain, column and threshold. A `sharp` threshold may lie within a bin."""
    start, end = np.int64(node.start), np.int64(node.end)
    total, mean, mixed = summarise(space, u64(start), u64(end))
    # As in LightGBM, a side's rows are counted by its share of the weight.
    least = (min_leaf - 1) * total / (end - start) + total * 2e-7 * (min_leaf > 1)
    sums = np.float32(total), np.float32(least * (total - least)), np.float32(mean)
    best, place, threshold = np.float32(-1), 0, np.float32(0)
    for band in range(len(space.bands) * mixed):
        if node.dead & dead_bit(band):
            continue
        if end - start <= _FEW_ROWS or space.band_tops[u64(band)] < _FEW_BINS:
            gains, thresholds = _by_comparison(space, band, start, end, sums)
        else:
            gains, thresholds = _by_histogram(space, band, start, end, sums)
        state, offset = draw(state, 256)
        gains = gains * load(space.jitter, offset)
        gain = largest(gains)
        node.dead |= dead_bit(band) * u64((gain < 0) & (end - start <= _FEW_ROWS))
        j = middle_of_first_run(gains, gain)
        place = band * BAND + j if gain > best else place
        threshold = lane(if_above(gain, best, thresholds, threshold), j)
        best = max(gain, best)
    node.gain = best * np.float32(total) if best >= 0 else np.float32(-1)
    node.column, node.threshold = space.columns[u64(place)], threshold
    if sharp and best > 0:
        node.threshold = _sharpened(space, node, place, sums)
