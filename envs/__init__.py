"""Feature engineering as a reinforcement-learning environment."""

from eafe.envs.board import Board
from eafe.envs.parallel import FeatureEnv, env, parallel_env
from eafe.envs.rewards import Reward
from eafe.envs.rules import Rules, get_rules
from eafe.envs.two_stage import TwoStageReward

__all__ = [
    "Board",
    "FeatureEnv",
    "Reward",
    "Rules",
    "TwoStageReward",
    "env",
    "get_rules",
    "parallel_env",
]
