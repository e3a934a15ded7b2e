"""What a search's features are worth on rows that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eafe.agents.base import Proposal
from eafe.data import Table
from eafe.envs import Rules
from eafe.envs.board import narrow
from eafe.features import Expression, Recipe, Workbench
from eafe.scoring import Evaluator, Folds, Metric, Model, deal, get_model

_TREES = 48
_MOST_COLUMNS = 200
_BLOCKS = 40  # Of rows, left out in turn to get a standard error.
_UNSEEN_ROWS, _MOST_UNSEEN = 3, 0.2  # See `_least_spread`.
_Z = 1.96  # Standard errors to each end of an interval.
# Standard errors by which the overall gain must exceed zero, or else one tree model's.
_CLEARLY, _CLEARLY_ALONE = 1.5, 2.5
_TREE_MODELS = ("forest", "boosting")
_TOLERATED_LOSS = 0.015
_MOST_DOUBT = 0.06  # A nearly solved table leaves any share of its small error in doubt.
# Where a tree model gains more than a tenth, a share of the excess offsets up to half of the doubt.
_LARGE_GAIN, _TRADE = 0.1, 0.5
_HEAD_START, _CLUTTER, _FEW_ROWS = 0.02, 0.06, 1000  # See `choose`.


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
    """Each model's gain, their weighted mean, and whether that is clearly above zero.

    `hurt` names the models that may lose too much for the features to be kept.
    """

    gains: tuple[Gain, ...]
    gain: float
    low: float
    high: float
    n_rows: int
    hurt: tuple[str, ...] = ()

    @property
    def helps(self) -> bool:
        return self.is_clear() and not self.hurt

    def is_clear(self, leeway: float = 0.0) -> bool:
        """Whether the gain is clearly above zero, or `leeway` standard errors short of that."""
        trees = [(x, _CLEARLY_ALONE) for x in self.gains if x.model in _TREE_MODELS]
        bars: list[tuple[Gain | Confirmation, float]] = [(self, _CLEARLY), *trees]
        return any(x.gain > (bar - leeway) * (x.gain - x.low) / _Z for x, bar in bars)


class Predictions(NamedTuple):
    """One blind fold's predictions. The last three are shaped (rows, models, outputs)."""

    rows: np.ndarray
    truth: np.ndarray
    guess: np.ndarray  # the training rows' mean
    before: np.ndarray
    after: np.ndarray


def judges(rules: Rules) -> dict[str, tuple[Model, float]]:
    """The models that confirm, with their weights: the one named, or else a panel of three."""
    if rules.model is not None:
        name = rules.model if isinstance(rules.model, str) else type(rules.model).__name__
        return {name: (get_model(rules.model, _TREES), 1.0)}
    trees = (1 - rules.linear_share) / 2
    weights = {"forest": trees, "boosting": trees, "linear": rules.linear_share}
    return {name: (get_model(name, _TREES), weight) for name, weight in weights.items()}


class BlindFold:
    """Predicts one fold's rows from the others: at once with the given columns alone."""

    def __init__(self, table: Table, train: np.ndarray, test: np.ndarray, rules: Rules) -> None:
        self._table, self._train, self._test = table, train, test
        self._known, self._bench = table.take(train), Workbench(table, train=train)
        self._columns = Workbench(narrow(self._known, _MOST_COLUMNS)).columns
        self._made: dict[Expression, np.ndarray] = {}
        fold, metric = Folds.of([(train, test)], table.n_rows), rules.metric_for(table)
        self._evaluators = [
            Evaluator(self._source, table.target, fold, model, metric)
            for model, _ in judges(rules).values()
        ]
        self._before = self._predict(self._columns)

    def predictions(self, proposal: Proposal) -> Predictions:
        """With and without the proposal, whose features are fitted on the training rows."""
        self._made = Recipe.fit(self._known, proposal.features).values(self._table)
        kept = [each for each in self._columns if each.name not in proposal.dropped]
        after = self._predict([*kept, *proposal.features])
        y, n_classes = self._evaluators[0].y, self._table.target.n_classes
        known = y[self._train, None]
        mean = (known == np.arange(n_classes) if n_classes else known).mean(axis=0)
        guess = np.tile(mean, (len(self._test), 1, 1))
        return Predictions(self._test, y[self._test], guess, self._before, after)

    def _predict(self, columns: Sequence[Expression]) -> np.ndarray:
        return np.stack([each.predict(columns)[self._test] for each in self._evaluators], axis=1)

    def _source(self, feature: Expression) -> tuple[np.ndarray, bool]:
        return (self._made[feature], False) if feature.order else self._bench.source(feature)


