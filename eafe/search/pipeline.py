"""From a table to a result."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from eafe.agents.base import Proposal
from eafe.agents.methods import get_method
from eafe.data import Table, likely_leaks, likely_missing_codes, nearly_equals_target
from eafe.envs import Board
from eafe.features import Recipe
from eafe.numerics.threads import thread_count, thread_map
from eafe.scoring import make_folds, sample
from eafe.search.confirmation import BlindFold, confirm, judges, metric_for
from eafe.search.result import Result, SearchScore
from eafe.search.runner import Curve, Monitor, rules_for, run_search
from eafe.search.selection import contributions, merge
from eafe.search.settings import Settings

N_SEARCHES = 4
LEAST_ROWS = 40
"""With fewer rows no gain could be told from chance, so the default preset does not search."""
_SEARCH_SHARE = 0.9  # Of the time budget. The rest is for ranking and fitting the recipe.


def n_searches(settings: Settings) -> int:
    """The most searches that a run has."""
    return 1 if settings.preset == "paper" else N_SEARCHES


def find_features(table: Table, settings: Settings, monitor: Monitor | None = None) -> Result:
    """Search, confirm, and fit the recipe to all rows."""
    start, monitor, rules = time.time(), monitor or Monitor(), rules_for(settings)
    deadline = start + _SEARCH_SHARE * settings.time_budget if settings.time_budget else None
    judges(rules)  # A bad model is refused before any work, and even if there is to be none.
    result = Result(Recipe.fit(table, ()), metric_for(table, rules).name)
    get_method(settings.method).load()
    proposal = Proposal()
    if settings.preset == "paper" and table.columns:
        proposal, result = _as_in_the_paper(table, settings, deadline, monitor, result)
    elif table.columns and table.n_rows >= LEAST_ROWS:
        proposal, result = _cross_fitted(table, settings, deadline, monitor, result)

    few = sample(table, 3000, settings.seed)
    shares = contributions(few, proposal.features) if table.columns else {}
    ranked = sorted(proposal.features, key=lambda each: -shares[each])
    recipe = Recipe.fit(table, ranked, proposal.dropped)
    leaks = [
        f"The target nearly equals {feature}, which is likely a leak."
        for feature, values in recipe.values(few).items()
        if nearly_equals_target(values, few.target)
    ]
    warnings = (*(likely_leaks(table) or leaks[:1]), *likely_missing_codes(table))
    ending = {"seconds": time.time() - start, "stopped": monitor.should_stop()}
    return replace(result, recipe=recipe, contributions=shares, warnings=warnings, **ending)  # type: ignore[arg-type]


def _as_in_the_paper(
    table: Table, settings: Settings, deadline: float | None, monitor: Monitor, result: Result
) -> tuple[Proposal, Result]:
    """One search on all rows, reported by the score that it optimised."""
    board = Board(table, rules_for(settings))
    seconds, baseline = deadline and deadline - time.time(), board.score()
    proposal, curve = run_search(
        table, settings, 0, seconds, thread_count(settings.n_jobs), monitor
    )
    proposal = replace(proposal, features=proposal.features[: settings.max_features])
    kept = [each for each in board.columns if each.name not in proposal.dropped]
    score = board.evaluator.metric.report(board.evaluator.error([*kept, *proposal.features]))
    scores = SearchScore(baseline, score)
    return proposal, replace(
        result, search_score=scores, curves=[curve], details=[proposal.details]
    )


@dataclass(frozen=True)
class _Outcome:
    """One search, and the predictions for the fold that it was blind to."""

    proposal: Proposal
    curve: Curve
    test: np.ndarray
    truth: np.ndarray
    guess: np.ndarray
    before: np.ndarray
    after: np.ndarray


def _cross_fitted(
    table: Table, settings: Settings, deadline: float | None, monitor: Monitor, result: Result
) -> tuple[Proposal, Result]:
    """Several searches, each blind to one fold. Their union is kept if the blind folds gain."""
    table = sample(table, _confirmation_rows(table, settings), settings.seed)
    n_folds, n_threads = (
        len(make_folds(table, N_SEARCHES, settings.seed).roles),
        thread_count(settings.n_jobs),
    )
    task = partial(_search_blind, table, settings, deadline, n_threads, monitor)
    outcomes = thread_map(task, range(n_folds), n_threads)

    test, truth, guess = (
        np.concatenate([getattr(x, part) for x in outcomes]) for part in ("test", "truth", "guess")
    )
    before, after = (
        np.hstack([getattr(x, part) for x in outcomes]) for part in ("before", "after")
    )
    held_out = confirm(table.take(test), truth, guess, before, after, rules_for(settings))
    proposals = [each.proposal for each in outcomes]
    merged = (
        merge(sample(table, 3000), proposals, settings.max_features)
        if held_out.helps
        else Proposal()
    )
    curves, details = [each.curve for each in outcomes], [each.details for each in proposals]
    return merged, replace(result, held_out=held_out, curves=curves, details=details)


def _search_blind(
    table: Table,
    settings: Settings,
    deadline: float | None,
    at_once: int,
    monitor: Monitor,
    number: int,
) -> _Outcome:
    start, folds = time.time(), list(make_folds(table, N_SEARCHES, settings.seed))
    train, test = folds[number]
    fold = BlindFold(table, train, test, rules_for(settings))
    before, seconds = fold.predict(Proposal()), None
    if deadline:
        # This search's turn, less the baseline's time and half as much again for the wider set.
        turns_left = math.ceil((len(folds) - number // at_once * at_once) / at_once)
        seconds = (deadline - start) / turns_left - 2.5 * (time.time() - start)
    rows = sample(table.take(train), _search_rows(table, settings), settings.seed + number)
    proposal, curve = Proposal(), []  # type: ignore[var-annotated]
    if _can_be_searched(rows):
        proposal, curve = run_search(rows, settings, number, seconds, 1, monitor)
    proposal = replace(proposal, features=proposal.features[: settings.max_features])
    return _Outcome(proposal, curve, test, fold.truth, fold.guess, before, fold.predict(proposal))


def _can_be_searched(table: Table) -> bool:
    """Whether the rows can be split again, and the target still varies."""
    keys = (each for each in (table.groups, table.times, table.target.values) if each is not None)
    return all(np.ptp(each / 2) > 0 for each in keys)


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
