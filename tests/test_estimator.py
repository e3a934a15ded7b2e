import pickle
import random

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import estimator_checks

from eafe import FeatureEngineer, InputError, Operator, estimator, register_operator

BRIEF = {"rounds": 1, "stage1_epochs": 3}
N = 200
X = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 3)), columns=list("abc"))
Y = X["a"] * X["b"] + np.random.default_rng(1).normal(0, 0.05, N)


def brief(**parameters):
    return FeatureEngineer(**{"options": BRIEF, "repeats": 1, "n_jobs": 1} | parameters)


@pytest.fixture(scope="module")
def fitted():
    engineer = brief().fit(X, Y)
    assert engineer.recipe_.features
    return engineer


@estimator_checks.parametrize_with_checks([brief()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


# check_dataframe_column_names_consistency is left out: it wants reordered columns refused.
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_scikit_learn_checks_of_names_and_output(check):
    check("FeatureEngineer", brief())


def test_the_output_is_the_given_columns_then_the_ranked_formulas(fitted):
    wide = fitted.transform(X)
    assert list(wide) == list(fitted.get_feature_names_out()) == [*X, *fitted.recipe_.names]
    assert list(fitted.feature_names_in_) == list(X)
    pd.testing.assert_frame_equal(wide[X.columns], X)
    pd.testing.assert_frame_equal(clone(fitted).fit_transform(X, Y), wide, check_exact=True)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fitted)).transform(X), wide)
    shares = [fitted.result_.contributions[each] for each in fitted.recipe_.features]
    assert shares == sorted(shares, reverse=True)


def test_columns_are_matched_by_name_in_any_order(fitted):
    shuffled = X[["c", "a", "b"]].assign(extra=1)
    pd.testing.assert_frame_equal(fitted.transform(shuffled), fitted.transform(X))
    records = X[["c", "a", "b"]].to_dict("records")
    np.testing.assert_array_equal(fitted.transform(records), fitted.transform(X))
    for lacking in (X.rename(columns={"b": "B"}), [{"a": 1, "B": 2, "c": 3}]):
        with pytest.raises(InputError, match="'b'"):
            fitted.transform(lacking)


def test_arrays_give_arrays_and_take_names_later():
    engineer = brief(operators=["multiply"], max_features=1).fit(X.to_numpy(), Y.to_numpy())
    np.testing.assert_array_equal(engineer.transform(X.to_numpy()), np.c_[X, X["a"] * X["b"]])
    assert list(engineer.get_feature_names_out()) == ["x0", "x1", "x2", "x0 * x1"]
    assert engineer.get_feature_names_out(["p", "q r", "s"])[-1] == "`q r` * p"
    wide = engineer.set_output(transform="pandas").transform(X.to_numpy())
    assert list(wide) == list(engineer.get_feature_names_out())


def test_an_array_of_booleans_gives_an_array_of_numbers():
    assert brief(model="linear").fit_transform(X.to_numpy() > 0, Y > 0).dtype == np.float64


def test_fit_leaves_no_trace(customers, tmp_path, monkeypatch, capfd):
    def generators():
        legacy = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((random.getstate(), legacy, torch.get_rng_state().numpy()))

    monkeypatch.chdir(tmp_path)
    (rows, y), before, threads = customers(N), generators(), torch.get_num_threads()
    brief(random_state=None, model=DecisionTreeRegressor(), n_jobs=2).fit_transform(rows, y)
    assert (generators(), torch.get_num_threads()) == (before, threads)
    assert rows.equals(customers(N)[0])
    assert y.equals(customers(N)[1])
    assert (*capfd.readouterr(), [*tmp_path.iterdir()], rows.attrs) == ("", "", [], {})


def test_in_a_pipeline_under_grid_search():
    grid = {"featureengineer__operators": [["add"], ["multiply"]]}
    search = GridSearchCV(make_pipeline(brief(), Ridge()), grid, cv=2).fit(X, Y)
    assert search.best_params_ == {"featureengineer__operators": ["multiply"]}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("routing", [False, True])
def test_cross_validate_passes_groups_on(routing, monkeypatch):
    seen, find_features, groups = [], estimator.find_features, np.arange(N) // 5

    def recording(table, settings):
        seen.append(len(set(table.groups)))
        return find_features(table, settings)

    monkeypatch.setattr(estimator, "find_features", recording)
    given = {"groups": groups, "params": {"featureengineer__groups": groups}}
    with sklearn.config_context(enable_metadata_routing=routing):
        given = {"params": {"groups": groups}} if routing else given
        cross_validate(make_pipeline(brief(), Ridge()), X, Y, cv=GroupKFold(2), **given)
    assert seen == [20, 20]


@pytest.mark.parametrize(
    ("model", "name"),
    [("forest",) * 2, ("boosting",) * 2, ("linear",) * 2, (Ridge(), "Ridge")],
)
def test_the_named_model_and_metric_judge(model, name):
    result = brief(model=model, metric="r2").fit(X, Y).result_
    (gain,) = result.held_out.gains
    assert (gain.model, result.metric) == (name, "r2")
    assert gain.baseline < gain.score < 1


