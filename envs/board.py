"""What all agents share: the table, the accepted features, and ways to judge a set."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from eafe.data import Table
from eafe.envs.rules import Rules
from eafe.errors import InputError
from eafe.features import Expression, FoldedWorkbench, Workbench
from eafe.fpe import Profiler
from eafe.numerics.cache import Cache
from eafe.scoring import (
    SPARE_COLUMNS,
    Boosting,
    Evaluator,
    Forest,
    Linear,
    Metric,
    Model,
    get_metric,
    get_model,
    make_folds,
    paper_trees,
)

# Boosting grows a tree per class, so beyond this it judges only a search's final result.
_MOST_BOOSTED_CLASSES = 4
_FULL_FOREST_ROWS = 800
_LARGE_GAIN, _LARGE_CHOICES = 0.05, 60  # A gain is large beyond this, or so many choices' worth.
_PER_OPERATOR = 0.3  # The choice of an operator, beside 1 for that of a column.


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
    challenged : Expression or None
        In a race, the accepted feature that the winner replaces. With None it takes a free slot,
        or the last one if none is free.
    evaluator, forest : Evaluator
        They cross-validate the downstream model, and the forest that ranks columns.
    judges, second_judges : dict
        The evaluators whose weighted gains score a candidate, and those that must agree before it
        is accepted. In the default preset these use other folds, more trees, and boosting too.
    counts : Counter
        Candidates "generated", "scored", "gated" out and "outrun" in a race so far.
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

        metric, n_classes = rules.metric_for(table), table.target.n_classes
        self.forest, self.linear, self.evaluator, _ = self._evaluators(metric, 0, 1)
        if rules.race and not rules.paired and (rules.n_trees or 0) > paper_trees(n_classes):
            # The paper's few trees are enough to rank candidates, however many give the verdict.
            folds, forest = self.forest.folds, Forest(seed=rules.fold_seed)
            self.forest = Evaluator(self.bench.source, table.target, folds, forest, metric)
        self.judges = self._panel(self.evaluator, self.linear)
        self.second_judges = self.judges
        if rules.paired:
            _, linear, named, boosting = self._evaluators(metric, 1, 2)
            many = n_classes > _MOST_BOOSTED_CLASSES
            self.second_judges = self._panel(named, linear, None if many else boosting)

        self._chance: float | None = None
        # A class label says less about a curve's shape than a number does.
        self._per_fitted = 4 if n_classes else 1
        self._bare = Profiler(self.bench, self.columns, self.forest, self.linear)
        self.set_accepted(())

    def _evaluators(self, metric: Metric, draw: int, effort: int) -> tuple[Evaluator, ...]:
        """The forest, the linear model, the named model and boosting, on one draw of folds."""
        rules, table, seed = self.rules, self.bench.table, self.rules.fold_seed + draw
        # Folds that train on few rows flatter a feature, so the second verdict has more of them.
        more = 2 if draw and table.n_rows <= _FULL_FOREST_ROWS else 0
        folds = make_folds(table, rules.n_folds + more, seed)
        source, forest = self.bench.source, Forest(rules.n_trees and rules.n_trees * effort, seed)
        if rules.paired:
            source = FoldedWorkbench(self.bench, (train for train, _ in folds)).source
            # More rows average out more of a forest's noise, so fewer trees do as well.
            share = max(min(_FULL_FOREST_ROWS / table.n_rows, 1), 0.25)
            n_trees = forest.n_trees and math.ceil(forest.n_trees * share)
            forest = replace(forest, n_trees=n_trees, n_columns=len(self.columns) + SPARE_COLUMNS)
        named = "forest" if rules.model is None else rules.model
        models: dict[str, Model] = {
            "forest": forest,
            "linear": Linear(),
            "boosting": Boosting(16, 0.3, depth=6),
        }
        found = {k: Evaluator(source, table.target, folds, x, metric) for k, x in models.items()}
        own = found.get(named) if isinstance(named, str) else None
        own = own or Evaluator(source, table.target, folds, get_model(named), metric)
        return found["forest"], found["linear"], own, found["boosting"]

    def _panel(
        self, named: Evaluator, linear: Evaluator, boosting: Evaluator | None = None
    ) -> dict[Evaluator, float]:
        """Each judge's weight in a gain. A model that the user names stands alone."""
        if self.rules.model is not None or not self.rules.linear_share:
            return {named: 1.0}
        trees = [named, boosting] if boosting else [named]
        share = self.rules.linear_share
        return dict.fromkeys(trees, (1 - share) / len(trees)) | {linear: share}

    def set_accepted(self, accepted: Iterable[tuple[Expression, int]]) -> None:
        """Replace the accepted features, given with their subgroups."""
        self.accepted = dict(accepted)
        self.challenged: Expression | None = None
        self.pool = (*self.columns, *self.accepted)
        self.slot = {feature: i for i, feature in enumerate(self.pool)}
        self._counted: Cache[Expression, float] = Cache(1 << 20)
        self.profiler, self._ranked = self._bare, list[Expression]()
        if self.accepted:
            self.profiler = Profiler(self.bench, self.pool, self.forest, self.linear)

    def accept(self, feature: Expression, subgroup: int) -> None:
        """Give a feature the open slot. If it won that from another, it must now defend it."""
        accepted, place = list(self.accepted.items()), self.open_slot - len(self.columns)
        self.set_accepted([*accepted[:place], (feature, subgroup), *accepted[place + 1 :]])
        if place < len(accepted):
            self.challenged = feature

    @property
    def open_slot(self) -> int:
        """Where the next accepted feature goes. A swap in place keeps a forest's other draws."""
        if self.challenged is not None:
            return self.slot[self.challenged]
        return len(self.pool) - (self.is_full and self.rules.race)

    @property
    def has_open_slot(self) -> bool:
        return self.rules.race or not self.is_full

    def pool_with(self, candidate: Expression) -> tuple[Expression, ...]:
        """The pool as it would be with the candidate in the open slot."""
        return (*self.pool[: self.open_slot], candidate, *self.pool[self.open_slot + 1 :])

    def ranked_pool(self) -> list[Expression]:
        """The pool, by falling importance to the forest."""
        if not self._ranked:
            order = np.argsort(-self.forest.importance(self.pool), kind="stable")
            self._ranked = [self.pool[i] for i in order.tolist()]
        return self._ranked

    @property
    def is_full(self) -> bool:
        return len(self.accepted) >= self.rules.max_accepted

    @property
    def linear_share(self) -> float:
        """The linear model's weight in a gain."""
        return self.judges.get(self.linear, 0.0)

    def score(self) -> float:
        """The pool's cross-validation score. A search raises it, so it is not a held-out one."""
        return self.evaluator.metric.report(self.evaluator.error(self.pool))

    def optimism(self, candidates: Iterable[Expression]) -> np.ndarray:
        """About how much each gain owes to being chosen on the rows that score it."""
        return np.array([self._choices(each) for each in candidates]) * self._per_choice()

    def discounted(self, gains: np.ndarray, candidates: Sequence[Expression]) -> np.ndarray:
        """Gains less their optimism, and shrunk for long formulas."""
        if not self.rules.penalty and self.rules.thrift == 1:
            return gains
        found, thrift, per_choice = [], self.rules.thrift, self._per_choice()
        large = max(_LARGE_GAIN, _LARGE_CHOICES * per_choice)
        for gain, choices in zip(gains.tolist(), map(self._choices, candidates)):
            if gain > 0:  # A small gain must come from a short formula. A large one may need more.
                gain *= thrift ** (choices * large / (large + gain))
            found.append(gain - choices * per_choice)
        return np.array(found)

    def _per_choice(self) -> float:
        """The share of the error that one free choice removes by chance."""
        if self._chance is None:
            # A share of the absolute error is about half that of the squared.
            rows = 2.0 * self.table.n_rows
            if self.table.target.n_classes and self.rules.penalty:
                # Only rows that are still in doubt count, and a nearly solved table has few.
                tested = self.forest.folds.tested
                chances = self.forest.predict(self.columns)[tested]
                brier = get_metric("brier", "classification").error(self.forest.y[tested], chances)
                rows = max(self.table.n_rows * min(6 * brier, 1), 20)
            self._chance = self.rules.penalty / rows
        return self._chance

    def _choices(self, feature: Expression) -> float:
        if not feature.order or feature in self.slot:
            return 1
        found = self._counted.get(feature)
        if found is None:
            within, fitted = 0.0, feature.freedom
            for operand in feature.operands:
                within += self._choices(operand) if operand.order else 1
                fitted -= operand.freedom
            found = max(fitted * self._per_fitted, _PER_OPERATOR) + within
            self._counted.put(feature, found, 300)
        return found
