import json
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eafe import InputError, Operator, Recipe, register_operator
from eafe.data import make_table
from eafe.features import OPERATORS, parse
from eafe.files import atomic

STORED = Path(__file__).parent / "stored"
FORMULAS = ["weight / height", "target_mean(city)", "group_mean(income; city)", "month(paid)"]


@pytest.fixture
def recipe(customers):
    return Recipe.fit(make_table(*customers(200)), FORMULAS)


@pytest.fixture
def rows(customers):
    return customers(30, seed=1)[0]


@pytest.fixture
def saved(recipe, tmp_path):
    recipe.save(tmp_path / "recipe.json")
    return tmp_path / "recipe.json"


def test_an_undefined_step_takes_its_mean_and_a_wild_one_is_kept_in_range():
    X = pd.DataFrame({"a": [2.0, 12.0] * 5, "b": [2.0, 4.0] * 5, "k": ["p", "q"] * 5})
    recipe, counts = Recipe.fit(make_table(X, [0, 1] * 5), ["a / b", "frequency(k)"]), Counter()
    new = pd.DataFrame({"a": [1, np.nan, np.inf, 4, 99, -99], "b": [0, 1, 1, 1, 1, 1], "k": "z"})
    assert recipe.transform(new, counts)["a / b"].tolist() == [2, 2, 2, 4, 5, -1]
    assert (counts["zero divisors"], counts["unseen categories"]) == (1, 6)
    counts.clear()
    recipe.drop("frequency(k)").transform(new, counts)
    assert counts["out of range"] == 2


def test_a_value_too_large_is_undefined_whatever_its_batch():
    X = pd.DataFrame({"a": [-9e29, 9e29] * 5, "b": np.arange(10) / 2})
    recipe = Recipe.fit(make_table(X, [0, 1] * 5), ["a + b"])
    assert recipe.transform(pd.DataFrame({"a": [2e30], "b": [0]}))["a + b"].item() == 0


def test_columns_are_matched_by_name_and_kept_as_they_were(recipe, rows):
    shuffled = rows[rows.columns[::-1]].assign(note="kept").set_axis([7] * len(rows))
    wide = recipe.transform(shuffled)
    pd.testing.assert_frame_equal(wide[shuffled.columns], shuffled)
    np.testing.assert_array_equal(wide[FORMULAS], recipe.transform(rows)[FORMULAS])
    assert recipe.transform(rows[:0]).shape == (0, rows.shape[1] + len(FORMULAS))


def test_changing_the_output_leaves_the_input_alone(recipe, rows):
    before, wide = rows.copy(), recipe.transform(rows)
    wide.loc[0, ["height", "city"]] = 0.0, "Z"
    pd.testing.assert_frame_equal(rows, before)


def test_a_missing_or_clashing_column_is_named(recipe, rows):
    with pytest.raises(InputError, match="'height'"):
        recipe.transform(rows.drop(columns="height"))
    with pytest.raises(InputError, match="already has"):
        recipe.transform(recipe.transform(rows))


def test_a_feature_never_takes_the_name_of_a_given_column(customers):
    X, y = customers(20)
    X["weight / height"] = X["visits"]
    recipe = Recipe.fit(make_table(X, y), ["weight / height"])
    assert recipe.transform(X).columns[-1] == "weight / height'"
    assert not recipe.drop("weight / height'").features


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("city + height", "city is not a number"),
        ("month(height)", "height is not a date"),
        ("log(hieght)", "Did you mean 'height'"),
        ("lgo(height)", "Did you mean 'log'"),
        ("log(same)", "'same' is unused .constant"),
        ("height", "not a new feature"),
    ],
)
def test_a_formula_that_does_not_fit_the_table_is_refused(customers, formula, message):
    X, y = customers(20)
    with pytest.raises(InputError, match=message):
        Recipe.fit(make_table(X.assign(same=1), y), [formula])


def test_explain_writes_the_fitted_numbers_in():
    X = pd.DataFrame({"a - -b": [-3.0, 1.0] * 5})
    recipe = Recipe.fit(make_table(X, [0, 1] * 5), ["zscore(`a - -b`)"])
    assert recipe.explain(recipe.features[0]) == "(`a - -b` + 1) / 2"


def test_drop_keeps_the_other_values_and_needs_fewer_columns(recipe, rows):
    smaller = recipe.drop("target_mean( city )", "month(paid)")
    assert {each.name for each in smaller.inputs} == {"weight", "height", "income", "city"}
    pd.testing.assert_frame_equal(
        smaller.transform(rows),
        recipe.transform(rows).drop(columns=["target_mean(city)", "month(paid)"]),
    )
    with pytest.raises(InputError, match="Did you mean 'weight / height'"):
        recipe.drop("weight * height")


def test_refit_learns_new_statistics_and_adds_formulas(recipe, customers):
    X, y = customers(100, seed=2)
    X["city"] = X["city"].replace("A", "New")
    refitted = recipe.refit(X, y, add=["visits * height"])
    assert refitted.features == (*recipe.features, parse("height * visits"))
    means = X.groupby("city")["income"].transform("mean")
    np.testing.assert_allclose(refitted.transform(X)["group_mean(income; city)"], means)


def test_refit_reads_columns_as_in_training(customers):
    X, y = customers(100)
    X.loc[:9, "weight"] = -1
    X["price"] = ["1,250", "2,5"] * 50
    table = make_table(X, y, types={"visits": "category"}, missing={"weight": [-1]})
    recipe = Recipe.fit(table, ["zscore(weight)", "target_mean(visits)", "log(price)"])
    pd.testing.assert_frame_equal(recipe.refit(X, y).transform(X), recipe.transform(X))
    X["price"] = ["1,250", "2,500"] * 50
    np.testing.assert_allclose(recipe.refit(X, y).transform(X)["log(price)"][0], np.log(1.25))


