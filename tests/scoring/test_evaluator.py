import numpy as np
import pytest
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eafe import InputError
from eafe.data import make_table
from eafe.numerics.cache import Cache
from eafe.scoring import Evaluator, get_metric, get_model, make_folds

CLASSES = datasets.make_classification(400, 6, n_informative=4, random_state=0)
NUMBERS = datasets.make_friedman1(300, 6, random_state=0)


def evaluator(X, y, model):
    table = make_table(X, y)
    folds, metric = make_folds(table, 3), get_metric(None, table.target.task)
    return Evaluator(
        lambda j: (table.values[j], False), table.target, folds, get_model(model), metric
    )


@pytest.mark.parametrize(
    ("data", "model", "method"),
    [
        (CLASSES, make_pipeline(StandardScaler(), KNeighborsClassifier()), "predict_proba"),
        (CLASSES, RidgeClassifier(), "predict"),
        (NUMBERS, Ridge(), "predict"),
    ],
)
def test_any_estimator_can_stand_in(data, model, method):
    judge = evaluator(*data, model)
    expected = cross_val_predict(model, *data, cv=list(judge.folds), method=method)
    np.testing.assert_allclose(judge.predict(range(6))[:, -1], np.c_[expected][:, -1])


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("linear", make_pipeline(StandardScaler(), LogisticRegression())),
        ("boosting", HistGradientBoostingClassifier(max_iter=50, min_samples_leaf=13)),
    ],
)
def test_compiled_models_score_like_scikit_learn(name, model):
    """Two boosters differ by several per cent on one small table, so six are pooled."""
    tables = [
        datasets.make_classification(400, 6, n_informative=4, random_state=k) for k in range(6)
    ]
    ours, theirs = (
        sum(evaluator(*x, each).error(range(6)) for x in tables) for each in (name, model)
    )
    assert ours == pytest.approx(theirs, rel=0.05)


def test_an_estimator_for_the_other_task_is_refused():
    with pytest.raises(InputError, match="Ridge cannot be the model for classification"):
        evaluator(*CLASSES, Ridge()).error(range(6))


def test_a_set_is_cross_validated_once():
    judge = evaluator(*NUMBERS, "forest")
    first, other, again = judge.errors([[0, 1, 3], [5], [0, 1, 3]])
    assert first == again < other
    assert judge.n_fits == 2


def test_importance_puts_the_noise_column_last():
    shares = evaluator(*NUMBERS, "forest").importance(range(6))
    assert (shares.argmin(), shares.sum()) == (5, pytest.approx(1))


def test_the_cache_keeps_its_bound_and_what_is_in_use():
    cache = Cache(1000)
    for key in range(500):
        cache.put(key, -key, 10)
        assert (cache.get(0), cache.get(key)) == (0, -key)
        assert len(cache) * 10 <= 1000
    assert cache.get(1) is None


def test_a_fold_of_boosting_splits_off_a_value_that_all_rows_could():
    """24 rows fill a leaf of 20, although only 18 of them are in a fold's training rows."""
    rare = np.arange(400) < 24
    y, folds = rare.astype(float), make_folds(make_table(rare[:, None], rare), 4)
    model = get_model("boosting")
    assert model.predict(model.prepare(y, False), y, 2, folds)[rare, 1].min() > 0.9
