"""What a step does."""

from types import SimpleNamespace

import numpy as np
import pytest

from eafe.envs import TwoStageReward, gym_env, parallel_env
from eafe.envs.rewards import Downstream, Gated
from eafe.errors import InputError
from eafe.features import Operator, Type, parse
from eafe.scoring import Forest
from tests.envs.play import action, episode, gym_episode, legal_choices, mixed, numeric, width


def test_candidates_are_scored_against_the_set_before_the_step():
    seen = []

    def score(features, y):
        seen.append(list(features)[4:])
        return min(len(seen[-1]), 1)  # Only the first feature helps.

    env = parallel_env(*numeric(), reward=score)
    env.reset()
    rewards = env.step(dict.fromkeys(["group_0", "group_1"], action(env, "square")))[1]
    assert list(rewards.values()) == [1, 1, 0, 0]
    assert seen[:2] == [["square(x0)"], ["square(x1)"]]
    assert list(env.board.accepted) == ["square(x0)"]


def test_an_accepted_feature_joins_its_subgroup_and_becomes_a_partner():
    env = parallel_env(*numeric())
    before = env.reset()[1]["group_3"]["action_mask"]
    _, rewards, _, _, infos = env.step({"group_1": action(env, "multiply", "x0")})
    assert rewards["group_1"] > 0.2
    assert env.board.accepted == {"x0 * x1": 1}
    assert "group_1: x0 * x1\n  accepted: x0 * x1\n" in env.render()
    with_it = action(env, "add", "x0 * x1")
    assert (before[with_it], infos["group_3"]["action_mask"][with_it]) == (0, 1)

    X, y = numeric()
    np.testing.assert_allclose(env.recipe().transform(X)["x0 * x1"], y)
    env.reset(options={"keep": True})
    assert env.recipe().features == ("x0 * x1",)
    env.reset()
    assert env.recipe().features == ()


def test_masks_follow_the_types():
    env = parallel_env(*mixed())
    masks = [info["action_mask"] for info in env.reset()[1].values()]
    size, gappy, town, when = (legal_choices(env, mask) for mask in masks)
    assert "square" in size - town - when
    assert "is_missing" in gappy - size
    assert "frequency" in town - size - when
    assert "weekday" in when - size - town
    partners = {name: masks[0][action(env, "add", name)] for name in env.board.pool}
    assert partners == {"size": 0, "gappy": 1, "town": 0, "when": 0}


def test_an_operator_with_three_operands_takes_two_steps():
    fused = Operator("own_fused", lambda a, b, c: a * b + c, (Type.NUMBER,) * 3)
    env = parallel_env(*numeric(), reward=width, operators=[fused, "square"])
    env.reset()
    _, rewards, _, _, infos = env.step({"group_0": action(env, "own_fused", "x1")})
    assert rewards["group_0"] == 0
    assert legal_choices(env, infos["group_0"]["action_mask"]) == {"stop", "own_fused, operand 3"}
    env.step({"group_0": action(env, "own_fused, operand 3", "x3")})
    X = numeric()[0]
    np.testing.assert_allclose(env.recipe().transform(X).iloc[:, -1], X.x0 * X.x1 + X.x3)
    assert "own_fused" not in parallel_env(*numeric()).actions.names


def test_a_wide_table_is_cut_and_its_action_space_stays_small():
    X = numeric(n_columns=200)[0]
    env = parallel_env(X, X["x150"] + X["x199"])
    assert len(env.possible_agents) <= env.board.rules.max_columns
    assert {"x150", "x199"} <= set(env.board.columns)
    assert env.action_space("group_0").n < 2500


def test_the_episode_ends_for_all_at_the_step_limit_or_when_all_stop():
    env = parallel_env(*numeric(), reward=width, max_steps=2)
    assert len(episode(env)) == 2
    env.reset()
    _, _, ended, cut_short, _ = env.step(dict.fromkeys(env.agents, 0))
    assert (set(ended.values()), set(cut_short.values()), env.agents) == ({True}, {False}, [])


