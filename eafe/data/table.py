"""A typed table with its target, ready for a search."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from eafe.data.cells import to_label
from eafe.data.columns import Column, Kind, as_frame, unknown_name
from eafe.data.encoding import LazyMatrix, encode, encode_lazily
from eafe.data.inference import Missing, describe, infer_columns, missing_codes
from eafe.data.limits import MAX_CLASSES, MIN_ROWS, check_size
from eafe.data.notation import recall
from eafe.errors import InputError

_TASKS = ("auto", "classification", "regression")
# More distinct whole numbers than this are counts or scores.
_FEW_CLASSES = 12


@dataclass(frozen=True)
class Target:
    """What is predicted: class codes 0..k-1 with their labels, or numbers with none."""

    values: np.ndarray
    labels: tuple[str, ...] = ()
    missing: tuple[float | str, ...] = ()  # the codes that were read as "no target"

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0 for regression."""
        return len(self.labels)

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return "classification" if self.labels else "regression"


@dataclass(frozen=True)
class Table:
    """The usable columns of the rows that have a target.

    Attributes
    ----------
    columns, values
        The columns, and their matrix of shape (len(columns), n_rows) from `encode_lazily`.
        After `take` it is an array.
    groups
        Codes of rows that must stay in one fold, or None.
    times
        Each row's time, for time-ordered splits, or None.
    unused
        The columns left out, each with its reason.
    unlabelled
        How many rows were left out for having no target.
    """

    columns: tuple[Column, ...]
    values: np.ndarray | LazyMatrix
    target: Target
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    unused: tuple[Column, ...] = ()
    unlabelled: int = 0

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.target.values)

    def take(self, rows: Any) -> Table:
        """The table of the given rows: positions, a mask or a slice."""
        rows = np.arange(self.n_rows)[rows]
        return replace(
            self,
            values=self.values.take(rows, axis=1),
            target=replace(self.target, values=self.target.values[rows]),
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
        )


def make_table(
    X: Any,
    y: Any,
    task: str = "auto",
    *,
    types: Mapping[str, str] | None = None,
    missing: Missing = None,
    target_missing: Iterable[float | str] = (),
    groups: Any = None,
    times: Any = None,
) -> Table:
    """Check, type and encode training data.

    Parameters
    ----------
    X, y
        The columns and the target, matched by position. Rows with no target are left out.
    task
        "classification", "regression" or "auto", which takes labels, two values or a few
        whole numbers for classes.
    types, missing
        As in `infer_columns`. The missing-value codes apply to the target too.
    target_missing
        More codes for the target alone, whatever its name.
    groups, times
        One label, or one number or date, for each row.
    """
    if task not in _TASKS:
        raise unknown_name("task", task, _TASKS)
    frame = as_frame(X)
    check_size(*frame.shape)
    if frame.shape[1] == 0:
        raise InputError(
            f"The table has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required."
        )
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    y = _as_series(y, "target", len(frame))
    _check_rows(len(frame))
    target = _read_target(y, task, (*missing_codes(missing, y.name), *target_missing))
    if isinstance(missing, Mapping) and y.name not in frame:
        missing = {name: codes for name, codes in missing.items() if name != y.name}

    labelled = ~np.isnan(target.values)
    if groups is not None:
        groups = _read_groups(_as_series(groups, "groups", len(frame))[labelled])
    if times is not None:
        times = _read_times(_as_series(times, "times", len(frame))[labelled])
    if not labelled.all():
        frame, target = frame[labelled], replace(target, values=target.values[labelled])
    columns = infer_columns(frame, types, missing, target.values)
    usable = tuple(column for column in columns if column.kind != Kind.UNUSED)
    unused = tuple(column for column in columns if column.kind == Kind.UNUSED)
    values = encode_lazily(frame, usable)
    return Table(usable, values, target, groups, times, unused, len(y) - len(frame))


def split_target(frame: pd.DataFrame, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Separate the named column from the others."""
    if name not in frame.columns:
        raise unknown_name("column", name, map(str, frame.columns))
    return frame.drop(columns=name), frame[name]


def _as_series(given: Any, role: str, n_rows: int) -> pd.Series:
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if not isinstance(given, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        array = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise InputError(f"The {role} must be one column, not of shape {array.shape}.")
        given = pd.Series(array.ravel()).infer_objects()
    if len(given) != n_rows:
        raise InputError(f"The table has {n_rows:,} rows but the {role} has {len(given):,}.")
    series = given if isinstance(given, pd.Series) else pd.Series(given)
    return series.rename(role if series.name is None else str(series.name))


def _read(
    series: pd.Series, kind: Kind | None = None, missing: tuple[float | str, ...] = ()
) -> tuple[Column, np.ndarray]:
    notation = recall(series).get(series.name, {})
    column = describe(Column(series.name, Kind.UNUSED, missing=missing, **notation), series, kind)
    return column, encode(series.to_frame(), [column])[0]


def _check_rows(n_rows: int) -> None:
    if n_rows < MIN_ROWS:
        found = "1 sample" if n_rows == 1 else f"{n_rows} samples"
        raise InputError(f"Training needs at least {MIN_ROWS} rows with a target; found {found}.")


def _read_target(y: pd.Series, task: str, missing: tuple[float | str, ...]) -> Target:
    column, values = _read(y, Kind.NUMBER if task == "regression" else None, missing)
    if column.kind == Kind.DATE:
        raise InputError(f"The target {y.name!r} holds dates; predict a duration instead.")
    if task == "classification" and column.missing != missing:
        column, values = _read(y, Kind.CATEGORY, missing)  # words among the numbers are classes
    labelled = ~np.isnan(values)
    _check_rows(int(labelled.sum()))
    distinct = np.unique(values[labelled])
    if len(distinct) == 1:
        raise InputError(f"The target {y.name!r} is constant: it has one class or value only.")
    if task == "auto" and column.kind == Kind.NUMBER:
        few = len(distinct) <= min(_FEW_CLASSES, labelled.sum() / 2)
        if len(distinct) > 2 and not (few and (distinct == np.rint(distinct)).all()):
            task = "regression"
    if task == "regression":
        return Target(values, missing=missing)
    if len(distinct) > MAX_CLASSES:
        raise InputError(
            f"The target {y.name!r} has {len(distinct):,} classes, over the limit of {MAX_CLASSES}."
            " If it is a quantity, pass task='regression' (--task regression)."
        )
    _, first, codes = np.unique(values[labelled], return_index=True, return_inverse=True)
    examples = y[labelled].iloc[first].tolist()
    values[labelled] = codes
    return Target(values, tuple(str(to_label(cell)) for cell in examples), missing)


def _read_groups(groups: pd.Series) -> np.ndarray:
    codes = _read(groups, Kind.CATEGORY)[1]
    _refuse_gaps(codes, groups.name, "group")
    return codes.astype(np.int64)


def _read_times(times: pd.Series) -> np.ndarray:
    column, values = _read(times)
    if column.kind == Kind.CATEGORY:
        values = _read(times, Kind.NUMBER)[1]
    _refuse_gaps(values, times.name, "time")
    return values


def _refuse_gaps(values: np.ndarray, name: str, what: str) -> None:
    if gaps := int(np.isnan(values).sum()):
        raise InputError(f"Every row needs a {what}, but {name!r} is empty in {gaps:,} of them.")
