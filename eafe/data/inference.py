"""Deciding what each column holds."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from eafe.data.cells import to_label, to_number, without_unit
from eafe.data.columns import Column, Kind, unknown_name
from eafe.data.encoding import as_numbers, distinct_cells, encode, iso_dates
from eafe.data.notation import SETTING, common_unit, detect, examine, recall
from eafe.errors import InputError

type Missing = Iterable[float | str] | Mapping[str, Iterable[float | str]] | None
type _SortKeys = Callable[[], list[np.ndarray]]  # What the rows may have been sorted by.

# Fewer filled cells than this are too few to call them mostly distinct.
_TINY = 20
# Most columns show in their first rows that they are neither constant nor an ID.
_HEAD = 2000
# A column counts up if this share of its steps is the smallest. A split takes some rows away.
_EVEN = 0.4
# Short labels are IDs if more than this share of them differ.
_ID_SHARE = 0.9
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|idx|no|nr|num|number|row|rowid|uid|record|serial|code|#)\.?$"
    r"|^id[\W_]|^unnamed)|[a-z](I[dD]|No|Number)$"
)


def infer_columns(
    frame: pd.DataFrame,
    types: Mapping[str, str] | None = None,
    missing: Missing = None,
    target: np.ndarray | None = None,
) -> tuple[Column, ...]:
    """Decide how to read each column of a frame.

    Parameters
    ----------
    frame
        A frame with unique text names, as from `as_frame`.
    types
        Kinds that override the inferred ones, by column name. "unused" drops a column.
    missing
        Missing-value codes for all columns, or a list of them by column name.
    target
        Each row's class code or number. It shows whether a column only numbers sorted rows.
    """
    kinds = check_types(types, frame.columns)
    if isinstance(missing, Mapping):
        _check_names(missing, frame.columns)
    notations = recall(frame)
    described = []
    for name, series in frame.items():
        if kinds.get(name) == Kind.UNUSED:
            described.append((Column(name, Kind.UNUSED, note="dropped"), series))
        else:
            codes = missing_codes(missing, name)
            blank = Column(name, Kind.UNUSED, missing=codes, **notations.get(name, {}))
            described.append((describe(blank, series, kinds.get(name)), series))

    def sort_keys() -> list[np.ndarray]:
        dates = encode(frame, [each for each, _ in described if each.kind == Kind.DATE])
        return [*dates] if target is None else [target, *dates]

    columns = []
    for column, series in described:
        note = "" if column.name in kinds else _why_unused(column, series, sort_keys)
        columns.append(Column(column.name, Kind.UNUSED, note=note) if note else column)
    return tuple(columns)


def check_types(types: Mapping[str, str] | None, names: Collection[str]) -> dict[str, Kind]:
    """Overrides as kinds, refusing unknown columns and kinds."""
    given = {str(name): kind for name, kind in (types or {}).items()}
    _check_names(given, names)
    for kind in given.values():
        if kind not in list(Kind):
            raise unknown_name("column type", kind, map(str, Kind))
    return {name: Kind(kind) for name, kind in given.items()}


def missing_codes(missing: Missing, name: str) -> tuple[float | str, ...]:
    """One column's missing-value codes: numbers where they can be, else words."""
    given: Any = missing.get(name) if isinstance(missing, Mapping) else missing
    if given is None:
        return ()
    codes = [(to_number(code), code) for code in ([given] if np.isscalar(given) else given)]
    return tuple(n if n is not None and math.isfinite(n) else str(code) for n, code in codes)


