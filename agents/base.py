"""What a search method is given, and what it must do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from eafe.data import Table
from eafe.envs import Rules
from eafe.features import Expression

type Log = dict[str, float | str]
"""One epoch's figures and texts, by TensorBoard tag. "charts/best_score" and "charts/stage" feed
the report's learning curve."""

type State = dict[str, Any]
"""Nested dicts and lists of JSON values and NumPy arrays. Expressions come back as plain text."""


@dataclass(frozen=True)
class Job:
    """One search's rows, rules and resources."""

    table: Table
    rules: Rules  # with the folds, the downstream model and the metric
    rng: np.random.Generator  # the only source of chance; the caller saves its state
    timed: bool  # whether there is a time budget
    interrupted: Callable[[], bool]  # once true, end the epoch as soon as possible
    n_threads: int = 1
    device: str = "cpu"


@dataclass(frozen=True)
class Proposal:
    """The best that a search has found so far."""

    features: tuple[Expression, ...] = ()  # best first
    dropped: tuple[str, ...] = ()  # names of given columns to leave out
    details: dict[str, Any] = field(default_factory=dict)  # JSON values, kept in the result
    reserves: tuple[Expression, ...] = ()  # too slight to accept one by one; best first


class Search(Protocol):
    """A method, built as `Method(job, settings)` and advanced in short epochs.

    Without a time budget, its course may depend on nothing but its job, settings and state: not
    on the clock, the number of threads, the order of a set, or what a cache happens to hold.
    """

    @property
    def progress(self) -> float:
        """The share of the schedule that is done. The search ends at 1."""

    def advance(self, time_used: float) -> Log:
        """Run one epoch. `time_used` is the share of the time budget gone, or 0 with none."""

    def proposal(self) -> Proposal:
        """The best features so far. It may be asked at any time, even before the first epoch."""

    def state(self) -> State:
        """A copy of all that `restore` needs to go on exactly as if never stopped."""

    def restore(self, state: State) -> None: ...
