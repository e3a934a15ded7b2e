"""The Gymnasium view: one policy plays every agent, one after another."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from eafe.envs.chains import Batch
from eafe.envs.observations import CHAIN
from eafe.envs.parallel import RENDER_MODES, FeatureEnv, parallel_env
from eafe.envs.two_stage import TwoStageReward
from eafe.errors import InputError
from eafe.features import Recipe

PER_CENT = 100.0


class SingleAgentView(gymnasium.Env[np.ndarray, int]):
    """The agents take turns in a random order, and each plays its whole chain.

    A step is one agent's decision and pays that decision's own reward, so that a learner need
    not find out which of many agents earned it. The observation is that agent's, and then the
    share of the agents still waiting. Build one with `gymnasium.make` or `gym_env`.

    Parameters
    ----------
    staged : TwoStageReward
    reward_scale : float
        Rewards are multiplied by this. Gains are about 0.01, which is lost in the noise of an
        untrained critic, so by default they are paid in per cent.

    Attributes
    ----------
    game : FeatureEnv
        The environment under the view, with its `board` and `actions`.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "render_modes": RENDER_MODES,
        "render_fps": 1,
    }

    def __init__(self, staged: TwoStageReward, reward_scale: float = PER_CENT) -> None:
        if not 0 < reward_scale < np.inf:
            raise InputError(f"reward_scale must be a positive number, not {reward_scale!r}.")
        self._staged, self.reward_scale = staged, reward_scale
        self.game: FeatureEnv = staged.unwrapped
        (width,) = self.game.observation_spaces["group_0"].shape
        self.observation_space = spaces.Box(-1, 1, (width + 1,), np.float32)
        self.action_space = spaces.Discrete(len(self.game.actions))  # type: ignore[assignment]
        self.render_mode = self.game.render_mode
        self._waiting: list[int] = []
        self._batch: Batch | None = None

    @property
    def stage(self) -> int:
        """1 for the FPE's estimates, 2 for the environment's own reward. It can be set."""
        return self._staged.stage

    @stage.setter
    def stage(self, stage: int) -> None:
        self.set_stage(stage)

    def set_stage(self, stage: int) -> None:
        """Switch the reward, from the next step on."""
        self._staged.set_stage(stage)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin an episode. With `options={"keep": True}` the table and accepted features stay."""
        super().reset(seed=seed)
        self._staged.reset(int(self.np_random.integers(2**63)), options)
        self._waiting = self.np_random.permutation(len(self.game.board.columns)).tolist()
        return self._report(self._next_turn())

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """The agent whose turn it is acts. An illegal action changes nothing and earns 0."""
        batch, reward = self._current(), 0.0
        if not batch.done:
            batch = self.game.play([self._agent], [action])
            reward = batch.rewards.item() * self.reward_scale
        if batch.done and self._waiting:
            batch = self._next_turn()
        observation, info = self._report(batch)
        if batch.done:  # A vector environment resets before anyone can ask for the recipe.
            info["features"] = tuple(map(str, self.game.episode.features()))
        return observation, reward, batch.done, False, info

    def action_masks(self) -> np.ndarray:
        """Which actions are legal now, as MaskablePPO asks for them."""
        return self.game.actions.mask(self._current().legal)[0].view(bool)

    def render(self) -> str | None:
        """Each agent's formula and the accepted features, as text. The "human" mode prints it."""
        return self.game.render()

    def recipe(self) -> Recipe:
        """The episode's features, fitted to the table. See `FeatureEnv.recipe`."""
        return self.game.recipe()

    def _current(self) -> Batch:
        if self._batch is None:
            raise gymnasium.error.ResetNeeded("Call reset before step or action_masks.")
        return self._batch

    def _next_turn(self) -> Batch:
        self._agent = self._waiting.pop()
        return self.game.chains.reset(keep=True, agents=[self._agent])

    def _report(self, batch: Batch) -> tuple[np.ndarray, dict[str, Any]]:
        self._batch = batch
        observation = np.empty(len(CHAIN) + batch.slots.size + 1, np.float32)
        observation[: len(CHAIN)], observation[len(CHAIN) : -1] = batch.chain, batch.slots.ravel()
        observation[-1] = len(self._waiting) / len(self.game.board.columns)
        info = {
            "action_mask": self.game.actions.mask(batch.legal)[0],
            "agent": self._agent,
            "feature": str(self.game.chains.features[0]),
        }
        return observation, info


def gym_env(
    X: Any = None,
    y: Any = None,
    *,
    stage: int | None = None,
    switch_after: int | None = None,
    gate: str | None = None,
    reward_scale: float = PER_CENT,
    **keywords: Any,
) -> SingleAgentView:
    """The Gymnasium environment. It takes the arguments of `parallel_env` and `TwoStageReward`.

    It starts in stage 1 with the FPE as the gate. The FPE knows nothing of a user's own `reward`,
    `model` or `metric`, so with one of those it starts in stage 2 with the gate open, unless
    `stage`, `switch_after` or `gate` says otherwise.
    """
    own = any(keywords.get(name) is not None for name in ("reward", "model", "metric"))
    game = parallel_env(X, y, **keywords)
    staged = TwoStageReward(game, switch_after, gate or ("open" if own else "fpe"))
    if stage is None:
        stage = 2 if own and switch_after is None else 1
    staged.set_stage(stage)
    return SingleAgentView(staged, reward_scale)
