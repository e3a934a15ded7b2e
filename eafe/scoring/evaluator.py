"""Cross-validation of many sets of columns on the same rows and folds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eafe.data import Target
from eafe.numerics.cache import Cache
from eafe.numerics.threads import thread_map
from eafe.scoring.folds import Folds
from eafe.scoring.metrics import Metric
from eafe.scoring.models import Estimator, Forest, Model

type Source = Callable[[Any], tuple[np.ndarray, bool]]
"""Gives a column's values, and whether they are category codes, from its hashable name.

Values shaped (folds, rows) are for a column that differs from fold to fold."""

_MEGABYTE = 1 << 20


def unit_target(target: Target) -> tuple[np.ndarray, float, float]:
    """Class codes as they are, or numbers as z-scores; with the centre and scale taken off."""
    y = np.array(target.values, np.float64)
    if target.n_classes:
        return y, 0.0, 1.0
    size = np.abs(y).max() or 1.0  # Divided out first, because squares may overflow.
    centre, scale = (y / size).mean(), (y / size).std() or 1.0
    return (y / size - centre) / scale, centre * size, scale * size


class Evaluator:
    """Scores sets of named columns with one model, and remembers the sets it has seen."""

    def __init__(
        self, source: Source, target: Target, folds: Folds, model: Model, metric: Metric
    ) -> None:
        self.source, self.folds, self.model, self.metric = source, folds, model, metric
        self.n_classes = target.n_classes
        self.y = target.values if isinstance(model, Estimator) else unit_target(target)[0]
        self.n_fits = 0
        """Cross-validations actually run, which leaves out those answered from memory."""
        self._columns: Cache[Any, list[np.ndarray]] = Cache(32 * _MEGABYTE)
        self._errors: Cache[tuple[Any, ...], float] = Cache(32 * _MEGABYTE)
        self._predictions: Cache[tuple[Any, ...], np.ndarray] = Cache(4 * _MEGABYTE)

    def predict(self, columns: Sequence[Any]) -> np.ndarray:
        """Out-of-fold predictions of `self.y`. Only the rows in `folds.tested` have one."""
        key = tuple(columns)
        found = self._predictions.get(key)
        if found is None:
            found = self._cross_validate(key)
            self._predictions.put(key, found, found.nbytes)
            self.n_fits += 1
        return found

    def error(self, columns: Sequence[Any]) -> float:
        """The metric's error: 0 at best."""
        key = tuple(columns)
        found = self._errors.get(key)
        if found is None:
            tested = self.folds.tested
            found = self.metric.error(self.y[tested], self.predict(key)[tested])
            self._errors.put(key, found, 400 + 8 * len(key))
        return found

    def smooth_error(self, columns: Sequence[Any]) -> float:
        """The metric's smooth stand-in for the error."""
        tested = self.folds.tested
        return self.metric.smooth_error(self.y[tested], self.predict(columns)[tested])

    def knows(self, columns: Sequence[Any]) -> bool:
        """Whether `error` would answer from memory."""
        return self._errors.get(tuple(columns)) is not None

    def errors(self, sets: Sequence[Sequence[Any]], n_threads: int = 1) -> np.ndarray:
        """The error of each set."""
        return np.array(thread_map(self.error, sets, n_threads))

    def importance(self, columns: Sequence[Any]) -> np.ndarray:
        """Each column's share of the forest's fall in impurity."""
        if not isinstance(self.model, Forest):
            raise TypeError("Only a forest ranks columns.")
        x = self.matrix(columns)
        return self.model.predict_and_rank(x, self.y, self.n_classes, self.folds)[1]

    def matrix(self, columns: Sequence[Any], fold: int = 0) -> np.ndarray:
        """The columns as the model reads them in one fold, shaped (inputs, rows)."""
        parts = [each[fold % len(each)] for each in map(self._column, columns)]
        # With no columns at all, a constant leaves the model to predict the mean.
        return np.concatenate(parts or [self.model.prepare(np.zeros(len(self.y)), False)])

    def _cross_validate(self, columns: Sequence[Any]) -> np.ndarray:
        if all(len(self._column(name)) == 1 for name in columns):
            return self.model.predict(self.matrix(columns), self.y, self.n_classes, self.folds)
        found = np.zeros((len(self.y), max(self.n_classes, 1)))
        for k, fold in enumerate(self.folds.singles):
            predictions = self.model.predict(self.matrix(columns, k), self.y, self.n_classes, fold)
            found[fold.tested] = predictions[fold.tested]
        return found

    def _column(self, name: Any) -> list[np.ndarray]:
        found = self._columns.get(name)
        if found is None:
            values, is_category = self.source(name)
            found = [self.model.prepare(each, is_category) for each in np.atleast_2d(values)]
            self._columns.put(name, found, len(found) * found[0].nbytes + 400)
        return found
