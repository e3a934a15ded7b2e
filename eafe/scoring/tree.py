"""One decision tree, grown only as far as the rows to be predicted need, and never stored.

It grows level by level: first every node's split is found, then every node is divided. Nodes of one
level do not wait for each other, so the processor overlaps them. Rows move between two halves of
one array, and in each half all left children come before all right ones, so nothing is copied back.
"""

from typing import Any

import numpy as np

from eafe.numerics.jit import inner, keep_rolled
from eafe.scoring.binning import FINE, N_BINS
from eafe.scoring.class_splits import best_class_split, mark_classes
from eafe.scoring.number_splits import best_number_split, summarise
from eafe.scoring.workspace import Growth, Workspace, draw, u64

# Results are multiples of this, so sums are exact and do not depend on the number of threads.
_GRAIN = 2.0**-24


@inner
def _rounded(value: float) -> float:
    return np.rint(value / _GRAIN) * _GRAIN


@inner
def _partition(
    rows: np.ndarray, start: Any, end: Any, levels: np.ndarray, threshold: Any, ends: Any
) -> Any:
    """Append rows to the left or right of `ends`, in order and without branching.

    Returns the new ends, and the number of unused levels just above the threshold.
    """
    (left, right), gap = ends, u64(N_BINS * FINE)
    for i in range(start, end):
        keep_rolled()
        row = rows[i]
        level = u64(levels[row])
        rows[left], rows[right] = row, row
        left += u64(level <= threshold)
        right += u64(level > threshold)
        gap = min(gap, level - threshold - u64(1))
    return (left, right), gap


@inner
def _divide(space: Workspace, node: Any, levels: np.ndarray, growth: Growth, ends: Any) -> Any:
    """Send a node's training rows to its children. Returns the ends and the queries' threshold."""
    start, threshold = u64(node.start), u64(node.threshold)
    if not growth.n_classes:
        ends, gap = _partition(space.rows, start, u64(node.end), levels, threshold, ends)
        # The split lies midway between the levels that this node's rows occupy.
        return ends, threshold + (gap >> u64(1)) * u64(node.end - node.start <= 4 * N_BINS)
    while start < node.end:
        stop, (left, right) = u64(space.class_ends[start]), ends
        ends, _ = _partition(space.rows, start, stop, levels, threshold, ends)
        space.class_ends[left], space.class_ends[right] = ends
        start = stop
    return ends, threshold


@inner
def _predict(space: Workspace, leaf: Any, growth: Growth, predictions: np.ndarray) -> None:
    """Add a leaf's mean, or its classes' shares, to its queries."""
    start, end = u64(leaf.start), u64(leaf.end)
    while start < end:
        stop, output, value = end, u64(0), 1.0
        if growth.n_classes:
            stop, output = u64(space.class_ends[start]), u64(space.codes[space.rows[start]])
            if stop - start < leaf.end - leaf.start:
                total = summarise(space, u64(leaf.start), end)[0]
                value = _rounded(summarise(space, start, stop)[0] / total)
        else:
            value = _rounded(summarise(space, start, end)[1])
        for i in range(u64(leaf.first_query), u64(leaf.last_query)):
            keep_rolled()
            predictions[space.queries[i], output] += value
        start = stop


@inner
def _enqueue(
    space: Workspace, growth: Growth, child: Any, may_split: bool, n_open: Any, first_leaf: Any
) -> Any:
    """File a node as open, as a leaf, or nowhere if no query reaches it. Returns the new bounds."""
    start, end, first_query, last_query, path, dead = child
    if growth.n_classes:
        is_open = space.class_ends[start] < end
    else:
        is_open = may_split & (np.int64(end - start) >= 2 * growth.min_leaf)
    node = space.nodes[n_open if is_open else first_leaf - u64(1)]
    node.start, node.end, node.first_query, node.last_query = start, end, first_query, last_query
    node.path, node.dead = path, dead
    reached = first_query < last_query
    return n_open + u64(reached & is_open), first_leaf - u64(reached & (not is_open))


@inner
def _keep_best(nodes: np.ndarray, most: int) -> int:
    """Cancel all of a level's splits but the best. Returns how many stand."""
    while True:
        count, worst = 0, -1
        for i in range(len(nodes)):
            if nodes[i].gain >= 0:
                count += 1
                worst = i if worst < 0 or nodes[i].gain < nodes[worst].gain else worst
        if count <= most:
            return count
        nodes[worst].gain = -1


@inner
def _draws(tree: Any, node: Any) -> Any:
    """A node's generator and its children's paths. They depend on its own path alone."""
    state, left_path = draw(tree ^ (u64(node.path) * u64(0x9E3779B97F4A7C15)), 1 << 32)
    state, right_path = draw(state, 1 << 32)
    return state, left_path, right_path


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
    nodes, zero, quarter, depth = space.nodes, u64(0), u64(len(space.rows) // 4), 0
    if growth.n_classes:
        mark_classes(space, n_train)
    root = zero, u64(n_train), zero, u64(n_queries), zero, zero
    first, (n_open, first_leaf) = zero, _enqueue(space, growth, root, True, zero, u64(len(nodes)))
    n_spare = growth.n_leaves - 1  # Splits left, or -1 for no limit.
    while True:
        last, depth = n_open, depth + 1
        for i in range(first, last):
            state = _draws(tree, nodes[i])[0]
            if growth.n_classes:
                best_class_split(space, bins, nodes[i], growth.n_tried, growth.sharp, state)
            else:
                best_number_split(space, nodes[i], growth.min_leaf, growth.sharp, state)
        if growth.n_leaves:  # A third of what is left for each level comes close to best first.
            n_spare -= _keep_best(nodes[first:last], (n_spare + 2) // 3)

        half, deeper = u64(2 * (depth & 1)) * quarter, (depth < growth.max_depth) & (n_spare != 0)
        rows = queries = half, half + quarter
        for i in range(first, last):
            node = nodes[i]
            if node.gain < -0.5:
                first_leaf -= u64(1)
                nodes[first_leaf] = node
                continue
            importance[node.column] += _rounded(node.gain)
            levels, (_, left_path, right_path) = bins[node.column], _draws(tree, node)
            row_ends, threshold = _divide(space, node, levels, growth, rows)
            asked = u64(node.first_query), u64(node.last_query)
            query_ends, _ = _partition(space.queries, *asked, levels, threshold, queries)
            left = rows[0], row_ends[0], queries[0], query_ends[0], left_path, node.dead
            right = rows[1], row_ends[1], queries[1], query_ends[1], right_path, node.dead
            n_open, first_leaf = _enqueue(space, growth, left, deeper, n_open, first_leaf)
            n_open, first_leaf = _enqueue(space, growth, right, deeper, n_open, first_leaf)
            rows, queries = row_ends, query_ends

        for i in range(first_leaf, u64(len(nodes))):
            _predict(space, nodes[i], growth, predictions)
        if n_open == last:
            return
        first, first_leaf = last, u64(len(nodes))
