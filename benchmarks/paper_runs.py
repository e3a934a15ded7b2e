"""What the two E-AFE paper benchmarks share: a recorded search, kept results, and re-scoring."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from eafe.agents.base import Log, State
from eafe.data import Table
from eafe.envs import Board, get_rules
from eafe.features import Workbench, parse
from eafe.files import atomic
from eafe.scoring import Evaluator, Model, get_model, make_folds, sample
from eafe.search.pipeline import find_features
from eafe.search.runner import Monitor
from eafe.search.settings import Settings

type Record = dict[str, Any]
RULES = get_rules("paper")
FRESH_FOLDS = tuple(RULES.fold_seed + draw for draw in (1, 2, 3))


def kept(path: Path, compute: Callable[[], Record]) -> Record:
    """The record in this file, which is computed and written first if it is not there."""
    if not path.exists():
        text = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as scratch:
            scratch.write_text(text)
    return json.loads(path.read_text())


class _Stopwatch(Monitor):
    def __init__(self) -> None:
        self.wall, self.cpu = time.perf_counter(), time.process_time()
        self.times: list[tuple[float, float]] = []

    def on_epoch(self, search: int, epoch: int, log: Log, state: Callable[[], State]) -> None:
        self.times.append((time.perf_counter() - self.wall, time.process_time() - self.cpu))


def search(table: Table, settings: Settings) -> Record:
    """One search's scores and formulas, and its running totals after each epoch."""
    watch = _Stopwatch()
    result = find_features(table, settings, watch)
    assert result.search_score is not None
    names = ("stage", "score", "candidates", "evaluations", "seconds", "cpu")
    return {
        "given": result.search_score.baseline,
        "score": result.search_score.score,
        "formulas": list(result.recipe.features),
        "epochs": [dict(zip(names, (*a, *b))) for a, b in zip(result.curves[0], watch.times)],
    }


def warm_up(table: Table) -> None:
    """Compile and import what a search of this table needs, before any clock starts."""
    options = {"stage1_epochs": 1, "stage2_epochs": 1, "batch_size": 1, "max_steps": 2}
    search(sample(table, 100), Settings("eafe", "paper", options=options, n_jobs=1))


def rescore(table: Table, formulas: list[str], model: Model, fold_seeds: tuple[int, ...]) -> float:
    """The mean score of the searched columns with these formulas, over some draws of folds."""
    columns = [*Board(table, RULES).columns, *map(parse, formulas)]
    source, metric = Workbench(table).source, RULES.metric_for(table)
    draws = (make_folds(table, RULES.n_folds, seed) for seed in fold_seeds)
    errors = [Evaluator(source, table.target, x, model, metric).error(columns) for x in draws]
    return metric.report(float(np.mean(errors)))


def sklearn_forest(table: Table) -> Model:
    """The forest of the authors' scikit-learn evaluator."""
    if table.target.n_classes:
        return get_model(RandomForestClassifier(20))
    return get_model(RandomForestRegressor(10))
