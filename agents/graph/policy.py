"""Ways to rank a graph's actions: the learned policy and its three controls."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from eafe.agents.graph.graph import OBSERVED, Graph
from eafe.errors import InputError
from eafe.files import atomic

FORMAT, VERSION = "eafe graph policy", 1
type Ranking = Callable[[Graph, float], np.ndarray]
"""From a graph and the share of the budget used to each action's worth, as (nodes, transforms)."""


@dataclass(frozen=True, eq=False)
class Policy:
    """A linear Q-function with one weight vector for each transform.

    A transform that it was not trained on, such as a user's operator, gets the `shared` vector.
    """

    shared: np.ndarray
    own: Mapping[str, np.ndarray]

    def weights(self, transforms: Iterable[str]) -> np.ndarray:
        """The vectors, shaped (transforms, features)."""
        vectors = [self.own.get(name, self.shared) for name in transforms]
        return np.array(vectors, np.float32).reshape(-1, len(OBSERVED))

    def __call__(self, graph: Graph, budget_used: float) -> np.ndarray:
        return np.einsum("ntf,tf->nt", graph.observe(budget_used), self.weights(graph.transforms))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as JSON."""
        content = {
            "format": FORMAT,
            "version": VERSION,
            "features": OBSERVED,
            "shared": self.shared.round(5).tolist(),
            "own": {name: each.round(5).tolist() for name, each in self.own.items()},
        }
        with atomic(path) as scratch:
            scratch.write_text(json.dumps(content) + "\n", "utf-8")

    @staticmethod
    def load(source: str) -> Policy:
        """The shipped "default" policy, or one from a file. No code is run from it."""
        path = files("eafe.agents") / "weights/graph.json" if source == "default" else Path(source)
        try:
            content = json.loads(path.read_bytes())
            if (content["format"], content["version"]) != (FORMAT, VERSION):
                raise ValueError(f"this eafe reads {FORMAT!r} version {VERSION}")
            if content["features"] != list(OBSERVED):
                raise ValueError("it was trained on other state features")
            vectors = np.array([content["shared"], *content["own"].values()], float)
            if vectors.shape[1:] != (len(OBSERVED),) or not np.isfinite(vectors).all():
                raise ValueError(f"each transform needs {len(OBSERVED)} finite weights")
        except (OSError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{source} is not a usable graph policy: {error}.") from None
        return Policy(vectors[0], dict(zip(content["own"], vectors[1:])))


def _control(urgency: Callable[[Graph], np.ndarray]) -> Ranking:
    """The most urgent node first, the oldest of equals, and its transform of best mean step."""

    def rank(graph: Graph, budget_used: float) -> np.ndarray:
        place = np.argsort(-urgency(graph), kind="stable").argsort()
        return np.tanh(graph.mean_steps()) / 2 - place[:, None]

    return rank


def _newest_that_gained(graph: Graph) -> np.ndarray:
    return np.where((graph.steps > 0) | (graph.depths == 0), np.arange(len(graph.nodes)), -1)


CONTROLS = {
    "breadth-first": _control(lambda graph: -graph.depths),
    "depth-first": _control(_newest_that_gained),
    "global": _control(lambda graph: graph.gains),
}
