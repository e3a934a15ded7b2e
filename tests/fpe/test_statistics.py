import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeRegressor

from eafe.data import make_table
from eafe.envs import Board, Rules
from eafe.features import parse
from eafe.fpe import neighbours, splits
from eafe.fpe.profile import PROFILE


def profiles(X, y, *formulas):
    found = Board(make_table(X, y), Rules()).profiler.profiles(list(map(parse, formulas)))
    return pd.DataFrame(found, formulas, PROFILE)


def normal(n_rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 4)), columns=list("abcd"))


@pytest.mark.parametrize("n_directions", [1, 3])
def test_each_node_gains_what_a_stump_on_its_rows_does(n_directions):
    rng = np.random.default_rng(0)
    bins, leaves = rng.integers(16, size=(2, 400)), rng.integers(16, 32, size=(1, 400))
    y = rng.normal(size=(n_directions, 400)).astype(np.float32)
    falls, cuts = splits._best_cuts(bins.astype(np.uint32), leaves.astype(np.uint32), y)
    for node in (1, 3, 5, 12, 16, 31):
        rows = leaves[0] >> (5 - node.bit_length()) == node
        x, own = bins[1, rows, None], y[:, rows].T
        stump = DecisionTreeRegressor(max_depth=1).fit(x, own)
        left = own - stump.predict(x).reshape(own.shape)
        fall = own.var(axis=0).sum() * len(own) - (left**2).sum()
        assert falls[1, 0, node] == pytest.approx(fall, rel=1e-3)
        np.testing.assert_array_equal(x <= cuts[1, 0, node], x <= stump.tree_.threshold[0])


def test_neighbours_are_the_nearest_other_rows():
    points = np.random.default_rng(0).normal(size=(3, 200)).astype(np.float32)
    expected = NearestNeighbors(n_neighbors=2).fit(points.T).kneighbors(return_distance=False)
    found = neighbours._nearest(points, np.arange(200, dtype=np.uint32))
    np.testing.assert_array_equal(found, expected)


def test_a_feature_that_matters_only_within_groups_shows_below_the_root():
    X = normal(1500)
    y = 3 * (X["a"] > 0) + np.sign(X["a"]) * X["b"] * X["c"]
    found = profiles(X, y, "b * c", "b * d")
    assert found["target_straight"].max() < 0.1
    assert found.loc["b * c", "middle_over_best"] > 3 * found.loc["b * d", "middle_over_best"]


def test_neighbours_show_a_small_difference_that_a_large_trend_hides():
    X = normal(1000)
    X["b"] = X["a"] + 0.05 * X["b"]
    found = profiles(X, 50 * (X["b"] - X["a"]) + 10 * X["c"], "b - a", "b + a")
    assert found.loc["b - a", "local_straight"] > 0.5 > 0.2 > found.loc["b + a", "local_straight"]


def test_repeated_rows_count_as_twins():
    X = normal(600)
    assert profiles(X, X["a"] + X["b"], "a * b")["twins"].item() == 0
    assert profiles(np.sign(X), X["a"] + X["b"], "a * b")["twins"].item() == 1


@pytest.mark.parametrize("n_rows", [10, 40])
@pytest.mark.parametrize("labels", [False, True])
def test_a_tiny_solved_table_has_finite_profiles(n_rows, labels):
    X = pd.DataFrame({"a": np.arange(n_rows) % 2 + 0.5})
    y = X["a"].astype(str) if labels else X["a"]
    assert np.isfinite(profiles(X, y, "a", "square(a)")).all(axis=None)
