import numpy as np
import pandas as pd
import pytest

from eafe import InputError, Operator, Recipe, register_operator
from eafe.data import make_table
from eafe.features import OPERATORS, Workbench, default_operators, parse

NAMES = sorted(OPERATORS)


def values(formula, X, y=None):
    y = np.arange(len(X)) + 0.5 if y is None else y
    recipe = Recipe.fit(make_table(X, y), [formula])
    return recipe.transform(X).iloc[:, -1].to_numpy()


@pytest.mark.parametrize("extreme", [0, 0.2, 1])
@pytest.mark.parametrize("seed", range(6))
def test_values_are_finite_even_in_single_precision(nasty_recipe, seed, extreme):
    recipe, rows = nasty_recipe(NAMES, seed, extreme)
    finite = np.isfinite(recipe.transform(rows)[list(recipe.names)].astype(np.float32)).all()
    assert not finite.index[~finite].tolist()


@pytest.mark.parametrize(("seed", "extreme"), [(0, 0), (1, 0.2), (2, 1)])
def test_a_row_alone_equals_its_batch_exactly(nasty_recipe, seed, extreme):
    recipe, rows = nasty_recipe(NAMES, seed, extreme)
    alone = pd.concat([recipe.transform(rows.iloc[[i]]) for i in range(len(rows))])
    pd.testing.assert_frame_equal(alone, recipe.transform(rows), check_exact=True)


def test_a_long_batch_equals_a_short_one_exactly(nasty_recipe):
    recipe, rows = nasty_recipe(NAMES, 0, 0.2)
    picks = np.random.default_rng(0).integers(len(rows), size=40_000)
    expected = recipe.transform(rows).iloc[picks]
    pd.testing.assert_frame_equal(recipe.transform(rows.iloc[picks]), expected, check_exact=True)


@pytest.fixture(scope="module")
def plain():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a": rng.normal(size=200),
            "b": rng.normal(5, 2, 200),
            "k": rng.choice(list("pqrs"), 200),
            "d": pd.to_datetime(rng.integers(-1e9, 2e9, 200), unit="s"),
            "e": pd.to_datetime(rng.integers(0, 1e9, 200), unit="s"),
        }
    )


def z(x):
    return (x - x.mean()) / x.std(ddof=0)


MEANINGS = {
    "a + b": lambda t: t.a + t.b,
    "b - a": lambda t: t.b - t.a,
    "a * b": lambda t: t.a * t.b,
    "b / a": lambda t: t.b / t.a,
    "b % a": lambda t: t.b - t.a * np.trunc(t.b / t.a),
    "min(a; b)": lambda t: t[["a", "b"]].min(axis=1),
    "max(a; b)": lambda t: t[["a", "b"]].max(axis=1),
    "log(a)": lambda t: np.log(t.a.abs()),
    "sqrt(a)": lambda t: t.a.abs() ** 0.5,
    "reciprocal(a)": lambda t: 1 / t.a,
    "sigmoid(a)": lambda t: 1 / (1 + np.exp(-t.a)),
    "minmax(b)": lambda t: (t.b - t.b.min()) / (t.b.max() - t.b.min()),
    "zscore(b)": lambda t: z(t.b),
    "square(b)": lambda t: z(t.b) ** 2,
    "scaled_sum(a; b)": lambda t: z(t.a) + z(t.b),
    "scaled_difference(b; a)": lambda t: z(t.b) - z(t.a),
    "centred_product(a; b)": lambda t: z(t.a) * z(t.b),
    "quantile_bin(a)": lambda t: pd.qcut(t.a, 10, labels=False),
    "even_bin(a)": lambda t: pd.cut(t.a, 10, labels=False),
    "frequency(k)": lambda t: t.groupby("k").a.transform("size") / len(t),
    "group_mean(a; k)": lambda t: t.groupby("k").a.transform("mean"),
    "group_std(a; k)": lambda t: t.groupby("k").a.transform("std", ddof=0),
    "group_min(a; k)": lambda t: t.groupby("k").a.transform("min"),
    "group_max(a; k)": lambda t: t.groupby("k").a.transform("max"),
    "group_deviation(a; k)": lambda t: t.a - t.groupby("k").a.transform("mean"),
    "group_mean(a; cross(k; weekday(d)))": (
        lambda t: t.groupby(["k", t.d.dt.day_of_week]).a.transform("mean")
    ),
    "year(d)": lambda t: t.d.dt.year,
    "month(d)": lambda t: t.d.dt.month,
    "day(d)": lambda t: t.d.dt.day,
    "day_of_year(d)": lambda t: t.d.dt.day_of_year,
    "days_since_1970(d)": lambda t: (t.d - pd.Timestamp(0)) / pd.Timedelta(days=1),
    "weekday(d)": lambda t: t.d.dt.day_of_week + 1,
    "hour(d)": lambda t: t.d.dt.hour,
    "days_between(d; e)": lambda t: (t.e - t.d) / pd.Timedelta(days=1),
}


