import numpy as np
import pytest
from sklearn import metrics

from eafe import InputError
from eafe.scoring import METRICS, get_metric


def auc(y, p):
    return metrics.roc_auc_score(y, p if p.shape[1] > 2 else p[:, 1], multi_class="ovr")


REFERENCES = {
    "brier": lambda y, p: metrics.brier_score_loss(y, p, scale_by_half=False),
    "log_loss": metrics.log_loss,
    "f1_micro": lambda y, p: metrics.f1_score(y, p.argmax(axis=1), average="micro"),
    "f1_macro": lambda y, p: metrics.f1_score(y, p.argmax(axis=1), average="macro"),
    "f1_weighted": lambda y, p: metrics.f1_score(y, p.argmax(axis=1), average="weighted"),
    "auc": auc,
    "r2": metrics.r2_score,
    "1-rae": lambda y, p: 1 - metrics.mean_absolute_error(y, p) / np.abs(y - y.mean()).mean(),
}


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("name", METRICS)
def test_metrics_equal_scikit_learn(name, n_classes):
    rng, metric = np.random.default_rng(0), METRICS[name]
    y = rng.choice(n_classes, 300, p=rng.dirichlet([5] * n_classes))
    # Votes, as from a small forest, so that there are ties.
    votes = rng.integers(1, 4, (300, n_classes)) + np.eye(n_classes)[y]
    predictions = votes / votes.sum(axis=1, keepdims=True)
    if metric.task == "regression":
        predictions = y[:, None] + rng.normal(size=(300, 1))
    found = metric.report(metric.error(y.astype(float), predictions))
    assert found == pytest.approx(REFERENCES[name](y, predictions))


@pytest.mark.parametrize("name", METRICS)
def test_rows_of_one_class_or_value_give_a_finite_error(name):
    metric = METRICS[name]
    wrong = np.tile([0.0, 1.0] if metric.task == "classification" else [1.0], (5, 1))
    assert 0 < metric.error(np.zeros(5), wrong) < np.inf


def test_a_metric_for_the_other_task_is_refused():
    with pytest.raises(InputError, match="'auc' is not a regression metric"):
        get_metric("auc", "regression")
