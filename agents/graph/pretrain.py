"""Q-learning of the graph's policy on a folder of tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eafe.agents.base import Job
from eafe.agents.graph.graph import OBSERVED
from eafe.agents.graph.policy import Policy, basis
from eafe.agents.graph.search import GraphSearch
from eafe.agents.graph.settings import GRAPH_PAPER, GraphSettings
from eafe.data import Table
from eafe.data.collection import load_collection
from eafe.envs import get_rules
from eafe.errors import InputError
from eafe.scoring import sample

BUDGETS = (25, 50, 75, 100)
EPSILON = 0.15
GAMMA = 0.5
_PRESETS = {"paper": GRAPH_PAPER, "default": GraphSettings()}
_MOST_ROWS = 600
_TABLES_PER_FIT = 10
_SWEEPS = 8
_SHRINKAGE = 30.0  # How hard a transform's vector is pulled to the shared one.


class Episode(NamedTuple):
    """One graph's growth. Each array has one entry for each node added."""

    transforms: tuple[str, ...]
    taken: np.ndarray  # the transform's place
    observed: np.ndarray  # the action's state features
    rewards: np.ndarray
    rivals: np.ndarray  # for each transform, the features of its best action; 0 if it has none


def pretrain_graph(
    folder: Path, output: Path, *, seed: int = 0, say: Callable[[str], None] = print
) -> None:
    """Learn a policy from one episode on each table in each preset, and write it to `output`."""
    if output.exists():
        raise InputError(f"{output} exists already. Choose another output file.")
    tables = [each for each in load_collection(folder)[0] if each.columns]
    if not tables:
        raise InputError(f"{folder} lists no table with a usable column.")
    output.parent.mkdir(parents=True, exist_ok=True)
    rng, episodes = np.random.default_rng(seed), []
    policy = Policy(np.ones(len(OBSERVED)), {})
    for done, place in enumerate(rng.permutation(len(tables)), 1):
        table = sample(tables[place], _MOST_ROWS, seed)
        episodes += [explore(table, preset, policy, rng) for preset in _PRESETS]
        if done % _TABLES_PER_FIT == 0 or done == len(tables):
            policy = fit(episodes)
            say(f"{done} of {len(tables)} tables, {sum(len(x.taken) for x in episodes)} nodes")
    policy.save(output)
    say(f"{output}: weights for {len(policy.own)} transforms")


def explore(table: Table, preset: str, policy: Policy, rng: np.random.Generator) -> Episode:
    """Grow one graph ε-greedily. A step earns the rise in the graph's best gain."""
    settings = replace(_PRESETS[preset], nodes=int(rng.choice(BUDGETS)))
    own = {x: getattr(settings, x) for x in ("operators", "classes_metric", "max_accepted")}
    job = Job(table, get_rules(preset, **own), rng, False, lambda: False)
    search = GraphSearch(job, settings, policy)
    graph, taken, observed, rivals = search.graph, [], [], []
    weights, places = policy.weights(graph.transforms), np.arange(len(graph.transforms))
    while search.progress < 1:
        seen = graph.observe(search.progress)
        worth = np.where(graph.untried, (basis(seen) * weights).sum(axis=2), -np.inf)
        nodes, has_node = worth.argmax(axis=0), graph.untried.max(axis=0)
        # Exploring tries any transform, but on its best node: most nodes can earn nothing.
        transform = int(worth.max(axis=0).argmax())
        if rng.random() < EPSILON:
            transform = int(rng.choice(places[has_node]))
        if search.take(int(nodes[transform]), transform):
            taken.append(transform)
            rivals.append(seen[nodes, places] * has_node[:, None])
            observed.append(rivals[-1][transform])
    return Episode(
        graph.transforms,
        np.array(taken, np.intp),
        np.reshape(observed, (-1, len(OBSERVED))),
        graph.rewards,
        np.reshape(rivals, (-1, len(places), len(OBSERVED))),
    )


def fit(episodes: Sequence[Episode], gamma: float = GAMMA) -> Policy:
    """Fitted Q-iteration: regress r + γ max Q′ on the state features, over all steps so far."""
    names = np.concatenate([np.array(each.transforms)[each.taken] for each in episodes])
    x = basis(np.concatenate([each.observed for each in episodes])).astype(np.float64)
    rewards = np.concatenate([each.rewards for each in episodes])
    rivals = [basis(each.rivals) for each in episodes]
    rows = {name: np.flatnonzero(names == name) for name in np.unique(names).tolist()}
    policy = Policy(np.zeros(len(OBSERVED)), {})
    for _ in range(_SWEEPS):
        values = (
            np.einsum("stf,tf->st", options, policy.weights(each.transforms)).max(axis=1)
            for each, options in zip(episodes, rivals)
        )
        # The last step of an episode has nothing ahead of it.
        y = rewards + gamma * np.concatenate([np.append(each, 0)[1:] for each in values])
        shared = _ridge(x, y, 1.0)
        rest = y - x @ shared
        policy = Policy(
            shared, {name: shared + _ridge(x[i], rest[i], _SHRINKAGE) for name, i in rows.items()}
        )
    return policy


def _ridge(x: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    return np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ y)
