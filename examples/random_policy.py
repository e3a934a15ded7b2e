"""Random legal actions in the PettingZoo environment, and the episode's features as a recipe."""

from sklearn.datasets import load_diabetes

from eafe.envs import parallel_env

X, y = load_diabetes(return_X_y=True, as_frame=True)
env = parallel_env(X, y)
for number, agent in enumerate(env.possible_agents):
    env.action_space(agent).seed(number)

observations, infos = env.reset(seed=0)
while env.agents:
    actions = {a: env.action_space(a).sample(infos[a]["action_mask"]) for a in env.agents}
    observations, rewards, terminations, truncations, infos = env.step(actions)

print(env.render())
wide = env.recipe().transform(X)
print(f"{X.shape[1]} columns became {wide.shape[1]}.")