def test_refit_of_a_saved_recipe_leaves_out_the_missing_codes_of_the_target(customers, tmp_path):
    X, y = customers(100)
    y[:10] = -200
    recipe = Recipe.fit(make_table(X, y, missing={"risk": [-200]}), ["curve(height)"])
    recipe.save(tmp_path / "recipe.json")
    refitted = Recipe.load(tmp_path / "recipe.json").refit(X, y.to_numpy()).refit(X, y.tolist())
    pd.testing.assert_frame_equal(refitted.transform(X), recipe.transform(X))


def test_refit_does_not_come_to_need_a_stray_column(recipe, customers):
    X, y = customers(100, seed=2)
    refitted = recipe.refit(X.assign(risk=y, extra=y * 2), y, add="log(extra)")
    assert {each.name for each in refitted.inputs} <= {*X, "extra"}


def test_a_new_process_gives_the_same_values_without_torch_or_numba(nasty_recipe, tmp_path):
    recipe, rows = nasty_recipe(sorted(OPERATORS), 0, 0.2)
    recipe.save(tmp_path / "recipe.json")
    rows.to_pickle(tmp_path / "rows")
    code = (
        "import sys, pandas as pd; from eafe import Recipe;"
        f"folder = {str(tmp_path)!r}; recipe = Recipe.load(folder + '/recipe.json');"
        "recipe.transform(pd.read_pickle(folder + '/rows')).to_pickle(folder + '/wide');"
        "recipe.to_sql(); print({'torch', 'numba', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    wide = pd.read_pickle(tmp_path / "wide")
    pd.testing.assert_frame_equal(wide, recipe.transform(rows), check_exact=True)


@pytest.mark.parametrize("seed", range(3))
def test_the_file_is_strict_json_even_after_extreme_values(nasty_recipe, seed, tmp_path):
    nasty_recipe(sorted(OPERATORS), seed, 1)[0].save(tmp_path / "recipe.json")
    constants = []
    json.loads((tmp_path / "recipe.json").read_bytes(), parse_constant=constants.append)
    assert not constants


def test_the_stored_recipe_gives_its_stored_values():
    recipe = Recipe.load(STORED / "recipe.json")
    expected = pd.read_csv(STORED / "rows.csv")
    wide = recipe.transform(expected.drop(columns=list(recipe.names)))
    pd.testing.assert_frame_equal(wide, expected, rtol=1e-12)


def test_a_reformatted_file_still_loads(saved, recipe, rows):
    text = json.dumps(json.loads(saved.read_bytes()), indent="\t", sort_keys=True)
    saved.write_text(text, "utf-8-sig", newline="\r\n")
    pd.testing.assert_frame_equal(Recipe.load(saved).transform(rows), recipe.transform(rows))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: b"", "cut short"),
        (lambda text: pickle.dumps({"format": "eafe recipe"}), "not a recipe"),
        (lambda text: b"[1, 2]", "not a recipe"),
        (lambda text: text.replace(b"weight / height", b"height / weight"), "edited"),
        (lambda text: text.replace(b'"mean": ', b'"mean": 1', 1), "edited"),
        (lambda text: text.replace(b'"version": 1', b'"version": 2'), "newer"),
    ],
)
def test_a_spoilt_file_is_refused(saved, spoil, message):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(InputError, match=message):
        Recipe.load(saved)


def test_a_bad_path_is_named(recipe, tmp_path):
    for use in (recipe.save, Recipe.load):
        with pytest.raises(InputError, match=r"nowhere.recipe\.json"):
            use(tmp_path / "nowhere" / "recipe.json")


def test_an_unregistered_operator_is_named(customers, rows, tmp_path):
    twice = register_operator(Operator("twice", lambda x: 2 * x))
    recipe = Recipe.fit(make_table(*customers(20)), ["twice(height)"])
    recipe.save(tmp_path / "recipe.json")
    expected = recipe.transform(rows)
    unpickled = pickle.loads(pickle.dumps(recipe))
    del OPERATORS["twice"]
    for use in (lambda: Recipe.load(tmp_path / "recipe.json"), lambda: unpickled.transform(rows)):
        with pytest.raises(InputError, match="'twice' is not registered"):
            use()
    register_operator(twice)
    pd.testing.assert_frame_equal(Recipe.load(tmp_path / "recipe.json").transform(rows), expected)


def test_a_failed_write_leaves_the_old_file_and_no_scratch(saved):
    def write():
        with atomic(saved) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    before = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write()
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_saving_again_keeps_a_link_and_a_private_file_private(recipe, saved):
    saved.chmod(0o600)
    link = saved.with_name("latest.json")
    link.symlink_to(saved)
    recipe.drop("month(paid)").save(link)
    assert len(Recipe.load(saved).features) == len(FORMULAS) - 1
    assert saved.stat().st_mode & 0o777 == 0o600


def test_a_large_table_gets_the_same_values_and_counts_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=60_000), "b": rng.integers(5, size=60_000)})
    recipe = Recipe.fit(make_table(X[:500], X["a"][:500] ** 2), ["curve(a)", "a / b"])
    alone, shared = Counter(), Counter()
    assert recipe.transform(X, alone, n_jobs=1).equals(recipe.transform(X, shared, n_jobs=3))
    assert alone == shared
    assert shared["zero divisors"] == (X["b"] == 0).sum()
