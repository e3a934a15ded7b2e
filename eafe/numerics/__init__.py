"""Compiled building blocks that know nothing of tables or features."""

from importlib import import_module
from typing import Any

LARGEST = 1e30
"""Values beyond this size count as undefined. It leaves room below the float32 limit."""


class _Lazy:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(import_module(self._module), name)
        setattr(self, name, value)
        return value


def lazy(module: str) -> Any:
    """A module of kernels, imported on first use: applying a recipe should not load numba."""
    return _Lazy(module)
