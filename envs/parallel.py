"""The PettingZoo environment. docs/environment.md is its manual."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec

from eafe.data import Table
from eafe.data.columns import unknown_name
from eafe.envs.board import Board
from eafe.envs.chains import Batch, Chains
from eafe.envs.episode import Episode
from eafe.envs.observations import CHAIN, SLOT
from eafe.envs.rewards import Downstream, Reward, Scored
from eafe.envs.rules import Rules, get_rules
from eafe.envs.sources import Collection, many_tables, one_table, refuse_beside
from eafe.errors import InputError
from eafe.features import Expression, Operator, Recipe, register_operator

type Observations = dict[str, np.ndarray]
type Infos = dict[str, dict[str, Any]]

RENDER_MODES = ["ansi", "human"]
_ILLEGAL = -1
_WHOLE = (int, np.integer)


class _UnknownRenderMode(InputError, TypeError):
    """SB3's `make_vec_env` asks for "rgb_array", and does without it only on a TypeError."""


class FeatureEnv(ParallelEnv[str, np.ndarray, int]):
    """One agent per feature subgroup, each growing a formula from its column.

    `reset` and `step` are the one-episode case of `reset_batch` and `step_batch`, which a trainer
    can use to run many episodes at once on arrays. Build one with `parallel_env`.

    Parameters
    ----------
    table : Table or sequence of Table
        From a sequence, each reset draws one. The spaces and the number of agents are then those
        of the widest table that the rules allow.
    rules : Rules
    reward : Reward, optional
        By default, the gain in the downstream model's cross-validation.
    operators : sequence of Operator
        The user's own among those that the rules name. They travel with a pickled copy.
    render_mode : "ansi" or "human", optional
    """

    metadata: ClassVar[dict[str, Any]] = {
        "name": "feature_engineering_v0",
        "render_modes": RENDER_MODES,
        "is_parallelizable": True,
    }

    def __init__(
        self,
        table: Table | Sequence[Table],
        rules: Rules,
        reward: Reward | None = None,
        *,
        operators: Sequence[Operator] = (),
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise _UnknownRenderMode(*unknown_name("render mode", render_mode, RENDER_MODES).args)
        self.render_mode, self._operators = render_mode, tuple(operators)
        self._register_operators()
        self.tables = () if isinstance(table, Table) else tuple(table)
        self.board = Board(table if isinstance(table, Table) else table[0], rules)
        n_agents = rules.max_columns if self.tables else len(self.board.columns)
        self.chains = Chains(self.board, reward or Downstream(), n_agents + rules.max_accepted)
        self.actions, self.episode = self.chains.actions, Episode(self.board, n_agents)
        self.np_random: np.random.Generator | None = None

        self.possible_agents = [f"group_{i}" for i in range(n_agents)]
        self.agents: list[str] = []
        width = len(CHAIN) + self.actions.n_slots * len(SLOT)
        self.observation_spaces = {
            agent: spaces.Box(-1, 1, (width,), np.float32) for agent in self.possible_agents
        }
        self.action_spaces = {
            agent: spaces.Discrete(len(self.actions)) for agent in self.possible_agents
        }
        self.state_space = spaces.Box(-1, 1, (n_agents * width,), np.float32)
        self._last: Batch | None = None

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
        return self.chains.step(np.asarray(actions, np.int64).tolist())

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Begin an episode. With `options={"keep": True}` the table and accepted features stay."""
        if seed is not None or self.np_random is None:
            self.np_random = np.random.default_rng(seed)
        keep = bool((options or {}).get("keep"))
        if self.tables and not keep:
            self._move_to(self.tables[self.np_random.integers(len(self.tables))])
        self.agents = list(self.possible_agents)
        self.episode = Episode(self.board, len(self.agents))
        return self._report(self.chains.reset(keep=keep, agents=self.episode.columns))

    def step(
        self, actions: dict[str, int]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """All agents act at once. An illegal or missing action changes nothing and earns 0."""
        agents = self.agents
        if not agents:
            return {}, {}, {}, {}, {}
        batch = self.play(range(len(agents)), [actions.get(agent) for agent in agents])
        observations, infos = self._report(batch)
        self.agents = [] if batch.done else agents
        rewards = dict(zip(agents, batch.rewards.tolist()))
        ended, cut_short = dict.fromkeys(agents, batch.done), dict.fromkeys(agents, False)
        return observations, rewards, ended, cut_short, infos

    def play(self, agents: Sequence[int], actions: Sequence[Any]) -> Batch:
        """One step of the chains under way, which belong to `agents`. Both forms step by this."""
        batch = self.chains.step([_number(each, len(self.actions)) for each in actions])
        self.episode.note(agents, self.chains, batch)
        if self.render_mode == "human":
            self.render()
        return batch

    def state(self) -> np.ndarray:
        """Every agent's observation in one vector, for a centralised critic."""
        if self._last is None:
            raise InputError("The environment has no state before its first reset.")
        return flatten(self._last).ravel()

    def render(self) -> str | None:
        """Each agent's formula and the accepted features, as text. The "human" mode prints it."""
        if self.render_mode != "human":
            return self.episode.text()
        print(self.episode.text(), end="\n\n")
        return None

    def recipe(self) -> Recipe:
        """The episode's features, fitted to the table.

        Stage 1 accepts nothing, so it gives each agent's best candidate by the FPE's estimate.
        """
        return Recipe.fit(self.board.table, self.episode.features())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._register_operators()  # A spawned process has never seen them.

    def _register_operators(self) -> None:
        for each in self._operators:
            register_operator(each, search=False)

    def _move_to(self, table: Table) -> None:
        # Boards are not kept: each has caches of its own, and a collection may be large.
        if table is not self.board.table:
            self.board = Board(table, self.board.rules)
            self.chains = Chains(self.board, self.chains.reward, self.actions.n_slots)

    def _report(self, batch: Batch) -> tuple[Observations, Infos]:
        self._last = batch
        infos = {
            agent: {"action_mask": mask, "feature": str(feature)}
            for agent, mask, feature in zip(
                self.agents, self.actions.mask(batch.legal), self.chains.features
            )
        }
        return dict(zip(self.agents, flatten(batch))), infos


def flatten(batch: Batch) -> np.ndarray:
    """Each chain's observation as one row."""
    return np.concatenate([batch.chain, batch.slots.reshape(len(batch.chain), -1)], axis=1)


def _number(action: Any, n_actions: int) -> int:
    try:
        number = operator.index(action if isinstance(action, _WHOLE) else np.squeeze(action))
    except TypeError, ValueError:
        return _ILLEGAL
    return number if 0 <= number < n_actions else _ILLEGAL


def parallel_env(
    X: Any = None,
    y: Any = None,
    task: str = "auto",
    preset: str = "default",
    reward: Reward | Callable[..., float] | None = None,
    *,
    groups: Any = None,
    times: Any = None,
    tables: Collection | None = None,
    operators: Sequence[str | Operator] | None = None,
    render_mode: str | None = None,
    **rules: Any,
) -> FeatureEnv:
    """The PettingZoo environment on a table, or on a collection of them.

    Parameters
    ----------
    X : DataFrame, array, Table, bundled table's name or file, optional
        By default, the bundled breast cancer table.
    y, groups, times : values, or the name of a column of `X`
        The target; rows that must stay in one fold; and each row's time, for ordered folds.
    task : "auto", "classification" or "regression"
    preset : "default" or "paper"
    reward : callable or Reward, optional
        ``reward(features, y)`` scores a frame of features, higher being better.
    tables : folder or list, optional
        In place of `X`: a collection that each reset draws from, with spaces that fit any table.
    operators : names and Operator objects, optional
    render_mode : "ansi" or "human", optional
    **rules
        Changes to the preset's `Rules`, such as `model` or `max_steps`.
    """
    if reward is not None and not callable(reward) and not hasattr(reward, "gains"):
        raise InputError(f"The reward must be a function or a Reward, not {reward!r}.")
    if operators is not None:
        if isinstance(operators, str | Operator) or not operators:
            raise InputError("operators must be a list of one or more names or Operator objects.")
        rules["operators"] = tuple(x.name if isinstance(x, Operator) else x for x in operators)
    if tables is not None:
        refuse_beside("tables", X=X, y=y, task=None if task == "auto" else task)
        refuse_beside("tables", groups=groups, times=times)
    return FeatureEnv(
        one_table(X, y, task, groups, times) if tables is None else many_tables(tables),
        get_rules(preset, **rules),
        Scored(reward) if callable(reward) else reward,
        operators=[each for each in operators or () if isinstance(each, Operator)],
        render_mode=render_mode,
    )


def env(*arguments: Any, **keywords: Any) -> AECEnv[str, np.ndarray, int]:
    """The turn-based form of `parallel_env`."""
    return parallel_to_aec(parallel_env(*arguments, **keywords))