@pytest.mark.parametrize("illegal", ["masked", -1, 10**6, 10**30, None, 1.5, np.nan, "add", [1, 2]])
def test_an_illegal_action_changes_nothing_and_earns_nothing(illegal):
    env, view = parallel_env(*numeric(), reward=width), gym_env(*numeric(), reward=width)
    illegal = action(env, "year") if isinstance(illegal, str) and illegal == "masked" else illegal
    env.reset()
    _, rewards, ended, _, infos = env.step(dict.fromkeys(env.agents, illegal))
    assert (rewards["group_0"], ended["group_0"], infos["group_0"]["feature"]) == (0, False, "x0")
    start = view.reset(seed=0)[1]["feature"]
    _, reward, ended, _, info = view.step(illegal)
    assert (reward, ended, info["feature"]) == (0, False, start)


def test_a_gymnasium_step_pays_that_agents_own_reward_in_per_cent():
    env, view = TwoStageReward(parallel_env(*numeric())), gym_env(*numeric())
    env.reset()
    move = action(env, "multiply", "x1")
    observations, rewards, *_ = env.step(dict.fromkeys(env.agents, move))
    info, ended, paid = view.reset(seed=0)[1], False, {}
    while not ended:
        agent = f"group_{info['agent']}"
        observation, paid[agent], *_ = view.step(move)
        np.testing.assert_allclose(observation[:-1], observations[agent], atol=1e-5)
        _, _, ended, _, info = view.step(0)
    assert paid["group_0"] > 0
    assert paid == pytest.approx({agent: 100 * each for agent, each in rewards.items()}, rel=1e-4)
    assert view.step(move)[1:3] == (0, True)


def test_in_the_gymnasium_view_a_feature_joins_its_own_agents_subgroup():
    view = gym_env(*numeric(), reward=width, max_steps=1)
    view.reset(seed=0)
    for _ in range(4):
        info = view.step(action(view.game, "square"))[-1]
    assert view.game.board.accepted == {f"square(x{i})": i for i in range(4)}
    assert info["features"] == view.recipe().features == tuple(view.game.board.accepted)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("form", ["pettingzoo", "gymnasium"])
def test_only_stage_2_evaluates_a_forest_per_step(preset, form, monkeypatch):
    staged = TwoStageReward(parallel_env(*numeric(), preset=preset))
    view = gym_env(*numeric(), preset=preset)
    env, play = (staged, episode) if form == "pettingzoo" else (view, gym_episode)
    env.reset()
    fits, grow = [], Forest.predict_and_rank
    monkeypatch.setattr(Forest, "predict_and_rank", lambda *x: fits.append(1) or grow(*x))
    for stage in (1, 2):
        env.set_stage(stage)
        for seed in range(5):
            play(env, seed)
        assert bool(fits) == (stage == 2)


def test_the_recipe_of_stage_1_holds_what_the_fpe_expects_to_gain():
    env = TwoStageReward(parallel_env(*numeric()))
    env.reset()
    env.step({"group_0": action(env, "multiply", "x1")})
    env.step({"group_0": action(env, "multiply", "x3")})  # This spoils it.
    assert not env.board.accepted
    assert env.recipe().features == ("x0 * x1",)
    env.reset()
    assert env.recipe().features == ()


def test_the_stage_switches_on_schedule():
    for env in (
        TwoStageReward(parallel_env(*numeric()), switch_after=2),
        gym_env(*numeric(), switch_after=2),
    ):
        assert [env.reset() and env.stage for _ in range(4)] == [1, 1, 2, 2]
        with pytest.raises(InputError, match="1 or 2"):
            env.stage = 3


def test_a_candidate_scored_before_an_interruption_is_still_accepted():
    reward = Downstream(interrupted=lambda: env.board.evaluator.n_fits >= 2)
    env = parallel_env(*numeric(), preset="paper", reward=reward)
    env.reset()
    product = action(env, "multiply", "x1")
    env.step(dict.fromkeys(["group_0", "group_2"], product))
    assert list(env.board.accepted) == ["x0 * x1"]
    assert env.board.evaluator.n_fits == 2


@pytest.mark.parametrize(("charges", "scored"), [(-0.7, [False, True]), (-0.9, [False, False])])
def test_the_gate_gives_a_steps_best_candidate_the_benefit_of_the_doubt(charges, scored):
    board, candidates = parallel_env(*numeric()).board, [parse("x0 + x1"), parse("x0 * x1")]
    gate = SimpleNamespace(gains=lambda *_: board.optimism(candidates) * [-1, charges])
    gains = Gated(gate, Downstream()).gains(board, candidates)
    assert np.isfinite(gains).tolist() == scored
