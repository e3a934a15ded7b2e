"""Draws and masks that turn the search to the likeliest parts of the pool."""

import numpy as np

from eafe.agents.buffer import by_rank
from eafe.envs import Board
from eafe.envs.actions import Actions, Legal
from eafe.envs.chains import Batch
from eafe.envs.observations import SLOT
from eafe.features import Expression

_FEWEST_PARTNERS = 2
_WIDEST = 1.5  # Times the pool's size, so that some chains may choose from all of it.
_TWINS, _LEAST_LIKENESS = 2, 0.7  # For each column, and by the size of their correlation.
_EARLY_SWAPS = 0.3  # The share of epochs that challenge a feature although a slot is free.


def important_partners(
    legal: Legal, board: Board, actions: Actions, rng: np.random.Generator
) -> Legal:
    """The masks, with each chain's partners cut to the top k of the pool, for a log-uniform k."""
    ranks = np.zeros(actions.n_slots)
    ranks[[board.slot[each] for each in board.ranked_pool()]] = np.arange(len(board.pool))
    span = _WIDEST * len(board.pool) / _FEWEST_PARTNERS
    offered = ranks < _FEWEST_PARTNERS * span ** rng.random((len(legal.pairs), 1, 1))
    pairs = legal.pairs & (offered | ~actions.takes_partner[:, None])
    return Legal.of(pairs)


def twin_contrasts(batch: Batch, actions: Actions) -> Legal:
    """The masks, cut to differences and ratios with a chain's twins where it has any.

    How two like columns differ can decide the target, while neither looks important to a tree.
    """
    contrasts = batch.legal.pairs & np.isin(actions.names, ("subtract", "divide"))[:, None]
    likeness = batch.slots[:, :, SLOT.index("correlation_size")] * contrasts.any(axis=1)
    least = np.maximum(np.sort(likeness)[:, -_TWINS, None], _LEAST_LIKENESS)
    contrasts &= (likeness >= least)[:, None]
    pairs = np.where(contrasts.any(axis=(1, 2), keepdims=True), contrasts, batch.legal.pairs)
    return Legal.of(pairs)


def feature_to_challenge(board: Board, rng: np.random.Generator) -> Expression | None:
    """An accepted feature, likelier the less it matters; or None, to race for a free slot."""
    if not board.is_full and rng.random() >= _EARLY_SWAPS:
        return None
    weakest_first = [each for each in reversed(board.ranked_pool()) if each in board.accepted]
    return by_rank(weakest_first, rng.random())
