"""A reward and an operator of your own, on a table whose target is a distance."""

import gymnasium
import numpy as np
import pandas as pd

from eafe.features import Operator, Type


def best_correlation(features: pd.DataFrame, y: np.ndarray) -> float:
    """The score of a set of features. An agent is paid what its candidate adds to it."""
    return float(features.corrwith(pd.Series(y)).abs().max())


X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["east", "north", "up"])
y = np.hypot(X["east"], X["north"])
hypot = Operator("hypot", np.hypot, operands=(Type.NUMBER, Type.NUMBER), commutative=True)

env = gymnasium.make(
    "eafe.envs:eafe/FeatureEngineering-v0",
    X=X,
    y=y,
    reward=best_correlation,
    operators=["add", hypot],
    max_steps=1,
)
env.action_space.seed(0)
_, info = env.reset(seed=0)
for _ in range(60):
    _, reward, ended, _, info = env.step(env.action_space.sample(info["action_mask"]))
    if ended:
        _, info = env.reset(options={"keep": True})  # Build on what was accepted.

print("Accepted:", env.unwrapped.recipe().names)
