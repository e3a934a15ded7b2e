"""A classifier's best split, among a few random columns.

A column has 64 bins and a vector has 64 lanes, so lane t can hold the counts of the rows that a
split at bin t sends left. Every threshold is then scored at once, with no histogram to clear.
"""

from typing import Any

import numpy as np

from eafe.numerics.jit import inner, keep_rolled
from eafe.numerics.lanes import (
    add_from,
    as_lanes,
    empty_tally,
    if_above,
    lanes_of,
    largest,
    middle_of_first_run,
    store,
)
from eafe.scoring.binning import FINE, N_BINS
from eafe.scoring.workspace import GROUP, MOST_DRAWS, Workspace, dead_bit, draw, u64

zeros, load = lanes_of(N_BINS)
_BLOCK = 255 // MOST_DRAWS  # Rows whose weights a tally is sure to hold.


@inner
def mark_classes(space: Workspace, n_rows: int) -> None:
    """Note where each class ends among the root's rows, by bisection."""
    start = 0
    while start < n_rows:
        label, last, span = space.codes[space.rows[u64(start)]], start, n_rows - start
        while span > 1:
            half = span >> 1
            last += half * (space.codes[space.rows[u64(last + half)]] == label)
            span -= half
        space.class_ends[u64(start)] = last + 1
        start = last + 1


@inner
def _choose(space: Workspace, n_columns: Any, node: Any, wanted: Any, state: Any) -> Any:
    """Draw columns that the node has not tried. Returns how many of them are not known dead."""
    span, n_live, mark, dead = u64(len(space.last_tried)), u64(0), space.visits[0], node.dead
    while wanted:
        # Drawing from a fixed span and passing over the misses means that one more column leaves
        # the other draws as they were. Two sets of columns then differ by far less noise.
        state, column = draw(state, 1 << 32)
        column = (column >> u64(8)) & (span - u64(1))
        fresh = (column < n_columns) & (space.last_tried[column] != mark)
        space.last_tried[column], space.columns[n_live] = mark, column
        wanted -= u64(fresh)
        n_live += u64(fresh & (dead & dead_bit(column) == 0))
    return n_live, state


@inner
def _add_twins(space: Workspace, n_live: Any) -> Any:
    """A chosen column brings its twin along, which does not count as a try."""
    end = u64(n_live)
    for k in range(n_live):
        twin = space.twins[space.columns[k]]
        if twin:
            space.columns[end] = twin
            end += u64(1)
    return end


@inner
def _add(sums: np.ndarray, cell: Any, tally: Any) -> None:
    store(sums, cell, load(sums, cell) + as_lanes(tally))


@inner
def _count_left(space: Workspace, bins: np.ndarray, node: Any, first: Any, last: Any) -> Any:
    """For a group of chosen columns, the weight of each class that each threshold sends left.

    One pass serves them all, because a small node costs little but its loops' exits.
    """
    a, b = bins[space.columns[first]], bins[space.columns[min(first + u64(1), last)]]
    c, d = bins[space.columns[min(first + u64(2), last)]], bins[space.columns[last]]
    start, cell = u64(node.start), u64(0)
    while start < node.end:
        end, is_first = u64(space.class_ends[start]), True
        while True:
            stop = min(start + u64(_BLOCK), end)
            ta = tb = tc = td = empty_tally()
            while True:
                keep_rolled()
                row = space.rows[start]
                weight = space.draws[row]
                ta, tb = add_from(ta, a[row], weight), add_from(tb, b[row], weight)
                tc, td = add_from(tc, c[row], weight), add_from(td, d[row], weight)
                start += u64(1)
                if start == stop:
                    break
            if is_first:  # Most classes have one block, and running sums would fill the registers.
                store(space.sums, cell, as_lanes(ta))
                store(space.sums, cell + u64(N_BINS), as_lanes(tb))
                store(space.sums, cell + u64(2 * N_BINS), as_lanes(tc))
                store(space.sums, cell + u64(3 * N_BINS), as_lanes(td))
            else:
                _add(space.sums, cell, ta)
                _add(space.sums, cell + u64(N_BINS), tb)
                _add(space.sums, cell + u64(2 * N_BINS), tc)
                _add(space.sums, cell + u64(3 * N_BINS), td)
            is_first = False
            if start == end:
                break
        cell += u64(GROUP * N_BINS)
    return cell


