"""From a table to a result."""

import math
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from multiprocessing import parent_process

import numpy as np

from eafe.agents.base import Proposal
from eafe.agents.methods import get_method
from eafe.data import Table, likely_leaks, likely_missing_codes, make_table, nearly_equals_target
from eafe.data.encoding import LARGE_ROWS
from eafe.envs import Board
from eafe.features import Recipe, Type, Workbench, call, default_operators
from eafe.features.operator import BUILT_IN, OPERATORS
from eafe.memory import collecting_rarely, release_memory
from eafe.numerics.threads import thread_count
from eafe.processes import Processes, dismiss
from eafe.scoring import sample
from eafe.search.confirmation import judges
from eafe.search.crossfit import N_SEARCHES, cross_fit
from eafe.search.result import Result, SearchScore
from eafe.search.runner import Curve, Monitor, rules_for, run_search
from eafe.search.selection import ROWS, contributions
from eafe.search.settings import Settings
from eafe.workers import Workers, open_workers

LEAST_ROWS = 40
"""With fewer rows no gain could be told from chance, so the default preset does not search."""
_SEARCH_SHARE = 0.95  # Of the time budget. The rest is for ranking and fitting the recipe.


def n_searches(settings: Settings) -> int:
    """The most searches that a run has."""
    return 1 if settings.preset == "paper" else N_SEARCHES * settings.n_repeats


def find_features(table: Table, settings: Settings, monitor: Monitor | None = None) -> Result:
    """Search, confirm, and fit the recipe to all rows."""
    start, monitor, rules = time.time(), monitor or Monitor(), rules_for(settings)
    deadline = start + _SEARCH_SHARE * (settings.time_budget or math.inf)
    judges(rules)  # A bad model is refused before any work, and even if there is to be none.
    result = Result(Recipe.fit(table, ()), rules.metric_for(table).name)
    warnings = likely_leaks(table)

    proposal = Proposal()
    if settings.preset == "paper" and table.columns:
        proposal, score, curve = _as_in_the_paper(table, settings, deadline, monitor)
        result = replace(result, search_score=score, curves=[curve], details=[proposal.details])
    elif table.columns and table.n_rows >= LEAST_ROWS:
        collecting = nullcontext() if table.n_rows > LARGE_ROWS else collecting_rarely()
        with collecting, _workers(table, settings) as workers:
            _load(settings.method)  # Here, and not by several threads at once.
            proposal, held_out, outcomes = cross_fit(table, settings, deadline, monitor, workers)
        curves, details = [x.curve for x in outcomes], [x.proposal.details for x in outcomes]
        result = replace(result, held_out=held_out, curves=curves, details=details)

    if table.n_rows > LARGE_ROWS:
        release_memory()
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


def _workers(table: Table, settings: Settings) -> AbstractContextManager[Workers]:
    """Processes report a search only when it ends, and do not share the user's own code."""
    n_jobs = thread_count(settings.n_jobs)
    is_brief = not settings.time_budget and not settings.options
    is_built_in = OPERATORS.keys() <= BUILT_IN and isinstance(settings.model, str | None)
    is_local = settings.executor is None and settings.device == "cpu"
    if table.n_rows > LARGE_ROWS:
        dismiss()  # Memory is scarce, and threads do as well: the time goes to the forests.
        release_memory()
    elif n_jobs > 1 and is_brief and is_built_in and is_local and parent_process() is None:
        return nullcontext(Processes(n_jobs, partial(_prepare, settings.method)))
    return open_workers(settings.executor, n_jobs)


def _load(method: str) -> None:
    get_method(method).load()


def _prepare(method: str) -> None:
    """Start another process. On a first run it compiles the operators, as this one does forests."""
    a, b, y = np.random.default_rng(0).normal(size=(3, LEAST_ROWS))
    bench = Workbench(make_table(np.column_stack([a, b]), y))
    for name in default_operators():
        operands = OPERATORS[name].operands
        if set(operands) == {Type.NUMBER}:
            feature = call(name, *bench.columns[: len(operands)])
            bench.values(feature)
            bench.trimmed(feature)
    _load(method)


def _as_in_the_paper(
    table: Table, settings: Settings, deadline: float, monitor: Monitor
) -> tuple[Proposal, SearchScore, Curve]:
    """One search on all rows, reported by the score that it optimised."""
    table = table.take(slice(None))  # Its columns are read again and again.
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
