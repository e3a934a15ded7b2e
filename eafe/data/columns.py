"""How a column is read, and the frame that holds the columns."""

import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from eafe.data.cells import is_code, to_label, to_number
from eafe.errors import InputError


class Kind(StrEnum):
    """What a column holds."""

    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    UNUSED = "unused"


@dataclass(frozen=True)
class Column:
    """All that is needed to read a column again as it was read in training.

    Attributes
    ----------
    name, kind
        The column's name and what it holds.
    levels
        A category's sorted labels. A label's code is its position.
    note
        Why the column is unused: "ID", "free text", "constant" or "dropped".
    missing
        Numbers and words that stand for a missing value.
    unit
        What is typed after each number, such as "kg".
    decimal, dayfirst, separator
        How the training file was written. The first two are None if it did not show.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    note: str = ""
    missing: tuple[float | str, ...] = ()
    unit: str = ""
    decimal: str | None = None
    dayfirst: bool | None = None
    separator: str = ""

    def to_dict(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as JSON types."""
        changed = {f.name: v for f in fields(self) if (v := getattr(self, f.name)) != f.default}
        plain = {key: list(v) if isinstance(v, tuple) else v for key, v in changed.items()}
        return plain | {"kind": str(self.kind)}

    @classmethod
    def from_dict(cls, stored: Any) -> Column:
        """Rebuild a column from `to_dict`, refusing anything else."""
        if not isinstance(stored, dict) or not {"name", "kind"} <= stored.keys():
            raise InputError("A stored column needs a name and a kind.")
        for key, value in stored.items():
            if key not in _VALID or not _VALID[key](value):
                raise InputError(f"The stored column {stored['name']!r} has a bad {key!r}.")
        given: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()
        }
        given["kind"] = Kind(stored["kind"])
        return cls(**given)

    def code(self, cell: Any) -> float:
        """A category's code for one cell: NaN if missing, -1 if unseen."""
        label = to_label(cell)
        if label is None:
            return math.nan
        if label in self._codes:
            return self._codes[label]
        # 1.5, "1.50" and "1,5" are one label, written by different programs.
        return -1.0 if is_code(label) else self._codes.get(to_number(label, self.decimal), -1.0)

    @cached_property
    def _codes(self) -> dict[Any, float]:
        codes: dict[Any, float] = {level: float(i) for i, level in enumerate(self.levels)}
        codes |= {to_label(code): math.nan for code in self.missing}
        by_value = {
            to_number(label, self.decimal): code
            for label, code in codes.items()
            if label and not is_code(label)
        }
        by_value.pop(None, None)
        return by_value | codes


def _is_list_of(value: Any, *types: type) -> bool:
    return isinstance(value, list) and all(type(item) in types for item in value)


_VALID = {
    "name": lambda value: isinstance(value, str),
    "kind": lambda value: value in list(Kind),
    "levels": lambda value: _is_list_of(value, str) and len(set(value)) == len(value),
    "note": lambda value: isinstance(value, str),
    "missing": lambda value: _is_list_of(value, int, float, str),
    "unit": lambda value: isinstance(value, str),
    "decimal": lambda value: value in (".", ",", None),
    "dayfirst": lambda value: value is None or isinstance(value, bool),
    "separator": lambda value: isinstance(value, str),
}


def as_frame(X: Any) -> pd.DataFrame:
    """A DataFrame, 2-D array or list of rows as a frame with unique text names.

    The index is kept, and the input is neither changed nor needlessly copied.
    Columns of an array are named x0, x1 and so on.
    """
    if not isinstance(X, pd.DataFrame):
        X = _from_rows(X)
    if not isinstance(X.columns.dtype, pd.StringDtype) or X.columns.hasnans:
        X = X.set_axis([str(name) for name in X.columns], axis=1)
    if not X.columns.is_unique:
        name = X.columns[X.columns.duplicated()][0]
        raise InputError(f"More than one column is named {name!r}; rename or drop one.")
    return X


def _from_rows(X: Any) -> pd.DataFrame:
    if hasattr(X, "toarray"):
        raise InputError("Sparse input is not supported; pass X.toarray().")
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    listed = isinstance(X, list | tuple)
    if listed and X and all(isinstance(row, Mapping) for row in X):
        return pd.DataFrame(list(X))
    array = np.array(X, dtype=object) if listed else np.asarray(X)
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2-D table with rows of equal length, got {array.ndim}-D input. "
            "Reshape your data."
        )
    frame = pd.DataFrame(array, columns=[f"x{i}" for i in range(array.shape[1])], copy=False)
    return frame.infer_objects() if array.dtype == object else frame


def unknown_name(what: str, name: Any, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest of them."""
    by_lower = {other.lower(): other for other in known}
    if near := difflib.get_close_matches(str(name).lower(), by_lower, n=1, cutoff=0.5):
        return InputError(f"There is no {what} {name!r}. Did you mean {by_lower[near[0]]!r}?")
    return InputError(f"There is no {what} {name!r}. Choose from {listing(by_lower.values())}.")


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names in quotes, cut short to fit a message."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
