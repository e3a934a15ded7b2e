"""One decision tree, grown only as far as the rows to be predicted need, and never stored.

A column has 64 bins and a vector has 64 lanes, so lane t can hold the sums of the rows that a
split at bin t sends left. Every threshold is then scored at once, with no histogram to clear.
"""

from typing import Any, NamedTuple

import numpy as np

from eafe.numerics.jit import inner, kernel
from eafe.numerics.lanes import filled, largest, last, load, middle_of_first_run, where_above
from eafe.scoring.binning import N_BINS

# Row b is 1 in the lanes whose split sends bin b left.
_GOES_LEFT = np.triu(np.ones((N_BINS, N_BINS), np.float32))
# Leaf values are multiples of this, so sums are exact and do not depend on the thread count.
_GRAIN = 2.0**-28
u64 = np.uint64  # Unsigned indexes spare numba's check for negative ones.


class Growth(NamedTuple):
    """How trees grow."""

    n_classes: int  # 0 for a regression tree
    n_tried: int  # columns tried at each node
    min_leaf: int
    max_depth: int


class Workspace(NamedTuple):
    """A tree's inputs and scratch space. The caller fills the first four."""

    y: np.ndarray  # by row: float32 number or class code
    weight: np.ndarray  # by row
    rows: np.ndarray  # the training rows, in class order
    queries: np.ndarray  # the rows to predict
    spare: np.ndarray
    node_weight: np.ndarray  # by position in `rows`
    node_deviation: np.ndarray
    class_ends: np.ndarray  # by class present in the node
    class_weight: np.ndarray
    columns: np.ndarray
    dead_until: np.ndarray  # by column: it cannot split nodes that start before this position
    stack: np.ndarray
    goes_left: np.ndarray


