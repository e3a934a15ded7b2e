"""Operators, the formulas built from them, and the recipe that stores formulas."""

from eafe.features.expression import Expression, call, column, parse
from eafe.features.moves import Move, is_worth_trying, moves_for
from eafe.features.operator import OPERATORS, Operator, Rows, Type, register_operator
from eafe.features.operators import PAPER, default_operators
from eafe.features.recipe import Recipe
from eafe.features.workbench import FoldedWorkbench, Workbench

__all__ = [
    "OPERATORS",
    "PAPER",
    "Expression",
    "FoldedWorkbench",
    "Move",
    "Operator",
    "Recipe",
    "Rows",
    "Type",
    "Workbench",
    "call",
    "column",
    "default_operators",
    "is_worth_trying",
    "moves_for",
    "parse",
    "register_operator",
]
