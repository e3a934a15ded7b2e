"""Stable-Baselines3 on both forms, and the examples."""

import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import supersuit
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import SubprocVecEnv

from eafe.agents.callbacks import SwitchStage
from eafe.agents.ppo_settings import PPOSettings
from eafe.envs import TwoStageReward, parallel_env
from tests.envs.play import HYPOT, ID, gym_episode, numeric

TABLE = dict(zip("Xy", numeric()))
SHORT = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "device": "cpu"}


@pytest.fixture(autouse=True)
def no_log_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path))


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()


@pytest.mark.parametrize("algorithm", [PPO, MaskablePPO])
def test_training_is_seeded(algorithm):
    def trained(seed):
        env = make_vec_env(ID, 2, env_kwargs=TABLE)
        model = algorithm("MlpPolicy", env, seed=seed, **SHORT).learn(32, SwitchStage(after=32))
        assert env.get_attr("stage") == [1, 1]
        model.learn(32, SwitchStage(after=32), reset_num_timesteps=False)
        assert env.get_attr("stage") == [2, 2]
        return weights(model)

    assert torch.equal(trained(0), trained(0))
    assert not torch.equal(trained(0), trained(1))


def test_subprocess_copies_train_as_local_ones_do():
    def trained(algorithm, env):
        return weights(algorithm("MlpPolicy", env, seed=0, **SHORT).learn(64, SwitchStage(32)))

    keywords = TABLE | {"operators": ["multiply", HYPOT]}
    apart = make_vec_env(
        ID,
        2,
        env_kwargs=keywords,
        vec_env_cls=SubprocVecEnv,
        vec_env_kwargs={"start_method": "spawn"},
    )
    try:
        for algorithm in (PPO, MaskablePPO):
            local = make_vec_env(ID, 2, env_kwargs=keywords)
            assert torch.equal(trained(algorithm, apart), trained(algorithm, local))
            assert apart.get_attr("stage") == [2, 2]
    finally:
        apart.close()


def test_maskable_ppo_learns_a_planted_product():
    env = gymnasium.make(ID, **TABLE, preset="default", max_steps=1)
    by_chance = np.mean([sum(gym_episode(env, seed)[0]) for seed in range(100)])
    watched = Monitor(env)
    MaskablePPO("MlpPolicy", watched, seed=0, device="cpu", **PPOSettings().keywords()).learn(3072)
    assert np.mean(watched.get_episode_rewards()[-50:]) > 2 * by_chance > 0


def test_supersuit_shares_one_policy_among_the_agents():
    def trained():
        env = TwoStageReward(parallel_env(**TABLE), switch_after=2)
        env = supersuit.reward_lambda_v0(env, lambda reward: 100 * reward)
        env = supersuit.pettingzoo_env_to_vec_env_v1(env)
        env = supersuit.concat_vec_envs_v1(env, 2, base_class="stable_baselines3")
        set_random_seed(0)
        model = PPO("MlpPolicy", env, **SHORT)
        untrained = weights(model)
        assert model.n_envs == 8
        assert not torch.equal(weights(model.learn(256)), untrained)
        return weights(model)

    assert torch.equal(trained(), trained())


def run_example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


def test_the_random_policy_example(capsys):
    found = run_example("random_policy")
    assert found["wide"].shape[1] == 10 + len(found["env"].board.accepted)
    assert "group_9: " in capsys.readouterr().out


def test_the_sb3_example(capsys):
    assert run_example("maskable_ppo")["env"].unwrapped.stage == 2
    assert "Accepted:" in capsys.readouterr().out


def test_the_custom_reward_example(capsys):
    run_example("custom_reward")
    assert "'hypot(east; north)'" in capsys.readouterr().out
