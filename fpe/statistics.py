"""Compiled statistics of candidates against the target, the residuals and the existing columns.

Every vector here has mean 0. `outcomes` is shaped (4, directions, rows), and each of its four
parts has length 1: the target, the forest's prediction, its residual, and the linear residual.
"""

import numpy as np

from eafe.numerics.jit import inner, kernel
from eafe.numerics.linear import dot, multiply, standardise

TARGET, PREDICTION, FOREST_RESIDUAL, LINEAR_RESIDUAL = range(4)
STATISTICS = (
    "target_binned",  # R² of 16 bins against the target
    "target_straight",  # R² of a straight line
    "residual_binned",  # the same against the forest's residual
    "residual_straight",
    "residual_coarse",  # with 4 bins
    "linear_residual_binned",
    "linear_residual_straight",  # of the part that no existing column explains
    "blend_binned",  # the share of the forest's residual removed by blending in the bins' means
    "blend_straight",  # or the straight line
    "novelty",  # 1 − R² on the existing columns
    "rank_novelty",  # 1 − the largest squared rank correlation with one of them
    "over_nearest_target",  # target_binned, less that nearest column's
    "over_nearest_residual",
    "heavy_tails",
    "bins_used",
)
HINTS = ("target", "target_curved", "interaction", "residual", "correlation")
N_STATISTICS, N_HINTS = len(STATISTICS), len(HINTS)
BINS, _PROBES = 16, 128
f32 = np.float32


@inner
def _root(value: float) -> float:
    """A signed square root, which spreads out the small values that matter most."""
    return np.sqrt(value) if value > 0 else -np.sqrt(-value)


