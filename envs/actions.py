"""The numbering of actions, and which of them are legal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eafe.features import Move, Type
from eafe.numerics.jit import kernel

STOP = 0


class Legal(NamedTuple):
    """Each chain's masks. A choice that takes no partner goes with slot 0."""

    choices: np.ndarray  # (chains, choices): some slot is legal with it
    pairs: np.ndarray  # (chains, choices, slots)

    @classmethod
    def of(cls, pairs: np.ndarray) -> Legal:
        return cls(np.logical_or.reduce(pairs, axis=2), pairs)


class Actions:
    """An action is a choice, and a slot of the pool if the choice takes a partner.

    Choice 0 is to stop. Each move is one choice per partner that it needs, so an operator with
    three operands takes two steps, and the action space never grows faster than the pool.

    Attributes
    ----------
    names : list of str
        Each choice's name.
    choice, slot : arrays
        What each action stands for. The slot is 0 for a choice with no partner.
    """

    def __init__(self, moves: Sequence[Move], n_slots: int) -> None:
        steps = [(move, i) for move in moves for i in range(max(len(move.operands) - 1, 1))]
        self.moves: list[Move | None] = [None, *(move for move, _ in steps)]
        self.names = ["stop", *(move.name + f", operand {i + 2}" * (i > 0) for move, i in steps)]
        # The type that the current feature needs. A move's later choices have none: they follow on.
        self._current = np.array([0, *(0 if i else move.operands[0] for move, i in steps)])
        self._partner = np.array([0, *((*move.operands, 0)[i + 1] for move, i in steps)])
        self.takes_partner = self._partner > 0
        self.is_whole = np.array([False, *(len(move.operands) <= 2 for move, _ in steps)])
        widths = np.where(self.takes_partner, n_slots, 1)
        self.n_slots, self.first = n_slots, np.cumsum(widths) - widths
        self.choice = np.repeat(np.arange(len(widths)), widths)
        self.slot = np.arange(len(self.choice)) - self.first[self.choice]
        self._meanings = dict(enumerate(zip(self.choice.tolist(), self.slot.tolist())))
        self._in_pairs = self.choice * n_slots + self.slot

    def __len__(self) -> int:
        return len(self.choice)

    def number(self, choice: np.ndarray, slot: np.ndarray) -> np.ndarray:
        """The actions for choices and slots."""
        return self.first[choice] + slot * self.takes_partner[choice]

    def fits(self, pool: Sequence[Type]) -> np.ndarray:
        """Which slots hold a partner of the right type for each choice."""
        types = np.zeros(self.n_slots, np.int64)
        types[: len(pool)] = pool
        return self._partner[:, None] & types > 0

    def legal(self, chains: np.ndarray, sizes: np.ndarray, fits: np.ndarray) -> Legal:
        """The masks.

        Parameters
        ----------
        chains : array with one row per chain
            Its type (0 if it cannot grow), the choice that it owes, the largest partner that it
            has room for, and its own slot (-1 if none).
        sizes : array
            The size of each slot's feature.
        fits : array
            From `fits`.
        """
        choices = np.zeros((len(chains), len(fits)), bool)
        pairs = np.zeros((len(chains), *fits.shape), bool)
        _allow(chains, sizes, fits, self._current, self.takes_partner, choices, pairs)
        return Legal(choices, pairs)

    def read(self, legal: Legal, chain: int, action: int) -> tuple[int, int] | None:
        """An action's choice and slot, or None if it is illegal for the chain."""
        meaning = self._meanings.get(action)
        return meaning if meaning and legal.pairs.item(chain, *meaning) else None

    def mask(self, legal: Legal) -> np.ndarray:
        """The flat masks, shaped (chains, actions), as int8."""
        return legal.pairs.reshape(len(legal.pairs), -1).take(self._in_pairs, 1).view(np.int8)


@kernel
def _allow(
    chains: np.ndarray,
    sizes: np.ndarray,
    fits: np.ndarray,
    needs: np.ndarray,
    takes_partner: np.ndarray,
    choices: np.ndarray,
    pairs: np.ndarray,
) -> None:
    for c in range(len(chains)):
        kind, due, room, own = chains[c, 0], chains[c, 1], chains[c, 2], chains[c, 3]
        for choice in range(len(fits)):
            if choice != STOP and not (kind & needs[choice] if due == STOP else choice == due):
                continue
            some = pairs[c, choice, 0] = not takes_partner[choice]
            for slot in range(0 if some else len(sizes)):
                allowed = fits[choice, slot] & (sizes[slot] <= room) & (slot != own)
                pairs[c, choice, slot] = allowed
                some |= allowed
            choices[c, choice] = some
