"""Operators, the formulas built from them, and the recipe that stores formulas."""

from eafe.features.expression import Expression, call, column, parse
from eafe.features.moves import Move, moves_for
from eafe.features.operator import OPERATORS, Operator, Rows, Type, register_operator
from eafe.features.operators import PAPER, default_operators
from eafe.features.recipe import Recipe
from eafe.features.workbench import Workbench

__all__ = [
    "OPERATORS",
    "PAPER",
    "Expression",
    "Move",
    "Operator",
    "Recipe",
    "Rows",
    "Type",
    "Workbench",
    "call",
    "column",
    "default_operators",
    "moves_for",
    "parse",
    "register_operator",
]
