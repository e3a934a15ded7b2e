"""Group-wise reinforcement feature generation (Wang et al., KDD 2022)."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage

from eafe.agents.base import Job, Log, State
from eafe.agents.network import Network, Weights, layer, linear
from eafe.agents.reinforce import one_thread
from eafe.agents.sets.information import Information
from eafe.agents.sets.kit import Columns
from eafe.agents.sets.search import SetSearch
from eafe.agents.sets.settings import GrfgSettings
from eafe.features import Expression
from eafe.numerics import LARGEST
from eafe.numerics.cache import Cache

_DESCRIPTION = 64
_HIDDEN = 128
_MEMORY = 8
_SYNC_EVERY = 100
_MOST_GROWTH = 4  # Times the number of given columns.


def group(columns: Columns, information: Information) -> list[Columns]:
    """At most √n groups, each of columns that overlap and tell equally much of the target."""
    n_groups = math.isqrt(len(columns))
    if n_groups == 1:
        return [columns]
    relevance = np.array([information.relevance(each) for each in columns])
    distance = np.abs(relevance[:, None] - relevance) / (information.between(columns) + 1e-5)
    tree = linkage(distance[np.triu_indices(len(columns), 1)], "single")
    labels = fcluster(tree, n_groups, "maxclust").tolist()
    return [tuple(x for x, own in zip(columns, labels) if own == k) for k in sorted(set(labels))]


def _statistics(x: np.ndarray) -> np.ndarray:
    """Count, mean, spread, extremes and quartiles, along the first axis."""
    quartiles = np.sort(x, axis=0)[np.arange(5) * (len(x) - 1) // 4]
    return np.array([np.full(x.shape[1:], len(x)), x.mean(0), x.std(0), *quartiles])


class _Agent:
    """A deep Q-network that values options, each given as one row of numbers."""

    def __init__(self, n_inputs: int, job: Job, settings: GrfgSettings) -> None:
        self._rng, self._settings = job.rng, settings
        shapes = {**layer("hidden", n_inputs, _HIDDEN), **layer("value", _HIDDEN, 1)}
        self._network = Network(shapes, job.rng, job.device)
        self._target, self._choices = self._network.snapshot(), 0
        # Each option taken, its reward, and the next options: none at an episode's end.
        self._memory: list[tuple[np.ndarray, float, np.ndarray]] = []
        self._taken: np.ndarray | None = None
        self._reward = 0.0
        self.losses: list[float] = []

    def choose(self, options: np.ndarray) -> int:
        """An ε-greedy choice. The one before it, if any, is learned from."""
        self._learn(options)
        if self._rng.random() < 0.05 + 0.85 * math.exp(-self._choices / 200):
            choice = int(self._rng.integers(len(options)))
        else:
            choice = int(self._values(self._network.weights(), options).argmax())
        if self._choices % _SYNC_EVERY == 0:
            self._target = self._network.snapshot()
        self._choices += 1
        self._taken, self._reward = options[choice], 0.0
        return choice

    def reward(self, reward: float) -> None:
        """Add to what the last choice has earned."""
        self._reward += reward

    def end_episode(self) -> None:
        """Learn from the last choice, which no options follow."""
        if self._taken is not None:
            self._learn(self._taken[None][:0])

    def state(self) -> State:
        memory = [list(each) for each in self._memory]
        own = {"target": self._target, "choices": self._choices, "memory": memory}
        return own | {"network": self._network.state()}

    def restore(self, state: State) -> None:
        self._network.restore(state["network"])
        self._target, self._choices = state["target"], state["choices"]
        self._memory = [tuple(each) for each in state["memory"]]

    def _values(self, weights: Weights, options: np.ndarray) -> torch.Tensor:
        hidden = linear(weights, "hidden", self._network.tensor(options)).relu()
        return linear(weights, "value", hidden)[:, 0]

    def _learn(self, options: np.ndarray) -> None:
        if self._taken is None:
            return
        self._memory = [*self._memory[1 - _MEMORY :], (self._taken, self._reward, options)]
        self._taken, network = None, self._network
        taken, rewards, following = zip(*self._memory)
        ahead = self._values(network.weights(network.tensor(self._target)), np.vstack(following))
        best = [max(each.tolist(), default=0) for each in ahead.split([*map(len, following)])]
        wanted = network.tensor(np.array(rewards) + self._settings.gamma * np.array(best))
        loss = (self._values(network.weights(), np.array(taken)) - wanted).square().mean()
        network.descend(loss, self._settings.learning_rate)
        self.losses.append(loss.item())


class Grfg(SetSearch):
    """Three agents in cascade pick a head group, an operation and a tail group.

    An epoch is one episode. All three are rewarded with the change in the set's gain.
    """

    def __init__(self, job: Job, settings: GrfgSettings) -> None:
        super().__init__(job, settings)
        self.settings, self._episodes, n_moves = settings, 0, len(self.kit.moves)
        widths = {
            "head": 2 * _DESCRIPTION,
            "operation": 2 * _DESCRIPTION + n_moves,
            "tail": 3 * _DESCRIPTION + n_moves,
        }
        self._agents = {name: _Agent(width, job, settings) for name, width in widths.items()}
        self._summaries: Cache[Expression, np.ndarray] = Cache(4 << 20)

    @property
    def progress(self) -> float:
        return self._episodes / (self.settings.episodes * self.stretch)

    def epoch(self, time_used: float) -> Log:
        columns, gain = self.kit.board.columns, 0.0
        with one_thread():
            for _ in range(self.settings.max_steps):
                if self.job.interrupted():
                    break
                columns, before = self._step(columns), gain
                gain = self.offer(columns)
                for agent in self._agents.values():
                    agent.reward(100 * (gain - before))  # In per cent, to stand out from the noise.
            log: Log = {"charts/reward": gain}
            for name, agent in self._agents.items():
                agent.end_episode()
                if agent.losses:
                    log[f"losses/{name}"], agent.losses = float(np.mean(agent.losses)), []
        self._episodes += 1
        return log

    def state(self) -> State:
        agents = {name: each.state() for name, each in self._agents.items()}
        return super().state() | {"episodes": self._episodes, "agents": agents}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._episodes = state["episodes"]
        for name, each in self._agents.items():
            each.restore(state["agents"][name])

    def _step(self, columns: Columns) -> Columns:
        kit, seen = self.kit, self._describe(columns)

        def choose(agent: str, options: np.ndarray, allowed: ArrayLike) -> int:
            """Each agent sees what those before it saw and chose."""
            nonlocal seen
            places = np.flatnonzero(allowed)
            rows = np.hstack([np.tile(seen, (len(places), 1)), options[places]])
            choice = self._agents[agent].choose(rows)
            seen = rows[choice]
            return int(places[choice])

        groups = group(columns, kit.information)
        described = np.array([self._describe(each) for each in groups])
        possible = np.array([kit.possible(each, columns) for each in groups])
        if not possible.any():
            return columns
        head = tail = choose("head", described, possible.any(axis=1))
        move = kit.moves[choose("operation", np.eye(len(kit.moves), dtype="f4"), possible[head])]
        if len(move.operands) > 1:
            tail = choose("tail", described, [kit.types(x) & move.operands[1] for x in groups])
        members = [*columns, *kit.expand(move, groups[head], groups[tail], kit.width, columns)]
        members.sort(key=kit.information.relevance, reverse=True)
        return kit.arrange(members[: _MOST_GROWTH * len(kit.board.columns)])

    def _describe(self, columns: Columns) -> np.ndarray:
        """Eight statistics across the columns of each column's eight, on a signed log scale."""
        found = _statistics(np.array([self._summary(each) for each in columns])).ravel()
        return (np.sign(found) * np.log1p(np.abs(found)) / 10).astype(np.float32)

    def _summary(self, column: Expression) -> np.ndarray:
        found = self._summaries.get(column)
        if found is None:
            values = np.nan_to_num(self.kit.board.bench.values(column)).clip(-LARGEST, LARGEST)
            found = _statistics(values)
            self._summaries.put(column, found, 500)
        return found
