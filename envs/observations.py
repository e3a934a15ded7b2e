"""What an agent sees. Every number lies in [-1, 1] and means the same on any table."""

from collections.abc import Sequence

import numpy as np

from eafe.envs.board import Board
from eafe.features import Expression, Type
from eafe.fpe.profile import PROFILE
from eafe.fpe.statistics import HINTS, STATISTICS

_STRENGTHS = HINTS[:-1]
_OWN_STATISTICS = ("target_binned", "target_straight", "residual_binned", "linear_residual_binned")
_OWN = [STATISTICS.index(name) for name in _OWN_STATISTICS]
_TAILS = STATISTICS.index("heavy_tails")

CHAIN = (
    *PROFILE,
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

_TYPE_BITS = np.array([int(kind) for kind in Type])


class Observer:
    """Builds observations for one pool, with the parts that no chain changes made once."""

    def __init__(self, board: Board, n_slots: int) -> None:
        self.pool, self._board, self._n_slots = board.pool, board, n_slots
        self.types = [board.bench.type(each) for each in board.pool]
        statistics = board.profiler.existing_statistics
        strengths = np.maximum(statistics[:, _OWN], 0)
        subgroup = np.array([*range(len(board.columns)), *board.accepted.values()])
        self._members = subgroup == np.arange(len(board.columns))[:, None]
        self._fixed = np.column_stack(
            [
                strengths / (strengths.max(axis=0) + 0.02),
                np.minimum(statistics[:, _TAILS], 1),
                np.arange(len(board.pool)) >= len(board.columns),
                [not kind & Type.NUMBER for kind in self.types],
            ]
        )

    def observe(
        self,
        features: Sequence[Expression],
        agents: np.ndarray,
        types: np.ndarray,
        gains: np.ndarray,
        steps_left: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (chains, CHAIN) and (chains, slots, SLOT) parts."""
        board, n_hints = self._board, len(_STRENGTHS)
        members = self._members[agents]
        hints = board.profiler.hints(features)
        best = hints[:, :, :n_hints].max(axis=1)

        slots = np.zeros((len(features), self._n_slots, len(SLOT)), np.float32)
        used = slots[:, : len(self.pool)]
        used[:, :, :n_hints] = hints[:, :, :n_hints] / (best[:, None] + np.float32(0.01))
        used[:, :, n_hints] = np.clip(hints[:, :, -1], -1, 1)
        used[:, :, n_hints + 1] = np.abs(used[:, :, n_hints])
        used[:, :, n_hints + 2 : -1] = self._fixed
        used[:, :, -1] = members

        chain = np.empty((len(features), len(CHAIN)), np.float32)
        chain[:, : len(PROFILE)] = board.profiler.profiles(features)
        chain[:, len(PROFILE) : -8] = 2 * best
        chain[:, -8:-4] = types[:, None] & _TYPE_BITS > 0
        chain[:, -4] = np.sign(gains) * np.sqrt(np.abs(gains))
        chain[:, -3] = steps_left
        chain[:, -2] = members.sum(axis=1) / 8
        chain[:, -1] = len(board.accepted) / board.rules.max_accepted
        return np.clip(chain, -1, 1, out=chain), slots
