"""Several searches, each blind to one fold. Their union is kept if the blind folds gain."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from eafe.agents.base import Proposal
from eafe.data import Table
from eafe.scoring import make_folds, sample
from eafe.search.confirmation import BlindFold, Confirmation, Predictions, choose
from eafe.search.remote import search_remotely
from eafe.search.runner import Curve, Monitor, rules_for, run_search
from eafe.search.selection import line_ups, merge
from eafe.search.settings import Settings
from eafe.workers import RemoteWorkers, Workers

N_SEARCHES = 4
_SEARCH_SHARE = 0.85  # Of the time left. The rest is for merging the proposals.
_LEEWAY = 1.0  # Standard errors. A second repeat hardly ever moves a gain further.


@dataclass(frozen=True)
class Outcome:
    """One search, and the predictions for the fold that it was blind to."""

    proposal: Proposal
    curve: Curve
    predictions: list[Predictions]  # for each line-up


def cross_fit(
    table: Table, settings: Settings, deadline: float, monitor: Monitor, workers: Workers
) -> tuple[Proposal, Confirmation, list[Outcome]]:
    """The features to keep, the evidence for them, and each search's part in it."""
    table, rules = (
        sample(table, _confirmation_rows(table, settings), settings.seed),
        rules_for(settings),
    )
    for outcomes in _searches(table, settings, deadline, monitor, workers):
        best, held_out = choose(table, [each.predictions for each in outcomes], rules)
        if not held_out.is_clear(_LEEWAY):
            break
    if not held_out.helps:
        return Proposal(), held_out, outcomes
    merged = merge(table, [each.proposal for each in outcomes], rules)
    return line_ups(table, merged, settings.max_features)[best], held_out, outcomes


def _searches(
    table: Table, settings: Settings, deadline: float, monitor: Monitor, workers: Workers
) -> Iterator[list[Outcome]]:
    """The first repeat's outcomes, and then all. Whoever asks for more search gets all at once.

    Only this machine's clock is read: a search is told how many seconds it has.
    """
    folds = [
        (seed, fold)
        for seed in range(settings.seed, settings.seed + settings.n_repeats)
        for fold in range(len(make_folds(table, N_SEARCHES, seed).roles))
    ]
    shared, now = workers.share(table), time.time()
    end = now + _SEARCH_SHARE * (deadline - now)

    def is_overdue() -> bool:
        return time.time() > deadline

    def search(number: int, place: Workers) -> Outcome:
        turns_left = math.ceil(len(folds) / workers.slots) - number // workers.slots
        turn, task = (
            (end - time.time()) / turns_left,
            partial(_search_blind, number, *folds[number]),
        )
        if not isinstance(place, RemoteWorkers):
            return task(table, settings, turn, monitor)
        return search_remotely(
            place, shared, table, task, settings, turn, monitor, number, is_overdue
        )

    outcomes: list[Outcome] = []
    if not (settings.repeats or settings.time_budget):
        n_first = sum(seed == settings.seed for seed, _ in folds)
        filled = math.ceil(n_first / workers.slots) * workers.slots  # Idle cores may go ahead.
        outcomes = workers.spread(search, min(filled, len(folds)))
        yield outcomes[:n_first]
    n_done = len(outcomes)
    yield outcomes + workers.spread(lambda k, place: search(n_done + k, place), len(folds) - n_done)


def _search_blind(
    number: int,
    folds_seed: int,
    blind: int,
    table: Table,
    settings: Settings,
    turn: float,
    monitor: Monitor,
) -> Outcome:
    start = time.time()
    train, test = list(make_folds(table, N_SEARCHES, folds_seed))[blind]
    fold, seconds = BlindFold(table, train, test, rules_for(settings)), None
    if turn < math.inf:
        # This search's turn, less the baseline's time, and more than as much for each line-up.
        seconds = turn - 5 * (time.time() - start)
    rows = sample(table.take(train), _search_rows(table, settings), settings.seed + number)
    proposal = Proposal()
    curve: Curve = []
    if _can_be_searched(rows):
        proposal, curve = run_search(rows, settings, number, seconds, 1, monitor)
    candidates = line_ups(rows, proposal, settings.max_features)
    return Outcome(proposal, curve, [fold.predictions(each) for each in candidates])


def _can_be_searched(table: Table) -> bool:
    """Whether the rows can be split again, and the target still varies."""
    keys = (each for each in (table.groups, table.times, table.target.values) if each is not None)
    return all(each.min() < each.max() for each in keys)


def _search_rows(table: Table, settings: Settings) -> int:
    """Narrow tables can afford more rows, and need them for their categories."""
    rows = int(np.clip(100_000 / len(table.columns), 2500, 10_000))
    return min(rows, _confirmation_rows(table, settings))


def _confirmation_rows(table: Table, settings: Settings) -> int:
    """Boosting costs rows × columns × classes, which a short time budget must bound."""
    outputs = table.target.n_classes if table.target.n_classes > 2 else 1
    cells = min(1_500_000, 100_000 * (settings.time_budget or math.inf))
    rows = cells / (min(len(table.columns), 200) + 10) / outputs
    return int(np.clip(rows, 1000 if settings.time_budget else 4000, 40_000))
