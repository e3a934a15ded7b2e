"""The geometry of the report's charts. The template draws them as SVG."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
    def around(cls, values: Any, start: float, end: float, cut: float = 0) -> "Axis":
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
        return [(float(self(k * step)), f"{k * step:.6g}") for k in multiples]


@dataclass
class Chart:
    """Lines, as their names and SVG points, over dots and shaded bands."""

    x: Axis
    y: Axis
    x_step: float = 0
    lines: list[tuple[str, str]] = field(default_factory=list)
    dots: str = ""
    bands: list[tuple[float, float]] = field(default_factory=list)

    def add_line(self, name: str, x: Any, y: Any) -> None:
        self.lines.append((name, " ".join(f"{a},{b}" for a, b in zip(self.x(x), self.y(y)))))


def learning_curve(curve: Curve) -> Chart:
    """The best search score by epoch, with stage 2 shaded."""
    stages, scores = np.array(curve)[:, :2].T
    scores, epochs = np.nan_to_num(scores, posinf=0, neginf=0), np.arange(len(curve) + 1)
    chart = Chart(Axis(0, len(curve), LEFT, RIGHT), Axis.around(scores, BOTTOM, TOP), x_step=1)
    # A level line for each stretch of equal scores, so a long run makes no long page.
    changes = np.flatnonzero(np.diff(scores, prepend=np.nan))
    ends = np.column_stack([changes, [*changes[1:], epochs[-1]]])
    chart.add_line("", ends.ravel(), scores[changes].repeat(2))
    edges = chart.x(np.flatnonzero(np.diff(stages == 2, prepend=False, append=False)))
    chart.bands = [(left, round(right - left, 1)) for left, right in edges.reshape(-1, 2).tolist()]
    return chart


def against_target(values: np.ndarray, target: Target) -> Chart:
    """The target's mean, or each class's share, in equally filled bins of a feature."""
    n_bins = int(np.clip(len(values) // 25, 2, _MOST_BINS))
    edges = np.unique(values)
    if len(edges) > _MOST_BINS:
        edges = np.quantile(values, np.arange(n_bins) / n_bins)
    bins = np.unique(np.searchsorted(edges, values, "right"), return_inverse=True)[1]
    sizes = np.bincount(bins)
    centres = [np.median(values[bins == k]) for k in range(len(sizes))]
    if not target.n_classes:
        y = np.clip(target.values, -1e300, 1e300)
        chart = Chart(Axis.around(values, LEFT, RIGHT, 0.01), Axis.around(y, BOTTOM, TOP, 0.005))
        chart.add_line("mean", centres, np.bincount(bins, y) / sizes)
        inside = np.flatnonzero((chart.x.low <= values) & (values <= chart.x.high))
        shown = inside[:: math.ceil(len(inside) / _MOST_DOTS)]
        chart.dots = "".join(
            f"M{a} {b}h0" for a, b in zip(chart.x(values[shown]), chart.y(y[shown]))
        )
        return chart
    counts = np.bincount(target.values.astype(np.intp), minlength=target.n_classes)
    classes = sorted(np.argsort(-counts, kind="stable")[:_MOST_CLASSES])
    shares = {k: np.bincount(bins, target.values == k) / sizes for k in classes}
    if target.n_classes == 2:
        del shares[0]
    y_axis = Axis.around([0, *np.concatenate([*shares.values()])], BOTTOM, TOP)
    chart = Chart(Axis.around(centres, LEFT, RIGHT), y_axis)
    for k, share in shares.items():
        chart.add_line(target.labels[k], centres, share)
    return chart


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
