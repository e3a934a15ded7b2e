"""The graph of sets, and what a policy sees of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eafe.agents.sets.kit import Columns
from eafe.features import Type

SUM, SELECT = "sum", "select"
OBSERVED = (
    *("constant", "standing", "transform_step", "transform_novelty", "uses_on_path"),
    *("gain", "parent_gain", "depth", "budget_used", "width", "selects"),
    *("has_numbers", "has_categories", "has_dates"),
    *("transform_reward", "youth"),
)
"""The state features of an action, in order. Each is of the order of 1."""


class Node(NamedTuple):
    """A set of columns. The root has no parent, and a sum has two."""

    columns: Columns
    parents: tuple[int, ...]
    transform: int  # its place in `Graph.transforms`; -1 for the root
    gain: float  # over the root
    score: float
    types: int  # every `Type` among the columns


class Graph:
    """The nodes so far. An action is a node and a transform that it has not had.

    Attributes
    ----------
    untried : bool array (nodes, transforms)
    depths, gains : arrays
    steps : array
        Each node's gain over its first parent.
    """

    def __init__(self, transforms: Sequence[str]) -> None:
        self.transforms = tuple(transforms)
        self.nodes: list[Node] = []
        self.sets: set[Columns] = set()
        self.untried = np.zeros((0, len(transforms)), bool)
        self._uses = np.zeros((0, len(transforms)), np.float32)
        self._lineages: list[set[int]] = []
        self._facts = np.zeros((0, 7))

    def add(self, node: Node, untried: np.ndarray) -> None:
        """Append a node, with the transforms that it may have."""
        parents, uses = list(node.parents), np.zeros(len(self.transforms), np.float32)
        depth = step = parent_step = 0.0
        if parents:
            uses = self._uses[parents].max(axis=0)
            uses[node.transform] += 1
            depth, parent_step = self.depths[parents].max() + 1, self.steps[parents[0]]
            step = node.gain - self.gains[parents[0]]
        self._lineages.append({len(self.nodes)}.union(*(self._lineages[i] for i in parents)))
        self.nodes.append(node)
        self.sets.add(node.columns)
        self.untried, self._uses = np.vstack([self.untried, untried]), np.vstack([self._uses, uses])
        facts = node.gain, step, parent_step, depth, node.transform, len(node.columns), node.types
        self._facts = np.vstack([self._facts, facts])

    @property
    def gains(self) -> np.ndarray:
        return self._facts[:, 0]

    @property
    def steps(self) -> np.ndarray:
        return self._facts[:, 1]

    @property
    def depths(self) -> np.ndarray:
        return self._facts[:, 3]

    @property
    def unit(self) -> float:
        """The size of an ordinary step, which makes gains comparable across tables."""
        # Not the mean: one selection that drops a vital column would dwarf every other step.
        return max(float(np.median(np.abs(self.steps))), 0.002)

    @property
    def rewards(self) -> np.ndarray:
        """For each node but the root, how far it raised the best gain.

        It is on a log scale of ordinary steps, so that one windfall does not decide a policy.
        """
        return np.log1p(np.diff(np.maximum.accumulate(self.gains)) / self.unit)

    @property
    def _used(self) -> np.ndarray:
        return self._facts[1:, 4].astype(np.intp)

    def record(self) -> tuple[np.ndarray, np.ndarray]:
        """For each transform, its mean step so far and how often it was used."""
        used, size = self._used, len(self.transforms)
        counts = np.bincount(used, minlength=size)
        return np.bincount(used, self.steps[1:], size) / np.maximum(counts, 1), counts

    def partner(self, node: int) -> int | None:
        """The best node that is neither an ancestor of this one nor a descendant."""
        own, order = self._lineages[node], np.argsort(-self.gains, kind="stable").tolist()
        return next((i for i in order if i not in own and node not in self._lineages[i]), None)

    def best_path(self) -> list[int]:
        """From the root to the best node. At a sum it follows the first parent."""
        path = [int(self.gains.argmax())]
        while parents := self.nodes[path[0]].parents:
            path.insert(0, parents[0])
        return path

    def observe(self, budget_used: float) -> np.ndarray:
        """The features in `OBSERVED`, shaped (nodes, transforms, features)."""
        gain, step, parent_step, depth, _, width, types = self._facts.T[:, :, None]
        unit, (mean_step, counts), kinds = self.unit, self.record(), types.astype(np.intp)
        parts = (
            1,
            np.exp((gain - gain.max()) / unit),
            np.tanh(mean_step / unit),
            1 / (1 + counts),
            np.minimum(self._uses, 2) / 2,
            np.tanh(step / unit / 2),
            np.tanh(parent_step / unit / 2),
            np.tanh(depth / 5),
            budget_used,
            np.tanh(np.log(width / width[0])),
            np.array(self.transforms) == SELECT,
            *(kinds & int(kind) > 0 for kind in (Type.NUMBER, Type.KEY, Type.DATE)),
            np.bincount(self._used, self.rewards, len(counts)) / (1 + counts),
            5 / (4 + len(self.nodes)),
        )
        found = np.empty((len(parts), *self.untried.shape), np.float32)
        for place, part in zip(found, parts):
            place[:] = part
        return found.transpose(1, 2, 0)
