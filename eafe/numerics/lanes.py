"""A numba type for a fixed number of floats held in vector registers.

LLVM maps it to whatever the processor has: AVX-512, AVX2 or NEON. Loops over arrays cannot stand
in for it, because they keep their running sums in memory.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes{width}")


def _floats(width: int) -> Any:
    return ir.VectorType(ir.FloatType(), width)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _floats(numba_type.width))


def _repeat(builder: Any, scalar: Any, width: int) -> Any:
    first = builder.insert_element(
        ir.VectorType(scalar.type, width)(ir.Undefined), scalar, _INDEX(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, width)(None))


def _lane_wise(emit: Callable[..., Any], *given: Any, result: Any = None) -> Any:
    """Typing and code for an operation on lanes. Scalars are copied to every lane."""
    lanes = next(each for each in given if isinstance(each, _Lanes))

    def vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
        if numba_type == lanes:
            return value
        return _repeat(
            builder, context.cast(builder, value, numba_type, types.float32), lanes.width
        )

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(vector(context, builder, *pair) for pair in zip(values, given)))

    return (result or lanes)(*given), code


def _arithmetic(python_operator: Any, instruction: str) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    @intrinsic
    def operate(typing: Any, left: Any, right: Any) -> Any:
        return _lane_wise(emit, left, right)

    @overload(python_operator)
    def resolve(left, right):  # type: ignore[no-untyped-def]
        ours = isinstance(left, _Lanes) or isinstance(right, _Lanes)
        return (lambda left, right: operate(left, right)) if ours else None


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    """A pointer to `width` items, from the first two arguments: an array and a flat position."""
    array, start = signature.args[:2]
    data = context.make_array(array)(context, builder, values[0]).data
    first = builder.gep(data, [context.cast(builder, values[1], start, types.intp)])
    stored = ir.VectorType(context.get_data_type(array.dtype), width)
    return builder.bitcast(first, stored.as_pointer())


def lanes_of(width: int) -> tuple[Any, Any]:
    """Two functions for lanes of one width: `zeros()`, and `load(array, start)`.

    `load` reads from a flat position of a C-ordered array of float32 or of bytes, unchecked.
    """
    lanes = _Lanes(width)

    @intrinsic
    def zeros(typing: Any) -> Any:
        return lanes(), lambda *_: _floats(width)(None)

    @intrinsic
    def load(typing: Any, array: Any, start: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            found = builder.load(_address(context, builder, signature, values, width), align=1)
            return found if array.dtype == types.float32 else builder.uitofp(found, _floats(width))

        return lanes(array, start), code

    return zeros, load


@intrinsic
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write lanes to a flat position of a C-ordered array of float32, unchecked."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, vector.width), 1)
        return context.get_dummy_value()

    return types.none(array, start, vector), code


@intrinsic
def add_pair(typing: Any, array: Any, start: Any, first: Any, second: Any) -> Any:
    """Add to two neighbours in an array of float32, at the cost of one."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, 2)
        pair = builder.insert_element(_repeat(builder, values[2], 2), values[3], _INDEX(1))
        builder.store(builder.fadd(builder.load(address, align=1), pair), address, 1)
        return context.get_dummy_value()

    return types.none(array, start, types.float32, types.float32), code


@intrinsic
def count_reached(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """How many of the 16 float64 from `start` on are at most `value`, unchecked."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bounds = builder.load(_address(context, builder, signature, values, 16), align=1)
        reached = builder.fcmp_ordered("<=", bounds, _repeat(builder, values[2], 16))
        return builder.ctpop(builder.zext(builder.bitcast(reached, ir.IntType(16)), ir.IntType(64)))

    return types.uint64(array, start, types.float64), code


@intrinsic
def unzip(typing: Any, vector: Any) -> Any:
    """The even lanes and the odd lanes."""
    halves = types.UniTuple(_Lanes(vector.width // 2), 2)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = ir.VectorType(_INDEX, vector.width // 2)
        picks = (order(list(range(first, vector.width, 2))) for first in (0, 1))
        parts = [builder.shuffle_vector(values[0], values[0], pick) for pick in picks]
        return context.make_tuple(builder, halves, parts)

    return halves(vector), code


@intrinsic
def lane(typing: Any, vector: Any, position: Any) -> Any:
    """One lane's value."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(vector, position), code


@intrinsic
def if_above(typing: Any, test: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if test > bound else otherwise`."""

    def emit(builder: Any, test: Any, bound: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", test, bound), then, otherwise)

    return _lane_wise(emit, test, bound, then, otherwise)


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The largest lane. No lane may be NaN."""

    def emit(builder: Any, vector: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [vector.type])
        name = f"llvm.vector.reduce.fmax.v{vector.type.count}f32"
        reduce = cgutils.get_or_insert_function(builder.module, shape, name)
        return builder.call(reduce, [vector], fastmath=("nnan",))

    return _lane_wise(emit, vector, result=types.float32)


@intrinsic
def middle_of_first_run(typing: Any, vector: Any, value: Any) -> Any:
    """The position of the middle of the first run of lanes that equal `value`."""

    def emit(builder: Any, vector: Any, value: Any) -> Any:
        word, defined = ir.IntType(64), ir.IntType(1)(0)
        equal = builder.bitcast(
            builder.fcmp_ordered("==", vector, value), ir.IntType(vector.type.count)
        )
        equal = builder.zext(equal, word)
        start = builder.cttz(equal, defined)
        length = builder.cttz(builder.not_(builder.lshr(equal, start)), defined)
        return builder.add(start, builder.lshr(builder.sub(length, word(1)), word(1)))

    return _lane_wise(emit, vector, value, result=types.int64)


# A tally is 64 one-byte counters: a quarter of the work of 64 floats, until one passes 255.
_BYTES = ir.VectorType(ir.IntType(8), 64)


class _Tally(types.Type):
    pass


_tally = _Tally("Tally")


@register_model(_Tally)
class _TallyModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _BYTES)


@intrinsic
def empty_tally(typing: Any) -> Any:
    return _tally(), lambda *_: _BYTES(None)


@intrinsic
def add_from(typing: Any, tally: Any, level: Any, amount: Any) -> Any:
    """The tally with the byte `amount` added to each counter c for which `level` <= 4c + 3."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        level, amount = (_repeat(builder, value, 64) for value in values[1:])
        reached = builder.icmp_unsigned(">=", _BYTES(list(range(3, 256, 4))), level)
        return builder.add(values[0], builder.select(reached, amount, _BYTES(None)))

    return _tally(tally, types.uint8, types.uint8), code


@intrinsic
def as_lanes(typing: Any, tally: Any) -> Any:
    """A tally's counters as 64 floats."""
    return _Lanes(64)(tally), lambda _, builder, __, values: builder.uitofp(values[0], _floats(64))