@inner
def _gains(sums: np.ndarray, cell: Any, end: Any) -> Any:
    """The fall in Gini impurity at each threshold, or -1 where one side would be empty."""
    totals, step = (zeros(), zeros(), zeros(), np.float32(0), np.float32(0)), u64(GROUP * N_BINS)
    if end == u64(2) * step:  # Most nodes. With no loop, the sums need not all be held at once.
        return _gini(_with_class(_with_class(totals, sums, cell), sums, cell + step))
    while cell < end:
        keep_rolled()
        totals, cell = _with_class(totals, sums, cell), cell + step
    return _gini(totals)


@inner
def _with_class(totals: Any, sums: np.ndarray, cell: Any) -> Any:
    left, squares, crossed, total, purity = totals
    count, size = load(sums, cell), sums[cell + u64(N_BINS - 1)]
    left, squares, crossed = left + count, squares + count * count, crossed + count * size
    return left, squares, crossed, total + size, purity + size * size


@inner
def _gini(totals: Any) -> Any:
    left, squares, crossed, total, purity = totals
    share = left * (np.float32(1) / total)
    balance = left * (total - left)
    return if_above(
        balance, 0, (squares + share * (share * purity - crossed * 2)) * total / balance, -1
    )


@inner
def _sharpened(space: Workspace, levels: np.ndarray, node: Any) -> int:
    """The best threshold near the node's own, with a lane for each level in place of each bin."""
    lowest: int = max(np.int64(node.threshold) - N_BINS // 2, 0)
    start, cell = u64(node.start), u64(0)
    while start < node.end:
        end = u64(space.class_ends[start])
        store(space.sums, cell, zeros())
        while start < end:
            stop, tally = min(start + u64(_BLOCK), end), empty_tally()
            for i in range(start, stop):
                keep_rolled()
                row = space.rows[i]
                lane = min(max(int(np.int64(levels[row]) - lowest), 0), N_BINS - 1)
                tally = add_from(tally, np.uint8(lane * FINE), space.draws[row])
            _add(space.sums, cell, tally)
            start = stop
        cell += u64(GROUP * N_BINS)
    gains = _gains(space.sums, u64(0), cell)
    return lowest + middle_of_first_run(gains, largest(gains))


@inner
def best_class_split(
    space: Workspace, bins: np.ndarray, node: Any, n_tried: int, sharp: bool, state: Any
) -> None:
    """Set a node's gain, column and threshold. A `sharp` threshold may lie within a bin."""
    best, best_column, best_bin = np.float32(-1), u64(0), 0
    space.visits[0] += u64(1)
    untried = n_given = u64(len(space.twins))
    wanted = min(u64(n_tried), untried) if node.end - node.start > 2 else u64(1)
    # As in scikit-learn, a column that cannot split uses up a try, but one must split.
    while untried and best < -0.5:
        n_live, state = _choose(space, n_given, node, wanted, state)
        if n_given < len(bins):
            n_live = _add_twins(space, n_live)
        untried, wanted, first = untried - wanted, u64(1), u64(0)
        while first < n_live:
            size = min(u64(GROUP), n_live - first)
            end = _count_left(space, bins, node, first, first + size - u64(1))
            before, winner = best, u64(0)
            for k in range(size):
                cell, column = k * u64(N_BINS), space.columns[first + k]
                gains = _gains(space.sums, cell, end)
                store(space.sums, cell, gains)  # Over counts that are no longer needed.
                gain = largest(gains)
                node.dead |= dead_bit(column) * u64(gain == -1)
                best_column = column if gain > best else best_column
                winner = cell if gain > best else winner
                best = max(gain, best)
            found = middle_of_first_run(load(space.sums, winner), best)
            best_bin = found if best > before else best_bin
            first += size
    node.gain, node.column, node.threshold = best, best_column, best_bin * FINE + FINE - 1
    if sharp and best > 0:
        node.threshold = _sharpened(space, bins[best_column], node)
