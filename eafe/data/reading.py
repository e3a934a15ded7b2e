"""Files to typed frames: whole for training, in chunks for applying a recipe."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eafe.data.cells import MICROSECONDS_PER_DAY, is_code, to_label, without_unit
from eafe.data.columns import Column, Kind, as_frame
from eafe.data.encoding import (
    bare_numbers,
    distinct_cells,
    filled_text,
    iso_dates,
    read_series,
    require_columns,
)
from eafe.data.files import Source, open_source
from eafe.data.inference import check_types
from eafe.data.layout import column_name, count_footer, name_key, rows_equal_to
from eafe.data.limits import check_size
from eafe.data.notation import SETTING, Evidence, detect, examine, remember, unanimous
from eafe.errors import InputError

_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}([eE].*)?$"  # 1.234


def read_table(
    path: str | os.PathLike[str],
    *,
    types: Mapping[str, str] | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a local CSV, TSV, Parquet, Excel or ARFF file into a typed frame.

    Parameters
    ----------
    path
        The extension names the format. Text may be compressed.
    types
        Kinds by column name. A "category" keeps its text, such as 1.10.
    decimal, dayfirst
        How to read 1,234 and 01/02/2024 where the file does not show.
    encoding
        Needed for text that is neither Unicode nor Windows-1252.
    sheet
        Needed for a workbook with several tables.

    Raises
    ------
    InputError
        If the file is damaged, or cannot be read without a guess.
    """
    given = _given(decimal, dayfirst)
    path = Path(path).expanduser()
    with open_source(path, encoding, sheet) as source:
        cells = _all_cells(path, source)
    kinds = dict.fromkeys(source.categories, Kind.CATEGORY) | check_types(types, cells.columns)
    columns, evidence = {}, {}
    for name, series in cells.items():
        columns[name], found = _inspect(_native(series), kinds.get(name))
        if found:
            evidence[name] = found

    usual = {kind: _first(given[kind], unanimous(evidence.values(), kind)) for kind in SETTING}
    notations = {}
    for name, series in columns.items():
        notation = {SETTING[kind]: setting for kind, setting in usual.items()}
        notation["decimal"] = _first(notation["decimal"], _plain_decimal(source))
        if found := evidence.get(name):
            key = SETTING[found.kind]
            notation[key] = found.settle(name, notation[key])
            # A few words among numbers stay in view; `infer_columns` takes them for gaps.
            if not found.words:
                columns[name] = _convert(series, Column(name, found.kind, **notation))
        elif kinds.get(name) != Kind.UNUSED and series.dtype.kind == "O":
            columns[name] = _labels(series)
        if kinds.get(name) == Kind.CATEGORY:
            columns[name] = columns[name].astype("category")
        notations[name] = notation | {"separator": source.separator}
    # Arrays, since pandas would align each series by its index.
    frame = pd.DataFrame({name: series.array for name, series in columns.items()}, copy=False)
    remember(frame, notations)
    return frame