@kernel
def workspace(n_columns: int, n_rows: int, n_classes: int) -> Workspace:
    goes_left = np.empty(N_BINS * N_BINS + 16, np.float32)
    skip = (-goes_left.ctypes.data % 64) // 4  # Aligned to a cache line, loads cost half.
    goes_left = goes_left[skip:]
    for i in range(N_BINS * N_BINS):
        goes_left[i] = _GOES_LEFT[i // N_BINS, i % N_BINS]
    return Workspace(
        np.empty(n_rows, np.float32),
        np.empty(n_rows, np.float32),
        np.empty(n_rows + 1, np.uint32),
        np.empty(n_rows + 1, np.uint32),
        np.empty(n_rows + 1, np.uint32),
        np.empty(n_rows, np.float32),
        np.empty(n_rows, np.float32),
        np.empty(n_classes + 1, np.uint32),
        np.empty(n_classes + 1, np.float32),
        np.empty(n_columns, np.uint32),
        np.empty(n_columns, np.uint32),
        np.empty(5 * (n_rows + 2), np.uint32),
        goes_left,
    )


@inner
def draw(state: Any, bound: int) -> tuple[Any, Any]:
    """The generator's next state, and a number below `bound`."""
    state = state * u64(6364136223846793005) + u64(1442695040888963407)
    return state, ((state >> u64(32)) * u64(bound)) >> u64(32)


@inner
def _summarise_numbers(space: Workspace, start: int, end: int) -> tuple[float, float, bool]:
    """A node's weight, its mean, and whether all its targets are equal."""
    total, weighted, first, mixed = 0.0, 0.0, space.y[space.rows[u64(start)]], False
    for i in range(start, end):
        row = space.rows[u64(i)]
        space.node_weight[u64(i)] = space.weight[row]
        space.node_deviation[u64(i)] = space.y[row]
        total += space.weight[row]
        weighted += space.weight[row] * space.y[row]
        mixed |= space.y[row] != first
    mean = np.float32(weighted / total)
    for i in range(start, end):  # Centring keeps float32 exact enough in deep nodes.
        deviation = space.node_deviation[u64(i)] - mean
        space.node_deviation[u64(i)] = deviation * space.node_weight[u64(i)]
    return total, weighted / total, not mixed


@inner
def _summarise_classes(space: Workspace, start: int, end: int) -> tuple[float, int]:
    """A node's weight and how many classes it holds."""
    total, present, i = 0.0, 0, start
    while i < end:
        label, weight = space.y[space.rows[u64(i)]], np.float32(0)
        while i < end and space.y[space.rows[u64(i)]] == label:
            space.node_weight[u64(i)] = space.weight[space.rows[u64(i)]]
            weight += space.node_weight[u64(i)]
            i += 1
        space.class_ends[u64(present)], space.class_weight[u64(present)] = i, weight
        total += weight
        present += 1
    return total, present


@inner
def _variance_gains(space: Workspace, bins: np.ndarray, column: Any, start: int, end: int) -> Any:
    """For each threshold: the left weight, and the numerator of the fall in squared error."""
    left, deviation = filled(0), filled(0)
    for i in range(start, end):
        side = load(space.goes_left, bins[column, space.rows[u64(i)]])
        left = left + side * space.node_weight[u64(i)]
        deviation = deviation + side * space.node_deviation[u64(i)]
    return left, deviation * deviation


@inner
def _gini_gains(
    space: Workspace, bins: np.ndarray, column: Any, start: int, present: int, total: float
) -> Any:
    """The same for Gini impurity, which is the squared error of the class indicators."""
    left, squares, crossed, purity = filled(0), filled(0), filled(0), np.float32(0)
    for k in range(present):
        end, even, odd = np.int64(space.class_ends[u64(k)]), filled(0), filled(0)
        for i in range(start, end - 1, 2):  # Two sums, so that neither waits for the other.
            a, b = u64(i), u64(i + 1)
            even = even + load(space.goes_left, bins[column, space.rows[a]]) * space.node_weight[a]
            odd = odd + load(space.goes_left, bins[column, space.rows[b]]) * space.node_weight[b]
        a = u64(end - 1)
        unpaired = space.node_weight[a] * np.float32((end - start) & 1)
        count = even + odd + load(space.goes_left, bins[column, space.rows[a]]) * unpaired
        share = space.class_weight[u64(k)] * np.float32(1 / total)
        left, squares, crossed = left + count, squares + count * count, crossed + count * share
        purity += share * share
        start = end
    return left, squares + left * (left * purity - crossed * 2)


@inner
def _partition(
    rows: np.ndarray, spare: np.ndarray, start: int, end: int, bins: np.ndarray, split: Any
) -> int:
    """Move the rows that go left to the front, keeping their order, without branching."""
    column, threshold = split
    n_left, n_right = u64(start), u64(0)
    for i in range(start, end):
        row = rows[u64(i)]
        rows[n_left], spare[n_right] = row, row
        goes_right = u64(bins[column, row] > threshold)
        n_left += u64(1) - goes_right
        n_right += goes_right
    for j in range(n_right):
        rows[n_left + j] = spare[j]
    return np.int64(n_left)


@kernel
def grow(
    bins: np.ndarray,
    space: Workspace,
    n_train: int,
    n_queries: int,
    growth: Growth,
    state: Any,
    predictions: np.ndarray,
    importance: np.ndarray,
) -> None:
    """Grow a tree, add its leaves to the queries' `predictions` and its gains to `importance`."""
    n_columns, stack, height = len(bins), space.stack, 0
    for j in range(n_columns):
        space.columns[j], space.dead_until[j] = j, 0
    start, end, first_query, last_query, depth = 0, n_train, 0, n_queries, 0
    while True:
        present, mean = 0, 0.0
        if growth.n_classes:
            total, present = _summarise_classes(space, start, end)
            pure = present == 1
        else:
            total, mean, pure = _summarise_numbers(space, start, end)

        best, best_column, best_gains = np.float32(-0.5), u64(0), filled(0)
        if not pure and depth < growth.max_depth and end - start >= 2 * growth.min_leaf:
            least = (growth.min_leaf - 1) * total / (end - start)
            for j in range(n_columns):
                # As in scikit-learn, a column that cannot split uses up a try, but one must.
                if j >= growth.n_tried and best > -0.5:
                    break
                state, offset = draw(state, n_columns - j)
                column = u64(space.columns[u64(j) + offset])
                space.columns[u64(j) + offset], space.columns[u64(j)] = space.columns[j], column
                if start < space.dead_until[column]:
                    continue
                if growth.n_classes:
                    left, fall = _gini_gains(space, bins, column, start, present, total)
                else:
                    left, fall = _variance_gains(space, bins, column, start, end)
                balance = left * (filled(last(left)) - left)
                gains = where_above(balance, least * (total - least), fall / balance)
                gain = largest(gains)
                if gain > best:
                    best, best_column, best_gains = gain, column, gains
                elif gain == -1:
                    space.dead_until[column] = end

        if best > -0.5:
            importance[best_column] += np.rint(best * total / _GRAIN**0.5) * _GRAIN**0.5
            split = best_column, middle_of_first_run(best_gains, best)
            middle = _partition(space.rows, space.spare, start, end, bins, split)
            cut = _partition(space.queries, space.spare, first_query, last_query, bins, split)
            depth += 1
            if cut == first_query:
                start = middle
                continue
            if cut < last_query:
                stack[height], stack[height + 1], stack[height + 2] = middle, end, depth
                stack[height + 3], stack[height + 4] = cut, last_query
                height += 5
            end, last_query = middle, cut
            continue

        for k in range(max(present, 1)):
            output, value = u64(0), mean
            if present:
                output = u64(space.y[space.rows[space.class_ends[k] - u64(1)]])
                value = space.class_weight[k] / total
            value = np.rint(value / _GRAIN) * _GRAIN
            for i in range(first_query, last_query):
                predictions[space.queries[u64(i)], output] += value
        if height == 0:
            return
        height -= 5
        start, end, depth = np.int64(stack[height]), np.int64(stack[height + 1]), stack[height + 2]
        first_query, last_query = np.int64(stack[height + 3]), np.int64(stack[height + 4])
