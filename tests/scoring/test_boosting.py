"""Boosting must learn what LightGBM would, or new features get the credit for it."""

import numpy as np
import pytest

from eafe.agents.base import Proposal
from eafe.data import make_table
from eafe.envs import Rules
from eafe.features import parse
from eafe.scoring import Boosting, Folds
from eafe.scoring.binning import FINE, rank_column
from eafe.search.confirmation import BlindFold, confirm

TRAIN, TEST = np.arange(3000), np.arange(3000, 4000)


def predict(model, columns, y, n_classes):
    x = np.concatenate([model.prepare(each, False) for each in columns])
    return model.predict(x, y.astype(float), n_classes, Folds.of([(TRAIN, TEST)], len(y)))[TEST, -1]


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("limit", range(120, 124))
def test_it_finds_a_sharp_threshold_among_many_values(limit, n_classes):
    reading = np.random.default_rng(0).integers(240, size=4000) / 10
    y = reading > limit / 10
    assert np.abs(predict(Boosting(), [reading], y, n_classes) - y[TEST]).max() < 0.01


def test_one_tree_holds_a_rule_of_nine_conditions():
    flags = np.random.default_rng(0).random((9, 4000)) < 0.85
    y = flags.all(axis=0)
    found = predict(Boosting(1, 1.0), flags.astype(float), y, 0)
    np.testing.assert_allclose(found, y[TEST], atol=1e-5)


def test_a_tree_has_at_most_31_leaves():
    x = np.random.default_rng(0).random((2, 4000))
    assert 24 < len(np.unique(predict(Boosting(1, 1.0), x, x[0] * x[1], 0))) <= 31


def test_a_feature_that_only_moves_the_bins_gets_no_credit():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(240, size=4000), rng.random(4000)])
    table, rules = (
        make_table(X, (X[:, 0] > 121) ^ (rng.random(4000) < 0.005)),
        Rules(model="boosting"),
    )
    shifted = Proposal((parse("x0 + x1"), parse("x0 - x1"), parse("square(x0)")))
    fold = BlindFold(table, TRAIN, TEST, rules).predictions(shifted)
    assert confirm(table, [fold], rules).gain < 0.05


@pytest.mark.parametrize("n_distinct", [0, 1, 2, 63, 64, 252, 253, 5000])
def test_levels_keep_the_order_and_as_many_values_apart_as_they_can(n_distinct):
    levels = rank_column(np.append(np.nan, np.geomspace(1, 1e30, n_distinct))).astype(int)
    assert levels[0] == 0
    assert (np.diff(levels) >= 0).all()
    assert len(set(levels[1:])) == min(n_distinct, 252)
    assert len(set(levels // FINE)) == min(n_distinct, 63) + 1
