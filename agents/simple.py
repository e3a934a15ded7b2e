"""The two simple approaches that the transformation graph is set against."""

import numpy as np

from eafe.agents.base import Job, Log, State
from eafe.agents.sets.kit import Columns, features_of
from eafe.agents.sets.search import SetSearch, parse_all
from eafe.agents.sets.settings import ExpandReduceSettings, GreedySettings

_SHORTLIST = 4  # Times the most features in a set.
_EXPANDING = 0.5  # Of a time budget.
_CANDIDATES_PER_EPOCH = 10


class ExpandReduce(SetSearch):
    """Applies every transform once to the given columns, then selects once.

    Mutual information keeps a shortlist while the transforms are applied, a forest ranks it, and
    cross-validation says how many to keep.
    """

    def __init__(self, job: Job, settings: ExpandReduceSettings) -> None:
        super().__init__(job, settings)
        self.settings, self._applied = settings, 0
        self._shortlist: Columns = ()

    @property
    def progress(self) -> float:
        return self._applied / (len(self.kit.moves) + 1)

    def epoch(self, time_used: float) -> Log:
        kit, given = self.kit, self.kit.board.columns
        if self._applied < len(kit.moves) and time_used < _EXPANDING:
            made = kit.expand(
                kit.moves[self._applied], given, given, self.settings.per_transform, ()
            )
            ranked = kit.ranked([*self._shortlist, *made])
            self._shortlist = tuple(ranked[: _SHORTLIST * kit.rules.max_accepted])
            self._applied += 1
            return {}
        ranked = list(features_of(kit.by_importance((*given, *self._shortlist))))
        most = min(len(ranked), kit.rules.max_accepted)
        for size in sorted({most >> halvings for halvings in range(most.bit_length())}):
            self.offer(kit.arrange([*given, *ranked[:size]]))
            if self.job.interrupted():
                break
        self._applied = len(kit.moves) + 1
        return {"charts/stage": 2}

    def state(self) -> State:
        return super().state() | {"applied": self._applied, "shortlist": list(self._shortlist)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._applied, self._shortlist = state["applied"], parse_all(state["shortlist"])


class Greedy(SetSearch):
    """Adds one random candidate at a time, and keeps it if cross-validation improves."""

    def __init__(self, job: Job, settings: GreedySettings) -> None:
        super().__init__(job, settings)
        self._left = self._total = settings.candidates * self.stretch

    @property
    def progress(self) -> float:
        return 1 - self._left / self._total

    def epoch(self, time_used: float) -> Log:
        kit = self.kit
        for _ in range(min(_CANDIDATES_PER_EPOCH, self._left)):
            best = self.best
            moves = np.flatnonzero(kit.possible(best, best))
            if not len(moves) or len(features_of(best)) >= kit.rules.max_accepted:
                self._left = 0
            if not self._left or self.job.interrupted():
                break
            self._left -= 1
            for feature in kit.expand(kit.moves[self.job.rng.choice(moves)], best, best, 1, best):
                margin = kit.rules.least_gain + kit.board.optimism([feature])[0]
                self.offer(kit.arrange([*best, feature]), margin)
        return {}

    def state(self) -> State:
        return super().state() | {"left": self._left}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._left = state["left"]
