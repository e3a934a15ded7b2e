"""Ways to split rows that respect classes, groups and time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eafe.data import Table
from eafe.errors import InputError

TRAIN, TEST = 1, 2


@dataclass(frozen=True, eq=False)
class Folds:
    """Each row's part in each fold. Iterating gives (train, test) row numbers."""

    roles: np.ndarray  # (folds, rows) of int8: TRAIN, TEST, or 0 for neither

    @classmethod
    def of(cls, splits: Iterable[tuple[np.ndarray, np.ndarray]], n_rows: int) -> Folds:
        """From (train, test) pairs, as a scikit-learn splitter yields them."""
        pairs = list(splits)
        roles = np.zeros((len(pairs), n_rows), np.int8)
        for fold, (train, test) in zip(roles, pairs):
            fold[train], fold[test] = TRAIN, TEST
        if not pairs or not ((roles == TRAIN).any(axis=1) & (roles == TEST).any(axis=1)).all():
            raise InputError("Every fold needs training rows and test rows.")
        if (roles == TEST).sum(axis=0).max() > 1:
            raise InputError("A row may be a test row in one fold only.")
        return cls(roles)

    @cached_property
    def tested(self) -> np.ndarray:
        """The rows that get an out-of-fold prediction."""
        return np.flatnonzero((self.roles == TEST).any(axis=0))

    @cached_property
    def singles(self) -> list[Folds]:
        """Each fold on its own."""
        return [Folds(fold[None]) for fold in self.roles]

    @cached_property
    def _pairs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [
            (np.flatnonzero(each == TRAIN), np.flatnonzero(each == TEST)) for each in self.roles
        ]

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return iter(self._pairs)


def deal(table: Table, n_parts: int, seed: int = 0) -> np.ndarray:
    """Each row's part, numbered from 0: spans of time, whole groups, or stratified rows."""
    rng = np.random.default_rng(seed)
    if table.times is not None:
        earlier = np.searchsorted(np.sort(table.times), table.times)
        parts = earlier * n_parts // table.n_rows
    elif table.groups is not None:
        _, group, sizes = np.unique(table.groups, return_inverse=True, return_counts=True)
        turn = np.empty(len(sizes), np.int64)
        turn[np.lexsort((rng.random(len(sizes)), -sizes))] = np.arange(len(sizes))
        # Back and forth, largest first, so that the parts come out about equal.
        parts = np.minimum(turn % (2 * n_parts), (-1 - turn) % (2 * n_parts))[group]
    else:
        order = rng.permutation(table.n_rows)
        if table.target.n_classes:
            order = order[np.argsort(table.target.values[order].astype(np.int16), kind="stable")]
        parts = np.empty(table.n_rows, np.int64)
        parts[order] = np.arange(table.n_rows) % n_parts
    return (np.cumsum(np.bincount(parts) > 0) - 1)[parts]


def make_folds(table: Table, n_folds: int, seed: int = 0) -> Folds:
    """Shuffled folds, or for time-ordered rows, folds that train on the past alone."""
    timed = table.times is not None
    parts = deal(table, n_folds + timed, seed)
    splits = []
    for part in range(timed, parts.max() + 1):
        train, test = parts < part if timed else parts != part, parts == part
        if timed and table.groups is not None:
            train &= ~np.isin(table.groups, table.groups[test])
        if train.any():
            splits.append((train, test))
    if not splits and timed and table.groups is not None and parts.max():
        raise InputError(
            "Every group with later rows also has earlier ones, so no split keeps both groups and "
            "times apart. Give the groups or the time column, not both."
        )
    if not splits:
        raise InputError("The rows cannot be split: there are too few groups or distinct times.")
    return Folds.of(splits, table.n_rows)


def sample(table: Table, max_rows: int, seed: int = 0) -> Table:
    """About `max_rows` rows in their order: whole groups, or the classes in proportion."""
    if table.n_rows <= max_rows:
        return table
    rng = np.random.default_rng(seed)
    rows = np.arange(table.n_rows)
    if table.groups is not None:
        _, group, sizes = np.unique(table.groups, return_inverse=True, return_counts=True)
        # At least 200 groups, thinned below if they are large, so that folds stay possible.
        share = max(max_rows / table.n_rows, 200 / len(sizes))
        rows = rows[(rng.permutation(len(sizes)) < share * len(sizes))[group]]
    if len(rows) > max_rows:
        rows = rng.permutation(rows)
        if table.target.n_classes:
            rows = rows[np.argsort(table.target.values[rows].astype(np.int16), kind="stable")]
        rows = np.sort(rows[np.linspace(0, len(rows) - 1, max_rows).astype(np.int64)])
    return table.take(rows)
