"""Stable-Baselines3's MaskablePPO on the Gymnasium environment, through both stages."""

import gymnasium
from sb3_contrib import MaskablePPO
from sklearn.datasets import make_friedman1

from eafe.agents.callbacks import SwitchStage

X, y = make_friedman1(n_samples=400, n_features=6, noise=0.5, random_state=0)
env = gymnasium.make("eafe.envs:eafe/FeatureEngineering-v0", X=X, y=y)
model = MaskablePPO(
    "MlpPolicy", env, n_steps=256, n_epochs=4, learning_rate=2e-3, gamma=0.5, seed=0
)
model.learn(2048, callback=SwitchStage(after=1792))  # Brief: raise both for a good policy.

observation, info = env.reset(seed=0)
ended = False
while not ended:
    action, _ = model.predict(observation, action_masks=info["action_mask"])
    observation, reward, ended, _, info = env.step(action)

print(env.render())
print("Accepted:", env.unwrapped.recipe().names)