@kernel
def views(values: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three unit views of each column (values, ranks, bins' mean targets), its R²s and its bins."""
    count, n_rows = values.shape
    found, statistics = np.empty((3, count, n_rows), f32), np.zeros((count, N_STATISTICS), f32)
    probes, ordered, bins = (
        np.empty(_PROBES, f32),
        np.empty(_PROBES, f32),
        np.empty(values.shape, np.uint32),
    )
    n_directions = outcomes.shape[1]
    sizes, sums, table = np.empty(BINS, f32), np.empty((BINS, 4), f32), np.empty((2, BINS), f32)
    for c in range(count):
        z, own, cell = found[0, c], statistics[c], bins[c]
        standardise(values[c], z)
        for j in range(_PROBES):
            probes[j], ordered[j] = z[j * n_rows // _PROBES], -np.inf
        for j in range(_PROBES):  # Ranking by counting vectorises; sorting does not.
            below, probe = np.int32(0), probes[j]
            for k in range(_PROBES):
                below = np.int32(below + np.int32(probes[k] < probe))
            ordered[below] = probe
        for j in range(1, _PROBES):
            ordered[j] = max(ordered[j], ordered[j - 1])
        fourth, unit = f32(0), f32(1 / np.sqrt(n_rows))
        for i in range(n_rows):
            above = np.int32(0)
            for edge in range(1, BINS):
                above = np.int32(above + np.int32(z[i] > ordered[edge * (_PROBES // BINS) - 1]))
            cell[i] = above
        for i in range(n_rows):
            fourth += (z[i] * z[i]) * (z[i] * z[i])
            z[i] *= unit
        for b in range(BINS):
            sizes[b] = 0
        for i in range(n_rows):
            sizes[cell[i]] += 1
        used = 0
        for b in range(BINS):
            used += sizes[b] > 0

        chance = (used - 1) / n_rows  # The R² that so many bins reach on noise.
        target = residual = linear = coarse = overlap = shared = bias = 0.0
        slope_target = slope_residual = slope_overlap = slope_shared = 0.0
        for d in range(n_directions - 1, -1, -1):
            y, fitted = outcomes[TARGET, d], outcomes[PREDICTION, d]
            left, left_linear = outcomes[FOREST_RESIDUAL, d], outcomes[LINEAR_RESIDUAL, d]
            for b in range(BINS):
                sums[b, 0] = sums[b, 1] = sums[b, 2] = sums[b, 3] = 0
            for i in range(n_rows):
                b = cell[i]
                sums[b, 0] += y[i]
                sums[b, 1] += fitted[i]
                sums[b, 2] += left[i]
                sums[b, 3] += left_linear[i]
            run, run_size = 0.0, 1e-9
            for b in range(BINS):
                size = max(sizes[b], 1)
                mean = table[1, b] = sums[b, 0] / size
                target += mean * sums[b, 0]
                shared += mean * sums[b, 1]
                overlap += mean * sums[b, 2]
                residual += sums[b, 2] ** 2 / size
                linear += sums[b, 3] ** 2 / size
                run, run_size = run + sums[b, 2], run_size + sizes[b]
                if b % 4 == 3:
                    coarse, run, run_size = coarse + run**2 / run_size, 0.0, 1e-9
            bias += chance * dot(y, left)
            slope, slope_left = dot(z, y), dot(z, left)
            slope_target += slope**2
            slope_residual += slope_left**2
            slope_overlap += slope * slope_left
            slope_shared += slope * dot(z, fitted)
            own[6] += dot(z, left_linear) ** 2
        own[0], own[1] = _root(target - chance), _root(slope_target)
        own[2], own[3], own[4] = _root(residual - chance), _root(slope_residual), _root(coarse)
        own[5] = _root(linear - chance)
        own[7] = (overlap - bias) / np.sqrt(max(target - shared**2, 0) + 1e-4)
        own[8] = slope_overlap / np.sqrt(max(slope_target - slope_shared**2, 0) + 1e-5)
        own[13], own[14] = np.log(fourth / n_rows + 1) / 4, used / BINS

        passed, rank_squares, mean_squares = 0.0, 1e-9, 1e-12
        for b in range(BINS):
            table[0, b] = passed + (sizes[b] - n_rows) / 2
            passed += sizes[b]
            rank_squares += sizes[b] * table[0, b] ** 2
            mean_squares += sizes[b] * table[1, b] ** 2
        ranks, effects = found[1, c], found[2, c]
        rank_unit, mean_unit = f32(rank_squares**-0.5), f32(mean_squares**-0.5)
        for i in range(n_rows):
            ranks[i], effects[i] = table[0, cell[i]] * rank_unit, table[1, cell[i]] * mean_unit
    return found, statistics, bins


@kernel
def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`."""
    found = np.empty((len(left), len(right)), f32)
    multiply(left, right, None, found)
    return found


@kernel
def orthonormalise(vectors: np.ndarray, n_basis: int) -> None:
    """Make the first `n_basis` rows an orthonormal basis, and take its span out of the rest."""
    for a in range(len(vectors)):
        vector = vectors[a]
        before = dot(vector, vector)
        for b in range(min(a, n_basis)):
            other = vectors[b]
            share = dot(vector, other)
            for i in range(len(vector)):
                vector[i] -= share * other[i]
        after = dot(vector, vector)
        if a < n_basis:
            scale = f32(after**-0.5 if after > 1e-4 * before else 0)
            for i in range(len(vector)):
                vector[i] *= scale


@kernel
def describe(
    own: np.ndarray,
    statistics: np.ndarray,
    outcomes: np.ndarray,
    basis: np.ndarray,
    pool: np.ndarray,
    pool_statistics: np.ndarray,
    pool_links: np.ndarray,
    mentions: np.ndarray,
) -> np.ndarray:
    """Complete the statistics of the candidates' `views`, and hint at what each column would add.

    `mentions` lists the columns that each candidate is made of, and is padded with -1.
    """
    count, n_pool, n_directions, z = len(statistics), pool.shape[1], outcomes.shape[1], own[0]
    on_basis, by_rank = products(z, basis), products(own[1], pool[1])
    straight, curved = products(z, pool[0]), products(z, pool[2])
    weighted, left_linear = own[2], outcomes[LINEAR_RESIDUAL, 0]
    for c in range(count):
        for i in range(z.shape[1]):
            weighted[c, i] = own[1, c, i] * left_linear[i]
    interaction = products(weighted, pool[1])
    y, left = outcomes[TARGET], outcomes[FOREST_RESIDUAL]
    z_y, z_left = products(z, y), products(z, left)
    pool_y, curved_y, pool_left = (
        products(pool[0], y),
        products(pool[2], y),
        products(pool[0], left),
    )

    hints = np.zeros((count, n_pool, N_HINTS), f32)
    for c in range(count):
        novelty, nearest, unexplained = 1.0, 0, 1.001
        for j in range(len(basis)):
            novelty -= on_basis[c, j] ** 2
        for d in range(n_directions):
            unexplained -= z_y[c, d] ** 2
        for j in range(n_pool):
            nearest = j if abs(by_rank[c, j]) > abs(by_rank[c, nearest]) else nearest
            link, bend, gain, curved_gain, left_gain = straight[c, j], curved[c, j], 0.0, 0.0, 0.0
            # A column much like one of the terms can still add much, by how the two differ.
            twin, likeness = 0, f32(0)
            for term in mentions[c]:
                if term >= 0 and abs(pool_links[j, term]) > abs(likeness):
                    twin, likeness = term, pool_links[j, term]
            for d in range(n_directions):  # Partial correlations, given the candidate.
                twin_gain = pool_y[twin, d] - straight[c, twin] * z_y[c, d]
                gain += (pool_y[j, d] - link * z_y[c, d] - likeness * twin_gain) ** 2
                curved_gain += (curved_y[j, d] - bend * z_y[c, d]) ** 2
                left_gain += (pool_left[j, d] - link * z_left[c, d]) ** 2
            hints[c, j, 0] = np.sqrt(gain / ((1.001 - max(link**2, likeness**2)) * unexplained))
            hints[c, j, 1] = np.sqrt(curved_gain / ((1.002 - bend**2) * unexplained))
            hints[c, j, 2] = abs(interaction[c, j]) * np.sqrt(z.shape[1])
            hints[c, j, 3] = np.sqrt(left_gain / (1.002 - link**2))
            hints[c, j, 4] = link
        row = statistics[c]
        row[6] = np.sqrt(row[6] / (max(novelty, 0) + 2e-3))
        row[9], row[10] = _root(max(novelty, 0)), _root(max(1 - by_rank[c, nearest] ** 2, 0))
        row[11], row[12] = (
            row[0] - pool_statistics[nearest, 0],
            row[2] - pool_statistics[nearest, 2],
        )
    return hints
