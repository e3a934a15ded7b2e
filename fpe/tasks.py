"""More prediction tasks from one table, because an FPE learns more from tasks than from rows."""

from dataclasses import replace

import numpy as np

from eafe.data import Kind, Table, Target
from eafe.scoring import sample

_ROWS = (300, 500, 800)
_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 24
_MOST_CLASSES, _SMALLEST_CLASS = 8, 10


def derived_task(table: Table, seed: int) -> Table:
    """Some of the rows and columns. For an odd seed, one of the columns becomes the target."""
    rng = np.random.default_rng([seed, table.n_rows, len(table.columns)])
    table = sample(table, _ROWS[seed % len(_ROWS)], seed).take(slice(None))
    order = rng.permutation(len(table.columns)).tolist()
    for j in order if seed % 2 and len(order) > 1 else ():
        if target := _as_target(table.values[j], table.columns[j].kind):
            table = replace(table, target=target)
            order.remove(j)
            break
    count = np.clip(int(len(order) * rng.uniform(0.5, 1)), _FEWEST_COLUMNS, _MOST_COLUMNS)
    kept = sorted(order[:count])
    return replace(table, columns=tuple(table.columns[j] for j in kept), values=table.values[kept])


def _as_target(values: np.ndarray, kind: Kind) -> Target | None:
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if np.isnan(levels).any() or len(levels) == 1:
        return None
    if len(levels) > _MOST_CLASSES:
        return Target(values) if kind == Kind.NUMBER else None
    if counts.min() < _SMALLEST_CLASS:
        return None
    return Target(codes.astype(float), tuple(map(str, levels)))
