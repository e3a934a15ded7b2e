"""Finding the table among a sheet's titles, notes and totals."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from eafe.data.cells import parse_days, tidy, to_label, to_number

type Rows = Sequence[Sequence[Any]]

_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt", re.I)
_FOOTER_ROWS = 10


def column_name(cell: Any) -> str:
    """A header cell as a name. Stray separators are no name."""
    text = tidy(cell) if isinstance(cell, str) else to_label(cell) or ""
    return text if text.strip(",;") else ""


def count_wanted(row: Sequence[Any], wanted: Collection[str]) -> int:
    """How many of the wanted names a row holds, in any letter case."""
    return len({name_key(cell) for cell in row} & {name_key(name) for name in wanted})


def name_key(cell: Any) -> str:
    """What two spellings of one name share."""
    return column_name(cell).casefold()


def find_header(rows: Rows, wanted: Collection[str] = ()) -> int:
    """The position of the header among the first rows, none of which is empty."""
    if wanted and any(found := [count_wanted(row, wanted) for row in rows]):
        return found.index(max(found))
    widest = 0
    for row in rows:
        widest = max(widest, len(_filled(row))) if len(row) > widest else widest
    for i, (row, below) in enumerate(pairwise(rows)):
        names = _filled(row)
        if len(names) == widest - 1 and not column_name(row[0]) and column_name(below[0]):
            return i  # only the index has no name
        group_names = len(set(names)) < len(set(_filled(below))) and _all_words(below)
        if len(names) > widest / 2 and not group_names:
            return i
    return len(rows) - 1


def find_data(rows: Rows, header: int) -> int:
    """The position of the first row of data: below the header, and below a row of units."""
    if len(rows) > header + 2 and _all_words(rows[header + 1]):
        over_values = (
            _is_word(unit) and any(map(_is_value, below)) and not any(map(_is_word, below))
            for unit, *below in zip_longest(*rows[header + 1 :])
        )
        # One word among numbers may be a gap, unless the rest of a wide row is empty.
        is_alone = len(_filled(rows[header + 1])) == 1 and len(rows[header]) > 2
        if sum(over_values) >= (1 if is_alone else 2):
            return header + 2
    return header + 1


def lacks_header(rows: Rows) -> bool:
    """Whether the first row looks like the data below it."""
    first, *rest = rows
    numbers = [to_number(cell, ".") for cell in first if _is_value(cell)]
    if len(numbers) == len(_filled(first)) > 2 and None not in numbers:
        return not (np.diff(np.array(numbers)) > 0).all()  # positions, years or wavelengths
    return bool(numbers) and all(
        _is_value(cell) or any(row[i : i + 1] == [cell] for row in rest)
        for i, cell in enumerate(first)
    )


def rows_equal_to(cells: pd.DataFrame, expected: Sequence[str]) -> np.ndarray:
    """Which rows hold just this text, padding aside."""
    rows = np.arange(len(cells))
    for i, text in enumerate(expected):
        column = cells.iloc[:, i].take(rows) if len(rows) < len(cells) else cells.iloc[:, i]
        if column.dtype.kind in "OU":
            rows = rows[(column.astype("str").str.strip().fillna("") == text).to_numpy()]
        else:
            rows = rows[column.isna().to_numpy() & (text == "")]
        if not len(rows):
            break
    return np.isin(np.arange(len(cells)), rows)


def count_footer(cells: pd.DataFrame) -> int:
    """How many of the last rows are totals, notes or empty."""
    count = 0
    for back in range(1, min(len(cells), _FOOTER_ROWS)):
        row = cells.iloc[-back].tolist()
        if filled := _filled(row):
            label = filled[0]
            note = len(filled) == 1 < len(row) - 1 and not label.isalnum() and column_name(row[0])
            total = _TOTAL.fullmatch(label) and all(map(_is_value, filled[1:]))
            if _is_value(label) or not (note or total):
                break
            position = [column_name(cell) for cell in row].index(label)
            if (cells.iloc[:, position] == row[position]).sum() > 1:
                break  # a label like any other
        count += 1
    return count


def _filled(row: Sequence[Any]) -> list[str]:
    return [name for name in map(column_name, row) if name]


def _is_value(cell: Any) -> bool:
    text = column_name(cell)
    readings = (to_number(text, "."), parse_days(text, True), parse_days(text, False))
    return any(reading is not None and not np.isnan(reading) for reading in readings)


def _is_word(cell: Any) -> bool:
    """Neither a value nor a way to write "missing"."""
    return to_number(column_name(cell), ".") is None and not _is_value(cell)


def _all_words(row: Sequence[Any]) -> bool:
    return not any(map(_is_value, row))
