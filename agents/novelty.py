"""Sampling without replacement: an action is tried once from each feature."""

import itertools
from collections.abc import Sequence

import numpy as np

from eafe.agents.base import State
from eafe.envs.actions import Actions, Legal
from eafe.features import Expression


class Tried:
    """The actions already taken from each feature. A sharp policy would mostly repeat them."""

    def __init__(self, actions: Actions) -> None:
        self._actions = actions
        self._taken: dict[str, list[int]] = {}

    def add(self, features: Sequence[Expression], actions: np.ndarray) -> None:
        """Remember each chain's action, if it made a whole move by itself."""
        finishes = self._actions.is_whole[self._actions.choice[actions]].tolist()
        for feature, action, finished in zip(features, actions.tolist(), finishes):
            if finished:
                self._taken.setdefault(feature, []).append(action)

    def restrict(self, legal: Legal, features: Sequence[Expression]) -> Legal:
        """The masks, less what has been tried."""
        taken = [self._taken.get(each, ()) for each in features]
        chain = np.repeat(np.arange(len(taken)), [len(each) for each in taken])
        actions = np.fromiter(itertools.chain.from_iterable(taken), np.intp, len(chain))
        pairs = legal.pairs.copy()
        pairs[chain, self._actions.choice[actions], self._actions.slot[actions]] = False
        return Legal.of(pairs)

    def clear(self) -> None:
        self._taken = {}

    def state(self) -> State:
        return {"taken": [[feature, list(each)] for feature, each in self._taken.items()]}

    def restore(self, state: State) -> None:
        self._taken = {feature: list(each) for feature, each in state["taken"]}
