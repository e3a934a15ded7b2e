"""The wrapper that switches the reward from the FPE to cross-validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from eafe.data.columns import unknown_name
from eafe.envs.chains import Batch
from eafe.envs.parallel import FeatureEnv
from eafe.envs.rewards import Coin, Estimated, Gated, Reward
from eafe.errors import InputError
from eafe.features import Expression
from eafe.fpe import load_fpe


class TwoStageReward(BaseParallelWrapper[str, np.ndarray, int]):
    """Stage 1 pays the FPE's estimates. Stage 2 pays the environment's own reward, behind a gate.

    Parameters
    ----------
    env : FeatureEnv
    switch_after : int, optional
        Go to stage 2 after this many episodes. By default only `set_stage` switches.
    gate : "fpe", "coin" or "open"
        What decides in stage 2 whether a candidate is worth an evaluation.

    Examples
    --------
    >>> env = TwoStageReward(parallel_env(X, y))  # doctest: +SKIP
    >>> env.set_stage(2)  # doctest: +SKIP
    """

    def __init__(
        self,
        env: ParallelEnv[str, np.ndarray, int],
        switch_after: int | None = None,
        gate: str = "fpe",
    ) -> None:
        game = getattr(env, "unwrapped", None)
        if not isinstance(env, ParallelEnv) or not isinstance(game, FeatureEnv):
            raise InputError(
                "TwoStageReward wraps a parallel_env. The Gymnasium form has its own set_stage."
            )
        if isinstance(game.chains.reward, Estimated):
            raise InputError("This environment is in a TwoStageReward already.")
        super().__init__(env)
        self._game = game
        estimated, own = Estimated(load_fpe(game.board.rules.fpe)), game.chains.reward
        gated: dict[str, Reward] = {
            "fpe": Gated(estimated, own),
            "coin": Gated(Coin(), own),
            "open": own,
        }
        if gate not in gated:
            raise unknown_name("gate", gate, gated)
        self._rewards = {1: estimated, 2: gated[gate]}
        self.switch_after, self.episodes = switch_after, 0
        self.set_stage(1)

    @property
    def stage(self) -> int:
        """The stage that the next step is paid by. It can be set."""
        return self._stage

    @stage.setter
    def stage(self, stage: int) -> None:
        self.set_stage(stage)

    def set_stage(self, stage: int) -> None:
        """Switch the reward, from the next step on."""
        if stage not in self._rewards:
            raise InputError(f"The stage is 1 or 2, not {stage!r}.")
        self._stage, self._game.chains.reward = stage, self._rewards[stage]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._count(1)
        return super().reset(seed=seed, options=options)

    def reset_batch(
        self, n_episodes: int, starts: Sequence[Expression | None] = (), keep: bool = False
    ) -> Batch:
        self._count(n_episodes)
        return self._game.reset_batch(n_episodes, starts, keep)

    def _count(self, n_episodes: int) -> None:
        if self.switch_after is not None and self.episodes >= self.switch_after:
            self.switch_after = None
            self.set_stage(2)
        self.episodes += n_episodes
