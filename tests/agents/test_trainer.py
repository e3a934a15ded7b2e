from collections import Counter

import numpy as np
import pandas as pd
import pytest

from eafe import FeatureEngineer
from eafe.agents.base import Job
from eafe.agents.focus import feature_to_challenge, important_partners, twin_contrasts
from eafe.agents.policy import Policy
from eafe.agents.trainer import Trainer
from eafe.data import make_table
from eafe.envs import FeatureEnv
from eafe.features import PAPER, parse
from eafe.search.runner import rules_for
from eafe.search.settings import Settings

X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6)), columns=list("abcdef"))
Y = X["a"] * X["b"] + np.random.default_rng(1).normal(0, 0.1, 300)
BRIEF = {"rounds": 1, "stage1_epochs": 2, "stage2_epochs": 2, "batch_size": 4}


def make_trainer(method="eafe", preset="default", frame=X, **options):
    settings = Settings(method, preset, operators=PAPER, options=options)
    table, rng = make_table(frame, Y), np.random.default_rng(0)
    job = Job(table, rules_for(settings), rng, False, lambda: False)
    return Trainer(job, settings.method_settings())


def train(trainer):
    logs = []
    while trainer.progress < 1:
        logs.append(trainer.advance(0))
    return logs


def planted_share(trainer):
    """How often the agents of a and b make a * b in their first step."""
    policy = trainer.learner.policy
    trainer.env.set_stage(1)
    first = trainer.env.reset_batch(200)
    decision = policy.decide(policy.weights(), first, None, np.random.default_rng(1))
    made = trainer.env.step_batch(decision.actions).candidates
    return made.count("a * b") / (2 * 200)


@pytest.mark.parametrize("share_weights", [True, False])
def test_the_trained_policy_picks_a_planted_interaction_far_more_often(share_weights):
    options = {"rounds": 1, "stage1_epochs": 60, "max_steps": 1, "replay_share": 0.0}
    options |= {"focus": 0.0, "novel": False}  # `novel` lets it try that action only once.
    trainer = make_trainer(policy="none", share_weights=share_weights, **options)
    untrained = planted_share(trainer)
    for _ in range(60):
        trainer.advance(0)
    assert planted_share(trainer) > 0.9 > 10 * untrained > 0


def test_the_random_method_never_learns():
    trainer = make_trainer("random", **BRIEF)
    before = planted_share(trainer)
    train(trainer)
    assert planted_share(trainer) == before


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_stage_1_makes_no_evaluation_per_step(preset):
    logs = train(make_trainer(preset=preset, **BRIEF | {"stage1_epochs": 4}))
    assert [log["charts/stage"] for log in logs] == [1, 1, 1, 1, 2, 2]
    # The first epoch cross-validates the given columns, for a baseline and residuals.
    assert [log["counts/evaluations"] for log in logs[1:4]] == [0, 0, 0]
    assert all(log["counts/candidates"] for log in logs)


@pytest.mark.parametrize(
    ("method", "least", "most"), [("nfs", 1, 1), ("eafe-d", 0.3, 0.7), ("eafe-r", 0, 0.99)]
)
def test_the_ablations_skip_stage_1_and_differ_in_their_gate(method, least, most):
    logs = train(make_trainer(method, "paper", rounds=1, stage2_epochs=2, batch_size=2))
    assert {log["charts/stage"] for log in logs} == {2}
    assert least <= np.mean([log["charts/gate_pass_rate"] for log in logs]) <= most


def test_every_returned_feature_comes_from_a_policy_action(customers, monkeypatch):
    decide, step, traced, decided = Policy.decide, FeatureEnv.step_batch, set(), []

    def recording_decide(*arguments):
        decision = decide(*arguments)
        decided.append(decision.actions.copy())
        return decision

    def recording_step(env, actions):
        np.testing.assert_array_equal(actions, decided.pop())
        batch = step(env, actions)
        traced.update(batch.candidates)
        return batch

    monkeypatch.setattr(Policy, "decide", recording_decide)
    monkeypatch.setattr(FeatureEnv, "step_batch", recording_step)
    engineer = FeatureEngineer(n_jobs=1, options={"rounds": 2}).fit(*customers(300))
    assert set() < set(engineer.recipe_.features) <= traced


def test_a_race_goes_on_with_every_slot_taken_and_proposes_its_best_set():
    options = {"stage1_epochs": 1, "stage2_epochs": 12, "batch_size": 4, "max_accepted": 2}
    trainer, sets = make_trainer(preset="paper", **options), []
    while trainer.progress < 1:
        score = trainer.advance(0)["charts/best_score"]
        sets.append(trainer.board.pool)
        assert score >= trainer.board.score()
    assert len({each for each in sets if len(each) == 6 + 2}) > 1
    best = (*trainer.board.columns, *trainer.proposal().features)
    assert 1 - trainer.board.evaluator.error(best) == score


def test_important_partners_are_offered_more_often_and_every_one_sometimes():
    trainer = make_trainer(preset="paper")
    board, actions = trainer.board, trainer.env.actions
    legal = trainer.env.reset_batch(100).legal
    kept = important_partners(legal, board, actions, np.random.default_rng(0))
    offers = kept.pairs[:, actions.names.index("add")].sum(axis=0)
    by_importance = offers[[board.slot[each] for each in board.ranked_pool()]]
    assert by_importance[0] > 2 * by_importance[-1] > 0
    assert (kept.choices == legal.choices).all()
    assert not (kept.pairs & ~legal.pairs).any()


def test_a_search_opens_with_contrasts_between_twins_and_leaves_other_columns_free():
    trainer = make_trainer(frame=X.assign(d=X["c"] + 0.2 * X["d"]))
    trainer.env.set_stage(1)
    first, actions, board = trainer.env.reset_batch(1), trainer.env.actions, trainer.board
    pairs = twin_contrasts(first, actions).pairs
    for own, twin in ((2, 3), (3, 2)):
        offered = {(actions.names[i], board.pool[j]) for i, j in np.argwhere(pairs[own])}
        assert offered == {("subtract", X.columns[twin]), ("divide", X.columns[twin])}
    others = [0, 1, 4, 5]
    np.testing.assert_array_equal(pairs[others], first.legal.pairs[others])


def test_the_least_important_feature_is_challenged_most():
    board, rng = make_trainer(preset="paper", max_accepted=2).board, np.random.default_rng(0)
    board.set_accepted([(parse("a * b"), 0), (parse("c + d"), 2)])
    challenged = Counter(feature_to_challenge(board, rng) for _ in range(200))
    assert challenged["c + d"] > challenged["a * b"] > 0 == challenged[None]


def test_the_paper_preset_has_the_paper_s_epochs_unless_time_is_short():
    def sizes(**given):
        found = Settings(preset="paper", **given).method_settings()
        return found.stage1_epochs, found.stage2_epochs, found.batch_size, found.max_steps

    assert sizes() == (200, 200, 32, 5)
    assert sizes(time_budget=9) == (200, 200, None, 3)
    assert sizes(time_budget=9, options={"batch_size": 32, "max_steps": 5}) == sizes()


def test_a_time_budget_is_shared_among_fewer_rounds_unless_their_number_is_given():
    cases = {}, {"time_budget": 9}, {"time_budget": 9, "options": {"rounds": 6}}
    assert [Settings(**each).method_settings().rounds for each in cases] == [8, 4, 6]
