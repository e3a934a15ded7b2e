"""Metrics of predictions shaped (rows, classes), or (rows, 1) for regression."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eafe.errors import InputError

_SOFTNESS = 0.1  # A row that is won by this share of the votes counts as 27% of a miss.


@dataclass(frozen=True)
class Metric:
    """An error, which is 0 at best, and the way it is usually reported."""

    name: str
    task: str
    error: Callable[[np.ndarray, np.ndarray], float]
    is_loss: bool = False
    smoothed: Callable[[np.ndarray, np.ndarray], float] | None = None

    def smooth_error(self, y: np.ndarray, predictions: np.ndarray) -> float:
        """The error; or for one that counts rows, a stand-in that tells ties apart."""
        return (self.smoothed or self.error)(y, predictions)

    def report(self, error: float) -> float:
        """The usual figure: a loss as it is, anything else as 1 − error."""
        return error if self.is_loss else 1 - error


def share_removed(before: Any, after: Any) -> Any:
    """The share of an error that is gone. It is damped where the table is all but solved."""
    return (before - after) / (before + 0.005)


def _chance_of_truth(y: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return chances[np.arange(len(y)), y.astype(np.intp)]


def _brier(y: np.ndarray, chances: np.ndarray) -> float:
    return max(float(((chances**2).sum() - 2 * _chance_of_truth(y, chances).sum()) / len(y) + 1), 0)


def _log_loss(y: np.ndarray, chances: np.ndarray) -> float:
    # A small forest gives exact zeros, which would outweigh every other row.
    return float(-np.log(np.maximum(_chance_of_truth(y, chances), 1e-3)).mean())


def _f1_by_class(y: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """F1 and support of the classes that occur or are predicted."""
    truth, guess, size = y.astype(np.intp), chances.argmax(axis=1), chances.shape[1]
    support = np.bincount(truth, minlength=size)
    both = support + np.bincount(guess, minlength=size)
    hits = np.bincount(truth[truth == guess], minlength=size)
    return 2 * hits[both > 0] / both[both > 0], support[both > 0]


def _f1_micro(y: np.ndarray, chances: np.ndarray) -> float:
    return np.count_nonzero(chances.argmax(axis=1) != y) / len(y)


def _soft_misses(y: np.ndarray, chances: np.ndarray) -> float:
    """The share of rows missed, where a close call counts as about half a miss."""
    rivals = chances.copy()
    rivals[np.arange(len(y)), y.astype(np.intp)] = 0
    margins = _chance_of_truth(y, chances) - rivals.max(axis=1)
    return float((1 / (1 + np.exp(margins / _SOFTNESS))).sum() / len(y))


def _f1_macro(y: np.ndarray, chances: np.ndarray) -> float:
    return float(1 - _f1_by_class(y, chances)[0].mean())


def _f1_weighted(y: np.ndarray, chances: np.ndarray) -> float:
    f1, support = _f1_by_class(y, chances)
    return float(1 - np.average(f1, weights=support))


def _auc(y: np.ndarray, chances: np.ndarray) -> float:
    """One class against the rest, averaged over the classes."""
    areas = []
    for label in np.unique(y).astype(np.intp):
        inside, outside = chances[y == label, label], np.sort(chances[y != label, label])
        if len(outside):
            beaten = outside.searchsorted(inside, "left") + outside.searchsorted(inside, "right")
            areas.append(beaten.mean() / (2 * len(outside)))
    return float(1 - np.mean(areas)) if areas else 0.5


def _relative(misses: float, spread: float) -> float:
    return float(misses / spread) if spread > 0 else float(misses > 0)


def _relative_absolute(y: np.ndarray, fitted: np.ndarray) -> float:
    return _relative(np.abs(y - fitted[:, 0]).sum(), np.abs(y - y.mean()).sum())


def _relative_squared(y: np.ndarray, fitted: np.ndarray) -> float:
    return _relative(((y - fitted[:, 0]) ** 2).sum(), ((y - y.mean()) ** 2).sum())


METRICS = {
    metric.name: metric
    for metric in (
        Metric("brier", "classification", _brier, is_loss=True),
        Metric("log_loss", "classification", _log_loss, is_loss=True),
        Metric("f1_micro", "classification", _f1_micro, smoothed=_soft_misses),
        Metric("f1_macro", "classification", _f1_macro),
        Metric("f1_weighted", "classification", _f1_weighted),
        Metric("auc", "classification", _auc),
        Metric("1-rae", "regression", _relative_absolute),
        Metric("r2", "regression", _relative_squared),
    )
}


def get_metric(name: str | None, task: str, classes_default: str = "brier") -> Metric:
    """The named metric. None gives 1−RAE for regression, and `classes_default` otherwise."""
    name = name or (classes_default if task == "classification" else "1-rae")
    fitting = [metric.name for metric in METRICS.values() if metric.task == task]
    if name not in fitting:
        raise InputError(f"{name!r} is not a {task} metric. Choose from: {', '.join(fitting)}.")
    return METRICS[name]
