"""Which of the searches' features are returned."""

import numpy as np
import pandas as pd
import pytest

from eafe import FeatureEngineer
from eafe.agents.base import Proposal
from eafe.agents.buffer import Reserves
from eafe.data import make_table
from eafe.envs import Rules
from eafe.features import parse
from eafe.search import crossfit
from eafe.search.confirmation import Predictions, choose, confirm
from eafe.search.selection import line_ups, merge

X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), columns=list("abcd"))


def formulas(*texts):
    return tuple(map(parse, texts))


def test_reserves_are_scored_single_steps_that_fit_nothing_to_the_target():
    reserves = Reserves()
    made = formulas("a * b", "c / d", "a * b * c", "curve(a)", "target_mean(a)", "cross(a; b)")
    reserves.add([*made, None], np.array([0.1, 0.2, 0.9, 0.9, 0.9, np.nan, np.nan]))
    assert reserves.best() == ("c / d", "a * b")


def test_a_reserve_that_orders_the_rows_as_before_is_left_out():
    reserves = formulas("soft_log(a)", "a + b", "scaled_sum(a; b)", "c * d", "c - d")
    proposal = Proposal(formulas("a * b * c"), reserves=reserves)
    found = [each.features for each in line_ups(make_table(X, X.a), proposal, 2)]
    assert found == [proposal.features, ("a + b", "c * d"), (*proposal.features, "a + b")]


@pytest.mark.parametrize(("model", "count"), [(None, 1), ("linear", 2)])
def test_a_reshaped_copy_is_a_duplicate_to_trees_alone(model, count):
    proposals = [Proposal(formulas(each)) for each in ("soft_log(a * b)", "a * b")]
    kept = merge(make_table(X, X.a), proposals, Rules(model=model)).features
    assert (len(kept), kept[-1]) == (count, "a * b")


def test_max_features_keeps_the_most_important():
    proposal = Proposal(formulas("c + d", "c * d", "a * b"))
    assert line_ups(make_table(X, X.a * X.b), proposal, 1)[0].features == ("a * b",)


@pytest.mark.parametrize(
    ("accepted", "reserve", "kept"),
    [("a * b", "c - d", {"a * b"}), ("a - c", "a * b", {"a * b", "a - c"})],
)
def test_reserves_are_returned_only_if_they_add_something(monkeypatch, accepted, reserve, kept):
    proposal = Proposal(formulas(accepted), reserves=formulas(reserve))
    monkeypatch.setattr(crossfit, "run_search", lambda *_: (proposal, []))
    assert set(FeatureEngineer(model="linear", n_jobs=1).fit(X, X.a * X.b).recipe_.features) == kept


def test_choosing_among_useless_line_ups_does_not_flatter_the_reported_gain():
    rng, rules = np.random.default_rng(0), Rules(model="linear")
    table, reported, winners = make_table(X, X.a), [], []

    def fold(rows):
        truth, guess = X.a.to_numpy()[rows], np.zeros((len(rows), 1, 1))
        before, *afters = truth[:, None, None] + rng.normal(0, 0.5, (9, *guess.shape))
        return [Predictions(rows, truth, guess, before, after) for after in afters]

    for _ in range(40):
        folds = list(map(fold, np.arange(600).reshape(4, -1)))
        best, held_out = choose(table, folds, rules)
        reported.append(held_out.gain)
        winners.append(confirm(table, [each[best] for each in folds], rules).gain)
    assert abs(np.mean(reported)) < 0.015 < np.mean(winners)
