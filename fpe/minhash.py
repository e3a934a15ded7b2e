"""Weighted MinHash: a fixed number of rows, picked alike for similar columns."""

import numpy as np

from eafe.errors import InputError
from eafe.numerics import LARGEST
from eafe.numerics.jit import inner, kernel

HASHES = ("ccws", "icws", "pcws", "licws")


class WeightedMinHash:
    """Consistent weighted sampling of `size` rows out of `n_rows`.

    Only ICWS is an unbiased estimate of the weighted Jaccard similarity. LICWS is ICWS without
    the level, and CCWS favours small weights when they are below 1.
    """

    def __init__(self, kind: str, n_rows: int, size: int, seed: int = 0) -> None:
        if kind not in HASHES:
            raise InputError(f"Unknown hash {kind!r}. Choose from: {', '.join(HASHES)}.")
        self.kind = kind
        rng, shape = np.random.default_rng(seed), (n_rows, size)
        first, second, offset = 1 - rng.random((3, *shape))
        scale = rng.gamma(2, size=shape)
        rate = rng.beta(2, 1, shape) if kind == "ccws" else -np.log(first * second)
        if kind == "pcws":
            scale = np.log(first * rng.exponential(size=shape))
        elif kind != "ccws":
            scale = np.log(scale) - rate
        self._draws = np.array([rate, offset, scale], np.float32)

    def hash(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's row and level. NaN counts as 0; with no weight at all, rows are -1."""
        weights = np.where(np.isnan(weights), 0.0, weights)
        if (weights < 0).any():
            raise InputError("Weighted MinHash needs weights that are not negative.")
        rows, levels = _pick(weights, self._draws, self.kind == "ccws")
        return rows, levels * (self.kind != "licws")

    def signature(self, column: np.ndarray) -> np.ndarray:
        """The column's min-max scaled values at its hashed rows; zeros if it is constant."""
        weights = _min_max(column)
        return weights[_pick(weights, self._draws, self.kind == "ccws")[0]]


def hashed_rows(rows: np.ndarray, size: int) -> np.ndarray:
    """The `size` rows with the least hashes, in their order: MinHash with equal weights."""
    if len(rows) <= size:
        return rows
    mixed = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.sort(rows[np.argpartition(mixed, size)[:size]])


@kernel
def _min_max(column: np.ndarray) -> np.ndarray:
    low, high = np.inf, -np.inf
    for value in column:
        if abs(value) <= LARGEST:
            low, high = min(low, value), max(high, value)
    scale, scaled = 1 / (high - low) if high - low > 1e-300 else 0.0, np.empty(len(column))
    for i in range(len(column)):
        scaled[i] = (column[i] - low) * scale if abs(column[i]) <= LARGEST else 0.0
    return scaled


@kernel
def _pick(weights: np.ndarray, draws: np.ndarray, linear: bool) -> tuple[np.ndarray, np.ndarray]:
    size = draws.shape[2]
    least, rows = np.full(size, np.inf, np.float32), np.full(size, -1, np.int32)
    levels = np.zeros(size, np.float32)
    _lower(weights, draws, linear, least, rows, levels)
    return rows, levels


@inner
def _lower(
    weights: np.ndarray,
    draws: np.ndarray,
    linear: bool,
    least: np.ndarray,
    rows: np.ndarray,
    levels: np.ndarray,
) -> None:
    for row in range(len(weights)):
        if weights[row] > 0:
            weight = np.float32(weights[row] if linear else np.log(weights[row]))
            rate, offset, scale = draws[0, row], draws[1, row], draws[2, row]
            for slot in range(len(least)):
                level = np.floor(weight / rate[slot] + offset[slot])
                y = rate[slot] * (level - offset[slot])
                key = scale[slot] * (np.float32(1) / y - rate[slot] - rate[slot])
                key = key if linear else scale[slot] - y
                better = key < least[slot]
                least[slot] = key if better else least[slot]
                rows[slot] = np.int32(row) if better else rows[slot]
                levels[slot] = level if better else levels[slot]
