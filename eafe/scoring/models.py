"""Downstream models, each reduced to what a search needs: out-of-fold predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from eafe.errors import InputError
from eafe.numerics import LARGEST
from eafe.numerics.linear import regress, standardise
from eafe.numerics.threads import thread_map
from eafe.scoring import ensembles
from eafe.scoring.binning import bin_column, rank_column, with_twins
from eafe.scoring.folds import TRAIN, Folds
from eafe.scoring.workspace import Growth, make_workspace

SPARE_COLUMNS = 3
"""A paired forest tries as many columns at a node as it would with so many more than the given."""
_NO_LIMIT = 1 << 30
_MAX_INDICATORS = 24
_RANKING_CLASSES = 6
_LEAVES, _LEAF_ROWS = 31, 20


class Model(Protocol):
    """A downstream model. Columns are prepared one by one, so a candidate costs one column."""

    def prepare(self, values: np.ndarray, is_category: bool) -> np.ndarray:
        """One column as the model reads it, shaped (inputs, rows)."""

    def predict(self, x: np.ndarray, y: np.ndarray, n_classes: int, folds: Folds) -> np.ndarray:
        """Out-of-fold class probabilities or fitted values, shaped (rows, outputs)."""


def paper_trees(n_classes: int) -> int:
    """The size of the E-AFE paper's forest."""
    return 20 if n_classes else 10


@dataclass(frozen=True)
class Forest:
    """A random forest with scikit-learn's defaults: by default, the paper's number of trees.

    A classifier tries the square root of the number of columns at each node. Fixing that number by
    `n_columns` keeps a step in the root from passing for one candidate's gain.

    Only a `sharp` forest finds a threshold that lies within a bin. The other is quicker, but
    credits a feature that happens to bring such a threshold to a bin's edge.
    """

    n_trees: int | None = None
    seed: int = 0
    n_threads: int = 1
    n_columns: int | None = None
    sharp: bool = False

    def prepare(self, values: np.ndarray, is_category: bool) -> np.ndarray:
        return bin_column(values)[None]

    def predict(self, x: np.ndarray, y: np.ndarray, n_classes: int, folds: Folds) -> np.ndarray:
        return self.predict_and_rank(x, y, n_classes, folds)[0]

    def predict_and_rank(
        self, x: np.ndarray, y: np.ndarray, n_classes: int, folds: Folds
    ) -> tuple[np.ndarray, np.ndarray]:
        """The predictions, and each column's share of the fall in impurity."""
        n_trees = self.n_trees or paper_trees(n_classes)
        n_tried = math.isqrt(self.n_columns or len(x))
        growth = Growth(n_classes, n_tried, 1, _NO_LIMIT, 0, self.sharp)
        order = np.argsort(y.astype(np.int16), kind="stable") if n_classes else np.arange(len(y))
        x, owners = with_twins(x, folds.roles)

        def grow(first: int) -> tuple[np.ndarray, np.ndarray]:
            trees = np.arange(first, n_trees, self.n_threads)
            space = make_workspace(x, owners, y, n_classes)
            return ensembles.forest(x, space, order, folds.roles, growth, self.seed, trees)

        parts = thread_map(grow, range(min(self.n_threads, n_trees)), self.n_threads)
        predictions, importance = (sum(each[1:], each[0]) for each in zip(*parts))
        return predictions / n_trees, np.bincount(owners, importance) / (importance.sum() or 1)


