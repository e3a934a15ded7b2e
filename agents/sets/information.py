"""Mutual information between columns, and with the target, from coarse bins."""

from collections.abc import Sequence

import numpy as np

from eafe.features import Expression, Workbench
from eafe.numerics.cache import Cache
from eafe.scoring.binning import bin_column

_BINS = 8
_PAIR_ROWS = 512
_MEGABYTE = 1 << 20


def _coarse(values: np.ndarray) -> np.ndarray:
    """Each value's bin, of `_BINS` that hold about equal counts."""
    fine = bin_column(values)
    counts = np.bincount(fine)
    return ((counts.cumsum() - counts / 2) * _BINS // len(values)).astype(np.uint8).take(fine)


def _mutual(counts: np.ndarray) -> np.ndarray:
    """The information in tables of counts (the last two axes), less what chance alone gives."""
    rows, columns = counts.sum(-1), counts.sum(-2)
    total = rows.sum(-1)
    expected = rows[..., None] * columns[..., None, :] / total[..., None, None]
    found = (counts * np.log((counts + 1e-9) / (expected + 1e-9))).sum((-1, -2))
    chance = ((rows > 0).sum(-1) - 1) * ((columns > 0).sum(-1) - 1) / 2
    return np.maximum(found - chance, 0) / total


class Information:
    """Mutual information of the expressions on one workbench, in nats."""

    def __init__(self, bench: Workbench) -> None:
        self._bench, target = bench, bench.table.target
        self._y = (target.values if target.n_classes else _coarse(target.values)).astype(np.intp)
        self._y *= _BINS
        self._cells = (target.n_classes or _BINS) * _BINS
        self._known: Cache[Expression, tuple[float, float, np.ndarray]] = Cache(16 * _MEGABYTE)

    def relevance(self, expression: Expression) -> float:
        """What it tells of the target."""
        return self._measure(expression)[0]

    def lift(self, expression: Expression) -> float:
        """What it tells of the target beyond the best of the columns that it mentions."""
        relevance, of_columns, _ = self._measure(expression)
        return relevance - of_columns

    def between(self, expressions: Sequence[Expression]) -> np.ndarray:
        """What each tells of each, on a sample of the rows."""
        bins, n = np.array([self._measure(each)[2] for each in expressions]), len(expressions)
        flags = (bins[:, None] == np.arange(_BINS)[:, None]).reshape(n * _BINS, -1).astype("f4")
        return _mutual((flags @ flags.T).reshape(n, _BINS, n, _BINS).swapaxes(1, 2).copy())

    def _measure(self, expression: Expression) -> tuple[float, float, np.ndarray]:
        found = self._known.get(expression)
        if found is None:
            bins = _coarse(self._bench.values(expression))
            counts = np.bincount(self._y + bins, minlength=self._cells).reshape(-1, _BINS)
            relevance = float(_mutual(counts))
            parts = (self._measure(each)[1] for each in expression.operands)
            sample = bins[:: -(-len(bins) // _PAIR_ROWS)].copy()
            found = relevance, max(parts, default=relevance), sample
            self._known.put(expression, found, sample.nbytes + 500)
        return found
