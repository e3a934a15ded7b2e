"""Finds new features for a table by reinforcement learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eafe.data import read_table
    from eafe.errors import InputError
    from eafe.estimator import FeatureEngineer
    from eafe.features import Operator, Recipe, register_operator

__all__ = ["FeatureEngineer", "InputError", "Operator", "Recipe", "read_table", "register_operator"]

# Loaded on first use, so that `--help` and `eafe apply` do not pay for the search's imports.
_HOMES = {
    "FeatureEngineer": "eafe.estimator",
    "InputError": "eafe.errors",
    "Operator": "eafe.features",
    "Recipe": "eafe.features",
    "read_table": "eafe.data",
    "register_operator": "eafe.features",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eafe' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
