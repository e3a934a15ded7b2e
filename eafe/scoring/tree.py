"""One decision tree, grown only as far as the rows to be predicted need, and never stored."""

from typing import Any

import numpy as np

from eafe.numerics.jit import inner
from eafe.scoring.class_splits import best_class_split, find_classes
from eafe.scoring.number_splits import best_number_split, centre
from eafe.scoring.workspace import Growth, Workspace, draw, u64

# Results are multiples of this, so sums are exact and do not depend on the number of threads.
_GRAIN = 2.0**-24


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


@inner
def _weight(space: Workspace, start: int, end: int) -> float:
    total = 0.0
    for i in range(start, end):
        total += space.weight[space.rows[u64(i)]]
    return total


@inner
def grow(
    bins: np.ndarray,
    space: Workspace,
    n_train: int,
    n_queries: int,
    growth: Growth,
    tree: Any,
    predictions: np.ndarray,
    importance: np.ndarray,
) -> None:
    """Grow a tree, add its leaves to the queries' `predictions` and its gains to `importance`.

    `tree` seeds its random choices.
    """
    stack, height, path = space.stack, 0, u64(0)
    for j in range(len(bins)):
        space.dead_until[j] = 0
        if growth.n_classes:
            space.columns[j] = 0
    start, end, first_query, last_query, depth = 0, n_train, 0, n_queries, 0
    while True:
        gain, column, threshold, present, value = np.float32(-1), u64(0), 0, 1, 1.0
        # A node's draws depend on its path alone, not on how the nodes before it were split.
        state, left_path = draw(tree ^ (path * u64(0x9E3779B97F4A7C15)), 1 << 32)
        state, right_path = draw(state, 1 << 32)
        if growth.n_classes:
            present = find_classes(space, start, end)
            if present > 1:
                gain, column, threshold = best_class_split(
                    space, bins, start, end, present, growth.n_tried, state
                )
        else:
            total, value, mixed = centre(space, start, end)
            if mixed and depth < growth.max_depth and end - start >= 2 * growth.min_leaf:
                gain, column, threshold = best_number_split(
                    space, bins, start, end, total, growth.min_leaf, state
                )

        if gain > -0.5:
            importance[column] += np.rint(gain / _GRAIN) * _GRAIN
            split, depth = (column, threshold), depth + 1
            middle = _partition(space.rows, space.spare, start, end, bins, split)
            cut = _partition(space.queries, space.spare, first_query, last_query, bins, split)
            # A side that no query reaches is never grown.
            stack[height], stack[height + 1], stack[height + 2] = middle, end, depth
            stack[height + 3], stack[height + 4], stack[height + 5] = cut, last_query, right_path
            go_left = cut > first_query
            path = left_path if go_left else right_path
            height += 6 * (go_left & (cut < last_query))
            start, end = start if go_left else middle, middle if go_left else end
            last_query = cut if go_left else last_query
            continue

        total = _weight(space, start, end) if present > 1 else 1.0
        for k in range(present):
            output = u64(space.y[space.rows[u64(start)]]) if growth.n_classes else u64(0)
            if present > 1:
                value = _weight(space, start, np.int64(space.class_ends[k])) / total
                start = np.int64(space.class_ends[k])
            value = np.rint(value / _GRAIN) * _GRAIN
            for i in range(first_query, last_query):
                predictions[space.queries[u64(i)], output] += value
        if height == 0:
            return
        height -= 6
        path = u64(stack[height + 5])
        start, end, depth = np.int64(stack[height]), np.int64(stack[height + 1]), stack[height + 2]
        first_query, last_query = np.int64(stack[height + 3]), np.int64(stack[height + 4])
