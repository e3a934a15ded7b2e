"""The libraries' own checks, and their vector environments."""

import subprocess
import sys
from functools import partial

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test, state_test
from pettingzoo.utils.conversions import parallel_to_aec

from eafe.envs import ENV_ID, TwoStageReward, parallel_env
from tests.envs.play import HYPOT, ID, episode, mixed, numeric, pick

TABLES = {
    "numeric": dict(zip("Xy", numeric())),
    "mixed": dict(zip("Xy", mixed())),
    "collection": {"tables": [numeric(), mixed()], "max_columns": 6},
}
presets = pytest.mark.parametrize("preset", ["default", "paper"])
tables = pytest.mark.parametrize("table", TABLES)


def make(table, preset, stage):
    env = parallel_env(**TABLES[table], preset=preset, max_steps=3)
    if stage:
        env = TwoStageReward(env)
        env.set_stage(stage)
    return env


@tables
@presets
@pytest.mark.parametrize("stage", [None, 1, 2])
@pytest.mark.filterwarnings("error::UserWarning")
def test_pettingzoo_api_and_seeds(table, preset, stage):
    parallel = partial(make, table, preset, stage)
    parallel_api_test(parallel(), num_cycles=10)
    parallel_seed_test(parallel, num_cycles=10)
    api_test(parallel_to_aec(parallel()), num_cycles=10)
    seed_test(lambda: parallel_to_aec(parallel()), num_cycles=10)


def test_pettingzoo_state():
    env = make("mixed", "default", 1)
    state_test(parallel_to_aec(make("mixed", "default", 1)), env, num_cycles=5)
    observations = env.reset()[0]
    np.testing.assert_array_equal(env.state(), np.concatenate(list(observations.values())))


@tables
@presets
@pytest.mark.parametrize("stage", [1, 2])
@pytest.mark.filterwarnings("error::UserWarning")
def test_gymnasium_and_sb3_checkers(table, preset, stage):
    from stable_baselines3.common import env_checker

    env = gymnasium.make(ID, **TABLES[table], preset=preset, stage=stage)
    check_env(env.unwrapped)
    env_checker.check_env(env)


def test_every_registered_form_works_with_no_arguments():
    assert np.shape(episode(TwoStageReward(pettingzoo.make("parallel", ENV_ID)))) == (5, 30)
    turns = pettingzoo.make("aec", ENV_ID)
    turns.reset()
    assert turns.agent_selection == "group_0"
    env = gymnasium.make(ENV_ID)
    assert env.reset()[0] in env.observation_space


@pytest.mark.parametrize("context", [None, "fork", "spawn"])
def test_vector_environments_match_a_single_one_in_both_stages(context):
    keywords = TABLES["numeric"] | {"operators": ["multiply", HYPOT], "max_steps": 2}
    mode, more = ("async", {"context": context}) if context else ("sync", {})
    vector, single = (
        gymnasium.make_vec(ID, 2, mode, more, **keywords),
        gymnasium.make(ID, **keywords),
    )
    rng = np.random.default_rng(0)
    try:
        for stage in (1, 2):
            vector.call("set_stage", stage)
            single.unwrapped.set_stage(stage)
            assert vector.get_attr("stage") == (stage, stage)
            vector.reset(seed=3)
            single.reset(seed=4)
            for _ in range(8):
                actions = [pick(mask, rng) for mask in vector.call("action_masks")]
                observations, rewards, ended, _, infos = vector.step(np.array(actions))
                observation, reward, _, _, info = single.step(actions[1])
                np.testing.assert_array_equal(observations[1], observation)
                assert rewards[1] == reward
            assert ended.all()
            assert infos["features"][1] == info["features"]
        vector.set_attr("stage", 1)
        assert vector.get_attr("stage") == (1, 1)
    finally:
        vector.close()


def test_no_torch_and_no_clash_with_a_researchers_own_packages(tmp_path):
    for name in ("envs", "agents", "fpe"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise ImportError('not the one')")
    script = f"""
import sys, gymnasium
env = gymnasium.make({ID!r}, X="iris")
for stage in (1, 2):
    env.unwrapped.set_stage(stage)
    env.step(int(env.reset()[1]["action_mask"].nonzero()[0][-1]))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