def confirm(table: Table, folds: Sequence[Predictions], rules: Rules) -> Confirmation:
    """Judge the blind folds' pooled predictions.

    Every loss counts, but only gains beyond a constant guess: on pure noise, any new column makes
    a forest overfit a little less. The standard error is a block jackknife's, so it suits any
    metric, and groups and time. A row that several repeats predict is left out of all together.
    """
    metric, panel = rules.metric_for(table), judges(rules)
    rows, truth, predictions = _pooled(folds)
    once = rows[np.sort(np.unique(rows, return_index=True)[1])]
    block = np.empty(table.n_rows, np.int64)
    block[once] = deal(table.take(once), _BLOCKS)
    block = block[rows]
    subsets = [np.flatnonzero(block != k) for k in range(-1, block.max() + 1)]  # First, all rows.
    errors = np.array([_errors(metric, truth, predictions, kept) for kept in subsets if len(kept)])
    mix = np.column_stack([np.eye(len(panel)), [weight for _, weight in panel.values()]])
    shares = _shares(errors) @ mix  # Each model's, then their weighted mean.
    gain, n_blocks = shares[0], len(shares) - 1
    spread = shares[1:].std(axis=0) * np.sqrt(n_blocks - 1) if n_blocks > 1 else np.ones(len(gain))
    least = _least_spread(rows, truth, predictions[1 : 1 + len(panel)]) @ mix
    spread = np.maximum(spread, least * (spread > 0))
    *each_model, (overall, low, high) = np.column_stack(
        [gain, gain - _Z * spread, np.minimum(gain + _Z * spread, 1)]
    ).tolist()

    scores = np.reshape([metric.report(each) for each in errors[0, 1:]], (2, -1)).T.tolist()
    gains = tuple(Gain(name, *(a + b)) for name, a, b in zip(panel, scores, each_model))
    hurt = _may_lose(gains, table.target.n_classes > 0)
    return Confirmation(gains, overall, low, high, len(once), hurt)


def _least_spread(rows: np.ndarray, truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Each model's least standard error: the share of its error in a few of the rows that hold it.

    With a heavy tail or a nearly solved table, those rows are few. A jackknife sees only how they
    happened to move, and not the one that the new features will get badly wrong.
    """
    n_classes = predictions.shape[2]
    if n_classes > 1:
        losses = np.square(predictions - (truth[:, None] == np.arange(n_classes))).sum(axis=2)
    else:
        losses = np.abs(predictions[..., 0] - truth)
    by_row = np.array([np.bincount(rows, each / (each.sum() or 1)) for each in losses])
    return np.minimum(_UNSEEN_ROWS * np.square(by_row).sum(axis=1), _MOST_UNSEEN)


def _may_lose(gains: Sequence[Gain], classes: bool) -> tuple[str, ...]:
    """The tree models that may lose too much by the union of the searches' features.

    For numbers, the union does about as well as its parts did. A classifier may do worse, so a
    standard error counts against it. Boosting, which spare columns make overconfident, must gain.
    """
    trees = [each for each in gains if each.model in _TREE_MODELS]
    slack = _TRADE * max([0, *(each.gain - _LARGE_GAIN for each in trees)])

    def least(each: Gain) -> float:
        if not classes:
            return -_TOLERATED_LOSS
        doubt = min((each.gain - each.low) / _Z, _MOST_DOUBT)
        return max(doubt - slack, doubt / 2) - _TOLERATED_LOSS * (each.model == "forest")

    return tuple(each.model for each in trees if each.gain < least(each))


def choose(
    table: Table, folds: Sequence[Sequence[Predictions]], rules: Rules
) -> tuple[int, Confirmation]:
    """The best of the line-ups that each fold has predictions for, and what choosing is worth.

    The winner's own figure would flatter it. So each fold is judged on the line-up that the other
    folds prefer. That mixture may hurt a model that the winner does not. For numbers, where a loss
    is small and steady, the winner's own figure then decides.
    """
    metric = rules.metric_for(table)
    pooled = [_pooled(line_up) for line_up in zip(*folds)]

    def preferred(left_out: np.ndarray) -> int:
        kept = np.flatnonzero(~np.isin(pooled[0][0], left_out))
        if not len(kept):
            return len(pooled) - 1
        shares = _shares(np.array([_errors(metric, y, each, kept) for _, y, each in pooled]))
        trees = shares[:, :2]  # Or the one named model. The one that gains less counts most.
        worth = 0.7 * trees.min(axis=1) + 0.3 * trees.max(axis=1)
        # The fuller ones are the better bet, unless the first gains so much that more is clutter.
        worth[0] *= 1 + _CLUTTER
        worth[1:] += _HEAD_START
        # Eight searches' long formulas overfit few rows more than one's do, and serve many better.
        worth[1:2] += _HEAD_START / 2 * (min(_FEW_ROWS / table.n_rows, 1) - 0.5)
        return int((worth - (trees.min(axis=1) < -_TOLERATED_LOSS)).argmax())

    best, chosen = preferred(np.empty(0)), [preferred(each[0].rows) for each in folds]
    fair = confirm(table, [each[k] for each, k in zip(folds, chosen)], rules)
    if table.target.n_classes or set(chosen) == {best}:
        return best, fair
    return best, replace(fair, hurt=confirm(table, [each[best] for each in folds], rules).hurt)


def _pooled(folds: Sequence[Predictions]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, truth, and predictions: the constant guess, each model's before, then each's after."""
    rows, truth, *sides = map(np.concatenate, zip(*folds))
    return rows, truth, np.ascontiguousarray(np.hstack(sides).swapaxes(0, 1))


def _errors(
    metric: Metric, truth: np.ndarray, predictions: np.ndarray, kept: np.ndarray
) -> list[float]:
    return [metric.error(truth[kept], each.take(kept, axis=0)) for each in predictions]


def _shares(errors: np.ndarray) -> np.ndarray:
    """For rows of `_errors`, the share of its error that each model sheds.

    A fall counts only below the guess's error. A rise counts wherever it happens.
    """
    guess, (before, after) = errors[:, :1], np.hsplit(errors[:, 1:], 2)
    before = np.minimum(before, np.maximum(guess, after))
    return (before - after) / np.maximum(before, 1e-3)
