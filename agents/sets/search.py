"""The bookkeeping of a method that scores whole sets and keeps the best."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from eafe.agents.base import Job, Log, Proposal, State
from eafe.agents.sets.kit import Columns, Kit, features_of
from eafe.agents.sets.settings import SetSettings
from eafe.features import parse

_MOST_STRETCH = 25


def parse_all(formulas: Iterable[str]) -> Columns:
    """A set, from its saved form."""
    return tuple(map(parse, formulas))


class SetSearch(ABC):
    """A `Search` whose subclass writes `progress` and `epoch`, and extends the state.

    Attributes
    ----------
    best : Columns
        The set with the highest gain so far: at first, the given columns.
    tried : list of Columns
        The sets that the last epoch scored.
    stretch : int
        How many times its schedule the search may run, to fill a time budget.
    """

    def __init__(self, job: Job, settings: SetSettings, kit: Kit | None = None) -> None:
        self.job, self.kit = job, kit or Kit(job)
        self.stretch = _MOST_STRETCH if job.timed and settings.stretch else 1
        self.best, self.best_gain = self.kit.board.columns, 0.0
        self.tried: list[Columns] = []

    @property
    @abstractmethod
    def progress(self) -> float:
        """The share of the schedule that is done."""

    @abstractmethod
    def epoch(self, time_used: float) -> Log:
        """Run one epoch, and return the method's own figures."""

    def advance(self, time_used: float) -> Log:
        board, self.tried = self.kit.board, []
        generated, fits = board.counts["generated"], board.evaluator.n_fits
        own = self.epoch(time_used)
        return {
            "charts/stage": 1,
            "charts/best_score": self.kit.score(self.best),
            "charts/features": len(features_of(self.best)),
            "counts/candidates": board.counts["generated"] - generated,
            "counts/evaluations": board.evaluator.n_fits - fits,
            **own,
        }

    def offer(self, columns: Columns, margin: float = 0.0) -> float:
        """Score a set, keep it if it beats the best by more than `margin`, and return its gain."""
        gain = self.kit.gain(columns)
        self.tried.append(columns)
        if gain > self.best_gain + margin:
            self.best, self.best_gain = columns, gain
        return gain

    def proposal(self) -> Proposal:
        dropped = (each.name for each in self.kit.board.columns if each not in self.best)
        return Proposal(features_of(self.best), tuple(dropped))

    def state(self) -> State:
        return {"best": list(self.best), "best_gain": self.best_gain}

    def restore(self, state: State) -> None:
        self.best, self.best_gain = parse_all(state["best"]), state["best_gain"]