def _one_against_rest(
    margins: Callable[[np.ndarray], np.ndarray], y: np.ndarray, n_classes: int
) -> np.ndarray:
    """Predictions from a model that has a single output."""
    if not n_classes:
        return margins(y)[:, None]
    labels = range(n_classes) if n_classes > 2 else [1]
    found = np.column_stack([margins((y == label).astype(np.float64)) for label in labels])
    chances = 1 / (1 + np.exp(-np.clip(found, -30, 30)))
    if n_classes == 2:
        return np.hstack([1 - chances, chances])
    return chances / chances.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Boosting:
    """Gradient boosting close to LightGBM's defaults, in fewer and larger steps.

    With a `depth`, trees are full down to it and split between bins only. That is quicker, but it
    misses sharp thresholds and long rules, and so credits any feature that makes up for that.
    """

    n_rounds: int = 36
    rate: float = 0.16
    depth: int | None = None

    def prepare(self, values: np.ndarray, is_category: bool) -> np.ndarray:
        return (bin_column if self.depth else rank_column)(values)[None]

    def predict(self, x: np.ndarray, y: np.ndarray, n_classes: int, folds: Folds) -> np.ndarray:
        boost = self._booster(x, n_classes, folds.roles)
        return _one_against_rest(lambda y: boost(y)[0], y, n_classes)

    def importance(self, x: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
        """Each column's fall in loss on all rows. Of many classes, only the commonest count."""
        boost, targets = self._booster(x, n_classes, np.full((1, len(y)), TRAIN, np.int8)), [y]
        if n_classes > 2:
            common = np.argsort(-np.bincount(y.astype(np.intp)), kind="stable")[:_RANKING_CLASSES]
            targets = [(y == label).astype(np.float64) for label in common]
        return np.sum([boost(each)[1] for each in targets], axis=0)

    def _booster(
        self, x: np.ndarray, n_classes: int, roles: np.ndarray
    ) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        # A fold stands in for a model on all rows. With leaves as large as that one's, it could
        # not split off a rare value, and would credit any feature that carries the value along.
        least = min(_LEAF_ROWS, x.shape[1] / 10) * np.count_nonzero(roles == TRAIN) / roles.size
        limits = (self.depth, 0, False) if self.depth else (_NO_LIMIT, _LEAVES, True)
        growth = Growth(0, len(x), max(2, round(least)), *limits)
        (x, owners), schedule = with_twins(x, roles), (self.n_rounds, self.rate)
        space = make_workspace(x, owners, np.zeros(x.shape[1]), 0)

        def boost(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            margins, gains = ensembles.boost(x, space, y, roles, growth, n_classes > 0, *schedule)
            return margins, np.bincount(owners, gains)

        return boost


@dataclass(frozen=True)
class Linear:
    """Ridge or logistic regression on z-scores and on indicators of the commonest categories."""

    def prepare(self, values: np.ndarray, is_category: bool) -> np.ndarray:
        if is_category:
            levels, counts = np.unique(np.nan_to_num(values, nan=-1), return_counts=True)
            common = levels[np.argsort(-counts, kind="stable")[:_MAX_INDICATORS]]
            return (values == common[: 1 if len(common) == 2 else None, None]).astype(np.float32)
        scores = np.empty((1, len(values)), np.float32)
        standardise(values, scores[0])
        return scores

    def predict(self, x: np.ndarray, y: np.ndarray, n_classes: int, folds: Folds) -> np.ndarray:
        design = np.vstack([x, np.ones(len(y), np.float32)])
        parts = [
            (design.take(train, 1), design.take(test, 1), train, test) for train, test in folds
        ]

        def margins(y: np.ndarray) -> np.ndarray:
            found = np.zeros(len(y))
            for known, unknown, train, test in parts:
                weights = regress(known, y[train].astype(np.float32), 1.0, 6 if n_classes else 0)
                found[test] = np.einsum("c,cr->r", weights, unknown)
            return found

        return _one_against_rest(margins, y, n_classes)


@dataclass(frozen=True, eq=False)
class Estimator:
    """Any scikit-learn estimator. It gets categories as codes, and means in place of gaps."""

    estimator: Any

    def prepare(self, values: np.ndarray, is_category: bool) -> np.ndarray:
        defined = np.abs(values) <= LARGEST
        return np.where(defined, values, values[defined].mean() if defined.any() else 0.0)[None]

    def predict(self, x: np.ndarray, y: np.ndarray, n_classes: int, folds: Folds) -> np.ndarray:
        from sklearn.base import clone, is_classifier

        if is_classifier(self.estimator) != bool(n_classes):
            task = "classification" if n_classes else "regression"
            raise InputError(f"{type(self.estimator).__name__} cannot be the model for {task}.")
        found = np.zeros((len(y), max(n_classes, 1)))
        for train, test in folds:
            model = clone(self.estimator)
            # Unseeded, it would draw from NumPy's global generator, and differently each time.
            settings = model.get_params().items()
            model.set_params(
                **{key: 0 for key, old in settings if key.endswith("random_state") and old is None}
            )
            known, unknown = x.T[train], x.T[test]
            if not n_classes:
                found[test, 0] = model.fit(known, y[train]).predict(unknown).ravel()
                continue
            labels, codes = np.unique(y[train].astype(np.intp), return_inverse=True)
            if len(labels) == 1:
                found[test, labels[0]] = 1
            elif hasattr(model.fit(known, codes), "predict_proba"):
                found[np.ix_(test, labels)] = model.predict_proba(unknown)
            else:
                found[test, labels[model.predict(unknown)]] = 1
        return found


def get_model(model: Any, n_trees: int | None = None) -> Model:
    """A model from "forest", "boosting", "linear" or a scikit-learn estimator."""
    named: dict[str, Model] = {
        "forest": Forest(n_trees, sharp=True),
        "boosting": Boosting(),
        "linear": Linear(),
    }
    if isinstance(model, str) and model in named:
        return named[model]
    if hasattr(model, "fit") and hasattr(model, "predict") and not isinstance(model, type):
        return Estimator(model)
    choices = ", ".join(named)
    raise InputError(f"Unknown model {model!r}. Give {choices} or a scikit-learn estimator.")
