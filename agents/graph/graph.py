"""The graph of sets, and what a policy sees of it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from eafe.agents.sets.kit import Columns, features_of
from eafe.features import Type

SUM, SELECT = "sum", "select"
OBSERVED = (
    *("constant", "standing", "parent_standing", "family_standing", "node_novelty"),
    *("step", "parent_step", "depth", "budget_used", "growth", "width", "new_share"),
    *("transform_edge", "transform_novelty", "uses_on_path", "combines", "selects"),
    *("has_numbers", "has_categories", "has_dates"),
)
"""The state features of an action, in order. Each is of the order of 1."""
_LEAST_UNIT = 0.002
_USUAL_WIDTH = 16
_FACTS = np.dtype(
    [("gain", float)]
    + [(name, np.intp) for name in ("parent", "transform", "depth", "width", "new", "types")]
)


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

    Parameters
    ----------
    arities : mapping
        For each transform but `SUM` and `SELECT`, which come last, its number of operands.

    Attributes
    ----------
    untried : bool array (nodes, transforms)
    """

    def __init__(self, arities: Mapping[str, int]) -> None:
        self.arities, self.transforms = arities, (*arities, SUM, SELECT)
        self.nodes: list[Node] = []
        self.sets: set[Columns] = set()
        self.untried = np.zeros((0, len(self.transforms)), bool)
        self._uses = np.zeros(self.untried.shape, np.float32)
        self._lineages: list[set[int]] = []
        self._facts = np.zeros(0, _FACTS)

    def add(self, node: Node, untried: np.ndarray) -> None:
        """Append a node, with the transforms that it may have."""
        parents, uses = list(node.parents), np.zeros(len(self.transforms), np.float32)
        parent = depth = 0  # The root counts as its own parent.
        if parents:
            parent, depth = parents[0], self.depths[parents].max() + 1
            uses = self._uses[parents].max(axis=0)
            uses[node.transform] += 1
        self._lineages.append({len(self.nodes)}.union(*(self._lineages[i] for i in parents)))
        self.nodes.append(node)
        self.sets.add(node.columns)
        self.untried, self._uses = np.vstack([self.untried, untried]), np.vstack([self._uses, uses])
        sizes = len(node.columns), len(features_of(node.columns))
        facts = node.gain, parent, node.transform, depth, *sizes, node.types
        self._facts = np.append(self._facts, np.array(facts, _FACTS))

    @property
    def gains(self) -> np.ndarray:
        """Each node's gain over the root."""
        return self._facts["gain"]

    @property
    def steps(self) -> np.ndarray:
        """Each node's gain over its first parent."""
        return self.gains - self.gains[self._facts["parent"]]

    @property
    def depths(self) -> np.ndarray:
        """Each node's longest distance from the root."""
        return self._facts["depth"]

    @property
    def unit(self) -> float:
        """The size of an ordinary step, which makes gains comparable across tables."""
        # Not the mean: one selection that drops a vital column would dwarf every other step.
        return max(float(np.median(np.abs(self.steps))), _LEAST_UNIT)

    def mean_steps(self) -> np.ndarray:
        """For each transform, its mean step so far: 0 if it has not been used."""
        totals, counts = self._tally("transform", self.steps, len(self.transforms))
        return totals / np.maximum(counts, 1)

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
        facts, gains, unit = self._facts, self.gains, self.unit
        parent, width = facts["parent"], facts["width"]
        standing, step = in_steps(gains - gains.max(), unit), in_steps(self.steps, unit)
        # The best node is partly a lucky one. With its children, its level is better known, and
        # a transform is not blamed for falling short of that luck.
        of_children, n_children = self._tally("parent", gains, len(gains))
        family = (gains + of_children) / (1 + n_children)
        edges = in_steps(gains - family[parent], unit)
        edge, n_uses = self._tally("transform", edges, len(self.transforms))
        of_nodes = {
            "standing": standing,
            "parent_standing": standing[parent],
            "family_standing": in_steps(family - gains.max(), unit),
            "node_novelty": 1 / (1 + n_children),
            "step": step,
            "parent_step": step[parent],
            "depth": np.tanh(self.depths / 5),
            "growth": np.log(width / width[0]) / 2,
            "width": np.log(width / _USUAL_WIDTH) / 2,
            "new_share": facts["new"] / width,
            "has_numbers": facts["types"] & int(Type.NUMBER) > 0,
            "has_categories": facts["types"] & int(Type.KEY) > 0,
            "has_dates": facts["types"] & int(Type.DATE) > 0,
        }
        parts = {name: each[:, None] for name, each in of_nodes.items()} | {
            "constant": 1,
            "budget_used": budget_used,
            "transform_edge": edge / (2 + n_uses),
            "transform_novelty": 1 / (1 + n_uses),
            "uses_on_path": np.minimum(self._uses, 2) / 2,
            "combines": [self.arities.get(name, 1) > 1 for name in self.transforms],
            "selects": [name == SELECT for name in self.transforms],
        }
        found = np.empty((len(OBSERVED), *self.untried.shape), np.float32)
        for place, name in zip(found, OBSERVED):
            place[:] = parts[name]
        return found.transpose(1, 2, 0)

    def _tally(self, fact: str, values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The sums and counts of the nodes' values by one of their facts, the root aside."""
        keys = self._facts[fact][1:]
        return np.bincount(keys, values[1:], size), np.bincount(keys, minlength=size)


def in_steps(differences: np.ndarray, unit: float) -> np.ndarray:
    """Differences of gain in ordinary steps, with windfalls and disasters on a log scale."""
    return np.arcsinh(differences / unit)