def describe(column: Column, series: pd.Series, kind: Kind | None = None) -> Column:
    """Fill in a column's kind, unless given, and what is needed to read it as that kind."""
    if series.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {column.name!r}.")
    native = Kind.NUMBER if series.dtype.kind in "biufm" else None
    native = Kind.DATE if series.dtype.kind == "M" else native
    if native and kind in (None, native):
        return replace(column, kind=native)
    if kind in (None, Kind.DATE) and series.notna().any() and iso_dates(series) is not None:
        return replace(column, kind=Kind.DATE)
    cells = distinct_cells(series)[1]
    unit = common_unit(cells)
    bare = [without_unit(cell, unit) for cell in cells] if unit else cells
    if kind in (Kind.NUMBER, Kind.DATE):
        evidence = examine(bare, kind)
    elif kind or isinstance(series.dtype, pd.CategoricalDtype):
        evidence = None
    elif evidence := detect(bare, column.missing):
        column = replace(column, missing=(*column.missing, *sorted(set(evidence.words))))
    if evidence:
        key = SETTING[evidence.kind]
        known = getattr(column, key)
        if known is None and key == "decimal" and "," not in (evidence.doubtful or ","):
            known = "."  # as Python writes numbers
        setting = {key: evidence.settle(column.name, known)}
        return replace(column, kind=evidence.kind, unit=unit, **setting)
    labels = set(map(to_label, cells)) - set(map(to_label, column.missing))
    return replace(column, kind=Kind.CATEGORY, levels=tuple(sorted(filter(None, labels))))


def _check_names(given: Iterable[str], names: Collection[str]) -> None:
    for name in given:
        if name not in names:
            raise unknown_name("column", name, names)


def _why_unused(column: Column, series: pd.Series, sort_keys: _SortKeys) -> str:
    if column.kind == Kind.NUMBER and series.dtype.kind in "biuf" and not column.missing:
        values = as_numbers(series)
    else:
        values = encode(series.to_frame(), [column])[0]
    if _is_constant(values[:_HEAD]) and _is_constant(values):
        return "constant"
    if column.kind == Kind.NUMBER:
        return "ID" if _is_id(column.name, values, sort_keys) else ""
    filled = np.count_nonzero(~np.isnan(values))
    if column.kind != Kind.CATEGORY or filled < _TINY or len(column.levels) <= filled / 2:
        return ""
    spaces = [level.count(" ") for level in column.levels[:: 1 + len(column.levels) // _HEAD]]
    if np.median(spaces) <= 1 and len(column.levels) <= _ID_SHARE * filled:
        return ""  # A ticket or a household that a few rows share is still a key.
    return "free text" if any(spaces) else "ID"


def _is_constant(values: np.ndarray) -> bool:
    # One value with gaps is not constant: the gaps may tell something.
    return not np.isfinite(values).any() or bool((values == values[0]).all())


def _is_id(name: str, values: np.ndarray, sort_keys: _SortKeys) -> bool:
    if not (_distinct_and_whole(values[:_HEAD]) and _distinct_and_whole(values)):
        return False
    if _ID_NAME.search(name):
        return True
    low, high = float(values.min()), float(values.max())
    if low < 0 or (low >= 1700 and high <= 2100):  # signed amounts and years
        return False
    order = np.argsort(values)
    steps = np.diff(values[order].astype(float))
    if np.mean(steps == steps.min()) >= _EVEN:
        # These may be doses or times, unless they only number rows that were sorted first.
        return any(_is_sorted(key[order]) for key in sort_keys())
    # n measurements over this span would hold at least this many equal pairs on average,
    # so that finding none has a chance under e^-9.
    return len(values) * (len(values) - 1) / 2 / (high - low + 1) > 9


def _is_sorted(values: np.ndarray) -> bool:
    """Whether values only rise, only fall, or stand in one block for each class."""
    known = values[~np.isnan(values)]
    rises, falls = int((known[1:] > known[:-1]).sum()), int((known[1:] < known[:-1]).sum())
    if not (rises and falls):
        return rises + falls > 0
    return rises + falls + 1 == len(np.unique(known)) <= len(known) / 2


def _distinct_and_whole(values: np.ndarray) -> bool:
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == np.rint(values))).all():
        return False
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())
