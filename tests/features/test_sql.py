import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eafe import InputError, Operator, Recipe, register_operator
from eafe.data import make_table
from eafe.features import OPERATORS, call, column


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'America/New_York'")
        yield connection


def assert_sql_equals_transform(database, recipe, rows, table="input"):
    database.register(table, rows)
    found, expected = database.execute(recipe.to_sql(table)).df(), recipe.transform(rows)
    assert list(found) == list(expected)
    for name in recipe.names:
        np.testing.assert_allclose(found[name], expected[name], 1e-9, 1e-9, err_msg=name)


@pytest.mark.parametrize("extreme", [0, 0.2, 1])
@pytest.mark.parametrize("seed", range(3))
def test_every_operator(database, nasty_recipe, seed, extreme):
    assert_sql_equals_transform(database, *nasty_recipe(sorted(OPERATORS), seed, extreme))


def test_a_quantile_between_values_too_close_for_a_slope(database):
    X = pd.DataFrame({"x": [-1, -5e-324, 5e-324, 1] * 8})
    recipe = Recipe.fit(make_table(X, np.arange(32)), ["quantile(x)"])
    rows = pd.DataFrame({"x": [-0.1, -5e-324, 0, 5e-324, 0.1]})
    assert recipe.transform(rows)["quantile(x)"].is_monotonic_increasing
    assert_sql_equals_transform(database, recipe, rows)


@pytest.mark.parametrize(
    ("names", "message"),
    [(["b", ""], "the name ''"), (["b", "a\0"], "no way"), (["Size", "size"], "'size' from")],
)
def test_a_name_that_sql_cannot_single_out_is_refused(names, message):
    X = pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=names)
    recipe = Recipe.fit(make_table(X, np.arange(20)), [call("log", column(names[1]))])
    with pytest.raises(InputError, match=message):
        recipe.to_sql()


TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from("'\"`;\\ \0"))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(name=TEXT, levels=st.lists(TEXT, max_size=4))
def test_any_name_and_label_stay_text(database, name, levels):
    name = "c" + name.replace("\0", "")
    X = pd.DataFrame({name: pd.Series([*levels, "p", "q", "q"] * 5, dtype="str")})
    table = make_table(X, np.arange(len(X)) / 2, types={name: "category"})
    recipe = Recipe.fit(table, [call("frequency", column(name))])
    assert_sql_equals_transform(database, recipe, X, 'my "table"; --')


@pytest.mark.parametrize(
    ("trained", "applied"),
    [
        ([True, False, None], pd.array([False, True, None], "boolean")),
        (["TRUE", "false", "maybe"], ["true", "False", "MAYBE"]),
        ([1, 2, 30], [1.0, 30.0, np.nan]),
        ([1.5, 2.0, 1e-7], ["1.50", "2", "1e-7"]),
        (["007", "7", "08"], ["007", "7.0", "8"]),
        (["007", "7", "08"], [7, 8, 9]),
        (["a", "b", "c"], pd.Categorical(["c", "z", None])),
        (["a", "NA", "b"], ["?", "n/a", " "]),
        (pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01"]),) * 2,
    ],
)
def test_a_category_may_arrive_in_another_type(database, trained, applied):
    X = pd.DataFrame({"k": trained}).iloc[[0] * 3 + [1] * 5 + [2] * 7]
    table = make_table(X, np.arange(15) / 2, types={"k": "category"})
    recipe = Recipe.fit(table, ["frequency(k)"])
    assert_sql_equals_transform(database, recipe, pd.DataFrame({"k": applied}))


def test_date_columns_and_dropped_columns(database, customers):
    X, y = customers(50)
    X["joined"] = X["joined"].dt.date
    recipe = Recipe.fit(make_table(X, y), ["days_between(joined; paid)"], dropped=["paid"])
    assert_sql_equals_transform(database, recipe, X)


def test_a_recipe_without_features_selects_the_table(database, customers):
    X, y = customers(20)
    assert_sql_equals_transform(database, Recipe.fit(make_table(X, y), []), X)


def test_an_operator_without_sql_is_named(customers):
    register_operator(Operator("twice", lambda x: 2 * x))
    with pytest.raises(InputError, match="'twice'"):
        Recipe.fit(make_table(*customers(20)), ["twice(height)"]).to_sql()
