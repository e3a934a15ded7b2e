"""Frames to matrices of floats."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from eafe.data.cells import MICROSECONDS_PER_DAY, to_days, to_number
from eafe.data.columns import Column, Kind, listing
from eafe.errors import InputError

# Up to here, taking columns out of a frame costs more than reading its cells one by one.
_FEW_ROWS = 8
# A row-major array is transposed in blocks that stay in the cache.
_BLOCK_ROWS = 8192


def encode(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Read the given columns of a frame, matched by name, as floats.

    Returns
    -------
    ndarray of shape (len(columns), n_rows)
        Numbers, category codes (-1 if unseen) and days since 1970. Missing and infinite
        values are NaN.
    """
    position = {name: i for i, name in enumerate(frame.columns.tolist())}
    require_columns(columns, position)
    values = np.empty((len(columns), len(frame)))
    if len(frame) <= _FEW_ROWS:
        cells = frame.to_numpy(dtype=object).T.tolist()
        for row, column in zip(values, columns):
            row[:] = [read_cell(column, cell) for cell in cells[position[column.name]]]
        values[np.isinf(values)] = np.nan
    else:
        sources = [_read_series(column, frame[column.name]) for column in columns]
        for start in range(0, len(frame), _BLOCK_ROWS):
            block = values[:, start : start + _BLOCK_ROWS]
            for row, source in zip(block, sources):
                row[:] = source[start : start + _BLOCK_ROWS]
            block[np.isinf(block)] = np.nan
    for row, column in zip(values, columns):
        if column.missing and column.kind == Kind.NUMBER:
            row[np.isin(row, [c for c in column.missing if not isinstance(c, str)])] = np.nan
    return values


def require_columns(columns: Sequence[Column], names: Any) -> None:
    """Refuse a table that lacks any of the columns."""
    if absent := [column.name for column in columns if column.name not in names]:
        raise InputError(f"Columns used in training are missing: {listing(absent)}.")


def read_cell(column: Column, cell: Any) -> float:
    """One cell as a float, or an error that names it."""
    if column.kind == Kind.CATEGORY:
        return column.code(cell)
    if column.kind == Kind.NUMBER:
        value = to_number(cell, column.decimal)
    else:
        value = to_days(cell, column.dayfirst)
    if value is not None:
        return value
    if str(cell).strip() in column.missing or to_number(cell) in column.missing:
        return math.nan
    if column.kind == Kind.DATE and (to_days(cell, True), to_days(cell, False)) != (None, None):
        raise InputError(
            f"Column {column.name!r}: {cell!r} may have its day and month in another order than "
            "expected. Pass dayfirst=True or False to read_table (--dayfirst or --monthfirst)."
        )
    raise InputError(f"Column {column.name!r}: {cell!r} is not a {column.kind}.")


def distinct_cells(series: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct cells (-1 if null), and those cells."""
    try:
        codes, cells = pd.factorize(series)
    except (TypeError, NotImplementedError):  # lists and dicts cannot be hashed
        codes, cells = pd.factorize(series.astype(object).map(str, na_action="ignore"))
    return codes, cells.tolist()


def map_cells(series: pd.Series, read: Callable[[Any], float]) -> np.ndarray:
    """Apply `read` once to each distinct cell."""
    codes, cells = distinct_cells(series)
    return np.array([*map(read, cells), math.nan])[codes]


def _read_series(column: Column, series: pd.Series) -> np.ndarray:
    if column.kind == Kind.NUMBER and series.dtype.kind in "biuf":
        return as_numbers(series)
    if column.kind == Kind.DATE and series.dtype.kind == "M":
        moments = pd.DatetimeIndex(series).as_unit("us")
        return np.where(moments.isna(), np.nan, moments.asi8 / MICROSECONDS_PER_DAY)
    return map_cells(series, partial(read_cell, column))


def as_numbers(series: pd.Series) -> np.ndarray:
    """A numeric column as an array, without a copy unless its type is nullable."""
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    return series.to_numpy("float64", na_value=np.nan)
