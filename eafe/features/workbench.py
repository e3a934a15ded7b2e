"""Fits expressions to a table's rows and keeps their values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eafe.data import Kind, Table, Target
from eafe.data.columns import unknown_name
from eafe.features.expression import Expression, call, column
from eafe.features.operator import OPERATORS, Operator, Rows, State, Type
from eafe.features.shards import N_SHARDS, NEW, Sharding
from eafe.numerics import LARGEST, lazy
from eafe.numerics.cache import Cache

fitting = lazy("eafe.features.fitting")
_LEAST_SUPPORT = 4.0  # A useless column exceeds this about one time in forty.
_LEAST_KNOWN = 0.2  # Of new rows. A date that fewer share with the training rows is like an ID.


class Fit(NamedTuple):
    """What one call learned from the training rows: its state, and its values' mean and range."""

    state: State
    mean: float
    low: float
    high: float

    @property
    def bounds(self) -> tuple[float, float]:
        """New values are kept within the training range, widened by its width on each side."""
        width = self.high - self.low
        return self.low - width, self.high + width


def apply(
    operator: Operator, operands: list[np.ndarray], state: Mapping[str, object], shard: object
) -> np.ndarray:
    """An operator's unguarded values, in an array of their own."""
    found = operator.apply(*operands, *([shard] if operator.sharded else []), **state)
    fresh = type(found) is np.ndarray and found.dtype == np.float64 and found.base is None
    return found if fresh and id(found) not in map(id, operands) else np.array(found, np.float64)


