import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from eafe import Recipe
from eafe.data import make_table
from eafe.features import OPERATORS

EDIT = ("edit", "recipe.json", "--output", "new.json")


def test_export_prints_sql_that_gives_what_transform_gives(eafe, recipe, customers):
    X, _ = customers(30, seed=1)
    query = eafe("export", ".", "--to", "sql", "--table", "my rows").out
    found = duckdb.connect().register("my rows", X).sql(query).df()
    names = list(recipe.names)
    np.testing.assert_allclose(found[names], recipe.transform(X)[names])


def test_dropping_keeps_the_other_statistics(eafe, recipe, customers):
    eafe(*EDIT, "--drop", "weight/height")
    X, _ = customers(30, seed=1)
    expected = recipe.transform(X).drop(columns="weight / height")
    pd.testing.assert_frame_equal(Recipe.load("new.json").transform(X), expected)
    assert Recipe.load("recipe.json").features == recipe.features


def test_adding_refits_every_formula_to_the_new_rows(eafe, recipe, customers):
    X, y = customers(100, seed=2)
    X.assign(risk=y).to_csv("later.csv", index=False)
    eafe(*EDIT, "--add", "visits * weight", "--data", "later.csv", "--target", "risk")
    expected = Recipe.fit(make_table(X, y), [*recipe.features, "visits * weight"])
    pd.testing.assert_frame_equal(Recipe.load("new.json").transform(X), expected.transform(X))


def test_refitting_keeps_categories_that_now_look_like_numbers(eafe):
    X = pd.DataFrame({"version": ["1.1", "1.10", "beta"] * 10, "y": range(30)})
    Recipe.fit(make_table(X[["version"]], X["y"]), ["frequency(version)"]).save("recipe.json")
    X[X["version"] != "beta"].to_csv("later.csv", index=False)
    eafe(*EDIT, "--data", "later.csv", "--target", "y")
    assert Recipe.load("new.json").inputs[0].levels == ("1.1", "1.10")


def test_a_recipe_with_an_operator_of_the_users_needs_its_module(eafe, refused, recipe, data):
    Path("mine.py").write_text("from eafe import *\nregister_operator(Operator('my_size', abs))")
    eafe(
        *EDIT, "--import", "mine.py", "--add", "my_size(weight)", "--data", data, "--target", "risk"
    )
    del OPERATORS["my_size"]
    assert "'my_size' is not registered" in refused(
        "apply", "new.json", data, "--output", "out.csv"
    )
    eafe("apply", "new.json", data, "--output", "out.csv", "--import", "mine.py")
    wide = pd.read_csv("out.csv")
    assert wide["my_size(weight)"].equals(wide["weight"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "Nothing to change"),
        ("--add height*weight", "--data and --target"),
        ("--drop height/weight", "no feature"),
        ("--drop weight/height --output recipe.json", "exists already"),
        ("--add weight*2 --data DATA --target risk", "no constants"),
        ("--add wieght*height --data DATA --target risk", "wieght"),
    ],
)
def test_a_bad_edit_is_refused(refused, recipe, data, options, cause):
    assert cause in refused(*EDIT, *(data if x == "DATA" else x for x in options.split()))
    assert not Path("new.json").exists()


def test_pretrain_fpe_writes_models_that_train_can_use(eafe, customers, train, rough_labels):
    for seed in range(4):
        X, y = customers(80, seed)
        X.iloc[:, :4].assign(target=y).to_csv(f"t{seed}.csv", index=False)
    Path("index.csv").write_text("name,task\n" + "".join(f"t{i},regression\n" for i in range(4)))
    eafe("pretrain-fpe", ".", "--output", "fpe", "--hash", "icws", "--size", 8, "--derived", 0)
    assert json.loads(Path("fpe/paper.json").read_bytes())["hash"] == "icws"
    eafe(*train, "--fpe", "fpe/default.json")


@pytest.mark.parametrize("name", ["pretrain-fpe", "pretrain-policy", "pretrain-ttg"])
def test_pretraining_needs_a_folder_of_tables(refused, name):
    assert "index.csv" in refused(name, ".", "--output", "new")
