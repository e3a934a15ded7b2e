"""With coin-flip labels, a column that predicts the training labels has leaked them."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from eafe import FeatureEngineer, Recipe
from eafe.data import make_table
from eafe.features import is_worth_trying, parse
from eafe.scoring import forest_cv_score

N = 3000
CHANCE = pytest.approx(0.5, abs=0.045)
TRIPS = {
    "as they are": lambda X: X,
    "shuffled": lambda X: X.sample(frac=1, random_state=0)[X.columns[::-1]],
    "CSV": lambda X: pd.read_csv(io.StringIO(X.to_csv(index=False))),
    "CSV with six digits": lambda X: pd.read_csv(io.StringIO(X.to_csv(float_format="%g"))),
    "single precision": lambda X: X.astype({"a": "float32", "b": "float32"}),
}


def coin_flips(rows_per_level):
    rng = np.random.default_rng(rows_per_level)
    X = pd.DataFrame(
        {
            "shop": [f"s{i}" for i in rng.permutation(N) // rows_per_level],
            "side": rng.choice(["left", "right"], N),
            "a": rng.normal(size=N),
            "b": rng.lognormal(size=N),
        }
    )
    return X, rng.integers(2, size=N)


@pytest.mark.parametrize("trip", TRIPS)
@pytest.mark.parametrize("rows_per_level", [2, 5, 20])
def test_a_later_transform_of_the_training_rows(rows_per_level, trip):
    X, y = coin_flips(rows_per_level)
    assert roc_auc_score(y, pd.Series(y).groupby(X["shop"]).transform("mean")) > 0.6
    formulas = ["target_mean(shop)", "target_mean(cross(shop; side))", "curve(a)", "wave(b)"]
    formulas.append("weighted_sum(a; target_mean(shop))")
    wide = Recipe.fit(make_table(X, y), formulas).transform(TRIPS[trip](X)).sort_index()
    for formula in formulas:
        assert roc_auc_score(y, wide[formula]) == CHANCE, formula


@pytest.mark.parametrize("rows_per_level", [2, 5, 20])
def test_a_forest_cannot_recover_the_labels_either(rows_per_level):
    X, y = coin_flips(rows_per_level)
    wide = Recipe.fit(make_table(X, y), ["target_mean(shop)"]).transform(X)
    assert forest_cv_score(wide, y, metric="auc", n_jobs=1) < 0.55


@pytest.mark.parametrize("columns", [["shop"], ["shop", "side"]])
def test_rows_that_repeat_exactly(columns):
    X, y = coin_flips(5)
    wide = Recipe.fit(make_table(X[columns], y), ["target_mean(shop)"]).transform(X)
    assert roc_auc_score(y, wide["target_mean(shop)"]) == CHANCE


def test_fit_transform():
    """The paper preset confirms nothing, so it returns target means even of coin flips."""
    X, y = coin_flips(3)
    brief = {"stage1_epochs": 0, "stage2_epochs": 3, "batch_size": 4, "gate": "open"}
    engineer = FeatureEngineer(preset="paper", operators=["target_mean", "cross"], options=brief)
    new = engineer.fit_transform(X, y).iloc[:, X.shape[1] :]
    assert new.shape[1] > 0
    for name, values in new.items():
        assert roc_auc_score(y, values) == CHANCE, name


def test_a_real_effect_is_still_learned():
    X, _ = coin_flips(20)
    effect = X["shop"].str[1:].astype(int) % 7
    y = effect + np.random.default_rng(0).normal(size=N)
    recipe = Recipe.fit(make_table(X, y), ["target_mean(shop)"])
    for rows in (X, X.assign(a=X["a"] + 1)):
        assert recipe.transform(rows)["target_mean(shop)"].corr(effect) > 0.97


def test_a_key_beside_its_own_target_mean_is_recognised():
    assert not is_worth_trying(parse("group_deviation(target_mean(shop); shop)"))
    assert is_worth_trying(parse("target_mean(shop) * a"))
