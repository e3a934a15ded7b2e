"""What all agents share: the table, the accepted features, and ways to judge a set."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from eafe.data import Table
from eafe.envs.rules import Rules
from eafe.errors import InputError
from eafe.features import OPERATORS, Expression, FoldedWorkbench, Workbench
from eafe.fpe import Profiler
from eafe.scoring import Evaluator, Forest, Linear, get_metric, get_model, make_folds


def narrow(table: Table, n_columns: int) -> Table:
    """The table with its `n_columns` most important columns, by a forest."""
    if len(table.columns) <= n_columns:
        return table
    # A classifier tries few columns at each node, so it needs more trees to meet them all.
    forest = Forest(int(4 * len(table.columns) ** 0.5) if table.target.n_classes else 8)
    metric = get_metric(None, table.target.task)
    bench = Workbench(table)
    ranker = Evaluator(
        lambda x: (bench.values(x), False), table.target, make_folds(table, 3), forest, metric
    )
    kept = np.sort(np.argsort(-ranker.importance(bench.columns), kind="stable")[:n_columns])
    return replace(table, columns=tuple(table.columns[j] for j in kept), values=table.values[kept])


def _evidence(table: Table) -> float:
    """The number of rows, as it bears on the share of the error that chance can remove."""
    if not table.target.n_classes:
        return 2 * table.n_rows  # A share of the absolute error is about half that of the squared.
    outside_commonest = table.n_rows - np.bincount(table.target.values.astype(np.intp)).max()
    return max(1, min(table.n_rows, 3 * outside_commonest))


class Board:
    """The feature set that candidates are scored against.

    Attributes
    ----------
    columns : tuple of Expression
        The table's columns, after a wide table is cut. Each is the root of one subgroup.
    accepted : dict
        Each accepted feature, in order, with the number of the subgroup that it joined.
    pool : tuple of Expression
        The columns, then the accepted features.
    evaluator : Evaluator
        Cross-validates the downstream model.
    counts : Counter
        Candidates "generated", "gated" out and "scored" so far.
    """

    def __init__(self, table: Table, rules: Rules) -> None:
        if not table.columns:
            raise InputError("The table has no usable column: all are IDs, free text or constant.")
        self.table, self.rules = table, rules
        if len(table.columns) > rules.max_columns:
            table = narrow(table, max(1, rules.max_columns * 5 // 6))
        self.bench = Workbench(table)
        self.columns = self.bench.columns
        self.counts: Counter[str] = Counter()

        metric = get_metric(rules.metric, table.target.task, rules.classes_metric)
        folds = make_folds(table, rules.n_folds, rules.fold_seed)
        source, forest = self.bench.source, Forest(rules.n_trees, rules.fold_seed)
        if rules.paired:
            source = FoldedWorkbench(self.bench, (train for train, _ in folds)).source
            forest = replace(forest, n_columns=len(self.columns) + 3)
        shared = source, table.target, folds
        self.forest = Evaluator(*shared, forest, metric)
        self.linear = Evaluator(*shared, Linear(), metric)
        if rules.model in (None, "forest", "linear"):
            self.evaluator = self.linear if rules.model == "linear" else self.forest
        else:
            self.evaluator = Evaluator(*shared, get_model(rules.model), metric)

        self._evidence = _evidence(table)
        self._bare = Profiler(self.bench, self.columns, self.forest, self.linear)
        self.set_accepted(())

    def set_accepted(self, accepted: Iterable[tuple[Expression, int]]) -> None:
        """Replace the accepted features, given with their subgroups."""
        self.accepted = dict(accepted)
        self.pool = (*self.columns, *self.accepted)
        self.slot = {feature: i for i, feature in enumerate(self.pool)}
        self.profiler = self._bare
        if self.accepted:
            self.profiler = Profiler(self.bench, self.pool, self.forest, self.linear)

    def accept(self, feature: Expression, subgroup: int) -> None:
        self.set_accepted([*self.accepted.items(), (feature, subgroup)])

    @property
    def is_full(self) -> bool:
        return len(self.accepted) >= self.rules.max_accepted

    @property
    def linear_share(self) -> float:
        """The linear model's weight in a gain. A named model stands alone."""
        if self.rules.model is None:
            return self.rules.linear_share
        return float(self.evaluator is self.linear)

    def score(self) -> float:
        """The pool's cross-validation score. A search raises it, so it is not a held-out one."""
        return self.evaluator.metric.report(self.evaluator.error(self.pool))

    def optimism(self, candidates: Iterable[Expression]) -> np.ndarray:
        """About how much each gain owes to being chosen and fitted on the rows that score it."""
        choices = [self._choices(each) if self.rules.penalty else 0 for each in candidates]
        return np.array(choices) * (self.rules.penalty / self._evidence)

    def _choices(self, feature: Expression) -> float:
        if not feature.order or feature in self.slot:
            return 1
        return OPERATORS[feature.name].freedom + sum(map(self._choices, feature.operands))
