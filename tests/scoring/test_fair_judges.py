"""Our trees must learn what scikit-learn's and LightGBM's would, or new features get the credit."""

import numpy as np
import pytest

from eafe.agents.base import Proposal
from eafe.data import make_table
from eafe.envs import Rules
from eafe.features import parse
from eafe.scoring import Boosting, Folds, Forest, get_model
from eafe.scoring.binning import FINE, rank_column
from eafe.search.confirmation import BlindFold, confirm

TRAIN, TEST = np.arange(3000), np.arange(3000, 4000)


def predict(model, columns, y, n_classes):
    x = np.concatenate([model.prepare(each, False) for each in columns])
    return model.predict(x, y.astype(float), n_classes, Folds.of([(TRAIN, TEST)], len(y)))[TEST, -1]


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("limit", range(60, 64))
@pytest.mark.parametrize(("model", "n_values"), [("boosting", 240), ("forest", 120)])
def test_a_sharp_threshold_is_found_among_many_values(model, n_values, limit, n_classes):
    reading = np.random.default_rng(0).integers(n_values, size=4000) / 10
    y = reading > limit / 10
    assert np.abs(predict(get_model(model), [reading], y, n_classes) - y[TEST]).max() < 0.01


def gaps_like(side):
    """A reading of 0 to 9, and a target for which a missing one is like one of its ends."""
    rng = np.random.default_rng(0)
    reading = np.where(rng.random(4000) < 0.3, np.nan, rng.integers(10, size=4000))
    return reading, ~(reading < 7) if side == "high" else ~(reading > 2)


@pytest.mark.parametrize("side", ["low", "high"])
def test_one_split_of_a_booster_sends_gaps_to_either_side(side):
    reading, y = gaps_like(side)
    found = predict(Boosting(1, 1.0, depth=1), [reading], y, 0)
    np.testing.assert_allclose(found, y[TEST], atol=1e-5)


def test_a_classifier_does_as_well_with_gaps_like_high_values_as_like_low_ones():
    noise, found = np.random.default_rng(1).random((24, 4000)), []
    for side in ("low", "high"):
        reading, y = gaps_like(side)
        x = np.concatenate([Forest().prepare(each, False) for each in (*noise, reading)])
        fold = Folds.of([(TRAIN[:60], TEST)], 4000)
        chances, shares = Forest(400).predict_and_rank(x, y.astype(float), 2, fold)
        found.append([np.abs(chances[TEST, -1] - y[TEST]).mean(), shares[24], *shares.shape])
    np.testing.assert_allclose(*found, atol=0.04)


def test_one_tree_holds_a_rule_of_nine_conditions():
    flags = np.random.default_rng(0).random((9, 4000)) < 0.85
    y = flags.all(axis=0)
    found = predict(Boosting(1, 1.0), flags.astype(float), y, 0)
    np.testing.assert_allclose(found, y[TEST], atol=1e-5)


def test_a_tree_has_at_most_31_leaves():
    x = np.random.default_rng(0).random((2, 4000))
    assert 24 < len(np.unique(predict(Boosting(1, 1.0), x, x[0] * x[1], 0))) <= 31


@pytest.mark.parametrize(("model", "n_values"), [("boosting", 240), ("forest", 120)])
def test_a_feature_that_only_moves_the_bins_gets_no_credit(model, n_values):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(n_values, size=4000), rng.random(4000)])
    y = (X[:, 0] > n_values / 2 + 1) ^ (rng.random(4000) < 0.005)
    table, rules = make_table(X, y), Rules(model=model)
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
