"""The geometry of the report's charts. The template draws them as SVG."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eafe.data import Target
from eafe.search.runner import Curve

LEFT, RIGHT, TOP, BOTTOM = 48, 324, 8, 132
"""The plotting area, in a picture of 340 by 154."""
_MOST_CLASSES = 6
_MOST_DOTS = 400
_MOST_BINS = 12


@dataclass(frozen=True)
class Axis:
    """Maps values to positions. Values beyond the range land on its ends."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: Any, start: float, end: float, cut: float = 0) -> Axis:
        """An axis for all values but the share `cut` at each end."""
        low, high = np.quantile(values, [cut, 1 - cut]).tolist()
        if low == high:
            low, high = float(np.min(values)), float(np.max(values))
        margin = max((high - low) * 0.04, abs(low) * 1e-9) if high > low else abs(low) / 20 + 0.01
        return cls(low - margin, high + margin, start, end)

    def __call__(self, values: Any) -> Any:
        share = (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)
        return np.round(self.start + share * (self.end - self.start), 1)

    def ticks(self, least_step: float = 0) -> list[tuple[float, str]]:
        """Up to five round values, as positions with their labels."""
        rough = max((self.high - self.low) / 5, least_step, 1e-300)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= rough)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        digits = max(6, len(str(max(map(abs, multiples), default=0))) + 1)
        return [(float(self(k * step)), f"{k * step:.{digits}g}") for k in multiples]


@dataclass(frozen=True)
class Chart:
    """A line over dots and boxes, in the picture's coordinates.

    Attributes
    ----------
    line, dots : str
        SVG points, and an SVG path.
    boxes : list
        The colour's number, then left, top, width and height.
    legend : list
        Each colour's name.
    """

    x: Axis
    y: Axis
    x_ticks: list[tuple[float, str]]
    line: str = ""
    dots: str = ""
    boxes: Sequence[tuple[float, ...]] = ()
    legend: Sequence[str] = ()


def learning_curve(curve: Curve) -> Chart:
    """The best search score after each epoch, with a box behind each stretch of stage 2."""
    stages, scores = np.nan_to_num(np.array(curve)[:, :2].T, posinf=0, neginf=0)
    x, y = Axis(0, len(curve), LEFT, RIGHT), Axis.around(scores, BOTTOM, TOP)
    # One level line for each stretch of equal scores, so that a long run makes no long page.
    changes = np.flatnonzero(np.diff(scores)) + 1
    epochs = [1, *(changes + 1).repeat(2), len(curve)]
    line = _points(x(epochs), y(scores[[0, *changes]].repeat(2)))
    edges = x(np.flatnonzero(np.diff(stages == 2, prepend=False, append=False))).reshape(-1, 2)
    boxes = [(0, left, TOP, round(right - left, 1), BOTTOM - TOP) for left, right in edges]
    return Chart(x, y, x.ticks(least_step=1), line, boxes=boxes)


def against_target(values: np.ndarray, target: Target) -> Chart:
    """The target's mean, or its classes' shares, in equally filled bins of a feature."""
    edges = np.unique(values)
    if len(edges) > _MOST_BINS:
        n_bins = int(np.clip(len(values) // 25, 2, _MOST_BINS))
        edges = np.quantile(values, np.arange(n_bins) / n_bins)
    bins = np.unique(np.searchsorted(edges, values, "right"), return_inverse=True)[1]
    centres = [float(np.median(values[bins == k])) for k in range(bins.max() + 1)]
    if target.n_classes:
        return _class_shares(bins, centres, target)
    truth = np.clip(target.values, -1e300, 1e300)
    x, y = Axis.around(values, LEFT, RIGHT, 0.01), Axis.around(truth, BOTTOM, TOP, 0.005)
    inside = np.flatnonzero((x.low <= values) & (values <= x.high))
    shown = inside[:: len(inside) // _MOST_DOTS + 1]
    dots = "".join(f"M{a} {b}h0" for a, b in zip(x(values[shown]), y(truth[shown])))
    line = _points(x(centres), y(np.bincount(bins, truth) / np.bincount(bins)))
    return Chart(x, y, x.ticks(), line, dots, legend=["mean"])


def _class_shares(bins: np.ndarray, centres: list[float], target: Target) -> Chart:
    """One stack for each bin, of the commonest classes. Of two classes, the second tells all."""
    counts = np.bincount(target.values.astype(np.intp), minlength=target.n_classes)
    classes = [1] if len(counts) == 2 else sorted(np.argsort(-counts)[:_MOST_CLASSES])
    shares = np.array([np.bincount(bins, target.values == k) for k in classes]) / np.bincount(bins)
    tops = shares.cumsum(axis=0)
    x, y = Axis(0, len(centres), LEFT, RIGHT), Axis(0, max(tops.max(), 0.01) * 1.01, BOTTOM, TOP)
    width = round(0.9 * (RIGHT - LEFT) / len(centres), 1)
    boxes = [
        (colour, x(k + 0.05), y(top), width, round(y(top - shares[colour, k]) - y(top), 1))
        for (colour, k), top in np.ndenumerate(tops)
    ]
    labelled = range(0, len(centres), math.ceil(len(centres) / 4))
    ticks = [(float(x(k + 0.5)), f"{centres[k]:.4g}") for k in labelled]
    return Chart(x, y, ticks, boxes=boxes, legend=[target.labels[k] for k in classes])


def _points(x: np.ndarray, y: np.ndarray) -> str:
    return " ".join(f"{a},{b}" for a, b in zip(x, y))


def graph_layout(graph: Mapping[str, Any]) -> dict[str, Any]:
    """A transformation graph's nodes in columns by depth, with its edges, best path last."""
    nodes = {each["id"]: dict(each) for each in sorted(graph["nodes"], key=lambda x: x["id"])}
    best, levels = graph["best_path"], defaultdict(list)
    for node in nodes.values():
        node["depth"] = max((nodes[x]["depth"] + 1 for x in node["parents"]), default=0)
        node["best"] = node["id"] in best
        levels[node["depth"]].append(node)
    height = 24 * max(map(len, levels.values())) + 24
    for depth, level in sorted(levels.items()):
        level.sort(key=lambda node: sum(nodes[x]["y"] for x in node["parents"][:1]))
        for i, node in enumerate(level):
            node["x"], node["y"] = 16 + 170 * depth, round(height * (i + 1) / (len(level) + 1))
    edges = [
        {"from": nodes[x], "to": node, "best": node["best"] and x in best}
        for node in nodes.values()
        for x in node["parents"]
    ]
    return {
        "nodes": list(nodes.values()),
        "edges": sorted(edges, key=lambda edge: edge["best"]),
        "path": [nodes[x] for x in best],
        "width": 170 * len(levels) + 30,
        "height": height,
    }


def gain_axis(intervals: Sequence[tuple[float, float]]) -> Axis:
    """An axis, 160 wide, for these intervals and zero."""
    return Axis.around([0, *np.clip(intervals, -1, 1).ravel()], 4, 156)
