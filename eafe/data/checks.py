"""Warnings about a table: leaks of the target and codes that stand for missing values."""

import re
import shlex
from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pandas as pd

from eafe.data.cells import to_label, to_number
from eafe.data.columns import Kind, listing
from eafe.data.table import Table, Target

# A leak leaves no more than this share of the error of a constant guess.
_ERROR_LEFT = 0.02
_FEWEST_ROWS = 20
_SAMPLE_ROWS = 2000
_SUM_COLUMNS = 30


def nearly_equals_target(values: np.ndarray, target: Target) -> bool:
    """Whether one column of values all but gives the target.

    It does if a straight line through the values, or their order, removes 98% of the
    error of a constant guess. Rows with a missing value are left out, up to half of them.
    """
    known = np.isfinite(values)
    if known.sum() < max(_FEWEST_ROWS, len(values) / 2):
        return False
    x, y = values[known].astype(np.float64), target.values[known]
    if x.min() == x.max() or y.min() == y.max():
        return False
    if target.n_classes:
        return _separates(x, y.astype(np.intp))
    return _on_a_line(x, y) or _on_a_line(*(pd.Series(v).rank().to_numpy() for v in (x, y)))


def likely_leaks(table: Table) -> list[str]:
    """One line for each column, or sum or difference of up to three, that gives the target."""
    if table.n_rows > _SAMPLE_ROWS:
        rows = np.random.default_rng(0).choice(table.n_rows, _SAMPLE_ROWS, replace=False)
        sample = table.take(rows)
    else:
        sample = table
    formulas, others = [], []
    for i, column in enumerate(table.columns):
        gives = _category_gives if column.kind == Kind.CATEGORY else nearly_equals_target
        # A sample can hold too few of a rare class to tell, so all rows confirm it.
        if gives(sample.values[i], sample.target) and gives(table.values[i], table.target):
            formulas.append(repr(column.name))
        elif column.kind != Kind.CATEGORY:
            others.append(i)
    formulas += _leaking_sum(sample, others)
    return [
        f"Likely leak: {formula} nearly gives the target. If that is unknown when you predict, "
        "drop it with types={column: 'unused'} (--type COLUMN=unused)."
        for formula in formulas
    ]


def likely_missing_codes(table: Table) -> list[str]:
    """One line for each value that seems to stand for "missing", or word that was taken so."""
    places = defaultdict(list)
    messages = []
    for column, values in zip(table.columns, table.values):
        if column.kind == Kind.NUMBER:
            for code in _codes(values):
                places[code].append(column.name)
        if words := [code for code in column.missing if isinstance(code, str)]:
            messages.append(f"In {column.name!r}, {listing(words)} is read as missing.")
    in_target = [] if table.target.n_classes else _codes(table.target.values)
    for code in sorted({*places, *in_target}):
        where = ["the target"] * (code in in_target) + [listing(places[code])]
        text = to_label(code)
        keyword, option = f"[{text}]", text
        if code not in in_target and len(places[code]) == 1:  # Elsewhere it may be a real value.
            (name,) = places[code]
            keyword, option = f"{{{name!r}: [{text}]}}", shlex.quote(f"{name}={text}")
        messages.append(
            f"{text} looks like a missing-value code in {' and '.join(filter(None, where))}. "
            f"If it is, pass missing={keyword} (--missing {option})."
        )
    return messages


def _centred(values: np.ndarray) -> np.ndarray:
    scaled = values / np.abs(values).max()  # so that no sum overflows
    return scaled - scaled.mean()


def _on_a_line(x: np.ndarray, y: np.ndarray) -> bool:
    x, y = _centred(x), _centred(y)
    residual = y - x * (x @ y) / (x @ x)
    error, baseline = (np.abs(v - np.median(v)).sum() for v in (residual, y))
    return bool(error <= _ERROR_LEFT * baseline)


