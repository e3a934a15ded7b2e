"""Q-learning of the graph's policy on a folder of tables.

An action changes the graph only by adding a child, so it is valued by that child: by its gain over
the best node, and by the best action that it opens. A selection can thus repay a transform that
at first only diluted the set.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eafe.agents.base import Job
from eafe.agents.graph.graph import OBSERVED, Graph, in_steps
from eafe.agents.graph.policy import Policy
from eafe.agents.graph.search import GraphSearch
from eafe.agents.graph.settings import GRAPH_PAPER, GraphSettings
from eafe.data import Table
from eafe.data.collection import load_collection
from eafe.envs import get_rules
from eafe.errors import InputError
from eafe.scoring import sample

BUDGETS = (0.5, 1.0, 1.5)
"""As shares of a preset's own."""
EPSILON = 0.5
GAMMA = 0.5
EXPECTILE = 0.87
"""Only the best node counts in the end, so Q follows an action's good outcomes, not its mean."""
_PRESETS = {"paper": GRAPH_PAPER, "default": GraphSettings()}
_MOST_ROWS = 600
_TABLES_PER_FIT = 10
_SWEEPS = 10
_SHRINKAGE = 60.0  # How hard a transform's vector is pulled to the shared one.


class Episode(NamedTuple):
    """One graph's growth. Each array has one entry for each node added."""

    transforms: tuple[str, ...]
    taken: np.ndarray  # the transform's place
    observed: np.ndarray  # the action's state features
    leads: np.ndarray  # the child's gain over the best node before it, in ordinary steps
    following: np.ndarray  # for each transform, its state features on the child
    possible: np.ndarray  # for each transform, whether the child can have it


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
    policy = Policy(np.zeros(len(OBSERVED)), {})
    for done, place in enumerate(rng.permutation(len(tables)), 1):
        table = sample(tables[place], _MOST_ROWS, seed)
        episodes += [explore(table, preset, policy, rng) for preset in _PRESETS]
        if done % _TABLES_PER_FIT == 0 or done == len(tables):
            policy = fit(episodes)
            say(f"{done} of {len(tables)} tables, {sum(len(x.taken) for x in episodes)} nodes")
    policy.save(output)
    say(f"{output}: weights for {len(policy.own)} transforms")


def explore(table: Table, preset: str, policy: Policy, rng: np.random.Generator) -> Episode:
    """Grow one graph ε-greedily."""
    settings = _PRESETS[preset]
    settings = replace(settings, nodes=int(settings.nodes * rng.choice(BUDGETS)))
    own = {x: getattr(settings, x) for x in ("operators", "classes_metric", "max_accepted")}
    job = Job(table, get_rules(preset, **own), rng, False, lambda: False)
    search = GraphSearch(job, settings, policy)
    graph = search.graph
    seen, weights = graph.observe(0), policy.weights(graph.transforms)
    taken, observed, leads, following, possible = [], [], [], [], []
    while search.progress < 1:
        allowed = _by_chance(graph, rng) if rng.random() < EPSILON else graph.untried
        node, transform = search.choose((seen * weights).sum(axis=2), allowed)
        best, unit = search.best_gain, graph.unit
        if search.take(node, transform):
            taken.append(transform)
            observed.append(seen[node, transform].copy())
            leads.append(in_steps(graph.gains[-1] - best, unit))
            seen = graph.observe(search.progress)
            following.append(seen[-1].copy())
            possible.append(graph.untried[-1] & (search.progress < 1))
    return Episode(
        graph.transforms,
        np.array(taken, np.intp),
        np.reshape(observed, (-1, weights.shape[1])),
        np.array(leads),
        np.reshape(following, (-1, *weights.shape)),
        np.reshape(possible, (-1, len(weights))).astype(bool),
    )


def _by_chance(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """The actions of one random transform. Half the time, only that on the newest node.

    Each kind of transform is as likely, or a selection would seldom follow an expansion.
    """
    allowed = graph.untried.copy()
    if allowed[-1].any() and rng.random() < 0.5:
        allowed[:-1] = False
    places = np.flatnonzero(allowed.any(axis=0))
    kinds = np.array([str(graph.arities.get(name, name)) for name in graph.transforms])[places]
    transform = rng.choice(places[kinds == rng.choice(np.unique(kinds))])
    return allowed & (np.arange(len(graph.transforms)) == transform)


def fit(episodes: Sequence[Episode]) -> Policy:
    """Fitted Q-iteration: regress each step's value on its state features, by an expectile."""
    names = np.concatenate([np.array(each.transforms)[each.taken] for each in episodes])
    x = np.concatenate([each.observed for each in episodes]).astype(np.float64)
    rows = {name: np.flatnonzero(names == name) for name in np.unique(names).tolist()}
    policy = Policy(np.zeros(len(OBSERVED)), {})
    for _ in range(_SWEEPS):
        y = np.concatenate([_values(each, policy) for each in episodes])
        above = y > (x * policy.weights(names)).sum(axis=1)
        weight = 2 * np.where(above, EXPECTILE, 1 - EXPECTILE)
        shared = _ridge(x, y, weight, 1.0)
        rest = y - x @ shared
        own = {name: _ridge(x[i], rest[i], weight[i], _SHRINKAGE) for name, i in rows.items()}
        policy = Policy(shared, {name: shared + each for name, each in own.items()})
    return policy


def _values(episode: Episode, policy: Policy) -> np.ndarray:
    """The rise in the best gain, plus a mix of the child's shortfall and its best action's Q."""
    rise, shortfall = np.maximum(episode.leads, 0), np.minimum(episode.leads, 0)
    q = np.einsum("stf,tf->st", episode.following, policy.weights(episode.transforms))
    ahead = q.max(axis=1, where=episode.possible, initial=-np.inf)
    return rise + (1 - GAMMA) * shortfall + GAMMA * np.where(np.isinf(ahead), shortfall, ahead)


def _ridge(x: np.ndarray, y: np.ndarray, weight: np.ndarray, penalty: float) -> np.ndarray:
    weighted = x.T * weight
    return np.linalg.solve(weighted @ x + penalty * np.eye(x.shape[1]), weighted @ y)
