"""The numbering of actions, and which of them are legal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eafe.features import Move, Type

STOP = 0


class Legal(NamedTuple):
    """Each chain's masks. A choice that takes no partner goes with slot 0."""

    choices: np.ndarray  # (chains, choices): some slot is legal with it
    pairs: np.ndarray  # (chains, choices, slots)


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

    def legal(
        self, current: np.ndarray, due: np.ndarray, partners: np.ndarray, fits: np.ndarray
    ) -> Legal:
        """Masks for chains of type `current` (0 if they cannot grow) that owe the choice `due`."""
        choices = (current * (due == STOP))[:, None] & self._current > 0
        choices[np.arange(len(due)), due] = True
        choices[:, STOP] = True
        pairs = partners[:, None] & fits
        pairs[:, :, 0] |= ~self.takes_partner
        pairs &= choices[:, :, None]
        has_partner = partners.astype(np.float32) @ fits.T.astype(np.float32) > 0
        return Legal(choices & (has_partner | ~self.takes_partner), pairs)

    def allowed(self, legal: Legal, actions: np.ndarray) -> np.ndarray:
        """Whether each chain's action is legal."""
        known = (actions >= 0) & (actions < len(self))
        actions = actions * known
        return (
            known & legal.pairs[np.arange(len(actions)), self.choice[actions], self.slot[actions]]
        )

    def mask(self, legal: Legal) -> np.ndarray:
        """The flat masks, shaped (chains, actions), as int8."""
        flat = legal.pairs.reshape(len(legal.pairs), -1)
        return flat.take(self.choice * self.n_slots + self.slot, axis=1).view(np.int8)
