"""What one cell means as a number, a date or a label.

Each function sees a single cell, so a row reads the same alone as in any batch.
The parsers return NaN for a missing cell and None for one they cannot read.
"""

import math
import re
import unicodedata
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

MICROSECONDS_PER_DAY = 86_400e6
MISSING_TEXT = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"}
)
# Among labels these can be real ("none", "-"); among numbers and dates they cannot.
_MISSING_VALUE = frozenset(text.lower() for text in MISSING_TEXT) | {
    *("-", "--", "---", "–", "—", ".", "..", "none", "nil", "missing", "unknown", "n.a.", "(null)"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv", "(blank)"),
}
_BOOLEANS = {"true": "True", "false": "False"}
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
_REAL = (int, float, np.integer, np.floating, np.bool_, Decimal)

_TYPOGRAPHY = str.maketrans("−–－．，０１２３４５６７８９", "---.,0123456789")
_CURRENCY = r"(?:[$€£¥₹]|R\$|US\$|USD|EUR|GBP|CHF)"
_DRESSED = re.compile(
    rf"([-+]?)(?:{_CURRENCY}\s?)?([-+]?)([\d.,][\d.,'’\s]*?)([eE][-+]?\d+)?\s?(?:(%)|{_CURRENCY})?(-?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](\d*))?"
    )
    for mark, group in (".,", ",.")
}
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s?(?:([ap])m)?", re.I)
_CODE = re.compile(r"0\d+|[1-9]\d{15,}")
_WHOLE = re.compile(r"-?(?:0|[1-9]\d*)\.0")

_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    name[:length]: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for length in (3, 4, 9)
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:\2|[.,]? )(\d{4}|\d\d?)"
    r"(?:(?:t|,? +)(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)?\s?(?:([ap])m)?"
    r" ?(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?)?"
)
_MONTH_ONLY = re.compile(r"(?:19|20)\d\d-\d\d")
_COMPACT_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)")
_EPOCH = datetime(1970, 1, 1)


def tidy(text: str) -> str:
    """Text without padding, and with one spelling of each accent and space."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.strip()


def without_unit(cell: Any, unit: str) -> Any:
    """The cell less a unit typed after its number."""
    return tidy(cell).removesuffix(unit) if unit and isinstance(cell, str) else cell


def is_code(text: str) -> bool:
    """Whether digits would lose something as a number: leading zeros, or their last places."""
    return _CODE.fullmatch(text) is not None


def to_label(cell: Any) -> str | None:
    """The cell as a category's label, or None if it is missing."""
    if isinstance(cell, str):
        text = tidy(cell)
        if text in MISSING_TEXT:
            return None
        return text[:-2] if _WHOLE.fullmatch(text) else _BOOLEANS.get(text.lower(), text)
    if _is_null(cell):
        return None
    if (
        isinstance(cell, float | np.floating)
        and float(cell).is_integer()
        and abs(float(cell)) < 1e17
    ):
        return str(int(cell))
    return to_label(str(cell).removesuffix(" 00:00:00"))


def to_number(cell: Any, decimal: str | None = None) -> float | None:
    """The cell as a number. With `decimal` unknown, 1,234 cannot be read and 1.234 has decimals."""
    if isinstance(cell, _REAL):
        try:
            return float(cell)
        except OverflowError:
            return math.nan
    if isinstance(cell, str):
        number = parse_number(cell, decimal or ".")
        if number is None:
            return parse_number(cell, "." if decimal == "," else ",")
        doubtful = not decimal and "," in cell and parse_number(cell, ",") is not None
        return None if doubtful else number
    if _is_null(cell):
        return math.nan
    if isinstance(cell, timedelta | np.timedelta64):
        return pd.Timedelta(cell) / pd.Timedelta(hours=1)
    return parse_number(cell.isoformat(), ".") if isinstance(cell, time) else None


def parse_number(text: str, decimal: str) -> float | None:
    """Text as a number with this decimal mark. A time of day counts in hours."""
    text = text.strip()
    if (word := text.lower()) in _MISSING_VALUE:
        return math.nan
    text = text if text.isascii() else text.translate(_TYPOGRAPHY)
    if text[0] == "(" and text[-1] == ")":
        text = "-" + text[1:-1]
    if dressed := _DRESSED.fullmatch(text):
        before, after, body, exponent, percent, trailing = dressed.groups()
        digits = _DIGITS[decimal].fullmatch(body)
        sign = before + after + trailing
        if not digits or not (digits[1] or digits[2]) or len(sign) > 1:
            return None
        whole = digits[1] if digits[1].isdigit() else re.sub(r"\D", "", digits[1])
        power = int((exponent or "e0")[1:8]) - (2 if percent else 0)
        return float(f"{sign}{whole}.{digits[2] or 0}e{power}")
    if clock := _CLOCK.fullmatch(text):
        return _hour(clock[1], clock[4]) + int(clock[2]) / 60 + float(clock[3] or 0) / 3600
    return _WORDS.get(word)


def to_days(cell: Any, dayfirst: bool | None = None) -> float | None:
    """The cell as days since 1970. With `dayfirst` unknown, 01/02/2024 cannot be read."""
    if _is_null(cell):
        return math.nan
    if isinstance(cell, date | np.datetime64):
        return float(pd.Timestamp(cell).as_unit("us").asm8.view("i8")) / MICROSECONDS_PER_DAY
    text = to_label(cell) or ""
    if compact := _COMPACT_DATE.fullmatch(text):
        text = "-".join(compact.groups())
    if dayfirst is not None:
        return parse_days(text, dayfirst)
    first, second = parse_days(text, True), parse_days(text, False)
    if first is None or second is None:
        return second if first is None else first
    return first if first == second or math.isnan(first) else None


def parse_days(text: str, dayfirst: bool) -> float | None:
    """Text as days since 1970, with this order for a day and month that are both digits."""
    text = text.strip().lower().replace("\u202f", " ")
    if text in _MISSING_VALUE:
        return math.nan
    if not (match := _DATE.fullmatch(text + "-01" if _MONTH_ONLY.fullmatch(text) else text)):
        return None
    a, mark, b, c, hour, minute, second, fraction, half, sign, zone_h, zone_m = match.groups()
    if a in _MONTHS:
        year, month, day = c, a, b
    elif len(a) == 4:
        year, month, day = a, b, c
    elif mark == " " and b not in _MONTHS:
        return None
    elif mark == "." and len(c) == 2 and len(a + b) < 4:
        return None  # 1.2.10 is a version
    elif dayfirst or b in _MONTHS or (mark == "." and int(b) <= 12):
        year, month, day = c, b, a  # Those who write dots put the day first.
    else:
        year, month, day = c, a, b
    if len(year) < 2:
        return None
    try:
        moment = datetime(
            int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900),
            _MONTHS.get(month) or int(month),
            int(day),
            _hour(hour or "0", half),
            int(minute or 0),
            int(second or 0),
            int((fraction or "")[:6].ljust(6, "0")),
        )
    except ValueError:
        return None
    since = moment - _EPOCH
    if sign:
        since -= int(sign + "1") * timedelta(hours=int(zone_h), minutes=int(zone_m or 0))
    return float(since // timedelta(microseconds=1)) / MICROSECONDS_PER_DAY


def _hour(digits: str, half: str | None) -> int:
    return int(digits) % 12 + 12 * (half in "pP") if half else int(digits)


def _is_null(cell: Any) -> bool:
    return cell is None or pd.isna(cell) is True or pd.isna(cell) is np.True_
