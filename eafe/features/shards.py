"""Rows sorted into shards by their own values, so that target statistics can leave a row out.

A target mean is kept once per shard, computed from the other shards, and once over all rows. A
training row lands in the same shard whenever it comes back, so its own target never reaches its
features. A new row gets the mean over all rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from eafe.data import Table
from eafe.numerics import lazy

linear = lazy("eafe.numerics.linear")
N_SHARDS = 5
NEW = N_SHARDS
"""The shard of a row that was not among the training rows."""
_MOST_REMEMBERED = 20_000  # Beyond this many rows, every row is taken for a training row.
_MOST_COLUMNS = 12
_PRIME = 1_000_003
_MULTIPLIERS = np.array([pow(48271, i + 2, _PRIME) for i in range(_MOST_COLUMNS)], float)
_OFFSET = 0.381966  # Keeps round numbers away from the edges of a step.


@dataclass(frozen=True)
class Sharding:
    """A hash of a few columns, in exact float arithmetic that SQL can repeat.

    Values are cut to steps first, so that saving a file with fewer digits rarely moves a row.
    """

    steps: Mapping[str, tuple[float, float]]  # column name: centre, step
    seen: np.ndarray | None = None  # the training rows' hashes, sorted

    @classmethod
    def fit(cls, table: Table) -> "Sharding":
        """Hash the columns with the most distinct values."""
        heads = table.values[:200, :: 1 + table.n_rows // 2000]
        ordered = np.sort(heads, axis=1)
        variety = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
        steps = {}
        for j in np.argsort(-variety, kind="stable")[:_MOST_COLUMNS]:
            centre, spread = linear.moments(np.ascontiguousarray(heads[j]))
            steps[table.columns[j].name] = centre, spread / 64
        sharding = cls(steps)
        if table.n_rows > _MOST_REMEMBERED:
            return sharding
        values = dict(zip((each.name for each in table.columns), table.values))
        return cls(steps, np.unique(sharding._hash(values.__getitem__, table.n_rows)))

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
        levels += _OFFSET
        np.fmin(np.fmax(np.floor(levels, out=levels), -1e4, out=levels), 1e4, out=levels)
        levels += 1e4
        return np.einsum("c,cr->r", _MULTIPLIERS[: len(levels)], levels).astype(np.int64) % _PRIME

    def sql(self, operand: Callable[[str], str], number: Callable[[float], str]) -> str:
        """`shard` in SQL."""
        terms = []
        for multiplier, (name, (centre, step)) in zip(_MULTIPLIERS, self.steps.items()):
            level = f"FLOOR(({operand(name)} - {number(centre)}) / {number(step)} + {_OFFSET:e})"
            terms.append(f"(LEAST(GREATEST({level}, -1e4), 1e4) + 1e4) * {multiplier:.0f}")
        code = f"CAST(({' + '.join(terms) or '0'}) % {_PRIME} AS BIGINT)"
        shard = f"{code} * {code} % {_PRIME} % {N_SHARDS}"
        if self.seen is None:
            return shard
        seen = ", ".join(map(str, self.seen.tolist()))
        return f"CASE WHEN {code} IN ({seen}) THEN {shard} ELSE {NEW} END"
