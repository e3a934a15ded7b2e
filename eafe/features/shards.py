"""Rows sorted into shards by their own values, so that target statistics can leave a row out.

A target mean is kept once per shard, computed from the other shards. A training row lands in the
same shard whenever it comes back, so its own target never reaches its features.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from eafe.data import Table
from eafe.numerics import LARGEST, lazy

linear = lazy("eafe.numerics.linear")
N_SHARDS = 8
_MOST_COLUMNS = 12
_PRIME = 1_000_003
_OFFSET = 0.381966  # Keeps round numbers away from the edges of a step.


@dataclass(frozen=True)
class Sharding:
    """A hash of a few columns, in exact float arithmetic that SQL can repeat.

    Values are cut to steps first, so that saving a file with fewer digits rarely moves a row.
    """

    steps: Mapping[str, tuple[float, float]]  # column name: centre, step

    @classmethod
    def fit(cls, table: Table) -> "Sharding":
        """Hash the columns with the most distinct values."""
        heads = table.values[:200, :: 1 + table.n_rows // 2000]
        variety = (np.diff(np.sort(heads, axis=1), axis=1) > 0).sum(axis=1)
        steps = {}
        for j in np.argsort(-variety, kind="stable")[:_MOST_COLUMNS]:
            centre, spread = linear.moments(np.ascontiguousarray(heads[j]))
            steps[table.columns[j].name] = centre, spread / 64
        return cls(steps)

    def shard(self, values: Callable[[str], np.ndarray], n_rows: int) -> np.ndarray:
        """Each row's shard, given a way to get a column's values by name."""
        code = np.zeros(n_rows, np.int64)
        for i, (name, (centre, step)) in enumerate(self.steps.items()):
            level = np.floor((np.clip(values(name), -LARGEST, LARGEST) - centre) / step + _OFFSET)
            code += (np.fmin(np.fmax(level, -1e4), 1e4) + 1e4).astype(np.int64) * _multiplier(i)
        return (code % _PRIME) ** 2 % _PRIME % N_SHARDS

    def sql(self, operand: Callable[[str], str], number: Callable[[float], str]) -> str:
        """The same in SQL."""
        terms = []
        for i, (name, (centre, step)) in enumerate(self.steps.items()):
            level = f"FLOOR(({operand(name)} - {number(centre)}) / {number(step)} + {_OFFSET:e})"
            terms.append(f"(LEAST(GREATEST({level}, -1e4), 1e4) + 1e4) * {_multiplier(i)}")
        code = f"CAST(({' + '.join(terms) or '0'}) % {_PRIME} AS BIGINT)"
        return f"{code} * {code} % {_PRIME} % {N_SHARDS}"


def _multiplier(position: int) -> int:
    return pow(48271, position + 2, _PRIME)
