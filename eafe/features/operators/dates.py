"""Operators on dates, which arrive as days since 1970-01-01."""

from collections.abc import Callable

import numpy as np

from eafe.features.operator import Operator, Type, define

_DATE_SQL = "(DATE '1970-01-01' + CAST(FLOOR({0}) AS INTEGER))"


def _part(name: str, of: Callable[[np.ndarray], np.ndarray], field: str) -> Operator:
    """One field of the calendar date."""

    def apply(days: np.ndarray) -> np.ndarray:
        dates = np.floor(np.nan_to_num(days)).astype(np.int64).astype("datetime64[D]")
        return np.where(np.isnan(days), np.nan, of(dates))

    sql = f"EXTRACT({field} FROM {_DATE_SQL})"
    return Operator(name, apply, (Type.DATE,), sql=sql, result=Type.NUMBER | Type.KEY)


def _count(dates: np.ndarray, unit: str) -> np.ndarray:
    return dates.astype(f"datetime64[{unit}]").astype(np.int64)


def _day_of(dates: np.ndarray, unit: str) -> np.ndarray:
    return (dates - dates.astype(f"datetime64[{unit}]")).astype(np.int64) + 1


for operator in (
    _part("year", lambda dates: _count(dates, "Y") + 1970, "YEAR"),
    _part("month", lambda dates: _count(dates, "M") % 12 + 1, "MONTH"),
    _part("day", lambda dates: _day_of(dates, "M"), "DAY"),
    _part("day_of_year", lambda dates: _day_of(dates, "Y"), "DOY"),
    _part("weekday", lambda dates: (_count(dates, "D") + 3) % 7 + 1, "ISODOW"),
    Operator(
        "hour",
        # The nudge, under a millisecond, keeps 07:00 from rounding down to hour 6.
        lambda days: np.floor((days - np.floor(days)) * 24 + 1e-7),
        (Type.DATE,),
        sql="FLOOR(({0} - FLOOR({0})) * 24 + 1e-7)",
        result=Type.NUMBER | Type.KEY,
    ),
    Operator("days_since_1970", np.positive, (Type.DATE,), sql="{0}"),
    Operator("days_between", lambda a, b: b - a, (Type.DATE, Type.DATE), sql="{1} - {0}"),
):
    define(operator)
