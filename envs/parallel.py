"""The PettingZoo environment."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec

from eafe.data import Table, make_table
from eafe.envs.board import Board
from eafe.envs.chains import Batch, Chains
from eafe.envs.observations import CHAIN, SLOT
from eafe.envs.rewards import Downstream, Reward, Scored
from eafe.envs.rules import Rules, get_rules
from eafe.features import Expression, Recipe

Observations = dict[str, np.ndarray]
Infos = dict[str, dict[str, Any]]


class FeatureEnv(ParallelEnv[str, np.ndarray, int]):
    """One agent per feature subgroup, each growing a formula from its column.

    `reset` and `step` are the one-episode case of `reset_batch` and `step_batch`, which a trainer
    can use to run many episodes at once on arrays. Build one with `parallel_env`.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "name": "feature_engineering_v0",
        "render_modes": [],
        "is_parallelizable": True,
    }

    def __init__(self, table: Table, rules: Rules, reward: Reward | None = None) -> None:
        self.board = Board(table, rules)
        self.chains = Chains(self.board, reward or Downstream())
        self.actions, self.render_mode = self.chains.actions, None
        self.possible_agents = [f"group_{i}" for i in range(len(self.board.columns))]
        self.agents: list[str] = []
        width = len(CHAIN) + self.actions.n_slots * len(SLOT)
        self.observation_spaces = {
            agent: spaces.Box(-1, 1, (width,), np.float32) for agent in self.possible_agents
        }
        self.action_spaces = {
            agent: spaces.Discrete(len(self.actions)) for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space[np.ndarray]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset_batch(
        self, n_episodes: int, starts: Sequence[Expression | None] = (), keep: bool = False
    ) -> Batch:
        """Begin `n_episodes` episodes on one shared board. See `Chains.reset`."""
        return self.chains.reset(n_episodes, starts, keep)

    def step_batch(self, actions: np.ndarray) -> Batch:
        """One action for each agent of each episode."""
        return self.chains.step(actions)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Begin an episode. With `options={"keep": True}` the accepted features stay."""
        self.agents = list(self.possible_agents)
        return self._report(self.reset_batch(1, keep=bool((options or {}).get("keep"))))

    def step(
        self, actions: dict[str, int]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        agents = self.agents
        if not agents:
            return {}, {}, {}, {}, {}
        batch = self.step_batch(np.array([int(actions.get(agent, -1)) for agent in agents]))
        observations, infos = self._report(batch)
        self.agents = [] if batch.done else agents
        rewards = dict(zip(agents, batch.rewards.tolist()))
        ended, cut_short = dict.fromkeys(agents, batch.done), dict.fromkeys(agents, False)
        return observations, rewards, ended, cut_short, infos

    def recipe(self) -> Recipe:
        """The accepted features, fitted to the table."""
        return Recipe.fit(self.board.table, self.board.accepted)

    def _report(self, batch: Batch) -> tuple[Observations, Infos]:
        flat = np.hstack([batch.chain, batch.slots.reshape(len(batch.chain), -1)])
        infos = {
            agent: {"action_mask": mask, "feature": str(feature)}
            for agent, mask, feature in zip(
                self.agents, self.actions.mask(batch.legal), self.chains.features
            )
        }
        return dict(zip(self.agents, flat)), infos


def parallel_env(
    X: Any,
    y: Any,
    task: str = "auto",
    preset: str = "default",
    reward: Reward | Callable[..., float] | None = None,
    **rules: Any,
) -> FeatureEnv:
    """The environment on a table. Other keywords change the preset's `Rules`."""
    judge = Scored(reward) if callable(reward) else reward
    return FeatureEnv(make_table(X, y, task), get_rules(preset, **rules), judge)


def env(*arguments: Any, **keywords: Any) -> AECEnv[str, np.ndarray, int]:
    """The turn-based form of `parallel_env`."""
    return parallel_to_aec(parallel_env(*arguments, **keywords))
