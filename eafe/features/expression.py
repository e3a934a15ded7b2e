"""Formulas over a table's columns."""

import ast
import keyword
import re
from typing import Any

from eafe.errors import InputError
from eafe.features.operator import OPERATORS, get_operator

MAX_ORDER = 50
"""How deeply a formula may nest."""


class Expression(str):
    """A column, or an operator applied to expressions. Build one with `column`, `call` or `parse`.

    An expression is its own formula text, written in one canonical way, so ``a + b`` and ``b + a``
    are equal. Operands are separated by semicolons, since LightGBM refuses commas in names.
    """

    __slots__ = ("freedom", "name", "operands", "order", "sharded", "size")
    name: str  # the operator's, or the column's
    operands: tuple[Expression, ...]
    order: int  # how deeply operators nest
    size: int  # how many times it mentions a column
    freedom: float  # how many numbers it fits to the target
    sharded: bool  # whether it holds a target statistic, which leaves out the row's own target

    def __reduce__(self) -> tuple[Any, ...]:
        state = {key: getattr(self, key) for key in Expression.__slots__}
        return Expression, (str(self),), (None, state)

    def nodes(self) -> list[Expression]:
        """Every part, operands before the calls that use them, ending with itself."""
        found = []
        for operand in self.operands:
            found += operand.nodes() if operand.order else [operand]
        return [*found, self]


def column(name: str) -> Expression:
    """One of the table's columns. A name that is not a plain word is written in backticks."""
    plain = name.isidentifier() and not keyword.iskeyword(name)
    made = Expression(name if plain else "`" + name.replace("`", "``") + "`")
    made.name, made.operands, made.order, made.size, made.freedom = name, (), 0, 1, 0
    made.sharded = False
    return made


def call(name: str, *operands: Expression) -> Expression:
    """The named operator applied to operands."""
    operator = get_operator(name)
    if operator.variadic:
        merged: list[Expression] = []
        for each in operands:
            merged += each.operands if each.order and each.name == name else (each,)
        operands = tuple(dict.fromkeys(merged))
        if len(operands) == 1:
            return operands[0]
    if operator.commutative:
        operands = tuple(sorted(operands))
    if operator.symbol:
        made = Expression(f" {operator.symbol} ".join(map(bracketed, operands, operands)))
    else:
        made = Expression(f"{name}({'; '.join(operands)})")
    order, size, freedom = 0, 0, operator.freedom * (len(operands) if operator.variadic else 1)
    sharded = operator.sharded
    for operand in operands:
        order = max(order, operand.order)
        size += operand.size
        freedom += operand.freedom
        sharded |= operand.sharded
    made.name, made.operands = name, operands
    made.order, made.size, made.freedom, made.sharded = order + 1, size, freedom, sharded
    return made


def bracketed(expression: Expression, text: str) -> str:
    """`text`, in brackets if the expression's operator is an infix one."""
    return f"({text})" if expression.order and OPERATORS[expression.name].symbol else text


_SIGNS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Mod: "mod",
}
_TOKEN = re.compile(r"`((?:[^`]|``)*)`|([^\s()`;,+\-*/%]+)")


def parse(formula: str) -> Expression:
    """The expression that a formula stands for. Commas may be typed in place of semicolons."""
    names: list[str] = []

    def hide(match: re.Match[str]) -> str:
        # Python's parser then sees only brackets and signs, and no text of the user's.
        names.append(match[2] or match[1].replace("``", "`"))
        return f" n{len(names) - 1} "

    def build(node: ast.expr, depth: int) -> Expression:
        if depth > MAX_ORDER:
            raise InputError(f"A formula may nest at most {MAX_ORDER} deep.")
        match node:
            case ast.Name(id=hidden):
                return column(names[int(hidden[1:])])
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return call(_SIGNS[type(sign)], build(left, depth + 1), build(right, depth + 1))
            case ast.Call(ast.Name(id=hidden), arguments, []):
                operator = get_operator(names[int(hidden[1:])])
                extra = len(arguments) - len(operator.operands)
                if extra < 0 or (extra and not operator.variadic):
                    raise InputError(f"{operator.name} takes {len(operator.operands)} operands.")
                return call(operator.name, *(build(each, depth + 1) for each in arguments))
        raise SyntaxError

    try:
        return build(
            ast.parse(_TOKEN.sub(hide, formula).replace(";", ",").strip(), mode="eval").body, 0
        )
    except SyntaxError, RecursionError, MemoryError:
        raise InputError(f"Cannot read the formula {formula[:200]!r}.") from None
