"""From several searches' proposals to one compact, ranked set."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

import numpy as np

from eafe.agents.base import Proposal
from eafe.data import Table
from eafe.envs import Rules
from eafe.envs.board import MOST_BOOSTED_CLASSES, narrow
from eafe.features import Expression, FoldedWorkbench, Workbench
from eafe.numerics.threads import thread_map
from eafe.scoring import Boosting, Evaluator, Forest, Model, get_metric, make_folds, sample

ROWS = 3000
"""Merging and ranking look at about this many rows."""
_DUPLICATE = 0.995  # Correlation above which two features are near-duplicates.


def merge(
    table: Table,
    proposals: Sequence[Proposal],
    rules: Rules,
    most: int,
    n_threads: int,
    deadline: float,
) -> Proposal:
    """The union, less near-duplicates. A column is dropped only if every search dropped it."""
    turns = zip_longest(*(each.features for each in proposals))
    union = dict.fromkeys(each for turn in turns for each in turn if each is not None)
    table = sample(table, ROWS)
    features = _distinct(Workbench(table), union)[:most]
    for judge in _last_judges(table, rules):
        features = _harmless(table, features, rules, judge, n_threads, deadline) or features
    dropped = (x for x in proposals[0].dropped if all(x in each.dropped for each in proposals))
    return Proposal(tuple(features), tuple(dropped))


def _distinct(bench: Workbench, features: Iterable[Expression]) -> list[Expression]:
    """The features in their order. Of near-duplicates, the simplest stays."""
    features, kept = list(filter(bench.varies, features)), dict[Expression, np.ndarray]()
    for feature in sorted(features, key=lambda each: (each.size, each.order)):
        centred = bench.values(feature) - bench.values(feature).mean()
        centred /= np.abs(centred).max()
        centred /= np.sqrt((centred**2).sum())
        if all(abs((centred * other).sum()) < _DUPLICATE for other in kept.values()):
            kept[feature] = centred
    return [each for each in features if each in kept]


def _last_judges(table: Table, rules: Rules) -> Iterator[tuple[Model, int]]:
    """The models that a single feature can hurt, each with its number of folds."""
    if rules.model is None and table.target.n_classes <= MOST_BOOSTED_CLASSES:
        # Boosting trusts a feature that fits its training rows by chance.
        yield Boosting(20, 0.25), 3
    if rules.model in (None, "forest") and not table.target.n_classes:
        # A regression forest tries every column, so one strong feature makes all its trees alike.
        # That costs more, the more rows it has, and a search's folds train on only half of them.
        yield Forest(min(max(10_000 // table.n_rows, 3), 12)), 8


def _harmless(
    table: Table,
    features: list[Expression],
    rules: Rules,
    last_judge: tuple[Model, int],
    n_threads: int,
    deadline: float,
) -> list[Expression]:
    """Those that, added alone, do not make the model worse. Each search saw only some rows."""
    model, n_folds = last_judge
    columns, folds = Workbench(narrow(table, rules.max_columns)).columns, make_folds(table, n_folds)
    source = FoldedWorkbench(Workbench(table), (train for train, _ in folds)).source
    judge = Evaluator(source, table.target, folds, model, rules.metric_for(table))
    limit = judge.error(columns) if time.time() < deadline else np.inf

    def is_harmless(feature: Expression) -> bool:
        return time.time() >= deadline or judge.error([*columns, feature]) <= limit

    return [x for x, kept in zip(features, thread_map(is_harmless, features, n_threads)) if kept]


def contributions(table: Table, features: Sequence[Expression]) -> dict[str, float]:
    """Each feature's and column's share of a forest's importance, largest first."""
    bench = Workbench(table)
    columns = [*Workbench(narrow(table, 200)).columns, *features]
    # Two folds of few trees are enough for an order, and cost a fraction of one search.
    forest = Forest(24 if table.target.n_classes else 6)
    metric = get_metric(None, table.target.task)
    ranker = Evaluator(bench.source, table.target, make_folds(table, 2), forest, metric)
    shares = ranker.importance(columns).tolist()
    return dict(sorted(zip(columns, shares), key=lambda each: -each[1]))
