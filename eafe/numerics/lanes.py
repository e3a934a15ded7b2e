"""A numba type for 64 floats held in vector registers.

LLVM maps it to whatever the processor has: four AVX-512 registers, eight AVX2 or sixteen NEON.
Loops over arrays cannot stand in for it, because they keep their running sums in memory.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 64

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    """The value itself, or a scalar copied to every lane."""
    if numba_type == _lanes:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _lane_wise(result: Any, emit: Callable[..., Any]) -> Callable[..., Any]:
    """Typing and code for an operation whose arguments are lanes or scalars."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = (_vector(context, builder, *pair) for pair in zip(arguments, signature.args))
        return emit(builder, *vectors)

    return lambda *argument_types: (result(*argument_types), code)


def _arithmetic(python_operator: Any, instruction: str) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    @intrinsic
    def operate(typing: Any, left: Any, right: Any) -> Any:
        return _lane_wise(_lanes, emit)(left, right)

    @overload(python_operator)
    def resolve(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: operate(left, right)) if left == _lanes else None


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


@intrinsic
def filled(typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _lane_wise(_lanes, lambda builder, vector: vector)(value)


@intrinsic
def load(typing: Any, table: Any, row: Any) -> Any:
    """One row of a C-ordered float32 array that is WIDTH wide."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(table)(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], row, types.intp)
        rows = builder.bitcast(data, _VECTOR.as_pointer())
        return builder.load(builder.gep(rows, [offset]), align=4)

    return _lanes(table, row), code


@intrinsic
def last(typing: Any, vector: Any) -> Any:
    """The last lane."""

    def emit(builder: Any, vector: Any) -> Any:
        return builder.extract_element(vector, _INDEX(WIDTH - 1))

    return _lane_wise(types.float32, emit)(vector)


@intrinsic
def where_above(typing: Any, test: Any, bound: Any, value: Any) -> Any:
    """`value` in the lanes where `test > bound`, and -1 elsewhere."""

    def emit(builder: Any, test: Any, bound: Any, value: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", test, bound), value, _VECTOR([-1] * WIDTH))

    return _lane_wise(_lanes, emit)(test, bound, value)


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The largest lane. No lane may be NaN."""

    def emit(builder: Any, vector: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [_VECTOR])
        name = f"llvm.vector.reduce.fmax.v{WIDTH}f32"
        reduce = cgutils.get_or_insert_function(builder.module, shape, name)
        return builder.call(reduce, [vector], fastmath=("nnan",))

    return _lane_wise(types.float32, emit)(vector)


@intrinsic
def middle_of_first_run(typing: Any, vector: Any, value: Any) -> Any:
    """The middle of the first run of lanes that equal `value`."""

    def emit(builder: Any, vector: Any, value: Any) -> Any:
        word, defined = ir.IntType(WIDTH), ir.IntType(1)(0)
        equal = builder.bitcast(builder.fcmp_ordered("==", vector, value), word)
        start = builder.cttz(equal, defined)
        length = builder.cttz(builder.not_(builder.lshr(equal, start)), defined)
        return builder.add(start, builder.lshr(builder.sub(length, word(1)), word(1)))

    return _lane_wise(types.int64, emit)(vector, value)
