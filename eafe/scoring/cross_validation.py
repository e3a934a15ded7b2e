"""The compiled forest's cross-validation, for use on its own."""

from dataclasses import replace
from typing import Any

import numpy as np

from eafe.data import Column, Kind, Table, Target, as_frame, make_table
from eafe.data.limits import MAX_CLASSES, MIN_ROWS, check_size
from eafe.errors import InputError
from eafe.numerics.threads import thread_count
from eafe.scoring.evaluator import Evaluator, unit_target
from eafe.scoring.folds import Folds, make_folds
from eafe.scoring.metrics import get_metric
from eafe.scoring.models import Forest


def forest_cv_score(
    X: Any,
    y: Any,
    task: str = "auto",
    n_trees: int | None = None,
    folds: Any = 5,
    seed: int = 0,
    n_jobs: int | None = -1,
    metric: str | None = None,
) -> float:
    """A random forest's cross-validation score, from the pooled out-of-fold predictions.

    Parameters
    ----------
    X, y : array or DataFrame, and the target
        Missing values are allowed in X. Text columns are read as category codes.
    task : "auto", "classification" or "regression"
    n_trees : int, optional
        By default the E-AFE paper's: 20 for classification, 10 for regression.
    folds : int, scikit-learn splitter, or (train, test) pairs
        A number gives shuffled folds, stratified for classes.
    seed : int
        The score depends on it, and not on `n_jobs`.
    n_jobs : int
        Threads; -1 for every core.
    metric : str, optional
        A name in `METRICS`. By default micro-F1 or 1−RAE.
    """
    table, evaluator = _prepare(X, y, task, n_trees, folds, seed, n_jobs, metric)
    return evaluator.metric.report(evaluator.error(range(len(table.columns))))


def forest_cv_predict(
    X: Any,
    y: Any,
    task: str = "auto",
    n_trees: int | None = None,
    folds: Any = 5,
    seed: int = 0,
    n_jobs: int | None = -1,
) -> np.ndarray:
    """Out-of-fold values (rows,) or class probabilities (rows, classes); NaN for untested rows.

    The arguments are those of `forest_cv_score`.
    """
    table, evaluator = _prepare(X, y, task, n_trees, folds, seed, n_jobs, None)
    _, centre, scale = unit_target(table.target)
    predictions, tested = evaluator.predict(range(len(table.columns))), evaluator.folds.tested
    found = np.full_like(predictions, np.nan)
    found[tested] = predictions[tested] * scale + centre
    return found if table.target.n_classes else found[:, 0]


def _prepare(
    X: Any,
    y: Any,
    task: str,
    n_trees: int | None,
    folds: Any,
    seed: int,
    n_jobs: int | None,
    metric: str | None,
) -> tuple[Table, Evaluator]:
    table = _from_arrays(X, y, task) or _as_table(X, y, task)
    if table.unlabelled:
        raise InputError(f"The target is missing in {table.unlabelled} rows.")
    if n_trees is not None and n_trees < 1:
        raise InputError(f"n_trees must be at least 1, not {n_trees}.")
    if isinstance(folds, int | np.integer):
        if folds < 2:
            raise InputError(f"folds must be at least 2, not {folds}.")
        splits = make_folds(table, int(folds), seed)
    else:
        splits = Folds.of(folds.split(X, y) if hasattr(folds, "split") else folds, table.n_rows)
    forest = Forest(n_trees, int(seed), thread_count(n_jobs))
    scoring = get_metric(metric, table.target.task, "f1_micro")
    return table, Evaluator(
        lambda j: (table.values[j], False), table.target, splits, forest, scoring
    )


def _from_arrays(X: Any, y: Any, task: str) -> Table | None:
    """The table, if the arguments leave nothing to infer or to refuse.

    On a small table, typing them through pandas takes half as long as the forest.
    """
    plain = all(type(each) is np.ndarray and each.dtype.kind in "biuf" for each in (X, y))
    if not (plain and X.ndim == 2 and X.size and y.shape == X.shape[:1] and len(y) >= MIN_ROWS):
        return None
    check_size(*X.shape)
    target = Target(y.astype(np.float64))
    if not -np.inf < target.values.min() < target.values.max() < np.inf:
        return None
    if task != "regression":
        labels, codes = np.unique(target.values, return_inverse=True)
        if task != "classification" or len(labels) > MAX_CLASSES:
            return None
        target = Target(codes.astype(np.float64), tuple(map(str, labels.tolist())))
    columns = tuple(Column(f"x{j}", Kind.NUMBER) for j in range(X.shape[1]))
    return Table(columns, np.asarray(X.T, np.float64), target)


def _as_table(X: Any, y: Any, task: str) -> Table:
    """Every numeric column is scored, even one that looks like an ID, so none needs typing."""
    frame = as_frame(X)
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "biuf"]
    if not 0 < len(numeric) == frame.shape[1]:
        return make_table(frame, y, task, types=dict.fromkeys(numeric, "number"))
    table = make_table(frame.iloc[:, :1], y, task, types={numeric[0]: "number"})
    columns = tuple(Column(name, Kind.NUMBER) for name in numeric)
    return replace(table, columns=columns, values=frame.to_numpy(np.float64, na_value=np.nan).T)