@dataclass(eq=False)
class Workbench:
    """The values of any expression on one table, fitted to that table's rows.

    Parameters
    ----------
    table : Table
    by_group : bool
        Target statistics leave out a row's whole group or span of time, where the table has them.
        A search needs that to judge them fairly. A recipe cannot do it: new rows have neither.
    max_bytes : int
        About how much memory the remembered values may take.
    train : array, optional
        Fit to these rows alone, and treat the others as new.
    """

    table: Table
    by_group: bool = True
    max_bytes: int = 48 << 20
    train: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.columns = tuple(column(each.name) for each in self.table.columns)
        self._position = {each.name: j for j, each in enumerate(self.columns)}
        self._types: dict[Expression, Type] = {}
        self._made: Cache[Expression, tuple[np.ndarray, Fit]] = Cache(self.max_bytes)
        self._trimmed: Cache[Expression, Expression] = Cache(self.max_bytes // 8)

    def values(self, expression: Expression) -> np.ndarray:
        """One float per row; finite unless the expression is a bare column. Do not change it."""
        if expression.order:
            return self._make(expression)[0]
        return self.table.values[self.position(expression.name)]

    def fit(self, expression: Expression) -> Fit:
        """What the expression's outermost call learned."""
        return self._make(expression)[1]

    def varies(self, expression: Expression) -> bool:
        """Whether a generated feature takes more than one value, rounding error aside."""
        _, _, low, high = self._make(expression)[1]
        return high - low > 1e-12 * max(high, -low)

    def trimmed(self, expression: Expression) -> Expression:
        """A fitted sum without the terms that add no more than chance would. Others stay whole."""
        operator = OPERATORS[expression.name] if expression.order else None
        if not operator or not operator.variadic or not operator.terms:
            return expression
        found = self._trimmed.get(expression)
        if found is None:
            operands, target = expression.operands, self._rows[0].target
            terms = operator.terms(lambda: self.fit(expression).state, *map(self.values, operands))
            j, support = fitting.weakest_term(terms, target.values, target.n_classes)
            found = expression
            if support < _LEAST_SUPPORT * (1 + 2 * operator.freedom):
                found = self.trimmed(call(operator.name, *operands[:j], *operands[j + 1 :]))
            self._trimmed.put(expression, found, 500)
        return found

    def source(self, expression: Expression) -> tuple[np.ndarray, bool]:
        """The values, and whether they are category codes: what an `Evaluator` reads."""
        values, kind = self.values(expression), self.type(expression) & ~Type.GAPPED
        if self.train is None or expression.order or kind & Type.NUMBER:
            return values, kind == Type.KEY
        # Models take no dates, so those are labels too. No encoder can place a label that is new.
        known = np.isin(values, values[self.train])
        if kind == Type.DATE:
            new = np.delete(known, self.train)[np.delete(~np.isnan(values), self.train)]
            known &= new.sum() >= _LEAST_KNOWN * len(new)
        return np.where(known, values, np.nan), True

    def type(self, expression: Expression) -> Type:
        """What the expression can serve as."""
        if expression.order:
            return OPERATORS[expression.name].result
        if expression not in self._types:
            self._types[expression] = self._column_type(expression)
        return self._types[expression]

    def position(self, name: str) -> int:
        """The named column's place among the table's usable ones."""
        try:
            return self._position[name]
        except KeyError:
            raise unknown_name("usable column", name, self._position) from None

    @cached_property
    def sharding(self) -> Sharding:
        return Sharding.fit(self.table)

    @cached_property
    def _rows(self) -> tuple[Rows, np.ndarray]:
        """What operators know at fit, and every row's shard."""
        table, y = self.table, self.table.target.values.astype(np.float64)
        if self.by_group and table.groups is not None:
            shard = table.groups % N_SHARDS
        elif self.by_group and table.times is not None:
            shard = np.sort(table.times).searchsorted(table.times) * N_SHARDS // table.n_rows
        else:
            shard = self.sharding.shard(lambda name: table.values[self._position[name]], len(y))
        size = np.abs(y).max()
        if size and not 1e-20 < size < 1e20:
            y /= size
        train = slice(None) if self.train is None else self.train
        applied = np.full(len(y), NEW)
        applied[train] = shard[train]
        return Rows(Target(y[train], table.target.labels), shard[train]), applied

    def _column_type(self, expression: Expression) -> Type:
        values, kind = (
            self.values(expression),
            self.table.columns[self._position[expression.name]].kind,
        )
        found = {Kind.NUMBER: Type.NUMBER, Kind.CATEGORY: Type.KEY, Kind.DATE: Type.DATE}[kind]
        present = values[~np.isnan(values)]
        if len(present) < len(values):
            found |= Type.GAPPED
        # Only whole numbers are keys: a fraction may come back from a file with other last digits.
        whole = (
            kind == Kind.NUMBER and ((present == np.rint(present)) & (abs(present) < LARGEST)).all()
        )
        if whole and 2 * len(np.unique(present)) <= len(present):
            found |= Type.KEY
        return found

    def _make(self, expression: Expression) -> tuple[np.ndarray, Fit]:
        found = self._made.get(expression)
        if found is None:
            found = self._compute(expression)
            self._made.put(expression, found, found[0].nbytes + 1000)
        return found

    @np.errstate(all="ignore")
    def _compute(self, expression: Expression) -> tuple[np.ndarray, Fit]:
        operator, (rows, shard) = OPERATORS[expression.name], self._rows
        operands = list(map(self.values, expression.operands))
        known = operands if self.train is None else [x[self.train] for x in operands]
        state = operator.fit(rows, *known) if operator.fit else {}
        values = apply(operator, operands, state, shard)
        return values, Fit(state, *fitting.fill_undefined(values))


class FoldedWorkbench:
    """Fits each feature anew in every fold, so that it cannot flatter itself on the test rows."""

    def __init__(self, whole: Workbench, trains: Iterable[np.ndarray]) -> None:
        self._whole = whole
        self._folds = [Workbench(whole.table, max_bytes=8 << 20, train=rows) for rows in trains]

    def source(self, expression: Expression) -> tuple[np.ndarray, bool]:
        """As `Workbench.source`, with one row of values per fold for a date or anything fitted."""
        if not expression.order and self._whole.type(expression) & Type.DATE:
            return np.array([fold.source(expression)[0] for fold in self._folds]), True
        if any(node.order and OPERATORS[node.name].fit for node in expression.nodes()):
            return np.array([fold.values(expression) for fold in self._folds]), False
        return self._whole.source(expression)
