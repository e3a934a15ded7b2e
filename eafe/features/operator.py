"""What an operator is, and the registry that recipes and searches look operators up in."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import Any

import numpy as np

from eafe.data import Target
from eafe.errors import InputError

type State = dict[str, Any]
"""What an operator learned at fit: floats and float arrays, by name."""

type Template = str | Callable[..., str]


class Type(IntFlag):
    """What a column or a feature can serve as. It may be several at once."""

    NUMBER = 1
    KEY = 2  # a category, or a number whose values repeat
    DATE = 4
    GAPPED = 8  # has missing values


@dataclass(frozen=True)
class Rows:
    """What an operator may know at fit, beside its operands."""

    target: Target  # class codes, or numbers no larger than 1e30
    shard: np.ndarray  # each row's part, for statistics that must not see the row's own target


@dataclass(frozen=True)
class Operator:
    """One way to make a column from others.

    Operands are float arrays: numbers, category codes, or days since 1970, with NaN for gaps.
    Results need no guard of their own: undefined ones are replaced afterwards.

    Parameters
    ----------
    name : str
        A Python identifier, used in formulas and recipes.
    apply : callable
        ``apply(*operands, **state)`` gives the values. A row's value must depend on that row alone.
    operands : tuple of Type
        One type for each operand.
    fit : callable, optional
        ``fit(rows, *operands)`` gives the state, a dict of floats and float arrays.
    sql, text : str or callable, optional
        The SQL, and the formula with its fitted values. A string is formatted with the operands and
        the state; a callable is called with them.
    symbol : str, optional
        The infix sign, if there is one.
    result : Type
    commutative : bool
        The operands' order does not matter.
    variadic : bool
        It takes any number of operands from two up, and a call within a call is merged.
    terms : callable, optional
        For a variadic sum, ``terms(state, *operands)`` gives its terms, at any scale, as the rows
        of an array. `state()` fits the sum. A search leaves out the terms that add nothing.
    sharded : bool
        `apply` and `sql` get the row's shard as a last operand.
    freedom : float
        How many numbers it fits to the target. The search discounts gains by it.
    """

    name: str
    apply: Callable[..., np.ndarray]
    operands: tuple[Type, ...] = (Type.NUMBER,)
    fit: Callable[..., State] | None = None
    sql: Template | None = None
    text: Template | None = None
    symbol: str | None = None
    result: Type = Type.NUMBER
    commutative: bool = False
    variadic: bool = False
    terms: Callable[..., np.ndarray] | None = None
    sharded: bool = False
    freedom: float = 0


OPERATORS: dict[str, Operator] = {}
REGISTERED: list[str] = []
"""The names of the operators that users have added to the default search."""
BUILT_IN: set[str] = set()


def define(operator: Operator) -> None:
    """Add a built-in operator."""
    OPERATORS[operator.name] = operator
    BUILT_IN.add(operator.name)


def register_operator(operator: Operator, *, search: bool = True) -> Operator:
    """Make an operator known to formulas and recipes, and unless `search` is off, to searches."""
    if not operator.name.isidentifier() or not operator.operands:
        raise InputError(f"The operator {operator.name!r} needs a plain name and an operand.")
    if operator.name in BUILT_IN:
        raise InputError(f"{operator.name!r} is a built-in operator. Choose another name.")
    OPERATORS[operator.name] = operator
    if search and operator.name not in REGISTERED:
        REGISTERED.append(operator.name)
    return operator


def get_operator(name: str) -> Operator:
    try:
        return OPERATORS[name]
    except KeyError:
        near = difflib.get_close_matches(name, OPERATORS, n=1)
        raise InputError(
            f"The operator {name!r} is not registered. Call eafe.register_operator for it first."
            + "".join(f" Did you mean {each!r}?" for each in near)
        ) from None


def render(
    template: Template,
    operands: Sequence[str],
    state: Mapping[str, Any],
    number: Callable[[float], str],
) -> str:
    """Fill in a template. `number` writes the state's floats, also those within arrays."""

    def written(value: Any) -> Any:
        return [written(item) for item in value] if np.ndim(value) else number(float(value))

    fill = template.format if isinstance(template, str) else template
    return fill(*operands, **{key: written(value) for key, value in state.items()})
