"""Feature engineering as a reinforcement-learning environment, for PettingZoo and Gymnasium."""

import gymnasium
import pettingzoo

from eafe.envs.board import Board
from eafe.envs.parallel import FeatureEnv, env, parallel_env
from eafe.envs.rewards import Reward
from eafe.envs.rules import Rules, get_rules
from eafe.envs.single_agent import SingleAgentView, gym_env
from eafe.envs.two_stage import TwoStageReward

__all__ = [
    "ENV_ID",
    "Board",
    "FeatureEnv",
    "Reward",
    "Rules",
    "SingleAgentView",
    "TwoStageReward",
    "env",
    "get_rules",
    "gym_env",
    "parallel_env",
]

ENV_ID = "eafe/FeatureEngineering-v0"

gymnasium.register(ENV_ID, "eafe.envs:gym_env")
pettingzoo.register("parallel", ENV_ID, "eafe.envs:parallel_env")
pettingzoo.register("aec", ENV_ID, "eafe.envs:env")
