"""What a step does when its candidates race."""

import numpy as np
import pytest

from eafe.envs import parallel_env
from eafe.features import parse
from eafe.scoring import Forest
from tests.envs.play import action, episode, numeric

JUNK = ["x2 + x3", "x2 - x3", "x2 * x3"]


def racing(X, y, accepted=(), **rules):
    env = parallel_env(X, y, preset="paper", race=True, **rules)
    env.board.set_accepted((parse(each), 2) for each in accepted)
    env.reset(options={"keep": True})
    return env


def test_the_winner_replaces_the_challenged_feature_in_its_place():
    env = racing(*numeric(), JUNK, max_accepted=3)
    env.board.challenged = parse("x2 - x3")
    env.step({"group_0": action(env, "multiply", "x1"), "group_3": action(env, "add", "x0")})
    assert list(env.board.accepted) == ["x2 + x3", "x0 * x1", "x2 * x3"]


def test_a_step_accepts_only_its_winner():
    env = racing(*numeric())
    moves = {"group_0": action(env, "multiply", "x1"), "group_1": action(env, "add", "x0")}
    rewards = env.step(moves)[1]
    assert rewards["group_0"] > rewards["group_1"] > 0
    assert list(env.board.accepted) == ["x0 * x1"]


@pytest.mark.parametrize("classes", [False, True])
def test_a_worse_candidate_replaces_nothing_and_costs_nothing(classes):
    X, y = numeric()
    env = racing(X, y > 0 if classes else y, ["x0 * x1"], max_accepted=1)
    rewards = env.step({"group_2": action(env, "add", "x3")})[1]
    assert list(env.board.accepted) == ["x0 * x1"]
    assert rewards["group_2"] == 0


def test_a_classifier_fills_its_free_slots_whatever_they_gain():
    X, y = numeric()
    env = racing(X, y > 0, ["x0 * x1"], max_accepted=4)
    episode(env)
    assert env.board.is_full


def test_a_users_score_is_asked_about_the_set_that_a_swap_would_leave():
    seen = []
    env = racing(*numeric(), JUNK, max_accepted=3, reward=lambda x, y: seen.append(list(x)) or 0)
    env.step({"group_0": action(env, "multiply", "x1")})
    assert seen[0][4:] == ["x2 + x3", "x2 - x3", "x0 * x1"]


def test_few_trees_run_the_race_and_all_give_the_verdict(monkeypatch):
    env, predict, fits = racing(*numeric(), n_trees=30), Forest.predict, set()

    def recording(forest, x, y, n_classes, folds):
        fits.add((forest.n_trees, len(folds.roles)))
        return predict(forest, x, y, n_classes, folds)

    monkeypatch.setattr(Forest, "predict", recording)
    assert np.sum(episode(env)) > 0
    assert {(None, 1), (30, 5)} <= fits
    assert (30, 1) not in fits
