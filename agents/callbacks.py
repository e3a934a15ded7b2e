"""Callbacks for training on the Gymnasium environment with Stable-Baselines3."""

from stable_baselines3.common.callbacks import BaseCallback


class SwitchStage(BaseCallback):
    """Trains in stage 1 for `after` timesteps, and in stage 2 from then on.

    Every copy of the environment switches, also in subprocesses. The switch waits for the next
    rollout, so that no update mixes the two rewards. The stage is logged as "charts/stage".

    Examples
    --------
    >>> model.learn(20_000, callback=SwitchStage(after=15_000))  # doctest: +SKIP
    """

    def __init__(self, after: int) -> None:
        super().__init__()
        self.after = after

    def _on_rollout_start(self) -> None:
        stage = 2 if self.model.num_timesteps >= self.after else 1
        self.training_env.env_method("set_stage", stage)
        self.logger.record("charts/stage", stage)

    def _on_step(self) -> bool:
        return True