@pytest.mark.parametrize("formula", MEANINGS)
def test_operators_mean_what_pandas_means(plain, formula):
    np.testing.assert_allclose(values(formula, plain), MEANINGS[formula](plain), 1e-6, 1e-6)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("weighted_sum(a; b)", lambda t: 3 * t.a - 0.5 * t.b),
        ("curve(a)", lambda t: t.a.abs()),
        ("curve_sum(a; b)", lambda t: t.a.abs() + np.tanh(t.b - 5)),
        ("curve(ridge(a; b))", lambda t: np.abs(t.a - 0.3 * (t.b - 5))),
        ("wave(b)", lambda t: np.sin(2 * t.b + 1)),
    ],
)
def test_fitted_operators_follow_the_target(plain, formula, truth):
    assert np.corrcoef(values(formula, plain, truth(plain)), truth(plain))[0, 1] > 0.97


def test_the_curves_of_a_sum_are_fitted_together(plain):
    """Fitted alone, the curve in `twin` would repeat that in `a`."""
    X = plain.assign(twin=plain.a + 0.3 * z(plain.b))
    truth = X.a.abs() - X.twin
    assert np.corrcoef(values("curve_sum(a; twin)", X, truth), truth)[0, 1] > 0.99


def test_a_curve_stays_straight_where_only_noise_bends_it(plain):
    y = plain.a + np.random.default_rng(1).normal(size=200)
    assert np.corrcoef(values("curve(a)", plain, y), plain.a)[0, 1] > 0.99


def test_a_ridge_tells_many_classes_apart(plain):
    direction = z(plain.a) - 2 * z(plain.b)
    labels = pd.qcut(direction, 6, labels=False) % 3
    found = values("ridge(a; b)", plain, labels.map("xyz".__getitem__))
    assert abs(np.corrcoef(found, direction)[0, 1]) > 0.99


@pytest.mark.parametrize("name", ["weighted_sum", "curve_sum"])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_search_trims_the_terms_that_add_nothing(name, n_classes):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 4)), columns=["a", "b", "c", "d"])
    y = X.a + X.c + X.d.sample(frac=1, random_state=0).to_numpy()
    bench = Workbench(make_table(X, pd.qcut(y, n_classes).astype(str) if n_classes else y))
    assert bench.trimmed(parse(f"{name}(a; b; c)")) == f"{name}(a; c)"
    assert bench.trimmed(parse(f"{name}(a; b)")) == "a"
    assert bench.trimmed(parse("a + b")) == "a + b"


def test_a_registered_operator_joins_the_search_unless_told_not_to(plain):
    register_operator(Operator("twice", lambda x: 2 * x))
    register_operator(Operator("thrice", lambda x: 3 * x), search=False)
    assert "twice" in default_operators()
    assert "thrice" not in default_operators()
    np.testing.assert_allclose(values("thrice(twice(a))", plain), 6 * plain.a)


@pytest.mark.parametrize("name", ["add", "two words"])
def test_a_built_in_or_unwritable_name_is_refused(name):
    with pytest.raises(InputError, match=name):
        register_operator(Operator(name, np.abs))
