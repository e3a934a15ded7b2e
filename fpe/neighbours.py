"""How a candidate differs between rows that the existing columns hold alike."""

import numpy as np

from eafe.numerics.jit import kernel
from eafe.numerics.linear import dot

NEIGHBOURS = (
    "parts_unlike_targets",  # the correlation of its gap with the target's
    "local_straight",  # and of the two differences, with their signs
    "local_order",  # how often it orders two neighbours as the target does
)
_COLUMNS, _ANCHORS, _EACH = 12, 768, 2
f32 = np.float32


@kernel
def _nearest(points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """For each anchor, the nearest other row."""
    found, distances = np.empty((len(anchors), _EACH), np.uint32), np.empty(points.shape[1], f32)
    for a, anchor in enumerate(anchors):
        for i in range(len(distances)):
            distances[i] = 0
        for j in range(len(points)):
            column, own = points[j], points[j, anchor]
            for i in range(len(distances)):
                distances[i] += (column[i] - own) ** 2
        nearest = anchor
        for k in range(_EACH):
            distances[nearest], least = np.inf, f32(np.inf)
            for i in range(len(distances)):
                if distances[i] < least:
                    nearest, least = i, distances[i]
            found[a, k] = nearest
    return found


class Neighbours:
    """Pairs of rows that are closest in the most important columns.

    Attributes
    ----------
    twins : float
        The share of the pairs that those columns cannot tell apart.
    """

    def __init__(self, columns: np.ndarray, importance: np.ndarray, y: np.ndarray) -> None:
        kept, n_rows = np.argsort(-importance, kind="stable")[:_COLUMNS], y.shape[1]
        points = (columns[kept] * np.sqrt(importance[kept, None])).astype(f32)
        anchors = np.linspace(0, n_rows - 1, min(n_rows, _ANCHORS)).astype(np.uint32)
        first, second = self._pairs = anchors.repeat(_EACH), _nearest(points, anchors).ravel()
        self.twins = float((points[:, first] == points[:, second]).all(axis=0).mean())
        steps = y.take(first, axis=1) - y.take(second, axis=1)
        self._steps = steps / (np.sqrt((steps**2).sum()) + f32(1e-9))
        gaps = np.sqrt((self._steps**2).sum(axis=0))
        self._total_gap, gaps = float(gaps.sum()) + 1e-9, gaps - gaps.mean()
        self._gaps = gaps / (np.sqrt((gaps**2).sum()) + f32(1e-4))

    def describe(self, columns: np.ndarray) -> np.ndarray:
        """One row of `NEIGHBOURS` for each candidate, given as a unit vector."""
        return _compare(columns, *self._pairs, self._steps, self._gaps, self._total_gap)


@kernel
def _compare(
    columns: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    steps: np.ndarray,
    gaps: np.ndarray,
    total_gap: float,
) -> np.ndarray:
    found, n_pairs = np.empty((len(columns), len(NEIGHBOURS)), f32), len(first)
    step, gap, sign = np.empty(n_pairs, f32), np.empty(n_pairs, f32), np.empty(n_pairs, f32)
    scale = f32(np.sqrt(columns.shape[1]))
    for c in range(len(columns)):
        column, total = columns[c], f32(0)
        for i in range(n_pairs):
            step[i] = (column[first[i]] - column[second[i]]) * scale
        for i in range(n_pairs):  # Tamed, so that a few outliers do not rule.
            gap[i], sign[i] = np.sqrt(abs(step[i])), f32(step[i] > 0) - f32(step[i] < 0)
            step[i] = min(max(step[i], f32(-3)), f32(3))
            total += gap[i]
        straight = order = 0.0
        for d in range(len(steps)):
            straight += dot(step, steps[d]) ** 2
            order += dot(sign, steps[d]) ** 2
        found[c, 0] = dot(gap, gaps) / np.sqrt(max(dot(gap, gap) - total**2 / n_pairs, 1e-2))
        found[c, 1] = np.sqrt(straight / (dot(step, step) + 1e-6))
        found[c, 2] = np.sqrt(order) / total_gap
    return found
