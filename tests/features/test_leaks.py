"""With coin-flip labels, a column that predicts the training labels has leaked them."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from eafe import FeatureEngineer, Recipe
from eafe.data import make_table
from eafe.errors import InputError
from eafe.features import OPERATORS, Workbench, is_worth_trying, parse
from eafe.scoring import forest_cv_score

N = 3000
CHANCE = pytest.approx(0.5, abs=0.045)
TRIPS = {
    "as they are": lambda X: X,
    "shuffled": lambda X: X.sample(frac=1, random_state=0)[X.columns[::-1]],
    "CSV": lambda X: pd.read_csv(io.StringIO(X.to_csv(index=False))),
    "CSV with six digits": lambda X: pd.read_csv(io.StringIO(X.to_csv(float_format="%g"))),
    "two decimals": lambda X: X.round(2),
    "one decimal": lambda X: X.round(1),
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


def test_where_labels_and_days_tell_the_rows_apart_no_rounding_moves_a_row():
    X, y = coin_flips(5)
    X["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(X["b"] * 1e6 % 900, "D")
    recipe = Recipe.fit(make_table(X, y), ["target_mean(shop)"])
    coarse = X.assign(a=X["a"].round(), b=0.0, seen=X["seen"].dt.floor("D"))
    assert recipe.transform(coarse).iloc[:, -1].equals(recipe.transform(X).iloc[:, -1])


def test_most_new_rows_get_the_mean_of_all_shards():
    X, y = coin_flips(5)
    recipe = Recipe.fit(make_table(X, y), ["target_mean(shop)"])
    new = X.assign(a=np.roll(X["a"], 1), b=np.roll(X["b"], 2))
    by_shop = recipe.transform(new).groupby("shop")["target_mean(shop)"]
    assert (by_shop.transform("median") == by_shop.obj).mean() > 0.9


def test_fit_transform():
    """The paper preset confirms nothing, so it returns target means even of coin flips."""
    tables = map(coin_flips, range(2, 20))
    brief = {"stage1_epochs": 0, "stage2_epochs": 3, "batch_size": 4, "gate": "open"}
    engineer = FeatureEngineer(preset="paper", operators=["target_mean", "cross"], options=brief)
    tries = ((engineer.fit_transform(X, y).drop(columns=list(X)), y) for X, y in tables)
    new, y = next((new, y) for new, y in tries if new.shape[1])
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


@pytest.mark.parametrize("statistic", ["group_mean", "group_deviation", "group_max"])
def test_a_target_mean_is_never_pooled_over_rows(statistic):
    X, y = coin_flips(4)
    table, formula = (
        make_table(X, y),
        parse(f"{statistic}(a * target_mean(cross(shop; side)); shop)"),
    )
    assert not is_worth_trying(formula)
    assert not is_worth_trying(parse(f"{formula} + b"))
    with pytest.raises(InputError, match="would leak the target"):
        Recipe.fit(table, [f"{formula} + b"])


def test_nor_is_a_users_own_target_statistic(monkeypatch):
    monkeypatch.setitem(OPERATORS, "rate", replace(OPERATORS["target_mean"], name="rate"))
    assert is_worth_trying(parse("rate(shop) * a"))
    assert not is_worth_trying(parse("group_std(rate(shop) * a; side)"))


def test_pooling_would_hand_a_row_its_own_target():
    X, y = coin_flips(4)
    bench = Workbench(make_table(X, y))
    pooled = bench.values(parse("group_mean(target_mean(cross(shop; side)); shop)"))
    assert roc_auc_score(y, pooled) > 0.6
