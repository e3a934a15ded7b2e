import numpy as np
import pytest

from eafe.data import make_table
from eafe.scoring import Evaluator, Forest, get_metric, make_folds, race

X = np.random.default_rng(0).normal(size=(200, 12))
X[:, 7] = X[:, 0] * X[:, 1]
GIVEN, CANDIDATES = (0, 1, 2), range(3, 12)


def evaluator(y):
    table = make_table(X, y)
    metric, folds = get_metric(None, table.target.task, "f1_micro"), make_folds(table, 5)
    return Evaluator(lambda j: (X[:, j], False), table.target, folds, Forest(5), metric)


@pytest.mark.parametrize(("place", "changed"), [(3, (0, 1, 2, 7)), (1, (0, 7, 2))])
def test_the_winners_lead_is_its_gain_in_that_place(place, changed):
    judge = evaluator(X[:, 7] > 0)
    leads = race(judge, GIVEN, place, CANDIDATES, 1, lambda: False)
    assert CANDIDATES[leads.argmax()] == 7
    assert leads.max() == pytest.approx(judge.smooth_error(GIVEN) - judge.smooth_error(changed))


def test_a_third_of_the_field_goes_on_to_each_fold(monkeypatch):
    judge, fitted, predict = evaluator(X[:, 7]), [], Forest.predict
    judge.predict(GIVEN)
    monkeypatch.setattr(
        Forest, "predict", lambda *given: fitted.append(given[-1]) or predict(*given)
    )
    race(judge, GIVEN, 3, CANDIDATES, 1, lambda: False)
    assert [fitted.count(fold) for fold in judge.folds.singles] == [9, 3, 1, 1, 1]


def test_no_candidate_that_dropped_out_is_level_with_the_winner():
    leads = race(evaluator(X[:, 7]), GIVEN, 3, [7, 7, 7], 2, lambda: False)
    assert leads[0] > leads[1:].max()


def test_an_interrupted_race_has_no_winner():
    checks = iter(range(100))
    leads = race(evaluator(X[:, 7]), GIVEN, 3, CANDIDATES, 1, lambda: next(checks) > 10)
    assert np.isnan(leads).all()


def test_the_smooth_error_tells_apart_forecasts_that_miss_the_same_rows():
    metric, y = get_metric("f1_micro", "classification"), np.array([0.0, 1.0])
    sure, close = np.array([[1, 0], [0.55, 0.45]]), np.array([[0.55, 0.45], [0.55, 0.45]])
    assert metric.error(y, sure) == metric.error(y, close)
    assert metric.smooth_error(y, sure) < metric.smooth_error(y, close) == pytest.approx(0.5)
