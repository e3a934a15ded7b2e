"""No gain is reported where there is none, and planted formulas are found."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from eafe import FeatureEngineer
from eafe.agents.base import Proposal
from eafe.features import parse
from eafe.search import crossfit

BRIEF = {"rounds": 1}


def noise(rng, n_rows, n_columns):
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("noise")


def test_pure_noise_gets_no_features_and_is_told_so():
    results = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=200) if seed % 2 else rng.normal(size=200)
        engineer = FeatureEngineer(random_state=seed, options=BRIEF).fit(noise(rng, 200, 6), y)
        results.append(engineer.result_)
    empty = [each for each in results if not each.recipe.features]
    assert len(empty) >= 7
    assert all(each.verdict.startswith("No new features") for each in empty)


@pytest.mark.parametrize("types", [None, {"id": "category", "code": "number"}])
def test_unique_ids_with_coin_flips_report_no_gain(types):
    rng = np.random.default_rng(0)
    X = noise(rng, 400, 2).assign(id=[f"u{i}" for i in range(400)], code=rng.permutation(400))
    result = FeatureEngineer(types=types, options=BRIEF).fit(X, rng.integers(2, size=400)).result_
    assert not result.held_out.helps
    assert not result.recipe.features


@pytest.mark.parametrize("seed", range(2))
def test_repeated_customers_report_no_gain_under_a_group_split(seed):
    rng = np.random.default_rng(seed)
    who = rng.permutation(600) // 6
    X = noise(rng, 600, 2).assign(customer=who.astype(str), age=rng.normal(40, 9, 100)[who])
    y = rng.integers(2, size=100)[who]
    engineer = FeatureEngineer(types={"customer": "category"}, options=BRIEF, repeats=1)
    assert engineer.fit(X, y).result_.held_out.gains[0].baseline < 0.3  # a forest learns who is who
    held_out = engineer.fit(X, y, groups=who).result_.held_out
    assert held_out.gains[0].baseline > 0.45
    assert not held_out.helps
    assert not engineer.recipe_.features


def body_mass(rng, n):
    X = pd.DataFrame({"weight": rng.normal(80, 15, n), "height": rng.uniform(1.4, 2.1, n)})
    return X, X["weight"] / X["height"] ** 2


def sum_of_four(rng, n):
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    return X, X.sum(axis=1)


def less_its_group_mean(rng, n):
    shop = rng.integers(25, size=n)
    X = pd.DataFrame({"shop": [f"s{i}" for i in shop], "price": rng.normal(size=n)})
    X["price"] += rng.normal(0, 3, 25)[shop]
    return X, X["price"] - X.groupby("shop")["price"].transform("mean")


def between_two_dates(rng, n):
    start, days = (
        pd.to_datetime(rng.integers(18_000, 19_500, n), unit="D"),
        rng.integers(60, size=n),
    )
    return pd.DataFrame({"start": start, "end": start + pd.to_timedelta(days, "D")}), days


@pytest.mark.parametrize("plant", [body_mass, sum_of_four, less_its_group_mean, between_two_dates])
def test_a_planted_formula_is_found_among_20_noise_columns(plant):
    rng = np.random.default_rng(0)
    X, truth = plant(rng, 1000)
    X, y = noise(rng, 1000, 20).join(X), truth + rng.normal(0, 0.2 * truth.std(), 1000)
    engineer = FeatureEngineer(repeats=1, n_jobs=1).fit(X[:700], y[:700])
    new = engineer.transform(X[700:]).drop(columns=X.columns)
    assert new.corrwith(pd.Series(truth)[700:]).abs().max() > 0.98
    assert engineer.result_.held_out.low > 0


@pytest.mark.parametrize("part", ["days_since_1970", "day_of_year"])
def test_a_trend_or_a_season_joins_a_formula(part):
    rng = np.random.default_rng(0)
    sold = pd.to_datetime(rng.integers(18_000, 19_000, 400), unit="D")
    X = pd.DataFrame({"sold": sold, "area": rng.normal(size=400)})
    days = sold.day_of_year if part == "day_of_year" else (sold - sold.min()).days
    y = X["area"] + 2 * days / days.to_numpy().std()
    engineer = FeatureEngineer(options={"rounds": 2}, repeats=1, n_jobs=1).fit(X, y)
    new = engineer.transform(X).filter(like=part).filter(like="area")
    assert new.corrwith(y).abs().max() > 0.999


@pytest.mark.parametrize("n_days", [10, 100_000])
def test_a_date_is_made_a_number_where_a_model_could_not_read_it_as_a_label(n_days):
    rng = np.random.default_rng(0)
    days = rng.integers(n_days, size=400)
    X = pd.DataFrame({"sent": pd.to_datetime(days, unit="D").astype(str)})
    y = (days >= n_days / 2) + rng.normal(0, 0.1, 400)
    engineer = FeatureEngineer(options=BRIEF, operators=["days_since_1970"], repeats=1).fit(X, y)
    assert engineer.recipe_.features == ("days_since_1970(sent)",) * (n_days > 10)
    assert (engineer.result_.held_out.gains[0].baseline > 0.7) == (n_days == 10)


@pytest.fixture
def searched(monkeypatch):
    """The table that each search is given, and the blind rows that judge it."""
    tables, run_search, blind_fold = [], crossfit.run_search, crossfit.BlindFold

    def recording_fold(table, train, test, *rest):
        tables.append([table.take(test)])
        return blind_fold(table, train, test, *rest)

    def recording_search(table, *rest):
        tables[-1].insert(0, table)
        return run_search(table, *rest)

    monkeypatch.setattr(crossfit, "BlindFold", recording_fold)
    monkeypatch.setattr(crossfit, "run_search", recording_search)
    return tables


def test_no_search_sees_the_groups_that_judge_it(customers, searched):
    FeatureEngineer(n_jobs=1, options=BRIEF).fit(*customers(200), groups=np.arange(200) % 37)
    assert len(searched) == 2 * crossfit.N_SEARCHES
    assert not any(set(seen.groups) & set(blind.groups) for seen, blind in searched)


def test_with_a_time_column_every_search_is_judged_on_later_rows(customers, searched):
    engineer = FeatureEngineer(time_column="joined", n_jobs=1, options=BRIEF).fit(*customers(400))
    assert len(searched) == 2 * crossfit.N_SEARCHES
    assert all(seen.times.max() < blind.times.min() for seen, blind in searched)
    assert 2 * engineer.result_.held_out.n_rows == sum(x.n_rows for _, x in searched) < 800
    assert engineer.recipe_.features


def test_the_reported_gain_is_what_new_rows_get(monkeypatch):
    """With the search fixed to one formula, the interval can be checked against the truth."""
    monkeypatch.setattr(crossfit, "run_search", lambda *_: (Proposal((parse("a * b"),)), []))
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    y = X["a"] * X["b"] + rng.normal(size=2000)
    engineer = FeatureEngineer(model=LinearRegression(), metric="r2", n_jobs=1).fit(X, y)
    (gain,) = engineer.result_.held_out.gains
    assert gain.low < 0.5 < gain.high < gain.low + 0.15  # The product is half of the variance.
    assert (gain.baseline, gain.score) == pytest.approx((0, 0.5), abs=0.06)


@pytest.mark.parametrize(
    ("formula", "asked", "n_searches"),
    [
        ("a * b", {}, 8),
        (None, {}, 4),
        (None, {"n_jobs": 2}, 4),
        ("a * b", {"n_jobs": 3}, 8),
        (None, {"n_jobs": 8}, 4),
        (None, {"repeats": 2}, 8),
        (None, {"time_budget": 60}, 8),
        ("a * b", {"time_budget": 5}, 4),
        ("a * b", {"time_budget": 5, "repeats": 2}, 8),
    ],
)
def test_a_hopeless_first_repeat_is_the_only_one_unless_more_was_asked(
    monkeypatch, formula, asked, n_searches
):
    calls, proposal = [], Proposal((parse(formula),) if formula else ())
    monkeypatch.setattr(crossfit, "run_search", lambda *x: calls.append(x) or (proposal, []))
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    engineer = FeatureEngineer(options=BRIEF, **{"n_jobs": 1} | asked).fit(X, X["a"] * X["b"])
    assert len(engineer.result_.curves) == n_searches
    assert len(calls) == max(n_searches, asked.get("n_jobs", 1))
