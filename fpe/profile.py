"""How a candidate relates to the target, to what models still get wrong, and to other columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from eafe.features import OPERATORS, Expression, Workbench
from eafe.fpe import statistics
from eafe.fpe.minhash import hashed_rows
from eafe.numerics.cache import Cache
from eafe.scoring import Evaluator

SAMPLE_ROWS = 2048
"""Statistics are taken on at most this many rows, so their cost stops growing there."""

FORM = (
    *("size", "freedom", "order", "is_column", "is_sum"),
    *("reshapes_existing", "fitted_share", "has_target_mean"),
)
CONTEXT = ("classes", "many_classes", "rows", "columns", "forest_error", "linear_error", "best_r2")
PROFILE = (*statistics.STATISTICS, *FORM, *CONTEXT)
_DIRECTIONS = 4  # Many classes are summed up by this many contrasts.


class _Ground(NamedTuple):
    """What candidates are measured against. See `statistics.describe`."""

    outcomes: np.ndarray
    basis: np.ndarray
    pool: np.ndarray
    pool_statistics: np.ndarray
    pool_links: np.ndarray
    context: list[float]


class Profiler:
    """Describes candidates beside one set of existing columns.

    Parameters
    ----------
    bench : Workbench
    existing : sequence of Expression
    forest, linear : Evaluator
        They give the out-of-fold residuals.
    """

    def __init__(
        self, bench: Workbench, existing: Sequence[Expression], forest: Evaluator, linear: Evaluator
    ) -> None:
        self.bench, self.existing = bench, tuple(existing)
        self._forest, self._linear = forest, linear
        self._measured: _Ground | None = None
        self._place = {each: i for i, each in enumerate(self.existing)}
        rows = hashed_rows(forest.folds.tested, SAMPLE_ROWS)
        self._n_rows = bench.table.n_rows
        self._rows = rows if len(rows) < self._n_rows else slice(None)
        self._seen: Cache[Expression, tuple[np.ndarray, np.ndarray]] = Cache(32 << 20)

    def profiles(self, candidates: Sequence[Expression]) -> np.ndarray:
        """One row of `PROFILE` for each candidate."""
        return np.array([entry[0] for entry in self._describe(candidates)])

    def describe(self, candidates: Sequence[Expression]) -> tuple[np.ndarray, np.ndarray]:
        """The profiles, and what each existing column would add: (candidates, existing, HINTS)."""
        profiles, hints = zip(*self._describe(candidates))
        return np.array(profiles), np.array(hints)

    def ranks(self, candidates: Sequence[Expression]) -> np.ndarray:
        """Unit vectors whose products are the candidates' rank correlations."""
        return statistics.views(self._sample(candidates), self._ground.outcomes)[0][1]

    @property
    def existing_statistics(self) -> np.ndarray:
        """The existing columns' own `STATISTICS`."""
        return self._ground.pool_statistics

    def _describe(self, candidates: Sequence[Expression]) -> list[tuple[np.ndarray, np.ndarray]]:
        remembered: list[Any] = list(map(self._seen.get, candidates))
        if all(remembered):
            return remembered
        known = dict(zip(candidates, remembered))
        fresh = [each for each, found in known.items() if found is None]
        for start in range(0, len(fresh), 64):  # Few enough to stay in the processor's cache.
            batch, ground = fresh[start : start + 64], self._ground
            measured, hints = statistics.describe(
                self._sample(batch), *ground[:5], self._mentions(batch)
            )
            rest = np.array([(*self._form(each), *ground.context) for each in batch], np.float32)
            profiles, n_bytes = (
                np.concatenate([measured, rest], 1),
                700 + hints.nbytes // len(batch),
            )
            for i, each in enumerate(batch):
                known[each] = entry = profiles[i], hints[i]
                self._seen.put(each, entry, n_bytes)
        return [known[each] for each in candidates]

    def _sample(self, features: Sequence[Expression]) -> np.ndarray:
        return np.array([self.bench.values(each)[self._rows] for each in features])

    def _mentions(self, features: Sequence[Expression]) -> np.ndarray:
        """The places of the existing columns among each feature's terms, padded with -1."""
        width, found = max([len(each.operands) for each in features]) or 1, []
        for feature in features:
            for x in feature.operands:
                found.append(self._place.get(x.operands[0] if len(x.operands) == 1 else x, -1))
            found += [-1] * (width - len(feature.operands))
        return np.array(found).reshape(-1, width)

    def _form(self, feature: Expression) -> tuple[float, ...]:
        is_sum = bool(feature.order) and OPERATORS[feature.name].variadic
        reshapes = len(feature.operands) == 1 and feature.operands[0] in self._place
        fitted_share = ((feature.size + feature.freedom) / self._n_rows) ** 0.5
        sizes = feature.size**0.5 / 4, feature.freedom**0.5 / 4, feature.order / 5
        return *sizes, not feature.order, is_sum, reshapes, fitted_share, "target_mean(" in feature

    @property
    def _ground(self) -> _Ground:
        # It costs a forest, so it waits until needed. In Python 3.11, `cached_property` would
        # hold one lock for all profilers meanwhile.
        self._measured = self._measured or self._measure()
        return self._measured

    def _measure(self) -> _Ground:
        rows, n_classes = self._rows, self._forest.n_classes
        y = self._forest.y[rows, None]
        y = (y == np.arange(n_classes)).astype(float) if n_classes else y
        fitted = self._forest.predict(self.existing)[rows]
        left, left_linear = y - fitted, y - self._linear.predict(self.existing)[rows]
        spread = y.var(axis=0).sum() + 1e-12
        errors = [
            min((each**2).sum() / len(y) / spread, 1.5) ** 0.5 for each in (left, left_linear)
        ]

        # Errors are judged by their size, not their square, so a few huge ones must not rule.
        left, left_linear = _tame(left), _tame(left_linear)
        kept = min(max(n_classes - 1, 1), _DIRECTIONS)
        contrasts = np.linalg.eigh(np.einsum("ra,rb->ab", left, left))[1][:, ::-1][:, :kept]
        outcomes = np.einsum("prk,kd->pdr", [fitted + left, fitted, left, left_linear], contrasts)
        outcomes -= outcomes.mean(axis=2, keepdims=True)
        fitted, left = outcomes[statistics.PREDICTION], outcomes[statistics.FOREST_RESIDUAL]
        left -= fitted * (left * fitted).sum() / ((fitted**2).sum() + 1e-12)

        design = self._linear.matrix(self.existing)[:, rows]
        vectors = np.vstack([design, outcomes[statistics.LINEAR_RESIDUAL]], dtype=np.float32)
        vectors = np.ascontiguousarray(vectors - vectors.mean(axis=1, keepdims=True))
        statistics.orthonormalise(vectors, len(design))
        basis, outcomes[statistics.LINEAR_RESIDUAL] = vectors[: len(design)], vectors[len(design) :]
        outcomes /= np.sqrt((outcomes**2).sum(axis=(1, 2), keepdims=True)) + 1e-12
        outcomes = np.ascontiguousarray(outcomes, np.float32)

        pool, own = statistics.views(self._sample(self.existing), outcomes)
        shape = np.log([self.bench.table.n_rows / 1000, len(self.existing) / 15]) / 2
        context = [n_classes > 0, n_classes > 2, *shape, *errors, own[:, 0].max()]
        links = statistics.products(pool[0], pool[0])
        return _Ground(outcomes, basis, pool, own, links, list(map(float, context)))


def _tame(residual: np.ndarray) -> np.ndarray:
    limit = 5 * np.abs(residual).mean() if residual.shape[1] == 1 else 1
    return np.clip(residual, -limit, limit)
