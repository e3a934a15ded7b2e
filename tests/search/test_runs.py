"""Methods, threads, resuming and the time budget."""

import copy
import itertools
from types import SimpleNamespace

import pytest

from eafe.data import make_table
from eafe.search import crossfit, pipeline, runner
from eafe.search.pipeline import find_features
from eafe.search.runner import Monitor
from eafe.search.settings import Settings

BRIEF = {
    "default": {"rounds": 2, "stage1_epochs": 2, "stage2_epochs": 1},
    "paper": {"stage1_epochs": 2, "stage2_epochs": 4, "batch_size": 2},
}


@pytest.fixture(scope="module")
def table(customers):
    return make_table(*customers(200))


def outcome(result):
    """All but the time taken, and the count of evaluations, which depends on what is cached."""
    curves = [[epoch[:3] for epoch in curve] for curve in result.curves]
    return result.to_dict() | {"seconds": None, "curves": curves}


@pytest.mark.parametrize("method", ["nfs", "eafe-d", "eafe-r", "random"])
def test_the_other_configurations_find_confirmed_features(table, method):
    options = {"rounds": 1, "batch_size": 4}
    result = find_features(table, Settings(method, options=options, repeats=1))
    assert result.held_out.helps
    assert result.recipe.features
    assert not result.recipe.dropped


def test_the_paper_preset_calls_its_score_a_search_score(table):
    result = find_features(table, Settings(preset="paper", options=BRIEF["paper"]))
    assert result.held_out is None
    assert result.search_score.score > result.search_score.baseline
    assert "not a held-out score" in result.verdict


@pytest.mark.parametrize("preset", BRIEF)
def test_the_result_depends_on_the_seed_and_not_on_the_threads(table, preset):
    brief = {"preset": preset, "options": BRIEF[preset], "repeats": 1}
    one, three, reseeded = (
        outcome(find_features(table, Settings(**each, **brief)))
        for each in ({"n_jobs": 1}, {"n_jobs": 3}, {"seed": 1})
    )
    assert one == three != reseeded


class Interrupter(Monitor):
    """Keeps each search's latest state, and stops a few checks into the epoch after `epochs`."""

    def __init__(self, epochs, states):
        self.epochs, self.states, self.grace = epochs, states, 3

    def should_stop(self):
        self.grace -= self.epochs <= 0
        return self.grace < 0

    def saved_state(self, search):
        return copy.deepcopy(self.states.get(search))

    def on_epoch(self, search, epoch, log, state):
        self.states[search] = state()
        self.epochs -= 1


@pytest.mark.parametrize(("preset", "epochs"), [("default", 3), ("paper", 1)])
def test_a_run_stopped_again_and_again_ends_like_an_unbroken_one(table, preset, epochs):
    settings, states = Settings(preset=preset, options=BRIEF[preset], repeats=1, n_jobs=1), {}
    results = [find_features(table, settings, Interrupter(epochs, states))]
    while results[-1].stopped and len(results) < 20:
        results.append(find_features(table, settings, Interrupter(epochs, states)))
    assert len(results) > 3
    assert outcome(results[-1]) == outcome(find_features(table, settings))


class Clock(Monitor):
    """Time that passes only in epochs, a second for each."""

    def __init__(self, monkeypatch):
        self.seconds, ticks = 0, itertools.count()

        def now():
            return 1000 + self.seconds + 1e-9 * next(ticks)

        for module in (pipeline, crossfit, runner):
            monkeypatch.setattr(module, "time", SimpleNamespace(time=now, perf_counter=now))

    def on_epoch(self, search, epoch, log, state):
        self.seconds += 1


@pytest.mark.parametrize("preset", BRIEF)
def test_a_time_budget_holds_and_returns_the_best_so_far(table, preset, monkeypatch):
    options = {"stage1_epochs": 500, "batch_size": 3}
    settings = Settings(preset=preset, time_budget=40, options=options, n_jobs=1)
    result = find_features(table, settings, clock := Clock(monkeypatch))
    assert clock.seconds <= 1.1 * 40 + 2
    assert result.recipe.features


def test_a_larger_budget_buys_more_search(table, monkeypatch):
    def candidates(budget):
        options = {"rounds": 1, "stage1_epochs": 2}
        settings = Settings(time_budget=budget, options=options, repeats=1, n_jobs=1)
        return sum(
            each[-1][2] for each in find_features(table, settings, Clock(monkeypatch)).curves
        )

    assert candidates(50) > 2 * candidates(10)


def test_a_budget_too_small_for_any_search_gives_the_given_columns(table):
    result = find_features(table, Settings(time_budget=1e-6))
    assert not result.recipe.features
    assert result.verdict.startswith("No new features")
