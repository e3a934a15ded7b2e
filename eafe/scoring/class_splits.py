"""A classifier's best split, among a few random columns.

A column has 64 bins and a vector has 64 lanes, so lane t can hold the counts of the rows that a
split at bin t sends left. Every threshold is then scored at once, with no histogram to clear.
"""

from typing import Any

import numpy as np

from eafe.numerics.jit import inner
from eafe.numerics.lanes import (
    add_from,
    empty_tally,
    if_above,
    lane,
    lanes_of,
    largest,
    middle_of_first_run,
    tally_sum,
)
from eafe.scoring.binning import FINE, N_BINS
from eafe.scoring.workspace import MOST_DRAWS, Workspace, draw, u64

zeros, _ = lanes_of(N_BINS)
_BLOCK = 255 // MOST_DRAWS  # Rows whose weights a tally is sure to hold.


@inner
def find_classes(space: Workspace, start: int, end: int) -> int:
    """Note where each class's rows end within a node, by bisection. Returns how many there are."""
    present, last_label = 0, space.y[space.rows[u64(end - 1)]]
    while space.y[space.rows[u64(start)]] != last_label:
        label, span = space.y[space.rows[u64(start)]], end - start
        while span > 1:
            half = span >> 1
            start += half * (space.y[space.rows[u64(start + half)]] == label)
            span -= half
        start += 1
        space.class_ends[u64(present)] = start
        present += 1
    space.class_ends[u64(present)] = end
    return present + 1


@inner
def _count_left(space: Workspace, bins: np.ndarray, column: Any, start: int, end: int) -> Any:
    """For each threshold, the weight of these rows that goes left."""
    count = zeros()
    for first in range(start, end, _BLOCK):
        stop, even, odd = min(first + _BLOCK, end), empty_tally(), empty_tally()
        for i in range(first, stop - 1, 2):  # Two sums, so that neither waits for the other.
            a, b = space.rows[u64(i)], space.rows[u64(i + 1)]
            even = add_from(even, bins[column, a], space.draws[a])
            odd = add_from(odd, bins[column, b], space.draws[b])
        a = space.rows[u64(stop - 1)]
        odd = add_from(odd, bins[column, a], np.uint8(space.draws[a] * ((stop - first) & 1)))
        count = count + tally_sum(even, odd)
    return count


@inner
def _gains(space: Workspace, bins: np.ndarray, column: Any, start: int, present: int) -> Any:
    """The fall in Gini impurity at each threshold, or -1 where one side would be empty."""
    left, squares, crossed, purity = zeros(), zeros(), zeros(), np.float32(0)
    for k in range(present):
        end = np.int64(space.class_ends[u64(k)])
        count = _count_left(space, bins, column, start, end)
        size = lane(count, N_BINS - 1)
        left, squares, crossed = left + count, squares + count * count, crossed + count * size
        purity += size * size
        start = end
    total = lane(left, N_BINS - 1)
    share = left * (np.float32(1) / total)
    balance = left * (total - left)
    return if_above(
        balance, 0, (squares + share * (share * purity - crossed * 2)) * total / balance, -1
    )


@inner
def best_class_split(
    space: Workspace, bins: np.ndarray, start: int, end: int, present: int, n_tried: int, state: Any
) -> Any:
    """The gain (below -0.5 if there is no split), the column, the last level that goes left."""
    best, best_column, best_gains = np.float32(-1), u64(0), zeros()
    # No two nodes have the same rows, so their bounds can mark the columns that were tried.
    span, tried, mark = u64(1), 0, u64(start) << u64(32) | u64(end)
    while span < len(bins):
        span += span
    # As in scikit-learn, a column that cannot split uses up a try, but one must split.
    while tried < len(bins) and (best < -0.5 or (tried < n_tried and end - start > 2)):
        # Drawing from a fixed span and passing over the misses means that one more column leaves
        # the other draws as they were. Two sets of columns then differ by far less noise.
        state, column = draw(state, 1 << 32)
        column = (column >> u64(8)) & (span - u64(1))
        if column >= len(bins) or space.columns[column] == mark:
            continue
        space.columns[column], tried = mark, tried + 1
        if start >= space.dead_until[column]:
            gains = _gains(space, bins, column, start, present)
            gain = largest(gains)
            space.dead_until[column] = end * (gain == -1)
            best_column = column if gain > best else best_column
            best_gains = if_above(gain, best, gains, best_gains)
            best = max(gain, best)
    return best, best_column, middle_of_first_run(best_gains, best) * FINE + FINE - 1
