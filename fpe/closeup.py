"""The part of a profile that looks at a candidate among similar rows. Only the FPE needs it."""

import math

import numpy as np

from eafe.fpe.neighbours import NEIGHBOURS, Neighbours
from eafe.fpe.splits import SPLITS, Trees
from eafe.scoring import SPARE_COLUMNS

ROOM = ("log_error", "doubtful_rows", "twins", "top_importance", "spread_of_importance")
"""How easily any new column can change this table's error."""
CLOSE_UP = (*ROOM, *SPLITS, *NEIGHBOURS)


class CloseUp:
    """Small trees and pairs of neighbours, both found by the existing columns.

    Parameters
    ----------
    pool, bins : array
        The existing columns' views and bins, from `statistics.views`.
    target : array of shape (directions, rows)
    error : float
        The share of the target's variance that the forest leaves.
    losses : array
        The forest's loss on each row.
    """

    def __init__(
        self,
        pool: np.ndarray,
        bins: np.ndarray,
        target: np.ndarray,
        error: float,
        losses: np.ndarray,
        classes: bool,
    ) -> None:
        error += 1e-4
        # A forest for numbers tries every column, but its bootstraps vary the winner as much.
        n_tried = math.isqrt(len(bins) + SPARE_COLUMNS) if classes else math.ceil(0.7 * len(bins))
        self._trees = Trees(bins, target / np.float32(error**0.5), n_tried)
        shares = self._trees.importance
        self._neighbours = Neighbours(pool[0] + pool[1], shares, target)
        n_doubtful = losses.sum() ** 2 / ((losses**2).sum() + 1e-12)
        sizes, spread = np.log([error, n_doubtful + 1]) / 4, -(shares * np.log(shares)).sum()
        self._room = np.array([*sizes, self._neighbours.twins, shares.max(), spread], np.float32)

    def describe(self, values: np.ndarray, bins: np.ndarray, out: np.ndarray) -> None:
        """Write a row of `CLOSE_UP` for each candidate, given as a unit vector and as bins."""
        out[:, : len(ROOM)] = self._room
        out[:, len(ROOM) : -len(NEIGHBOURS)] = self._trees.describe(bins)
        out[:, -len(NEIGHBOURS) :] = self._neighbours.describe(values)
