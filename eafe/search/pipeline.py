"""From a table to a result."""

import math
import time
from dataclasses import replace

from eafe.agents.base import Proposal
from eafe.agents.methods import get_method
from eafe.data import Table, likely_leaks, likely_missing_codes, nearly_equals_target
from eafe.envs import Board
from eafe.features import Recipe
from eafe.numerics.threads import thread_count
from eafe.scoring import sample
from eafe.search.confirmation import judges
from eafe.search.crossfit import N_SEARCHES, cross_fit
from eafe.search.result import Result, SearchScore
from eafe.search.runner import Curve, Monitor, rules_for, run_search
from eafe.search.selection import ROWS, contributions
from eafe.search.settings import Settings
from eafe.workers import open_workers

LEAST_ROWS = 40
"""With fewer rows no gain could be told from chance, so the default preset does not search."""
_SEARCH_SHARE = 0.95  # Of the time budget. The rest is for ranking and fitting the recipe.


def n_searches(settings: Settings) -> int:
    """The most searches that a run has."""
    return 1 if settings.preset == "paper" else N_SEARCHES * settings.repeats


def find_features(table: Table, settings: Settings, monitor: Monitor | None = None) -> Result:
    """Search, confirm, and fit the recipe to all rows."""
    start, monitor, rules = time.time(), monitor or Monitor(), rules_for(settings)
    deadline = start + _SEARCH_SHARE * (settings.time_budget or math.inf)
    judges(rules)  # A bad model is refused before any work, and even if there is to be none.
    result = Result(Recipe.fit(table, ()), rules.metric_for(table).name)
    warnings = likely_leaks(table)
    get_method(settings.method).load()  # Imported here, and not by several threads at once.

    proposal = Proposal()
    if settings.preset == "paper" and table.columns:
        proposal, score, curve = _as_in_the_paper(table, settings, deadline, monitor)
        result = replace(result, search_score=score, curves=[curve], details=[proposal.details])
    elif table.columns and table.n_rows >= LEAST_ROWS:
        with open_workers(settings.executor, thread_count(settings.n_jobs)) as workers:
            proposal, held_out, outcomes = cross_fit(table, settings, deadline, monitor, workers)
        curves, details = [x.curve for x in outcomes], [x.proposal.details for x in outcomes]
        result = replace(result, held_out=held_out, curves=curves, details=details)

    few = sample(table, ROWS, settings.seed)
    shares = contributions(few, proposal.features) if table.columns else {}
    ranked = sorted(proposal.features, key=lambda each: -shares[each])
    recipe = Recipe.fit(table, ranked, proposal.dropped)
    return replace(
        result,
        recipe=recipe,
        contributions=shares,
        warnings=(*(warnings or _leaking_formula(recipe, few)), *likely_missing_codes(table)),
        seconds=time.time() - start,
        stopped=monitor.should_stop(),
    )


def _as_in_the_paper(
    table: Table, settings: Settings, deadline: float, monitor: Monitor
) -> tuple[Proposal, SearchScore, Curve]:
    """One search on all rows, reported by the score that it optimised."""
    board, n_threads = Board(table, rules_for(settings)), thread_count(settings.n_jobs)
    baseline = board.score()
    seconds = deadline - time.time() if deadline < math.inf else None
    proposal, curve = run_search(table, settings, 0, seconds, n_threads, monitor)
    proposal = replace(proposal, features=proposal.features[: settings.max_features])
    kept = [each for each in board.columns if each.name not in proposal.dropped]
    score = board.evaluator.metric.report(board.evaluator.error([*kept, *proposal.features]))
    return proposal, SearchScore(baseline, score), curve


def _leaking_formula(recipe: Recipe, table: Table) -> list[str]:
    for feature, values in recipe.values(table).items():
        if nearly_equals_target(values, table.target):
            return [f"The target nearly equals {feature}, which is likely a leak."]
    return []
