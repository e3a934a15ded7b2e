import numpy as np
import pandas as pd
import pytest

from eafe import Recipe
from eafe.data import make_table
from eafe.features import OPERATORS, Type, call, column

# Names that would break out of a quote, a comment, a format string or the query's own aliases.
A, B, KEY, WHOLE, START, END = 'a"; --', "b` + {0}", "it's 城市", "_eafe_0", "select", "end (UTC)"
LEVELS = ["x", " x ", "\tx\xa0", "O'Hara", "007", "7", "é", "e\u0301", "'); DROP", "NA", "", None]
EXTREMES = [0.0, -0.0, np.nan, np.inf, -np.inf, 1.7e308, -1.7e308, 5e-324, 1e-300, 9e29, -2e30]


def _nasty(seed, n_rows=60, extreme=0.2, unseen=False):
    """Numbers, keys and dates, with gaps, codes, padding and a share of extreme values."""
    rng = np.random.default_rng(seed)

    def numbers():
        plain = np.where(rng.random(n_rows) < 0.1, -999, rng.normal(1, 3, n_rows))
        return np.where(rng.random(n_rows) < extreme, rng.choice(EXTREMES, n_rows), plain)

    def dates(zone):
        moments = pd.to_datetime(rng.integers(-2e15, 4e15, n_rows), unit="us")
        moments = moments.where(rng.random(n_rows) < 0.5, moments.floor("h"))
        return moments.where(rng.random(n_rows) > 0.1).tz_localize("UTC").tz_convert(zone)

    levels = np.array([*LEVELS, "-999", *["new"] * unseen], object)
    return pd.DataFrame(
        {
            A: numbers(),
            B: numbers(),
            KEY: pd.Series(rng.choice(levels, n_rows), dtype="str"),
            WHOLE: pd.array(rng.choice([1, 2, 3, None, *[8] * unseen], n_rows), "Int64"),
            START: dates(None),
            END: dates("Asia/Kathmandu"),
        }
    )


def _formulas(name):
    """The operator on the columns, on each kind of key, and on other features."""
    a, b, key, whole, start, end = map(column, (A, B, KEY, WHOLE, START, END))
    ratio, crossed = call("divide", a, b), call("cross", key, call("weekday", end))
    found = []
    for numbers, keys, dates in (
        ([a, b], [key, whole], [start, end]),
        ([ratio, whole], [whole, crossed], [end, start]),
        ([b, ratio], [crossed, key], [end, start]),
    ):
        pools = {Type.NUMBER: numbers, Type.KEY: keys, Type.DATE: dates, Type.GAPPED: keys}
        found.append(call(name, *(pools[kind].pop(0) for kind in OPERATORS[name].operands)))
    return found


def _nasty_recipe(names, seed, extreme):
    X, n_classes = _nasty(seed, extreme=extreme), (2, 3, 0)[seed % 3]
    rng = np.random.default_rng([seed, 1])
    y = np.arange(len(X)) % n_classes if n_classes else rng.normal(size=len(X))
    table = make_table(X, y, missing=[-999], types={KEY: "category"})
    recipe = Recipe.fit(table, [each for name in names for each in _formulas(name)])
    return recipe, pd.concat([X[:20], _nasty(seed + 1, 40, unseen=True)], ignore_index=True)


@pytest.fixture(scope="session")
def nasty_recipe():
    """Makes a recipe of the named operators, and rows for it: some from training, some new."""
    return _nasty_recipe
