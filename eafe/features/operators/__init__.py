"""The built-in operators. Each is defined once, with its values, fitted state, text and SQL."""

from eafe.features.operator import REGISTERED
from eafe.features.operators import arithmetic, dates, fitted, groups

__all__ = ["DEFAULT", "PAPER", "arithmetic", "dates", "default_operators", "fitted", "groups"]

PAPER = ("log", "minmax", "sqrt", "reciprocal", "add", "subtract", "multiply", "divide", "mod")
"""The nine operators of the E-AFE paper."""

DEFAULT = (
    *("soft_log", "square", "curve", "wave", "is_missing"),
    *("add", "subtract", "multiply", "divide", "min", "max"),
    *("weighted_sum", "curve_sum", "ridge", "scaled_sum", "scaled_difference", "centred_product"),
    *("frequency", "target_mean", "cross", "group_mean", "group_deviation", "group_std"),
    *("year", "month", "day", "day_of_year", "weekday", "hour"),
    *("days_since_1970", "days_between"),
)
"""The operators that help on real tables."""


def default_operators() -> tuple[str, ...]:
    """The default operators, then those that users have registered."""
    return (*DEFAULT, *REGISTERED)
