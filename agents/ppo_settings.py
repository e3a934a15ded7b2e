"""The PPO method's settings. Importing this is cheap, so that `--help` can."""

from dataclasses import dataclass
from typing import Any

from eafe.agents.settings import TwoStageSettings, option

_MINIBATCH = 64


@dataclass(frozen=True)
class PPOSettings(TwoStageSettings):
    """The defaults are the default preset's."""

    rounds: int = option(3, "times that both stages are run", 1)
    stage1_epochs: int = option(5, "epochs on the FPE's reward, per round", 0)
    minibatches: int = option(4, f"an epoch's rollout, in minibatches of {_MINIBATCH} steps", 1)
    passes: int = option(4, "times that an update goes over its rollout", 1)
    learning_rate: float = option(2e-3, "Adam's step size; 0 turns the gradient off", 0)
    gamma: float = option(0.5, "discount", 0, 1)
    lam: float = option(0.8, "λ of the λ-returns", 0, 1)
    entropy_weight: float = option(0.01, "weight of the entropy bonus", 0)
    clip_range: float = option(0.2, "how far an update may change an action's probability", 0)

    def keywords(self) -> dict[str, Any]:
        """These settings as the arguments of SB3's `PPO` and `MaskablePPO`."""
        return {
            "learning_rate": self.learning_rate,
            "n_steps": self.minibatches * _MINIBATCH,
            "batch_size": _MINIBATCH,
            "n_epochs": self.passes,
            "gamma": self.gamma,
            "gae_lambda": self.lam,
            "clip_range": self.clip_range,
            "ent_coef": self.entropy_weight,
        }


PPO_PAPER = PPOSettings(rounds=1, stage1_epochs=40, stage2_epochs=40, max_steps=5)
