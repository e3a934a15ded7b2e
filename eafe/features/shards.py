"""Rows sorted into shards by their own values, so that target statistics can leave a row out.

A target mean is kept once per shard, computed from the other shards, and once over all rows. A
training row lands in the same shard whenever it comes back, so its own target never reaches its
features. A new row gets the mean over all rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eafe.data import Kind, Table
from eafe.numerics import lazy

linear = lazy("eafe.numerics.linear")
N_SHARDS = 5
NEW = N_SHARDS
"""The shard of a row that was not among the training rows."""
_MOST_REMEMBERED = 20_000  # Beyond this many rows, every row is taken for a training row.
_MOST_EXACT, _MOST_CUT = 8, 4  # Columns.
_WIDTHS = (2, 1, 1 / 2, 1 / 4, 1 / 8)  # Of a step, in standard deviations.
_ENOUGH = 0.95  # Of the rows that the narrowest steps tell apart.
_PRIME = 1_000_003
_MULTIPLIERS = np.array([pow(48271, i + 2, _PRIME) for i in range(_MOST_EXACT + _MOST_CUT)], float)
type _Steps = dict[str, tuple[float, float]]  # column name: an edge near the mean, and the step


@dataclass(frozen=True)
class Sharding:
    """A hash of a few columns, in exact float arithmetic that SQL can repeat.

    A training row that comes back with another hash gets a mean that holds its own target. So the
    hash reads what survives saving with fewer digits: labels, days and small whole numbers. Other
    numbers count only if those do not tell the rows apart, and in the widest steps that do.
    """

    steps: _Steps
    seen: np.ndarray | None = None  # the training rows' hashes, sorted

    @classmethod
    def fit(cls, table: Table) -> Sharding:
        """Hash the columns with the most distinct values."""
        rows = table.values[:200, :: 1 + (table.n_rows - 1) // _MOST_REMEMBERED]
        exact, cut = _choose(table, rows[:, :: 1 + rows.shape[1] // 2000])
        values = dict(zip((each.name for each in table.columns), rows))

        def hashes(steps: _Steps) -> np.ndarray:
            return np.unique(cls(steps)._hash(values.__getitem__, rows.shape[1]))

        choices = [exact] + [
            exact | {name: _decimal_steps(mean, width * std) for name, (mean, std) in cut.items()}
            for width in _WIDTHS
        ]
        enough = _ENOUGH * len(hashes(choices[-1]))
        steps, seen = next((x, seen) for x in choices if len(seen := hashes(x)) >= enough)
        return cls(steps, seen if table.n_rows <= _MOST_REMEMBERED else None)

    def shard(self, values: Callable[[str], np.ndarray], n_rows: int) -> np.ndarray:
        """Each row's shard, given a way to get a column's values by name."""
        code = self._hash(values, n_rows)
        shard = code**2 % _PRIME % N_SHARDS
        if self.seen is not None:
            shard = np.where(np.isin(code, self.seen, kind="table"), shard, NEW)
        return shard

    def _hash(self, values: Callable[[str], np.ndarray], n_rows: int) -> np.ndarray:
        levels = np.array([values(name) for name in self.steps]).reshape(len(self.steps), n_rows)
        centres, steps = np.reshape([*self.steps.values()], (-1, 2, 1)).swapaxes(0, 1)
        with np.errstate(over="ignore"):
            levels -= centres
            levels /= steps
        np.fmin(np.fmax(np.floor(levels, out=levels), -1e4, out=levels), 1e4, out=levels)
        levels += 1e4
        return np.einsum("c,cr->r", _MULTIPLIERS[: len(levels)], levels).astype(np.int64) % _PRIME

    def sql(self, operand: Callable[[str], str], number: Callable[[float], str]) -> str:
        """`shard` in SQL."""
        terms = []
        for multiplier, (name, (centre, step)) in zip(_MULTIPLIERS, self.steps.items()):
            level = f"FLOOR(({operand(name)} - {number(centre)}) / {number(step)})"
            terms.append(f"(LEAST(GREATEST({level}, -1e4), 1e4) + 1e4) * {multiplier:.0f}")
        code = f"CAST(({' + '.join(terms) or '0'}) % {_PRIME} AS BIGINT)"
        shard = f"{code} * {code} % {_PRIME} % {N_SHARDS}"
        if self.seen is None:
            return shard
        seen = ", ".join(map(str, self.seen.tolist()))
        return f"CASE WHEN {code} IN ({seen}) THEN {shard} ELSE {NEW} END"


def _choose(table: Table, rows: np.ndarray) -> tuple[_Steps, dict[str, tuple[float, float]]]:
    """The steps of the columns that are read exactly, and the moments of those that are cut."""
    ordered = np.sort(rows, axis=1)
    variety = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
    fragile = ((rows > np.floor(rows)) | (np.abs(rows) >= 1e4)).any(axis=1)
    fragile &= np.array([each.kind == Kind.NUMBER for each in table.columns[: len(rows)]], bool)
    ranked = np.argsort(-variety, kind="stable")

    def moments(chosen: np.ndarray) -> dict[str, tuple[float, float]]:
        return {table.columns[j].name: linear.moments(rows[j].copy()) for j in chosen}

    exact = moments(ranked[~fragile[ranked]][:_MOST_EXACT])
    steps = {name: (round(mean) - 1e-6, 1.0) for name, (mean, _) in exact.items()}
    return steps, moments(ranked[fragile[ranked]][:_MOST_CUT])


def _decimal_steps(mean: float, width: float) -> tuple[float, float]:
    """Steps with edges that end in 444…, which rounding to any number of digits seldom crosses."""
    unit = 10.0 ** round(math.log10(width) - 0.3)
    return (round(mean / unit) + 4 / 9) * unit, max(round(width / unit), 1) * unit
