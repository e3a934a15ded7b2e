"""Operators that look a row's key up in a table learned at fit. A gap is a key like any other."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from eafe.features.operator import Operator, Rows, State, Type, define
from eafe.features.shards import N_SHARDS
from eafe.numerics import LARGEST, lazy

fitting = lazy("eafe.features.fitting")
KEY, NUMBER = Type.KEY, Type.NUMBER
_GAP = -1e35  # Sorts before every real key.


def _cells(key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys in order, and each row's position among them."""
    keys, cell = fitting.whole_number_cells(key)
    return (keys, cell) if len(keys) else np.unique(np.fmax(key, _GAP), return_inverse=True)


def _find(key: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each row's position among the keys. Tables have one more entry, for unseen keys."""
    key = np.fmax(key, _GAP)
    if len(key) > 4000 + len(keys) // 4:  # Enough rows to pay for a hash table.
        position = pd.Index(keys, copy=False).get_indexer(pd.Index(key, copy=False))
        return np.where(position < 0, len(keys), position)
    position = keys.searchsorted(key)
    position[keys.take(position, mode="clip") != key] = len(keys)
    return position


def _look_up(key: np.ndarray, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values[_find(key, keys)]


def _look_up_sql(key: str, keys: list[str], values: list[str]) -> str:
    cases = " ".join(f"WHEN {known} THEN {value}" for known, value in zip(keys, values))
    return f"CASE COALESCE({key}, {_GAP:e}) {cases} ELSE {values[-1]} END"


def _fit_frequency(rows: Rows, key: np.ndarray) -> State:
    keys, cell = _cells(key)
    # An unseen key is as rare as one seen once: a training row always counts itself.
    return {"keys": keys, "values": np.append(np.bincount(cell), 1) / len(key)}


def _fit_target_mean(rows: Rows, key: np.ndarray) -> State:
    keys, cell = _cells(key)
    means = fitting.held_out_means(
        cell, len(keys), rows.target.values, rows.target.n_classes, rows.shard, N_SHARDS
    )
    return {"keys": keys, "means": means}


def _target_mean(
    key: np.ndarray, shard: np.ndarray, keys: np.ndarray, means: np.ndarray
) -> np.ndarray:
    return means[shard, _find(key, keys)]


def _target_mean_sql(key: str, shard: str, keys: list[str], means: list[list[str]]) -> str:
    cases = (f"WHEN {i} THEN {_look_up_sql(key, keys, part)}" for i, part in enumerate(means))
    return f"CASE {shard} {' '.join(cases)} END"


def _fit_cross(rows: Rows, a: np.ndarray, b: np.ndarray) -> State:
    return {"keys_a": _cells(a)[0], "keys_b": _cells(b)[0]}


def _cross(a: np.ndarray, b: np.ndarray, keys_a: np.ndarray, keys_b: np.ndarray) -> np.ndarray:
    return _find(a, keys_a) * (len(keys_b) + 1.0) + _find(b, keys_b)


def _cross_sql(a: str, b: str, keys_a: list[str], keys_b: list[str]) -> str:
    first, second = (
        _look_up_sql(key, keys, [f"{i}e0" for i in range(len(keys) + 1)])
        for key, keys in ((a, keys_a), (b, keys_b))
    )
    return f"({first}) * {len(keys_b) + 1} + ({second})"


type Statistic = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _mean(x: np.ndarray, cell: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.bincount(cell, x, len(counts)) / np.maximum(counts, 1)


def _std(x: np.ndarray, cell: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.sqrt(_mean(np.square(x - _mean(x, cell, counts)[cell]), cell, counts))


def _extreme(function: np.ufunc) -> Statistic:
    def statistic(x: np.ndarray, cell: np.ndarray, counts: np.ndarray) -> np.ndarray:
        found = np.zeros(len(counts))
        found[cell] = x
        function.at(found, cell, x)
        return found

    return statistic


def _fit_statistic(statistic: Statistic) -> Callable[..., State]:
    def fit(rows: Rows, x: np.ndarray, key: np.ndarray) -> State:
        keys, cell = _cells(key)
        defined = np.abs(x) <= LARGEST
        if not defined.all():
            x, cell = x[defined], cell[defined]
        counts = np.bincount(cell, minlength=len(keys) + 1)
        values = statistic(x, cell, counts)
        # A group with no values, or an unseen one, gets the statistic of the average row.
        values = np.where(counts > 0, values, (values * counts).sum() / max(len(x), 1))
        return {"keys": keys, "values": values}

    return fit


def _group(name: str, statistic: Statistic) -> Operator:
    def apply(x: np.ndarray, key: np.ndarray, **table: Any) -> np.ndarray:
        return _look_up(key, **table)

    def sql(x: str, key: str, **table: Any) -> str:
        return _look_up_sql(key, **table)

    return Operator(name, apply, (NUMBER, KEY), _fit_statistic(statistic), sql)


for operator in (
    Operator("frequency", _look_up, (KEY,), _fit_frequency, _look_up_sql),
    Operator("target_mean", _target_mean, (KEY,), _fit_target_mean, _target_mean_sql, sharded=True),
    Operator("cross", _cross, (KEY, KEY), _fit_cross, _cross_sql, result=KEY, commutative=True),
    _group("group_mean", _mean),
    _group("group_std", _std),
    _group("group_min", _extreme(np.minimum)),
    _group("group_max", _extreme(np.maximum)),
    Operator(
        "group_deviation",
        lambda x, key, **table: x - _look_up(key, **table),
        (NUMBER, KEY),
        _fit_statistic(_mean),
        lambda x, key, **table: f"{x} - ({_look_up_sql(key, **table)})",
        text="{0} - group_mean({0}; {1})",
    ),
):
    define(operator)