def test_a_registered_operator_is_searched():
    register_operator(Operator("ripple", lambda x: np.sin(9 * x)))
    engineer = brief(operators=["ripple"]).fit(X, np.sin(9 * X["c"]))
    assert engineer.recipe_.names[0] == "ripple(c)"


def test_a_notebook_shows_the_result_with_names_as_text():
    engineer = brief()
    assert "held-out" not in engineer._repr_html_()
    engineer.fit(X.add_prefix("<img src=x>"), Y)
    for page in (engineer._repr_html_(), engineer._repr_mimebundle_()["text/html"]):
        assert "held-out rows" in page
        assert "`&lt;img src=x&gt;a`" in page
        assert "<img" not in page


WHEN = pd.date_range("2021-03-27", periods=N, freq="7h", tz="Europe/Berlin")
GAP = np.arange(N) % 11 == 0
HIGH = Y > 0.3  # A curved boundary. On the sign of Y, boosting's gain is often in doubt.
AWKWARD = {
    "a class with one row": (X, np.r_[2, HIGH[1:]]),
    "an integer regression target": (X, (100 * Y).astype(int)),
    "text labels": (X, np.where(Y > 0, "yes", "no")),
    "boolean labels with gaps": (X, HIGH.astype("boolean").mask(GAP)),
    "a target near the float limit": (X, Y * 1e307),
    "a repeated index": (X.set_axis([7, 7, 3, 3] * 50), Y),
    "a multi-level index": (X.set_axis(pd.MultiIndex.from_product([range(100), ["p", "q"]])), Y),
    "odd names": (X.set_axis(['a + "b"', "体重 (kg)", "it's `c`"], axis=1), Y),
    "nullable types": (
        X.assign(c=(X["c"] * 3).round().mask(GAP), d=pd.Series(GAP).mask(Y > 1)).convert_dtypes(),
        Y,
    ),
    "Arrow types": (X.assign(k="p", d=WHEN).convert_dtypes(dtype_backend="pyarrow"), Y),
    "time zones and durations": (X.assign(c=WHEN.where(~GAP), d=WHEN - WHEN[0]), Y),
    "infinities": (X.assign(a=X["a"].mask(GAP, np.inf), c=X["c"].mask(GAP, -np.inf)), Y),
    "values near the float limits": (X.assign(c=np.sign(X["c"]) * 1.7e308, d=X["c"] * 1e-320), Y),
    "empty and constant columns": (X.assign(c=np.nan, d=1, e=None), Y),
}


def assert_widened(engineer, rows, y):
    wide = engineer.fit_transform(rows, y)
    pd.testing.assert_frame_equal(wide.iloc[:, : rows.shape[1]], rows)
    new = wide.iloc[:, rows.shape[1] :].to_numpy()
    assert new.size
    assert np.isfinite(new).all()


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables(case):
    assert_widened(brief(), *AWKWARD[case])


def test_a_single_column():
    assert_widened(brief(repeats=2), X[["a"]], X["a"] ** 2)


def test_unseen_categories_all_get_the_same_finite_values():
    city = np.arange(N) % 40
    rows, y = X.assign(city=[f"c{i}" for i in city]), Y / 10 + np.sin(city**2)
    engineer = brief(operators=["target_mean"]).fit(rows, y)
    new = engineer.transform(rows[:2].assign(city=["Oslo", "Lima"]))[["target_mean(city)"]]
    assert np.isfinite(new).all(axis=None)
    assert (new.nunique() == 1).all()


def test_columns_named_by_numbers():
    rows = X.set_axis([2, 0, 1], axis=1)
    engineer = brief(time_column=1, types={1: "number"}).fit(rows, Y)
    pd.testing.assert_frame_equal(engineer.transform(rows[[0, 1, 2]]), engineer.transform(rows))
    with pytest.raises(InputError, match="'2'"):
        engineer.transform(rows.rename(columns={2: 5}))


@pytest.mark.parametrize("rows", [X[:15], X.assign(a=1, b=2, c=3)])
def test_too_little_to_search_gives_the_given_columns(rows):
    engineer = brief()
    pd.testing.assert_frame_equal(engineer.fit_transform(rows, Y[: len(rows)]), rows)
    assert engineer.result_.verdict.startswith("No new features")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"task": "ranking"}, "ranking"),
        ({"method": "magic"}, "magic"),
        ({"preset": "fast"}, "fast"),
        ({"model": "svm"}, "svm"),
        ({"metric": "auc"}, "auc"),
        ({"time_budget": -1}, "time budget"),
        ({"max_features": 0}, "max_features"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "seed"),
        ({"random_state": "seven"}, "seven"),
        ({"time_column": "when"}, "when"),
        ({"types": {"a": "colour"}}, "colour"),
        ({"operators": ["times"]}, "times"),
        ({"operators": "multiply"}, "list of names"),
        ({"operators": []}, "list of names"),
        ({"options": {"epochs": 3}}, "epochs"),
        ({"options": {"rounds": 0}}, "rounds"),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    with pytest.raises(InputError, match=message):
        brief(**parameters).fit(X, Y)
