"""Operators on numbers whose few parameters are fitted to the target."""

from collections.abc import Callable
from functools import partial

import numpy as np

from eafe.features.operator import Operator, Rows, State, Type, define
from eafe.features.operators.arithmetic import polyline, polyline_sql
from eafe.numerics import lazy

fitting, shapes = lazy("eafe.features.fitting"), lazy("eafe.features.shapes")


def _fit_weights(rows: Rows, *terms: np.ndarray, curved: bool = False) -> State:
    fit = shapes.ridge_weights if curved else fitting.linear_weights
    weights, centres = fit(np.array(terms), rows.target.values, rows.target.n_classes)
    return {"weights": weights, "centres": centres}


def _weighted_sum(*terms: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> np.ndarray:
    parts = np.array(terms)
    parts -= centres[:, None]
    parts *= weights[:, None]
    return _total(parts)


def _total(parts: np.ndarray) -> np.ndarray:
    parts[parts != parts] = 0  # A missing term counts as its mean, so the others still speak.
    total = parts[0] + parts[1]
    for part in parts[2:]:  # `sum` would add in another order for one row than for many.
        total += part
    return total


def _weighted_sum_sql(*terms: str, weights: list[str], centres: list[str]) -> str:
    return " + ".join(f"COALESCE(({x} - {c}) * {w}, 0)" for x, w, c in zip(terms, weights, centres))


def _weighted_sum_text(*terms: str, weights: list[str], centres: list[str]) -> str:
    return " + ".join(f"{w} * ({x} - {c})" for x, w, c in zip(terms, weights, centres))


def _fit_curves(rows: Rows, *terms: np.ndarray) -> State:
    x = np.array(terms)
    ordered = np.sort(x[:, :: 1 + x.shape[1] // 4096])
    knots, heights = shapes.polylines(x, ordered, rows.target.values, rows.target.n_classes)
    return {"knots": knots, "heights": heights}


def _fit_curve(rows: Rows, x: np.ndarray) -> State:
    (knots,), (heights,) = _fit_curves(rows, x).values()
    count = knots.argmax() + 1
    return {"knots": knots[:count], "heights": heights[:count]}


def _curved(*operands: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    return np.array(list(map(np.interp, operands, knots, heights)))


def _curve_sum(*operands: np.ndarray, **state: np.ndarray) -> np.ndarray:
    return _total(_curved(*operands, **state))


def _each_curve(
    write: Callable[..., str], *terms: str, knots: list[list[str]], heights: list[list[str]]
) -> list[str]:
    """Each term's text or SQL, without the copies of its last knot that pad it."""
    points = (dict(zip(*each)) for each in zip(knots, heights))
    return [write(x, list(own), list(own.values())) for x, own in zip(terms, points)]


def _curve_text(x: str, knots: list[str], heights: list[str]) -> str:
    return f"curve({x}; {', '.join(f'{knot} → {height}' for knot, height in zip(knots, heights))})"


def _curve_sum_text(*terms: str, **state: list[list[str]]) -> str:
    return " + ".join(_each_curve(_curve_text, *terms, **state))


def _curve_sum_sql(*terms: str, **state: list[list[str]]) -> str:
    return " + ".join(f"COALESCE({x}, 0)" for x in _each_curve(polyline_sql, *terms, **state))


def _fit_wave(rows: Rows, x: np.ndarray) -> State:
    frequency, phase = shapes.wave_shape(x, rows.target.values, rows.target.n_classes)
    return {"frequency": frequency, "phase": phase}


for operator in (
    Operator(
        "weighted_sum",
        _weighted_sum,
        (Type.NUMBER, Type.NUMBER),
        _fit_weights,
        _weighted_sum_sql,
        _weighted_sum_text,
        commutative=True,
        variadic=True,
        terms=lambda state, *operands: np.array(operands),
    ),
    Operator(
        "ridge",
        _weighted_sum,
        (Type.NUMBER, Type.NUMBER),
        partial(_fit_weights, curved=True),
        _weighted_sum_sql,
        _weighted_sum_text,
        commutative=True,
        freedom=0.5,
    ),
    Operator(
        "curve_sum",
        _curve_sum,
        (Type.NUMBER, Type.NUMBER),
        _fit_curves,
        _curve_sum_sql,
        _curve_sum_text,
        commutative=True,
        variadic=True,
        terms=lambda state, *operands: _curved(*operands, **state()),
        freedom=1,
    ),
    Operator("curve", polyline, fit=_fit_curve, sql=polyline_sql, text=_curve_text, freedom=2),
    Operator(
        "wave",
        lambda x, frequency, phase: np.sin(x * frequency + phase),
        fit=_fit_wave,
        sql="SIN({0} * {frequency} + {phase})",
        text="sin({frequency} * {0} + {phase})",
        freedom=2,
    ),
):
    define(operator)
