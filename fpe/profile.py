"""How a candidate relates to the target, to what models still get wrong, and to other columns."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from eafe.features import OPERATORS, Expression, Workbench
from eafe.fpe import statistics
from eafe.fpe.closeup import CLOSE_UP, CloseUp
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
OVERALL = (*statistics.STATISTICS, *FORM, *CONTEXT)
"""The part of a profile that agents observe."""
PROFILE = (*OVERALL, *CLOSE_UP)
_DIRECTIONS = 4  # Many classes are summed up by this many contrasts.


class _Ground(NamedTuple):
    """What candidates are measured against. See `statistics.describe`."""

    outcomes: np.ndarray
    basis: np.ndarray
    pool: np.ndarray
    pool_statistics: np.ndarray
    pool_links: np.ndarray
    context: list[float]
    make_close_up: Callable[[], CloseUp]


class _Description(NamedTuple):
    profile: np.ndarray  # whole, or only its overall part
    overall: np.ndarray
    hints: np.ndarray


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
        self._close_up: CloseUp | None = None
        self._place = {each: i for i, each in enumerate(self.existing)}
        rows = hashed_rows(forest.folds.tested, SAMPLE_ROWS)
        self._n_rows = bench.table.n_rows
        self._rows = rows if len(rows) < self._n_rows else slice(None)
        self._seen: Cache[Expression, _Description] = Cache(32 << 20)

    def profiles(self, candidates: Sequence[Expression]) -> np.ndarray:
        """One row of `PROFILE` for each candidate."""
        return np.array([each.profile for each in self._describe(candidates, len(PROFILE))])

    def describe(self, candidates: Sequence[Expression]) -> tuple[np.ndarray, np.ndarray]:
        """`OVERALL`, and what each existing column would add: (candidates, existing, HINTS)."""
        _, overall, hints = zip(*self._describe(candidates, len(OVERALL)))
        return np.array(overall), np.array(hints)

    def ranks(self, candidates: Sequence[Expression]) -> np.ndarray:
        """Unit vectors whose products are the candidates' rank correlations."""
        return statistics.views(self._sample(candidates), self._ground.outcomes)[0][1]

    @property
    def existing_statistics(self) -> np.ndarray:
        """The existing columns' own `STATISTICS`."""
        return self._ground.pool_statistics

    def _describe(self, candidates: Sequence[Expression], width: int) -> list[_Description]:
        """Descriptions with at least the first `width` numbers of the profile."""
        known: dict[Expression, Any] = {each: self._seen.get(each) for each in candidates}
        fresh = [x for x, found in known.items() if not found or len(found.profile) < width]
        for start in range(0, len(fresh), 64):  # Few enough to stay in the processor's cache.
            batch = fresh[start : start + 64]
            profiles, hints = self._describe_afresh(batch, width)
            n_bytes = 900 + hints.nbytes // len(batch)
            for i, each in enumerate(batch):
                known[each] = _Description(profiles[i], profiles[i, : len(OVERALL)], hints[i])
                self._seen.put(each, known[each], n_bytes)
        return list(map(known.__getitem__, candidates))

    def _describe_afresh(
        self, batch: Sequence[Expression], width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        ground, profiles = self._ground, np.empty((len(batch), width), np.float32)
        own, measured, bins = statistics.views(self._sample(batch), ground.outcomes)
        hints = statistics.describe(own, measured, *ground[:5], self._mentions(batch))
        profiles[:, : statistics.N_STATISTICS] = measured
        profiles[:, statistics.N_STATISTICS : len(OVERALL)] = [
            (*self._form(each), *ground.context) for each in batch
        ]
        if width > len(OVERALL):
            self._close_up = self._close_up or ground.make_close_up()
            self._close_up.describe(own[0], bins, profiles[:, len(OVERALL) :])
        return profiles, hints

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
        return *sizes, not feature.order, is_sum, reshapes, fitted_share, feature.sharded

    @cached_property
    def _ground(self) -> _Ground:
        # It costs a forest, so it waits until needed.
        rows, n_classes = self._rows, self._forest.n_classes
        y = self._forest.y[rows, None]
        y = (y == np.arange(n_classes)).astype(float) if n_classes else y
        fitted = self._forest.predict(self.existing)[rows]
        left, left_linear = y - fitted, y - self._linear.predict(self.existing)[rows]
        spread = y.var(axis=0).sum() + 1e-12
        errors = [
            min((each**2).sum() / len(y) / spread, 1.5) ** 0.5 for each in (left, left_linear)
        ]

        losses = (left**2).sum(axis=1) if n_classes else np.abs(left[:, 0])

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

        pool, own, bins = statistics.views(self._sample(self.existing), outcomes)
        shape = np.log([self.bench.table.n_rows / 1000, len(self.existing) / 15]) / 2
        context = [n_classes > 0, n_classes > 2, *shape, *errors, own[:, 0].max()]
        links = statistics.products(pool[0], pool[0])
        target = outcomes[statistics.TARGET]
        close_up = partial(CloseUp, pool, bins, target, errors[0] ** 2, losses, n_classes > 0)
        return _Ground(outcomes, basis, pool, own, links, [*map(float, context)], close_up)


def _tame(residual: np.ndarray) -> np.ndarray:
    limit = 5 * np.abs(residual).mean() if residual.shape[1] == 1 else 1
    return np.clip(residual, -limit, limit)
