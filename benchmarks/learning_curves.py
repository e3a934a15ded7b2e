"""Learning curves in stage 1 for random actions, REINFORCE, PPO and MaskablePPO.

All start from scratch, play by the default preset's rules and get the same number of agent steps.
An episode's return is the sum of its agents' rewards in per cent: the FPE's estimate, which the
learners optimise, and no held-out gain.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import Monitor
from threadpoolctl import threadpool_limits

from benchmarks.tables import load, markdown, parser
from eafe.agents.policy import Policy
from eafe.agents.ppo_settings import PPOSettings
from eafe.agents.reinforce import Reinforce
from eafe.agents.settings import TrainerSettings
from eafe.data import Table, make_table
from eafe.envs import TwoStageReward, gym_env, parallel_env

TABLES = ("pima_indian", "german_credit", "wine_quality_red", "airfoil")
POINTS = 10
CHAINS = 64

type Episodes = tuple[list[int], list[float]]
"""The length in agent steps, and the return, of each episode or batch of episodes."""


def random_actions(table: Table, steps: int, seed: int) -> Episodes:
    env = Monitor(gym_env(table))
    env.action_space.seed(seed)
    info = env.reset(seed=seed)[1]
    for _ in range(steps):
        _, _, ended, _, info = env.step(env.action_space.sample(info["action_mask"]))
        if ended:
            info = env.reset()[1]
    return env.get_episode_lengths(), env.get_episode_rewards()


def reinforce(table: Table, steps: int, seed: int) -> Episodes:
    """The gradient alone, with no replay buffer."""
    env, rng = TwoStageReward(parallel_env(table)), np.random.default_rng(seed)
    learner = Reinforce(Policy(env.actions, 1, rng), TrainerSettings(), rng)
    n_agents = len(env.possible_agents)
    n_episodes = max(1, round(CHAINS / n_agents))
    lengths, returns = [], []
    while sum(lengths) < steps:
        log = learner.learn(env.reset_batch(n_episodes), env.step_batch)
        lengths.append(n_episodes * n_agents * env.chains.steps)
        returns.append(100 * n_agents * log["charts/reward"])
    return lengths, returns


def baseline(algorithm: Any, table: Table, steps: int, seed: int) -> Episodes:
    env = Monitor(gym_env(table))
    algorithm("MlpPolicy", env, seed=seed, device="cpu", **PPOSettings().keywords()).learn(steps)
    return env.get_episode_lengths(), env.get_episode_rewards()


METHODS: dict[str, Callable[[Table, int, int], Episodes]] = {
    "random": random_actions,
    "REINFORCE": reinforce,
    "PPO": partial(baseline, PPO),
    "MaskablePPO": partial(baseline, MaskablePPO),
}


def curve(episodes: Episodes, steps: int) -> pd.Series:
    """The mean return in each of `POINTS` equal stretches of training, by the stretch's end."""
    lengths, returns = episodes
    stretch = np.minimum(np.ceil(np.cumsum(lengths) * POINTS / steps), POINTS)
    return pd.Series(returns).groupby(stretch * steps / POINTS).mean().rename_axis("step")


def plot(curves: pd.Series, path: Path) -> None:
    names = curves.index.unique("table")
    figure = Figure((3.2 * len(names), 3.2), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names):
        for method in METHODS:
            seeds = curves.xs((name, method)).unstack("seed")
            axes.plot(seeds.index, seeds.mean(axis=1), label=method)
            axes.fill_between(seeds.index, seeds.min(axis=1), seeds.max(axis=1), alpha=0.2)
        axes.set(title=name, xlabel="agent steps")
    figure.axes[0].set_ylabel("stage-1 return per episode (%)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=110)


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument("--seeds", type=int, default=3)
    command.add_argument("--steps", type=int, default=10_240)
    command.add_argument("--plot", type=Path, help="where to save the curves as an image")
    options = command.parse_args()
    torch.set_num_threads(1)
    found = {}
    with threadpool_limits(1):
        for name in options.tables:
            table = make_table(*load(options.folder, name))
            for method, run in METHODS.items():
                for seed in range(options.seeds):
                    episodes = run(table, options.steps, seed)
                    found[name, method, seed] = curve(episodes, options.steps)
    curves = pd.concat(found, names=["table", "method", "seed"]).sort_index()
    last = curves.groupby(["table", "method", "seed"]).last().groupby(["table", "method"])
    cells = last.apply(lambda seeds: f"{seeds.mean():.1f} ± {seeds.std():.1f}").unstack()
    print("Return in the last tenth of training: mean ± standard deviation over seeds\n")
    print(markdown(cells.loc[options.tables, list(METHODS)]))
    if options.plot:
        plot(curves, options.plot)


if __name__ == "__main__":
    main()
