"""Out-of-fold predictions of a random forest and of gradient boosting, as compiled loops."""

from typing import Any

import numpy as np

from eafe.numerics.jit import inner, kernel
from eafe.scoring.folds import TEST, TRAIN
from eafe.scoring.tree import grow
from eafe.scoring.workspace import MOST_DRAWS, Growth, Workspace, draw, u64


@inner
def _seed(seed: int, fold: int, tree: int) -> np.uint64:
    mixed = np.uint64(seed * 1_000_003 + fold * 7919 + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) + np.uint64(tree) * np.uint64(0xBF58476D1CE4E5B9)
    return (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)


@inner
def _select(roles: np.ndarray, role: int, order: np.ndarray, out: np.ndarray) -> int:
    count = np.int64(0)
    for row in order:
        out[count] = row
        count += roles[row] == role
    return count


@inner
def _bootstrap(
    space: Workspace, train: np.ndarray, n_train: int, counts: np.ndarray, state: Any
) -> Any:
    """Draw a tree's rows and their weights. `counts` is scratch space, kept at zero."""
    for _ in range(n_train):
        state, pick = draw(state, n_train)
        counts[pick] += 1
    n_drawn = u64(0)
    for i in range(u64(n_train)):
        row, count = train[i], min(counts[i], MOST_DRAWS)
        space.rows[n_drawn], space.draws[row], space.weight[row], counts[i] = row, count, count, 0
        n_drawn += u64(count > 0)
    return np.int64(n_drawn), state


@kernel
def forest(
    bins: np.ndarray,
    space: Workspace,
    order: np.ndarray,
    roles: np.ndarray,
    growth: Growth,
    seed: int,
    trees: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Summed predictions and importances of the numbered `trees` in every fold.

    `order` lists the rows by class. A tree's bootstrap depends on the seed and its number alone,
    so two sets of columns are compared on the same samples.
    """
    n_columns, n_rows = bins.shape
    predictions, importance = np.zeros((n_rows, max(growth.n_classes, 1))), np.zeros(n_columns)
    train, test = np.empty(n_rows + 1, np.uint32), np.empty(n_rows + 1, np.uint32)
    counts = np.zeros(n_rows, np.uint8)
    for fold in range(len(roles)):
        n_train = _select(roles[fold], TRAIN, order, train)
        n_test = _select(roles[fold], TEST, order, test)
        first_test = np.int64(test[0])  # Names the fold, even when it comes alone.
        for tree in trees:
            n_drawn, state = _bootstrap(
                space, train, n_train, counts, _seed(seed, first_test, tree)
            )
            for i in range(n_test):
                space.queries[i] = test[i]
            grow(bins, space, n_drawn, n_test, growth, state, predictions, importance)
    return predictions, importance


@kernel
def boost(
    bins: np.ndarray,
    space: Workspace,
    y: np.ndarray,
    roles: np.ndarray,
    growth: Growth,
    logistic: bool,
    n_rounds: int,
    rate: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Out-of-fold margins and importances of Newton boosting, for numbers or a 0/1 target."""
    n_columns, n_rows = bins.shape
    order, train = np.arange(n_rows), np.zeros(n_rows + 1, np.uint32)
    result, margin, importance = np.zeros(n_rows), np.empty(n_rows), np.zeros(n_columns)
    leaves = np.zeros((n_rows, 1))
    for fold in range(len(roles)):
        n_train = _select(roles[fold], TRAIN, order, train)
        mean = 0.5 * logistic
        for i in range(n_train):
            mean += y[train[i]]
        mean /= n_train + logistic
        for i in range(n_rows):
            margin[i] = np.log(mean / (1 - mean)) if logistic else mean
        for tree in range(n_rounds):
            for i in range(n_rows):
                fitted = 1 / (1 + np.exp(-margin[i])) if logistic else margin[i]
                space.weight[i] = max(fitted * (1 - fitted), 1e-4) if logistic else 1.0
                space.y[i], leaves[i, 0] = (y[i] - fitted) / space.weight[i], 0
            for i in range(n_rows):
                space.rows[i], space.queries[i] = train[i], i
            grow(bins, space, n_train, n_rows, growth, _seed(0, 0, tree), leaves, importance)
            for i in range(n_rows):
                margin[i] += rate * (min(max(leaves[i, 0], -5), 5) if logistic else leaves[i, 0])
        for i in range(n_rows):
            if roles[fold, i] == TEST:
                result[i] = margin[i]
    return result, importance
