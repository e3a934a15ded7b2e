import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict

from eafe import InputError
from eafe.scoring import forest_cv_predict, forest_cv_score
from eafe.scoring.binning import FINE, N_BINS, bin_column

FOLDS = KFold(3, shuffle=True, random_state=0)


def with_gaps():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    return np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X), y


TABLES = {
    "binary": lambda: datasets.load_breast_cancer(return_X_y=True),
    "classes": lambda: [each[:900] for each in datasets.load_digits(return_X_y=True)],
    "regression": lambda: datasets.make_friedman1(600, noise=1, random_state=0),
    "gaps": with_gaps,
}


@pytest.mark.parametrize("name", TABLES)
def test_scores_agree_with_scikit_learn(name):
    X, y = TABLES[name]()
    ours, theirs, metric = [], [], "r2" if name == "regression" else "f1_micro"
    for seed in range(3):
        kind = RandomForestRegressor if name == "regression" else RandomForestClassifier
        found = cross_val_predict(kind(20, random_state=seed), X, y, cv=FOLDS)
        theirs.append(r2_score(y, found) if name == "regression" else (found == y).mean())
        ours.append(forest_cv_score(X, y, n_trees=20, folds=FOLDS, seed=seed, metric=metric))
    assert np.mean(ours) == pytest.approx(np.mean(theirs), abs=0.015)


@pytest.mark.parametrize("name", TABLES)
def test_predictions_depend_on_the_seed_and_not_on_the_threads(name):
    X, y = TABLES[name]()
    one = forest_cv_predict(X, y, n_jobs=1)
    for n_jobs in (2, 3, -1):
        np.testing.assert_array_equal(forest_cv_predict(X, y, n_jobs=n_jobs), one)
        assert forest_cv_score(X, y, n_jobs=n_jobs) == forest_cv_score(X, y, n_jobs=1)
    assert (forest_cv_predict(X, y, seed=1) != one).any()


def test_predictions_are_out_of_fold():
    X, y = TABLES["regression"]()
    _, test = next(FOLDS.split(X))
    changed = y.copy()
    changed[test] = y[test][::-1]
    before, after = (forest_cv_predict(X, each, folds=FOLDS) for each in (y, changed))
    np.testing.assert_allclose(after[test], before[test], rtol=1e-4)
    assert r2_score(y, before) > 0.6 > r2_score(y, after)


def test_a_gap_can_carry_the_signal():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    assert forest_cv_score(np.where(y, np.nan, rng.normal(size=200))[:, None], y) > 0.97


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_units_do_not_matter(scale):
    X, y = TABLES["regression"]()
    assert forest_cv_score(X * scale, y * scale) == pytest.approx(forest_cv_score(X, y), abs=0.01)


def test_probabilities_sum_to_one_and_untested_rows_have_none():
    X, y = TABLES["classes"]()
    chances = forest_cv_predict(X, y, folds=TimeSeriesSplit(2))
    assert np.isnan(chances[:300]).all()
    np.testing.assert_allclose(chances[300:].sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"n_trees": 0}, "at least 1"),
        ({"folds": [([0, 1], [])]}, "test rows"),
        ({"folds": [([0], [1]), ([2], [1])]}, "one fold only"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        forest_cv_score(*TABLES["binary"](), **arguments)


@pytest.mark.parametrize("name", TABLES)
def test_arrays_and_frames_give_the_same_predictions(name):
    X, y = TABLES[name]()
    task = "regression" if name == "regression" else "classification"
    y = 7 - 3 * y
    np.testing.assert_array_equal(
        forest_cv_predict(X, y, task), forest_cv_predict(pd.DataFrame(X), pd.Series(y), task)
    )


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        (np.ones(600), "regression", "constant"),
        (np.r_[np.nan, np.arange(599)], "regression", "missing in 1 rows"),
        (np.r_[np.inf, np.arange(599) % 2], "classification", "missing in 1 rows"),
        (np.arange(600), "classification", "over the limit"),
        (np.arange(599), "regression", "600 rows"),
        (np.arange(600) % 2, "ranking", "no task"),
    ],
)
def test_bad_targets_are_refused(y, task, message):
    with pytest.raises(InputError, match=message):
        forest_cv_score(TABLES["regression"]()[0], y, task)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_rows_that_cannot_be_told_apart_get_their_average(task):
    key = np.arange(4000) % 2
    y = (np.arange(4000) % 10 < np.where(key, 2, 8)).astype(int)
    found = forest_cv_predict(np.column_stack([key, np.ones(4000)]), y, task)
    np.testing.assert_allclose(found.reshape(4000, -1)[:, -1], np.where(key, 0.2, 0.8), atol=0.05)


@pytest.mark.parametrize(("task", "n_columns"), [("classification", 130), ("regression", 1100)])
def test_constant_columns_hide_no_other(task, n_columns):
    X = np.zeros((120, n_columns))
    X[:, -1] = np.arange(120) % 6
    assert forest_cv_score(X, X[:, -1] % 2, task) == 1


def test_levels_rise_with_the_values_and_gaps_come_first():
    values = np.sort(np.r_[np.random.default_rng(0).lognormal(size=2000), -np.inf, np.inf])
    levels = bin_column(np.r_[np.nan, values]).astype(int)
    assert levels[0] // FINE == 0 < levels[1] // FINE
    assert (np.diff(levels) >= 0).all()
    assert len(set(levels // FINE)) == N_BINS