def read_chunks(
    path: str | os.PathLike[str],
    columns: Sequence[Column],
    *,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Stream a file, reading the given columns with the types learned in training.

    The options are those of `read_table`. There is always at least one chunk, and any
    chunk may raise `InputError`.

    Yields
    ------
    cells : DataFrame
        Every column under the file's own header, which may hold empty or repeated names.
        Text files give text, workbooks Python objects and Parquet its Arrow types.
    frame : DataFrame
        The given columns under the same index, ready for `encode`. It lacks the rows that are
        no data: totals, notes and repeated headers.
    """
    given = _given(decimal, dayfirst)
    columns = [column for column in columns if column.kind != Kind.UNUSED]
    path = Path(path).expanduser()
    with open_source(path, encoding, sheet, [column.name for column in columns]) as source:
        positions = _positions(columns, source.header)
        seen = {c.name: Evidence(c.kind) for c in columns if c.kind in SETTING}
        first = next(source.chunks, pd.DataFrame(columns=range(len(source.header)), dtype="str"))
        for cells, following in pairwise(chain([first], source.chunks, [None])):
            assert cells is not None
            data = ~rows_equal_to(cells, [name.strip() for name in source.header])
            if following is None:
                data[len(cells) - count_footer(cells) :] = False
            rows = cells if data.all() else cells[data]
            series = {name: _native(rows[i]) for name, i in positions.items()}
            frame = _as_in_training(series, columns, source, given, seen)
            yield cells.set_axis(source.header, axis=1), frame


def _given(decimal: str | None, dayfirst: bool | None) -> dict[Kind, Any]:
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    return {Kind.NUMBER: decimal, Kind.DATE: None if dayfirst is None else bool(dayfirst)}


def _first(*settings: Any) -> Any:
    return next((setting for setting in settings if setting is not None), None)


def _plain_decimal(source: Source) -> str | None:
    # Those who write decimal commas separate with something else, or show it in quoted cells.
    return "." if source.separator in (",", " ") else None


def _names(header: list[str]) -> list[str]:
    return [column_name(cell) or f"Unnamed: {i}" for i, cell in enumerate(header)]


def _all_cells(path: Path, source: Source) -> pd.DataFrame:
    chunks, n_rows = [], 0
    for chunk in source.chunks:
        chunks.append(chunk)
        n_rows += len(chunk)
        check_size(n_rows, len(source.header))
    if not n_rows:
        raise InputError(f"{path.name} has no rows of data.")
    cells = pd.concat(chunks, ignore_index=True) if len(chunks) > 1 else chunks[0]
    kept = [
        i
        for i, name in enumerate(source.header)
        if column_name(name) or any(map(column_name, distinct_cells(cells[i])[1]))
    ]
    # Each new frame costs time for every column, so none is made that is not needed.
    cells = cells if len(kept) == cells.shape[1] else cells[kept]
    header = [source.header[i].strip() for i in kept]
    skipped = rows_equal_to(cells, [""] * len(kept)) | rows_equal_to(cells, header)
    cells = cells[~skipped] if skipped.any() else cells
    if n_footer := count_footer(cells):
        cells = cells.iloc[:-n_footer]
    names = _names(source.header)
    cells.columns = [names[i] for i in kept]
    return as_frame(cells)


def _positions(columns: Sequence[Column], header: list[str]) -> dict[str, int]:
    names = _names(header)
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        exact.setdefault(name, []).append(i)
        loose.setdefault(name_key(name), []).append(i)
    positions = {}
    for column in columns:
        found = exact.get(column_name(column.name)) or loose.get(name_key(column.name), [])
        if len(found) > 1:
            raise InputError(f"More than one column is named {column.name!r}; rename or drop one.")
        # Of two columns that differ only in case, neither stands in for the other.
        if found and (column.name in exact or all(c.name != names[found[0]] for c in columns)):
            positions[column.name] = found[0]
    require_columns(columns, positions)
    return positions


def _native(series: pd.Series) -> pd.Series:
    """Arrow types as pandas' own, with whole numbers kept exact around gaps."""
    if not isinstance(series.dtype, pd.ArrowDtype):
        return series
    values = pa.array(series)
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    native = values.to_pandas(integer_object_nulls=True).set_axis(series.index)
    return native.convert_dtypes() if series.dtype.kind in "biu" and values.null_count else native


def _inspect(series: pd.Series, kind: Kind | None) -> tuple[pd.Series, Evidence | None]:
    """The column, converted if that is quick and sure, and what it shows of its notation."""
    if series.dtype.kind != "O" or kind in (Kind.CATEGORY, Kind.UNUSED):
        return series, None
    if kind != Kind.DATE and (plain := _plain_numbers(series)):
        return plain
    if kind != Kind.NUMBER and (dates := iso_dates(series)) is not None:
        return dates.set_axis(series.index), None
    cells = distinct_cells(series)[1]
    return series, examine(cells, kind) if kind else detect(cells)


def _plain_numbers(series: pd.Series) -> tuple[pd.Series, Evidence] | None:
    """Bare numbers with what they show, and converted unless their decimal mark is in doubt."""
    if not isinstance(series.dtype, pd.StringDtype):
        return None
    text = filled_text(series)
    evidence = examine(text.slice(0, 2).to_pylist(), Kind.NUMBER)
    if not (evidence.shown or evidence.words):  # One cell of each sort tells all.
        marked = text.filter(pc.match_substring_regex(text, "[.,]"))
        sure = marked.filter(pc.invert(pc.match_substring_regex(marked, _EITHER_MARK)))
        samples = (each.slice(0, 1).to_pylist() for each in (text.drop_null(), marked, sure))
        evidence = examine(chain(*samples), Kind.NUMBER)
    comma = "," in (evidence.shown or evidence.doubtful or "")
    if evidence.words or (values := bare_numbers(text, "," if comma else ".")) is None:
        return None
    whole = values == np.rint(values)
    if whole.any() and any(map(is_code, _odd_digits(text.filter(whole)))):
        return None
    in_doubt = evidence.doubtful and not evidence.shown
    return series if in_doubt else _numbers(values, series.index), evidence


def _odd_digits(text: Any) -> list[str]:
    odd = pc.or_(pc.starts_with(text, "0"), pc.greater(pc.utf8_length(text), 15))
    return text.filter(odd).unique().to_pylist()


def _numbers(values: np.ndarray, index: pd.Index) -> pd.Series:
    whole = ((values == np.rint(values)) & (np.abs(values) < 2**53)).all()
    return pd.Series(values.astype(np.int64 if whole else np.float64), index, copy=False)


def _convert(series: pd.Series, column: Column) -> pd.Series:
    if series.dtype.kind in ("M" if column.kind == Kind.DATE else "biuf"):
        return series
    values = read_series(column, series)
    if column.kind == Kind.DATE:
        return pd.Series(np.rint(values * MICROSECONDS_PER_DAY).astype("M8[us]"), series.index)
    filled = ~np.isnan(values)
    if filled.any() and all(to_label(cell) in ("True", "False") for cell in series[filled]):
        return pd.Series(values, series.index).astype(bool if filled.all() else "boolean")
    return _numbers(values, series.index)


def _labels(series: pd.Series) -> pd.Series:
    codes, cells = distinct_cells(series)
    return pd.Series(pd.array([*map(to_label, cells), None], "str")[codes], series.index)


def _as_in_training(
    series: dict[str, pd.Series],
    columns: Sequence[Column],
    source: Source,
    given: dict[Kind, Any],
    seen: dict[str, Evidence],
) -> pd.DataFrame:
    """Convert one chunk. `seen` carries what earlier chunks showed, or were taken to mean."""
    typed = [column for column in columns if column.kind in SETTING]
    for column in typed:
        cells = series[column.name]
        if column.unit:
            cells = cells.map(lambda cell, unit=column.unit: without_unit(cell, unit))
        series[column.name], found = _inspect(cells, column.kind)
        if found:
            seen[column.name].shown |= found.shown
            seen[column.name].doubtful = seen[column.name].doubtful or found.doubtful
    # Training settles a doubt only if nothing says that this file comes from another locale.
    alike = all(
        column.separator in ("", source.separator)
        and (
            (trained := getattr(column, SETTING[column.kind])) is None
            or seen[column.name].shown.keys() <= {trained}
        )
        for column in typed
    )
    usual = {kind: unanimous(seen.values(), kind) for kind in SETTING}
    for column in typed:
        kind, evidence = column.kind, seen[column.name]
        fallback = _first(
            given[kind],
            getattr(column, SETTING[kind]) if alike else None,
            usual[kind],
            _plain_decimal(source) if kind == Kind.NUMBER else None,
        )
        setting = evidence.settle(column.name, fallback)
        if evidence.doubtful:
            evidence.shown.setdefault(setting, evidence.doubtful)
        here = replace(column, **{SETTING[kind]: setting})
        series[column.name] = _convert(series[column.name], here)
    return pd.DataFrame(series, copy=False)
