"""Operators on numbers that do not look at the target."""

import numpy as np

from eafe.features.operator import Operator, Rows, State, Type, define
from eafe.numerics import LARGEST, lazy

linear = lazy("eafe.numerics.linear")
TWO = (Type.NUMBER, Type.NUMBER)


def _defined(x: np.ndarray) -> np.ndarray:
    found = x[np.abs(x) <= LARGEST]
    return found if len(found) else np.zeros(1)


def _fit_moments(rows: Rows, x: np.ndarray) -> State:
    mean, std = linear.moments(x)
    return {"mean": mean, "std": std}


def _fit_both_moments(rows: Rows, a: np.ndarray, b: np.ndarray) -> State:
    (mean_a, std_a), (mean_b, std_b) = linear.moments(a), linear.moments(b)
    return {"mean_a": mean_a, "std_a": std_a, "mean_b": mean_b, "std_b": std_b}


def _fit_range(rows: Rows, x: np.ndarray) -> State:
    found = _defined(x)
    return {"low": found.min(), "span": np.ptp(found) or 1.0}


def _fit_unit(rows: Rows, x: np.ndarray) -> State:
    """A small but ordinary size: above it, the soft logarithm is a logarithm."""
    sizes = np.abs(_defined(x))
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return {"unit": 1.0}
    return {"unit": np.partition(sizes, len(sizes) // 10)[len(sizes) // 10] / 2 or 1.0}


def _fit_quantiles(rows: Rows, x: np.ndarray) -> State:
    knots = np.unique(np.quantile(_defined(x), np.linspace(0, 1, 17)))
    return {"knots": knots[np.diff(knots, prepend=-np.inf) > 1e-300]}  # Or a slope overflows.


def _fit_quantile_edges(rows: Rows, x: np.ndarray) -> State:
    return {"edges": np.unique(np.quantile(_defined(x), np.arange(1, 10) / 10))}


def _fit_even_edges(rows: Rows, x: np.ndarray) -> State:
    found = _defined(x)
    return {"edges": np.linspace(found.min(), found.max(), 11)[1:-1]}


def _bin(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(x), np.nan, edges.searchsorted(x, "right"))


def _bin_sql(x: str, edges: list[str]) -> str:
    steps = " ".join(f"WHEN {x} < {edge} THEN {i}" for i, edge in enumerate(edges))
    return f"CASE {steps} WHEN {x} IS NOT NULL THEN {len(edges)} END"


def polyline_sql(x: str, knots: list[str], heights: list[str]) -> str:
    """SQL for `np.interp`."""
    pieces = [f"WHEN {x} <= {knots[0]} THEN {heights[0]}"] + [
        f"WHEN {x} < {right} THEN {low} + ({x} - {left}) * ({high} - {low}) / ({right} - {left})"
        for left, right, low, high in zip(knots, knots[1:], heights, heights[1:])
    ]
    return f"CASE {' '.join(pieces)} WHEN {x} IS NOT NULL THEN {heights[-1]} END"


def _quantile_sql(x: str, knots: list[str]) -> str:
    return polyline_sql(x, knots, [f"{i / 16:e}" for i in range(len(knots))])


def polyline(x: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """`np.interp`, but a gap stays a gap when there is only one knot."""
    return np.interp(x, knots, heights) if len(knots) > 1 else x * 0 + heights[0]


def _scaled(name: str, sign: str, function: np.ufunc) -> Operator:
    """An operator on two z-scores, so that the operands' units do not matter."""

    def apply(
        a: np.ndarray, b: np.ndarray, mean_a: float, std_a: float, mean_b: float, std_b: float
    ) -> np.ndarray:
        return function((a - mean_a) * (1 / std_a), (b - mean_b) * (1 / std_b))

    formula = f"(({{0}} - {{mean_a}}) / {{std_a}}) {sign} (({{1}} - {{mean_b}}) / {{std_b}})"
    return Operator(name, apply, TWO, _fit_both_moments, formula, formula, commutative=sign != "-")


for operator in (
    Operator("add", np.add, TWO, sql="{0} + {1}", symbol="+", commutative=True),
    Operator("subtract", np.subtract, TWO, sql="{0} - {1}", symbol="-"),
    Operator("multiply", np.multiply, TWO, sql="{0} * {1}", symbol="*", commutative=True),
    Operator("divide", np.divide, TWO, sql="{0} / NULLIF({1}, 0)", symbol="/"),
    Operator("mod", np.fmod, TWO, sql="{0} % NULLIF({1}, 0)", symbol="%"),
    Operator("min", np.fmin, TWO, sql="LEAST({0}, {1})", commutative=True),
    Operator("max", np.fmax, TWO, sql="GREATEST({0}, {1})", commutative=True),
    Operator("log", lambda x: np.log(np.abs(x)), sql="LN(NULLIF(ABS({0}), 0))"),
    Operator("sqrt", lambda x: np.sqrt(np.abs(x)), sql="SQRT(ABS({0}))"),
    Operator("reciprocal", np.reciprocal, sql="1 / NULLIF({0}, 0)"),
    Operator("cube", lambda x: x * x * x, sql="{0} * {0} * {0}"),
    Operator("sin", np.sin, sql="SIN({0})"),
    Operator("cos", np.cos, sql="COS({0})"),
    Operator("tanh", np.tanh, sql="TANH({0})"),
    Operator("sigmoid", lambda x: 0.5 + 0.5 * np.tanh(x / 2), sql="0.5 + 0.5 * TANH({0} / 2)"),
    Operator(
        "is_missing",
        lambda x: np.isnan(x).astype(np.float64),
        (Type.GAPPED,),
        sql="CASE WHEN {0} IS NULL THEN 1 ELSE 0 END",
    ),
    Operator(
        "minmax",
        lambda x, low, span: (x - low) / span,
        fit=_fit_range,
        sql="({0} - {low}) / {span}",
        text="({0} - {low}) / {span}",
    ),
    Operator(
        "zscore",
        lambda x, mean, std: (x - mean) / std,
        fit=_fit_moments,
        sql="({0} - {mean}) / {std}",
        text="({0} - {mean}) / {std}",
    ),
    Operator(
        "square",
        lambda x, mean, std: np.square((x - mean) * (1 / std)),
        fit=_fit_moments,
        sql="POWER(({0} - {mean}) / {std}, 2)",
        text="(({0} - {mean}) / {std})²",
    ),
    Operator(
        "soft_log",
        lambda x, unit: np.copysign(np.log(1 + np.abs(x) / unit), x),
        fit=_fit_unit,
        sql="SIGN({0}) * LN(1 + ABS({0}) / {unit})",
        text="soft_log({0} / {unit})",
    ),
    Operator(
        "quantile",
        lambda x, knots: polyline(x, knots, np.arange(len(knots)) / 16),
        fit=_fit_quantiles,
        sql=_quantile_sql,
    ),
    Operator(
        "quantile_bin", _bin, fit=_fit_quantile_edges, sql=_bin_sql, result=Type.NUMBER | Type.KEY
    ),
    Operator("even_bin", _bin, fit=_fit_even_edges, sql=_bin_sql, result=Type.NUMBER | Type.KEY),
    _scaled("scaled_sum", "+", np.add),
    _scaled("scaled_difference", "-", np.subtract),
    _scaled("centred_product", "*", np.multiply),
):
    define(operator)