def _separates(x: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each class has a stretch of the values to itself."""
    counts = np.bincount(classes)
    order = pd.Series(x).rank().groupby(classes).mean().sort_values().index.to_numpy()
    cuts = np.sort(x)[np.cumsum(counts[order])[:-1]]
    wrong = np.count_nonzero(order[np.searchsorted(cuts, x, side="right")] != classes)
    baseline = len(x) - counts.max()
    # A few rows of a rare class can stand apart by chance.
    return bool(baseline >= 5 and wrong <= _ERROR_LEFT * baseline)


def _category_gives(codes: np.ndarray, target: Target) -> bool:
    by_level = pd.Series(target.values).groupby(np.nan_to_num(codes, nan=-1))
    if by_level.ngroups > len(codes) / 5:  # small groups fit anything
        return False
    return nearly_equals_target(by_level.transform("median").to_numpy(), target)


def _leaking_sum(table: Table, candidates: list[int]) -> list[str]:
    y = table.target.values
    if table.target.n_classes > 2:  # counts are often read as classes
        y = np.array([to_number(label) for label in table.target.labels], float)[y.astype(int)]
    if (
        len(candidates) < 2
        or table.target.n_classes == 2
        or not np.nanmax(y, initial=-np.inf) > y.min()
    ):
        return []
    with np.errstate(over="ignore"):
        raw = np.clip(table.values[candidates] / np.abs(y).max(), -1e100, 1e100)
    known = ~np.isnan(raw)
    means = np.nansum(raw, axis=1) / np.maximum(known.sum(axis=1), 1)
    x, centred = np.where(known, raw - means[:, None], 0), _centred(y)
    top = np.arange(len(x))
    if len(x) > _SUM_COLUMNS:  # the terms of a sum carry the weight in a linear fit
        unit = x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-300)
        top = np.argsort(np.abs(unit @ centred))[-_SAMPLE_ROWS // 4 :]
        weights = np.linalg.lstsq(unit[top].T, centred)[0]
        top = np.sort(top[np.argsort(np.abs(weights))[-_SUM_COLUMNS:]])
    gram, dots = x[top] @ x[top].T, x[top] @ centred
    for size in range(2, min(len(top), 3) + 1):
        terms = np.array(list(combinations(range(len(top)), size)))
        signs = np.array([(1, *rest) for rest in product((1, -1), repeat=size - 1)])
        squares = np.einsum("tij,si,sj->ts", gram[terms[:, :, None], terms[:, None]], signs, signs)
        slopes = dots[terms] @ signs.T
        explained = slopes**2 / np.where(squares > 0, squares, np.inf)
        t, s = np.unravel_index(explained.argmax(), explained.shape)
        chosen, sign = top[terms[t]], signs[s] * np.sign(slopes[t, s])
        if nearly_equals_target(sign @ raw[chosen], Target(y)):
            parts = [
                f"{'+' if sign[k] > 0 else '-'} {table.columns[candidates[chosen[k]]].name!r}"
                for k in np.argsort(-sign, kind="stable")
            ]
            return [" ".join(parts).removeprefix("+ ")]
    return []


def _codes(values: np.ndarray) -> list[float]:
    """Extreme whole numbers that repeat, and stand apart from all other values."""
    codes = []
    for reduce in (np.fmin.reduce, np.fmax.reduce):
        code = float(reduce(values))
        if not code.is_integer() or (hits := values == code).sum() < 3:
            continue
        rest = values[~hits & ~np.isnan(values)]
        if len(rest) == 0:
            continue
        low, high = float(rest.min()), float(rest.max())
        gap, span = max(low - code, code - high), high - low
        nines = re.fullmatch(r"-?9+[789]", str(int(code)))
        spans = 0.25 if nines else 1 if code < 0 and code % 100 == 0 else 3
        apart = gap > spans * span and abs(code) >= 9
        if (apart or code < 0 <= low) and len(np.unique(rest)) >= (3 if apart else 5):
            codes.append(code)
    return codes
