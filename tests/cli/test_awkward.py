"""Awkward tables, from a file through `train` and `apply`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eafe import Recipe

NAMES = ["=a b", 'it\'s "so"', "x+y*2", "рост", "城市", "<b>`", "a;\nb"]


def one_row_class(X, y):
    return X, pd.Series(["rare", *np.where(y > y.median(), "high", "low")[1:]])


def nullable(X, y):
    gaps = X.index % 7 == 0
    flag = (X["height"] > 1.7).astype("boolean").mask(gaps)
    return X.assign(visits=X["visits"].astype("Int64").mask(gaps), flag=flag), y


def extreme(X, y):
    edges = np.resize([np.inf, -np.inf, 1.7e308, -1.7e308, 5e-324, 1.0], len(X))
    return X.assign(edges=edges, huge=X["weight"] * 1e305), y * 1e300


def indexed(X, y):
    index = pd.MultiIndex.from_arrays([X.index // 50, X.index % 2])
    return X.set_axis(index), y.set_axis(index)


def zoned(X, y):
    return X.assign(joined=X["joined"].dt.tz_localize("Asia/Kolkata")), y


CASES = {
    "a class with one row": (one_row_class, "classification", "csv"),
    "an integer target": (lambda X, y: (X, y.round().astype(int)), "regression", "csv"),
    "boolean labels": (lambda X, y: (X, y > y.median()), "classification", "parquet"),
    "odd names": (lambda X, y: (X.set_axis(NAMES, axis=1), y), "regression", "csv"),
    "nullable types": (nullable, "regression", "parquet"),
    "a repeated multi-level index": (indexed, "regression", "parquet"),
    "time zones": (zoned, "regression", "parquet"),
    "float limits": (extreme, "regression", "csv"),
    "a single column": (lambda X, y: (X[["height"]], y), "regression", "csv"),
    "no usable column": (lambda X, y: (X[[]].assign(same=1), y), "regression", "csv"),
    "too few rows to confirm": (lambda X, y: (X.head(12), y.head(12)), "regression", "csv"),
}


@pytest.mark.parametrize("case", CASES)
def test_it_trains_reports_and_applies(eafe, customers, brief, case):
    change, task, suffix = CASES[case]
    X, y = change(*customers(150))
    frame, path = X.assign(y=y), f"table.{suffix}"
    frame.to_csv(path, index=False) if suffix == "csv" else frame.to_parquet(path)
    eafe("train", "--data", path, "--target", "y", *brief, "--run-dir", "run")
    recipe = Recipe.load("run/recipe.json")
    assert recipe.task == task
    json.loads(Path("run/result.json").read_bytes(), parse_constant=pytest.fail)
    assert "nan" not in Path("run/report.html").read_text("utf-8").replace("font-variant", "")

    eafe("apply", "run/recipe.json", path, "--output", "wide.csv")
    wide = pd.read_csv("wide.csv")
    assert [name.removeprefix("'") for name in wide] == [*frame, *recipe.names]
    new = wide[list(recipe.names)].to_numpy(float)
    assert np.isfinite(new).all()
    np.testing.assert_allclose(new, recipe.transform(X)[list(recipe.names)].to_numpy(float))
