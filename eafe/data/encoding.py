"""Frames to matrices of floats."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eafe.data.cells import MICROSECONDS_PER_DAY, MISSING_TEXT, to_days, to_number, without_unit
from eafe.data.columns import Column, Kind, listing
from eafe.errors import InputError

LARGE_ROWS = 50_000
"""The default preset only samples a table with more rows, so such a table is not copied."""
# Up to here, taking columns out of a frame costs more than reading its cells one by one.
_FEW_ROWS, _FEW_COLUMNS = 8, 500
# A row-major array is transposed in blocks that stay in the cache.
_BLOCK_ROWS = 8192
_MISSING_TEXT = pa.array(MISSING_TEXT, pa.large_string())


def encode(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Read the given columns of a frame, matched by name, as floats.

    Returns
    -------
    ndarray of shape (len(columns), n_rows)
        Numbers, category codes (-1 if unseen) and days since 1970. Missing and infinite
        values are NaN.
    """
    if len(frame) > _FEW_ROWS:
        return LazyMatrix(frame, columns)[:]
    require_columns(columns, frame.columns)
    at = [frame.columns.get_loc(column.name) for column in columns]
    few = frame.shape[1] <= _FEW_COLUMNS
    cells = frame.to_numpy(object)[:, at] if few else frame.take(at, axis=1).to_numpy(object)
    values = np.empty((len(columns), len(frame)))
    for row, column, own in zip(values, columns, cells.T.tolist()):
        row[:] = [read_cell(column, cell) for cell in own]
    return _with_gaps(values, columns)


class LazyMatrix:
    """The matrix of `encode`, of which only the parts that are asked for are made.

    A numeric column stays in the frame's own memory, and is never written to.
    """

    def __init__(self, frame: pd.DataFrame, columns: Sequence[Column]) -> None:
        require_columns(columns, frame.columns)
        self._sources = [(each, read_series(each, frame[each.name])) for each in columns]
        self.shape = len(columns), len(frame)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(self.shape[0]))

    def __getitem__(self, index: Any) -> np.ndarray:
        """One column or several, and of those, all rows or a slice."""
        columns, rows = index if isinstance(index, tuple) else (index, slice(None))
        chosen = np.arange(self.shape[0])[columns]
        sources = (self._sources[j] for j in chosen.flat)
        n_rows = len(range(*rows.indices(self.shape[1])))
        values = _stack([(each, x[rows]) for each, x in sources], n_rows)
        return values if chosen.ndim else values[0]

    def take(self, rows: np.ndarray, axis: Literal[1]) -> np.ndarray:
        """The matrix of the given rows."""
        return _stack(self._sources, len(rows), rows)


def encode_lazily(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray | LazyMatrix:
    """As `encode`, but without a copy of a large frame."""
    return (LazyMatrix if len(frame) > LARGE_ROWS else encode)(frame, columns)


def _stack(
    sources: Sequence[tuple[Column, np.ndarray]], n_rows: int, rows: np.ndarray | None = None
) -> np.ndarray:
    values = np.empty((len(sources), n_rows))
    for start in range(0, n_rows, _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        at = block if rows is None else rows[block]
        for row, (_, source) in zip(values[:, block], sources):
            row[:] = source[at]
        _with_gaps(values[:, block], [column for column, _ in sources])
    return values


def _with_gaps(values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """Turn infinities and missing-value codes to NaN, in place."""
    values[np.isinf(values)] = np.nan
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
        value = to_number(without_unit(cell, column.unit), column.decimal)
    else:
        value = to_days(cell, column.dayfirst)
    if value is not None:
        return value
    if str(cell).strip() in column.missing or to_number(cell) in column.missing:
        return math.nan
    if column.kind == Kind.DATE:
        readings = [to_days(cell, True), to_days(cell, False)]
    else:
        readings = [to_number(cell, ".")]
    if any(reading is not None for reading in readings):
        raise unclear(column.name, column.kind, cell)
    raise InputError(f"Column {column.name!r}: {cell!r} is not a {column.kind}.")


def unclear(name: str, kind: Kind, cell: Any) -> InputError:
    """The error for a cell that takes a guess to read."""
    if kind == Kind.NUMBER:
        doubt, option = "the decimal mark", "decimal='.' or ',' to read_table (--decimal)"
    else:
        doubt = "the order of day and month"
        option = "dayfirst=True or False to read_table (--dayfirst or --monthfirst)"
    return InputError(f"Column {name!r}: {doubt} is unclear at {cell!r}. Pass {option}.")


def distinct_cells(series: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct cells (-1 if null), and those cells."""
    try:
        codes, cells = pd.factorize(series)
    except TypeError, NotImplementedError:  # lists and dicts cannot be hashed
        codes, cells = pd.factorize(series.astype(object).map(str, na_action="ignore"))
    return codes, cells.tolist()


def map_cells(series: pd.Series, read: Callable[[Any], float]) -> np.ndarray:
    """Apply `read` once to each distinct cell."""
    codes, cells = distinct_cells(series)
    return np.array([*map(read, cells), math.nan])[codes]


def read_series(column: Column, series: pd.Series) -> np.ndarray:
    """One column's values, with infinities and numeric missing-value codes still in."""
    if column.kind == Kind.NUMBER and series.dtype.kind in "biuf":
        return as_numbers(series)
    if column.kind == Kind.NUMBER and isinstance(series.dtype, pd.StringDtype):
        numbers = bare_numbers(filled_text(series), column.decimal or ".")
        if numbers is not None:
            return numbers
    if column.kind == Kind.DATE and (dates := iso_dates(series)) is not None:
        series = dates
    if column.kind == Kind.DATE and series.dtype.kind == "M":
        moments = pd.DatetimeIndex(series).as_unit("us")
        return np.where(moments.isna(), np.nan, moments.asi8 / MICROSECONDS_PER_DAY)
    return map_cells(series, partial(read_cell, column))


def filled_text(series: pd.Series) -> Any:
    """A text column as an Arrow array, with null for each missing cell."""
    text = pa.array(series.array)
    missing = pc.is_in(text, _MISSING_TEXT)
    return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text


def bare_numbers(text: Any, decimal: str) -> np.ndarray | None:
    """Text that is all numbers with no group marks or units, else None."""
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    numbers = _cast(text, pa.float64())
    return None if numbers is None else numbers.to_numpy(zero_copy_only=False)


def iso_dates(series: pd.Series) -> pd.Series | None:
    """Text that is all in ISO 8601 as dates, else None. Much faster than cell by cell."""
    if isinstance(series.dtype, pd.StringDtype):
        text = filled_text(series)
        for zone in (None, "UTC"):
            if (dates := _cast(text, pa.timestamp("us", zone))) is not None:
                return dates.cast(pa.timestamp("us")).to_pandas()
    return None


def _cast(text: Any, kind: pa.DataType) -> Any:
    with suppress(pa.ArrowInvalid):
        if len(text) > 1000:  # A failing cast is slow, so the first cells go first.
            text.slice(0, 100).cast(kind)
        return text.cast(kind)
    return None


def as_numbers(series: pd.Series) -> np.ndarray:
    """A numeric column as an array, without a copy unless its type is nullable."""
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    return series.to_numpy("float64", na_value=np.nan)
