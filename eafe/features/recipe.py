"""The result of a search: formulas with their fitted statistics."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from eafe.data import Column, Kind, Table, as_frame, make_table
from eafe.data.columns import unknown_name
from eafe.data.encoding import LARGE_ROWS, LazyMatrix, encode_lazily
from eafe.data.notation import recall, remember
from eafe.errors import InputError
from eafe.features.expression import Expression, bracketed, parse
from eafe.features.leaks import pools_target_mean
from eafe.features.operator import OPERATORS, Type, get_operator, render
from eafe.features.shards import Sharding
from eafe.features.workbench import Fit, Workbench, apply
from eafe.numerics import LARGEST
from eafe.numerics.threads import thread_count, thread_map

_BLOCK = 1 << 14  # Rows at a time, so that intermediate values stay in the processor's cache.
_ONE_SIGN = {" - -": " + ", " + -": " - "}
_SIGN_PAIR = re.compile(r"`[^`]*`| [-+] -")  # Names in backticks are matched to be passed over.


@dataclass(frozen=True, eq=False)
class Recipe:
    """New features, frozen: a row gets the same values alone or in any batch.

    Values are always finite. Where a step is undefined (a gap, a zero divisor, an overflow), it
    takes its training mean. Each step is also kept within its training range, widened by that
    range's width on each side.

    Attributes
    ----------
    columns : tuple of Column
        The training table's columns, as they were read.
    features : tuple of Expression
        The formulas, best first.
    dropped : tuple of str
        Given columns that `transform` leaves out. Only methods that select columns have any.
    task : str
    target_missing : tuple
        The target's missing-value codes, which `refit` reads as in training.
    """

    columns: tuple[Column, ...]
    features: tuple[Expression, ...]
    fits: Mapping[Expression, Fit]  # every call, operands first
    sharding: Sharding
    task: str
    dropped: tuple[str, ...] = ()
    target_missing: tuple[float | str, ...] = ()

    @classmethod
    def fit(cls, table: Table, features: Iterable[str], dropped: Iterable[str] = ()) -> Recipe:
        """Fit the statistics of formulas, given as expressions or as text, to a table."""
        bench = Workbench(table, by_group=False, max_bytes=max(1 << 24, 96 * table.n_rows))
        parsed = (each if isinstance(each, Expression) else parse(each) for each in features)
        formulas = tuple(dict.fromkeys(parsed))
        fits = {}
        for formula in formulas:
            if not formula.order:
                raise InputError(f"{formula} is a column, not a new feature.")
            for node in formula.nodes():
                if node.order and node not in fits:
                    _check_columns(node, table)
                    _check_types(node, bench)
                    _check_leak(node)
                    fits[node] = bench.fit(node)
        sharding = bench.sharding if any(x.sharded for x in fits) else Sharding({})
        columns = (*table.columns, *table.unused)
        target = table.target
        return cls(columns, formulas, fits, sharding, target.task, tuple(dropped), target.missing)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The new columns' names: their formulas, marked with ' where a column has that name."""
        taken, names = {each.name for each in self.columns}, []
        for formula in self.features:
            name = str(formula)
            while name in taken:
                name += "'"
            names.append(name)
        return tuple(names)

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The columns that the new features need."""
        used = {x.name for node in self.fits for x in node.operands if not x.order}
        return tuple(
            each for each in self.columns if each.name in used or each.name in self.sharding.steps
        )

    def transform(
        self, X: Any, counts: Counter[str] | None = None, n_jobs: int | None = -1
    ) -> pd.DataFrame:
        """The given columns, then the new ones. Columns are matched by name, in any order.

        Parameters
        ----------
        X : DataFrame or array
        counts : Counter, optional
            Is increased by the cells met that are "unseen categories", "zero divisors" or
            "out of range".
        n_jobs : int
            Threads for a large table; -1 for every core. The values do not depend on it.
        """
        frame = as_frame(X)
        if clash := [name for name in self.names if name in frame.columns]:
            raise InputError(f"The table already has a column named {clash[0]!r}.")
        n_threads = thread_count(n_jobs) if len(frame) > LARGE_ROWS else 1
        values = self.compute(encode_lazily(frame, self.inputs), counts, n_threads)
        new = pd.DataFrame(values.T, frame.index, self._new_columns, copy=False)
        kept = frame.drop(columns=list(self.dropped), errors="ignore") if self.dropped else frame
        return pd.concat([kept, new], axis=1)

    def compute(
        self,
        inputs: np.ndarray | LazyMatrix,
        counts: Counter[str] | None = None,
        n_threads: int = 1,
    ) -> np.ndarray:
        """The new features, shaped (features, rows), from the encoded `self.inputs`."""
        found = np.empty((len(self.features), inputs.shape[1]))

        def fill(start: int) -> Counter[str] | None:
            block, own = slice(start, start + _BLOCK), None if counts is None else Counter[str]()
            self._compute_block(inputs[:, block], found[:, block], own)
            return own

        for each in thread_map(fill, range(0, inputs.shape[1], _BLOCK), n_threads):
            if counts is not None:
                counts.update(each)
        return found

    def values(self, table: Table) -> dict[Expression, np.ndarray]:
        """Each feature on an encoded table whose columns are those it was fitted to."""
        inputs = [table.columns.index(each) for each in self.inputs]
        return dict(zip(self.features, self.compute(table.values[inputs])))

    def explain(self, feature: Expression) -> str:
        """A formula with its fitted numbers written in, rounded."""
        if not feature.order:
            return str(feature)
        operator, parts = OPERATORS[feature.name], [self.explain(x) for x in feature.operands]
        if operator.text or operator.symbol:
            parts = [
                f"({text})" if x.order and OPERATORS[x.name].text else bracketed(x, text)
                for x, text in zip(feature.operands, parts)
            ]
        if operator.text:
            text = render(operator.text, parts, self.fits[feature].state, "{:.4g}".format)
            return _SIGN_PAIR.sub(lambda found: _ONE_SIGN.get(found[0], found[0]), text)
        if operator.symbol:
            return f" {operator.symbol} ".join(parts)
        return f"{feature.name}({'; '.join(parts)})"

    def drop(self, *formulas: str) -> Recipe:
        """A recipe without these features. The others keep their statistics."""
        unwanted = set()
        for formula in formulas:
            by_name = dict(zip(self.names, self.features))
            unwanted.add(feature := by_name.get(formula) or parse(formula))
            if feature not in self.features:
                raise unknown_name("feature", formula, self.names)
        features = tuple(each for each in self.features if each not in unwanted)
        fits = {x: self.fits[x] for feature in features for x in feature.nodes() if x.order}
        sharding = self.sharding if any(x.sharded for x in fits) else Sharding({})
        return replace(self, features=features, fits=fits, sharding=sharding)

    def refit(self, X: Any, y: Any, add: Sequence[str] = ()) -> Recipe:
        """The same formulas, and any in `add`, with statistics fitted to these rows. No search."""
        added = [parse(each) for each in ([add] if isinstance(add, str) else add)]
        names = {each.name for each in self.columns}
        names |= {node.name for each in added for node in each.nodes() if not node.order}
        # A stray column, such as the target, must not come to decide a row's shard.
        frame = as_frame(X)
        frame = frame[[name for name in frame.columns if name in names]]
        known = [each for each in self.columns if each.name in frame.columns]
        written = {c.name: {"decimal": c.decimal, "dayfirst": c.dayfirst} for c in known}
        remember(frame, written | recall(frame))
        # A column that was constant or an ID may be usable now, but one dropped by the user is not.
        types = {c.name: str(c.kind) for c in known if c.kind != Kind.UNUSED or c.note == "dropped"}
        missing = {each.name: each.missing for each in known}
        table = make_table(
            frame, y, self.task, types=types, missing=missing, target_missing=self.target_missing
        )
        return self.fit(table, [*self.features, *added], self.dropped)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the recipe as JSON, atomically."""
        from eafe.features import storage

        storage.save(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Recipe:
        """Read a saved recipe. Nothing in the file is run as code."""
        from eafe.features import storage

        return storage.load(path)

    def to_sql(self, table: str = "input") -> str:
        """One SELECT that gives what `transform` gives, from the named table."""
        from eafe.features import sql

        return sql.select(self, table)

    def __repr__(self) -> str:
        return f"Recipe({[*self.names]})"

    @cached_property
    def _new_columns(self) -> pd.Index:
        return pd.Index(self.names, dtype=str)

    @np.errstate(all="ignore")
    def _compute_block(
        self, inputs: np.ndarray, out: np.ndarray, counts: Counter[str] | None
    ) -> None:
        given = {each.name: values for each, values in zip(self.inputs, inputs)}
        sharding = self.sharding
        shard = sharding.shard(given.__getitem__, inputs.shape[1]) if sharding.steps else None
        made: dict[Expression, np.ndarray] = {}
        for node, fit in self.fits.items():
            operands = [made[x] if x.order else given[x.name] for x in node.operands]
            values = made[node] = apply(get_operator(node.name), operands, fit.state, shard)
            if counts is not None and node.name in ("divide", "mod", "reciprocal"):
                counts["zero divisors"] += int((operands[-1] == 0).sum())
            low, high = fit.bounds
            least, greatest = np.minimum.reduce(values), np.maximum.reduce(values)
            if not (max(low, -LARGEST) <= least and greatest <= min(high, LARGEST)):
                values[~(np.abs(values) <= LARGEST)] = fit.mean
                if counts is not None:
                    counts["out of range"] += int(((values < low) | (values > high)).sum())
                np.clip(values, low, high, out=values)
        for row, feature in zip(out, self.features):
            row[:] = made[feature]
        if counts is not None:
            categories = (given[each.name] for each in self.inputs if each.kind == Kind.CATEGORY)
            counts["unseen categories"] += sum(int((codes == -1).sum()) for codes in categories)


def _check_leak(node: Expression) -> None:
    if pools_target_mean(node):
        raise InputError(
            f"{node} would leak the target: a row's own is in the target means of its group."
        )


def _check_columns(node: Expression, table: Table) -> None:
    """Say why a name is no usable column, where there is more to say than that."""
    for name in (each.name for each in node.operands if not each.order):
        if note := next((each.note for each in table.unused if each.name == name), None):
            raise InputError(f"In {node}, the column {name!r} is unused ({note}).")
        if name.replace(".", "").isdigit() and all(each.name != name for each in table.columns):
            raise InputError(f"Formulas have no constants, and there is no column {name!r}.")


def _check_types(node: Expression, bench: Workbench) -> None:
    """Refuse arithmetic on categories and the like. Any column can be a key or have gaps."""
    needed = OPERATORS[node.name].operands
    for i, operand in enumerate(node.operands):
        wanted = needed[min(i, len(needed) - 1)]
        if not wanted & (bench.type(operand) | Type.KEY | Type.GAPPED):
            raise InputError(f"In {node}, {operand} is not a {str(wanted.name).lower()}.")
