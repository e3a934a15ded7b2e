"""Operators on numbers whose few parameters are fitted to the target."""

import numpy as np

from eafe.features.operator import Operator, Rows, State, Type, define
from eafe.features.operators.arithmetic import polyline, polyline_sql
from eafe.numerics import lazy

fitting = lazy("eafe.features.fitting")


def _fit_weights(rows: Rows, *terms: np.ndarray) -> State:
    target = rows.target
    weights, centres = fitting.linear_weights(np.array(terms), target.values, target.n_classes)
    return {"weights": weights, "centres": centres}


def _weighted_sum(*terms: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> np.ndarray:
    parts = np.array(terms)
    parts -= centres[:, None]
    parts *= weights[:, None]
    parts[parts != parts] = 0  # A missing term counts as its mean, so the others still speak.
    total = parts[0] + parts[1]
    for part in parts[2:]:  # `sum` would add in another order for one row than for many.
        total += part
    return total


def _weighted_sum_sql(*terms: str, weights: list[str], centres: list[str]) -> str:
    return " + ".join(f"COALESCE(({x} - {c}) * {w}, 0)" for x, w, c in zip(terms, weights, centres))


def _weighted_sum_text(*terms: str, weights: list[str], centres: list[str]) -> str:
    return " + ".join(f"{w} * ({x} - {c})" for x, w, c in zip(terms, weights, centres))


def _fit_curve(rows: Rows, x: np.ndarray) -> State:
    ordered = np.sort(x[:: 1 + len(x) // 4096])
    knots, heights = fitting.curve_points(x, ordered, rows.target.values, rows.target.n_classes)
    return {"knots": knots, "heights": heights}


def _curve_text(x: str, knots: list[str], heights: list[str]) -> str:
    return f"curve({x}; {', '.join(f'{knot} → {height}' for knot, height in zip(knots, heights))})"


def _fit_wave(rows: Rows, x: np.ndarray) -> State:
    frequency, phase = fitting.wave_shape(x, rows.target.values, rows.target.n_classes)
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
