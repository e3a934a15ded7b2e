"""Successive halving over folds: most candidates show on the first that they will not win."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from eafe.numerics.threads import thread_map
from eafe.scoring.evaluator import Evaluator

_THINNING = 3  # One candidate in so many goes on to the next fold.


def race(
    evaluator: Evaluator,
    columns: Sequence[Any],
    place: int,
    candidates: Sequence[Any],
    n_threads: int,
    interrupted: Callable[[], bool],
) -> np.ndarray:
    """Each candidate's lead over `columns`, when it takes their `place` or is added at their end.

    A lead is the mean fall in the metric's smooth error, on the folds that the candidate reached.
    The winner reaches them all, and has the highest lead. An interrupted race gives only NaN.
    """
    before, after, fitted = columns[:place], columns[place + 1 :], evaluator.predict(columns)

    def error(fold: int, predictions: np.ndarray) -> float:
        rows = evaluator.folds.singles[fold].tested
        return evaluator.metric.smooth_error(evaluator.y[rows], predictions[rows])

    def trial(fold: int, first: list[np.ndarray], last: list[np.ndarray], candidate: Any) -> float:
        if interrupted():
            return math.nan
        x = np.concatenate([*first, evaluator.matrix([candidate], fold), *last])
        single = evaluator.folds.singles[fold]
        return error(fold, evaluator.model.predict(x, evaluator.y, evaluator.n_classes, single))

    leads, running = np.zeros(len(candidates)), np.arange(len(candidates))
    for fold in range(len(evaluator.folds.singles)):
        first, last = ([evaluator.matrix(part, fold)] if part else [] for part in (before, after))
        entrants = [candidates[i] for i in running.tolist()]
        errors = np.array(thread_map(partial(trial, fold, first, last), entrants, n_threads))
        if np.isnan(errors).any():
            return np.full(len(candidates), np.nan)
        leads[running] += (error(fold, fitted) - errors - leads[running]) / (fold + 1)
        running = running[np.argsort(-leads[running], kind="stable")]
        running = running[: math.ceil(len(running) / _THINNING)]

    winner, best = running[0], leads[running[0]]
    leads = np.minimum(leads, np.nextafter(best, -np.inf))
    leads[winner] = best
    return leads
