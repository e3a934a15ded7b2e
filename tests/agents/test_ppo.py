"""PPO as a search method."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from eafe import FeatureEngineer
from eafe.agents.base import Job
from eafe.agents.ppo import PPOSearch
from eafe.agents.ppo_settings import PPOSettings
from eafe.data import make_table
from eafe.envs import Rules
from tests.envs.play import numeric

SETTINGS = PPOSettings(rounds=2, stage1_epochs=2, minibatches=1, passes=1)


def make(seed=0, interrupted=lambda: False):
    rng = np.random.default_rng(seed)
    job = Job(make_table(*numeric()), Rules(max_steps=2, n_trees=4), rng, False, interrupted)
    return PPOSearch(job, SETTINGS)


def as_json(state):
    """The state as text, which fails on anything but JSON values and arrays."""
    return json.dumps(state, default=np.ndarray.tolist)


def finish(search):
    while search.progress < 1:
        search.advance(0)
    return as_json(search.state())


def test_it_resumes_exactly():
    search, saved = make(), []
    while search.progress < 1:
        saved.append((search.state(), search.job.rng.bit_generator.state))
        search.advance(0)
    assert search.proposal().features
    for state, generator in saved[1::2]:  # Each of a round's three epochs once.
        resumed = make(seed=1)
        resumed.restore(state)
        resumed.job.rng.bit_generator.state = generator
        assert finish(resumed) == as_json(search.state())


def test_searches_on_threads_are_silent_independent_and_leave_global_generators_alone(capfd):
    def generators():
        numpy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), as_json(numpy), torch.get_rng_state().tolist()

    before = generators()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: finish(make(seed)), [0, 1, 0, 1]))
    assert together == [finish(make(0)), finish(make(1))] * 2
    assert together[0] != together[1]
    assert generators() == before
    assert capfd.readouterr() == ("", "")


def test_an_interruption_ends_the_epoch_at_once():
    assert make(interrupted=lambda: True).advance(0)["counts/steps"] == 1


def test_logs_mark_the_stages_and_only_stage_2_evaluates():
    search = make()
    search.advance(0)
    first, second = search.advance(0), search.advance(0)
    assert (first["charts/stage"], second["charts/stage"]) == (1, 2)
    assert first["counts/evaluations"] == 0 < second["counts/evaluations"]
    assert second["charts/best_score"] > first["charts/best_score"]
    assert np.isfinite([first["losses/total"], first["losses/entropy"]]).all()


def test_a_time_budget_cuts_stage_1_short():
    search = make()
    search.advance(0.5)
    assert search.advance(0.5)["charts/stage"] == 2


def test_the_estimator_finds_a_planted_product_with_it():
    X, y = numeric(400)
    options = {"rounds": 1, "stage1_epochs": 2, "minibatches": 2}
    wide = FeatureEngineer(method="ppo", options=options, repeats=1, n_jobs=1).fit_transform(X, y)
    assert wide.iloc[:, 4:].corrwith(y).abs().max() > 0.9
