"""What researchers pass in, and copies."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from eafe.envs import TwoStageReward, gym_env, parallel_env
from eafe.errors import InputError
from tests.envs.play import HYPOT, action, episode, gym_episode, mixed, numeric, width


def test_a_file_gives_the_same_game_as_its_frame(tmp_path):
    X, y = numeric()
    X.assign(price=y).round(6).to_csv(tmp_path / "table.csv", index=False)
    from_file = parallel_env(tmp_path / "table.csv", "price")
    np.testing.assert_allclose(episode(from_file), episode(parallel_env(X.round(6), y.round(6))))


def test_a_bundled_table_by_name():
    board = parallel_env("wine").board
    assert (len(board.columns), board.table.target.n_classes) == (13, 3)


def test_groups_and_times_shape_the_folds():
    X, y = numeric()
    shop = np.arange(len(X)) % 20
    board = parallel_env(X.assign(shop=shop), y, groups="shop").board
    assert "shop" not in board.columns
    assert all(not set(shop[train]) & set(shop[test]) for train, test in board.evaluator.folds)
    folds = gym_env(X, y, times=X["x3"]).game.board.evaluator.folds
    assert all(X["x3"][train].max() < X["x3"][test].min() for train, test in folds)


def test_an_own_model_judges_the_candidates():
    rewards = {}
    for alpha in (1e-6, 1e9):
        env = parallel_env(*numeric(), model=Ridge(alpha))
        env.reset()
        rewards[alpha] = env.step({"group_0": action(env, "multiply", "x1")})[1]["group_0"]
    assert rewards[1e9] < 0.01 < 0.5 < rewards[1e-6]


def test_an_own_reward_is_paid_from_the_first_gymnasium_step():
    env = gym_env(*numeric(), reward=width, reward_scale=1)
    env.reset(seed=0)
    assert env.step(action(env.game, "soft_log"))[1] == 1
    assert gym_env(*numeric()).stage == gym_env(*numeric(), reward=width, stage=1).stage == 1


def test_a_collection_has_fixed_spaces_and_draws_by_the_seed(tmp_path):
    pd.DataFrame({"name": ["a", "b"], "task": "auto"}).to_csv(tmp_path / "index.csv")
    for name, (X, y) in {"a": numeric(n_columns=2), "b": numeric(n_columns=20)}.items():
        X.assign(target=y).to_csv(tmp_path / f"{name}.csv", index=False)
    env = TwoStageReward(parallel_env(tables=tmp_path, max_columns=6), gate="open")
    other = parallel_env(tables=["iris", mixed()], max_columns=6)
    assert env.possible_agents == other.possible_agents
    assert env.observation_space("group_0") == other.observation_space("group_5")
    assert env.action_space("group_0") == other.action_space("group_5")

    def drawn(seed):
        assert len(env.reset(seed=seed)[0]) == 6
        return len(env.board.table.columns)

    widths = list(map(drawn, range(8)))
    assert set(widths) == {2, 20}
    assert widths == list(map(drawn, range(8)))
    for stage in (1, 2):  # The stage outlasts a change of table.
        env.set_stage(stage)
        drawn(widths.index(20)), drawn(widths.index(2))
        env.step({"group_5": action(env, "multiply", "x0")})
        assert env.board.accepted == ({"x0 * x1": 1} if stage == 2 else {})
    env.reset(seed=widths.index(20), options={"keep": True})
    assert env.recipe().features == ("x0 * x1",)


def test_the_gymnasium_view_plays_each_column_of_the_drawn_table_once():
    env = gym_env(tables=[numeric(n_columns=2), numeric(n_columns=5)], max_steps=1)
    assert {len(gym_episode(env, seed)[0]) for seed in range(8)} == {2, 5}


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_are_independent_and_keep_their_stage(clone):
    staged, view = TwoStageReward(parallel_env(*numeric())), gym_env(*numeric())
    for env, play in ((staged, episode), (view, lambda env: gym_episode(env)[0])):
        env.set_stage(2)
        env.reset(seed=0)
        twin, before = clone(env), env.render()
        assert twin.stage == 2
        rewards = play(twin)
        twin.set_stage(1)
        assert (env.stage, env.render()) == (2, before)
        assert twin.render() != before
        assert play(env) == rewards


def test_a_pickle_takes_its_own_operators_to_a_new_process(tmp_path):
    env = parallel_env(*numeric(), operators=[HYPOT])
    env.reset()
    (tmp_path / "env").write_bytes(pickle.dumps(env))
    actions = {"group_0": action(env, "own_hypot", "x1")}
    script = (
        "import pickle; env = pickle.load(open('env', 'rb'));"
        f"print(env.step({actions})[-1]['group_0']['feature'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "own_hypot(x0; x1)\n"


def test_the_human_mode_prints_each_step(capsys):
    env = gym_env(*numeric(), render_mode="human")
    agent = env.reset(seed=0)[1]["agent"]
    env.step(action(env.game, "square"))
    assert f"group_{agent}: square(x{agent})" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"X": "irises"}, "neither a file nor a bundled table"),
        ({"X": Path("absent.csv"), "y": "price"}, "absent.csv"),
        ({"X": numeric()[0]}, "Give the target"),
        ({"X": numeric()[0], "y": "x9"}, "no column 'x9'"),
        ({"X": numeric()[0].to_numpy(), "y": "x0"}, "no column names"),
        ({"y": [0, 1]}, "give X too"),
        ({"X": "iris", "tables": ["wine"]}, "X cannot be used with tables"),
        ({"tables": []}, "no table"),
        ({"operators": "add"}, "list"),
        ({"operators": []}, "list"),
        ({"operators": ["plus"]}, "'plus'"),
        ({"reward": "auc"}, "function"),
        ({"reward_scale": 0}, "positive"),
        ({"render_mode": "video"}, "render mode"),
        ({"max_step": 3}, "Did you mean 'max_steps'"),
        ({"gate": "shut"}, "gate"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(InputError, match=message):
        gym_env(**keywords)


def test_the_stage_wrapper_refuses_what_it_cannot_switch():
    for env in (gym_env(*numeric()), TwoStageReward(parallel_env(*numeric()))):
        with pytest.raises(InputError, match="TwoStageReward"):
            TwoStageReward(env)
