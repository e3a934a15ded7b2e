"""What a search's features are worth on rows that it never saw."""

from dataclasses import dataclass

import numpy as np

from eafe.agents.base import Proposal
from eafe.data import Table
from eafe.envs import Rules
from eafe.envs.board import narrow
from eafe.features import Expression, Recipe, Workbench
from eafe.scoring import Evaluator, Folds, Metric, Model, deal, get_metric, get_model

_TREES = 48
_MOST_COLUMNS = 200
_BLOCKS = 40  # Of rows, left out in turn to get a standard error.
_CLEARLY = 1.3  # Standard errors by which the overall gain must exceed zero.
_TOLERATED_LOSS = 0.005  # Of the tree models' error, for the linear model's sake.


@dataclass(frozen=True)
class Gain:
    """One model's held-out result.

    `baseline` and `score` are the metric without and with the new features. `gain` is the share
    of the error that they remove, and `low` and `high` are its 95% interval.
    """

    model: str
    baseline: float
    score: float
    gain: float
    low: float
    high: float


@dataclass(frozen=True)
class Confirmation:
    """Each model's gain, their weighted mean, and whether that is clearly above zero."""

    gains: tuple[Gain, ...]
    gain: float
    low: float
    high: float
    helps: bool
    n_rows: int


def judges(rules: Rules) -> dict[str, tuple[Model, float]]:
    """The models that confirm, with their weights: the one named, or else a panel of three."""
    if rules.model is not None:
        name = rules.model if isinstance(rules.model, str) else type(rules.model).__name__
        return {name: (get_model(rules.model, _TREES), 1.0)}
    trees = (1 - rules.linear_share) / 2
    weights = {"forest": trees, "boosting": trees, "linear": rules.linear_share}
    return {name: (get_model(name, _TREES), weight) for name, weight in weights.items()}


def metric_for(table: Table, rules: Rules) -> Metric:
    return get_metric(rules.metric, table.target.task, rules.classes_metric)


class BlindFold:
    """Predicts one fold's rows from the others, with and without a proposal's features."""

    def __init__(self, table: Table, train: np.ndarray, test: np.ndarray, rules: Rules) -> None:
        self._table, self._known, self._test = table, table.take(train), test
        self._bench, self._made = Workbench(table), {}  # type: ignore[var-annotated]
        self._columns = Workbench(narrow(self._known, _MOST_COLUMNS)).columns
        fold, metric = Folds.of([(train, test)], table.n_rows), metric_for(table, rules)
        self._evaluators = [
            Evaluator(self._source, table.target, fold, model, metric)
            for model, _ in judges(rules).values()
        ]
        y, n_classes = self._evaluators[0].y, table.target.n_classes
        outputs = y[train, None] == np.arange(n_classes) if n_classes else y[train, None]
        self.truth, self.guess = y[test], np.tile(outputs.mean(axis=0), (len(test), 1))

    def predict(self, proposal: Proposal) -> np.ndarray:
        """Predictions shaped (models, test rows, outputs). Features are fitted on the others."""
        self._made = Recipe.fit(self._known, proposal.features).values(self._table)
        columns = [each for each in self._columns if each.name not in proposal.dropped]
        columns += proposal.features
        return np.array([each.predict(columns)[self._test] for each in self._evaluators])

    def _source(self, feature: Expression) -> tuple[np.ndarray, bool]:
        return (self._made[feature], False) if feature.order else self._bench.source(feature)


def confirm(
    blind: Table,
    truth: np.ndarray,
    guess: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    rules: Rules,
) -> Confirmation:
    """Judge the blind folds' pooled predictions. `blind` holds their rows, in the same order.

    `guess` is the training rows' mean. Only gains beyond it count: on pure noise, any new column
    makes a forest overfit a little less. The standard error is a block jackknife's, so it suits
    any metric, and groups and time.
    """
    metric, panel = metric_for(blind, rules), judges(rules)
    block = deal(blind, _BLOCKS)
    subsets = [slice(None), *(np.flatnonzero(block != k) for k in range(block.max() + 1))]
    subsets = [rows for rows in subsets if len(truth[rows])]
    errors = np.array(
        [
            [[metric.error(truth[rows], each[rows]) for each in side] for side in (before, after)]
            for rows in subsets
        ]
    )
    ceiling = np.array([metric.error(truth[rows], guess[rows]) for rows in subsets])
    capped = np.minimum(errors, ceiling[:, None, None])
    shares = (capped[:, 0] - capped[:, 1]) / np.maximum(capped[:, 0], 1e-3)
    weights = np.array([weight for _, weight in panel.values()])
    shares = np.column_stack([shares, shares @ weights])
    gain = shares[0]
    error = (
        shares[1:].std(axis=0) * np.sqrt(len(shares) - 2) if len(shares) > 2 else np.ones(len(gain))
    )
    intervals = np.column_stack(
        [gain, gain - 1.96 * error, np.minimum(gain + 1.96 * error, 1)]
    ).tolist()

    helps = gain[-1] > _CLEARLY * error[-1]
    if len(panel) > 1:
        helps &= gain[:2].mean() > -_TOLERATED_LOSS
    scores = ([metric.report(float(each)) for each in pair] for pair in errors[0].T)
    gains = tuple(Gain(name, *pair, *each) for name, pair, each in zip(panel, scores, intervals))
    return Confirmation(gains, *intervals[-1], bool(helps), len(truth))  # type: ignore[call-arg]
