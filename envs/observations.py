"""What an agent sees. Every number lies in [-1, 1] and means the same on any table."""

from collections.abc import Sequence

import numpy as np

from eafe.envs.board import Board
from eafe.features import Expression, Type
from eafe.fpe.profile import OVERALL
from eafe.fpe.statistics import HINTS, STATISTICS
from eafe.numerics.jit import kernel

_STRENGTHS = HINTS[:-1]
_OWN_STATISTICS = ("target_binned", "target_straight", "residual_binned", "linear_residual_binned")
_OWN = [STATISTICS.index(name) for name in _OWN_STATISTICS]
_TAILS = STATISTICS.index("heavy_tails")

CHAIN = (
    *OVERALL,
    *(f"best_{name}" for name in _STRENGTHS),
    *("is_number", "is_key", "is_date", "has_gaps"),
    *("gain", "steps_left", "subgroup_size", "pool_used"),
)
"""The agent's current feature and its subgroup."""

SLOT = (
    *(f"{name}_hint" for name in _STRENGTHS),
    *("correlation", "correlation_size"),
    *_OWN_STATISTICS,
    *("heavy_tails", "is_accepted", "is_category", "in_subgroup"),
)
"""Each slot of the pool, as a partner for that feature. An empty slot is all zeros."""

_N_TYPES = len(Type)


class Observer:
    """Builds observations for one pool, with the parts that no chain changes made once."""

    def __init__(self, board: Board, n_slots: int) -> None:
        self.pool, self._board, self._n_slots = board.pool, board, n_slots
        self.types = [board.bench.type(each) for each in board.pool]
        statistics = board.profiler.existing_statistics
        strengths = np.maximum(statistics[:, _OWN], 0)
        self._subgroups = np.array([*range(len(board.columns)), *board.accepted.values()])
        self._pool_used = len(board.accepted) / board.rules.max_accepted
        self._fixed = np.column_stack(
            [
                strengths / (strengths.max(axis=0) + 0.02),
                np.minimum(statistics[:, _TAILS], 1),
                np.arange(len(board.pool)) >= len(board.columns),
                [not kind & Type.NUMBER for kind in self.types],
            ]
        ).astype(np.float32, order="C")

    def observe(
        self,
        features: Sequence[Expression],
        agents: Sequence[int],
        types: Sequence[int],
        gains: Sequence[float],
        steps_left: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (chains, CHAIN) and (chains, slots, SLOT) parts."""
        profiles, hints = self._board.profiler.describe(features)
        chain = np.empty((len(features), len(CHAIN)), np.float32)
        slots = np.zeros((len(features), self._n_slots, len(SLOT)), np.float32)
        own, shared = np.array([agents, types, gains], np.float64), (steps_left, self._pool_used)
        _fill(profiles, hints, own, *shared, self._fixed, self._subgroups, chain, slots)
        return chain, slots


@kernel
def _fill(
    profiles: np.ndarray,
    hints: np.ndarray,
    own: np.ndarray,
    steps_left: float,
    pool_used: float,
    fixed: np.ndarray,
    subgroups: np.ndarray,
    chain: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Write both parts in the order of `CHAIN` and `SLOT`."""
    n_profile, n_strengths, one = profiles.shape[1], hints.shape[2] - 1, np.float32(1)
    for c in range(len(chain)):
        agent, kind, gain = own[0, c], np.int64(own[1, c]), own[2, c]
        for k in range(n_profile):
            chain[c, k] = profiles[c, k]
        for k in range(n_strengths):
            best = hints[c, 0, k]
            for j in range(len(fixed)):
                best = max(best, hints[c, j, k])
            for j in range(len(fixed)):
                slots[c, j, k] = hints[c, j, k] / (best + np.float32(0.01))
            chain[c, n_profile + k] = 2 * best
        members = 0
        for j in range(len(fixed)):
            link = min(max(hints[c, j, n_strengths], -one), one)
            slots[c, j, n_strengths], slots[c, j, n_strengths + 1] = link, abs(link)
            for k in range(fixed.shape[1]):
                slots[c, j, n_strengths + 2 + k] = fixed[j, k]
            slots[c, j, -1] = subgroups[j] == agent
            members += subgroups[j] == agent
        for bit in range(_N_TYPES):
            chain[c, n_profile + n_strengths + bit] = kind >> bit & 1
        chain[c, -4] = np.sqrt(gain) if gain >= 0 else -np.sqrt(-gain)
        chain[c, -3], chain[c, -2], chain[c, -1] = steps_left, members / 8, pool_used
        for k in range(chain.shape[1]):
            chain[c, k] = min(max(chain[c, k], -one), one)
