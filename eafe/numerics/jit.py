"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

# Sums may be reordered, so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk where that is possible."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable: compile once per process.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a part of a kernel, to be inlined. It may not allocate arrays or return them.

    That spares it numba's reference counting, which costs more than a small tree node does.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(_nrt=False, **options, **_OPTIONS)(function))


@intrinsic
def keep_rolled(typing: Any) -> Any:
    """Stop LLVM from unrolling or vectorising the loop that this is called in. It costs nothing.

    Either would turn a short loop into several, each with an exit to be mispredicted.
    """

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return context.get_dummy_value()

    return numba.types.none(), code
