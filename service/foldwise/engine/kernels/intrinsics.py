"""Operations that Numba lacks, written in LLVM's portable instructions. None changes a rounding."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic as _intrinsic

intrinsic: Any = _intrinsic

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """`pointer(array)`: its first item's address. Indexing that skips the test for negatives."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def offset(typing: Any, start: Any, items: Any) -> Any:
    """`offset(start, items)`: the pointer so many items further on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return start(start, types.int64), generate


@intrinsic
def add_row(typing: Any, sums: Any, first: Any, second: Any) -> Any:
    """`add_row(sums, first, second)`: add (first, second, 1, 0) to four doubles at once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)
        row = ir.Constant(four, [0.0, 0.0, 1.0, 0.0])
        for lane in range(2):
            row = builder.insert_element(row, arguments[lane + 1], _INT32(lane))
        address = builder.bitcast(arguments[0], four.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=8), row), address, align=8)

    return types.void(sums, types.float64, types.float64), generate


@intrinsic
def count_smaller(typing: Any, values: Any, count: Any, limit: Any) -> Any:
    """`count_smaller(values, count, limit)`: how many of the first `count` int32 values are below
    the limit. It reads sixteen, which is the most that it counts."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sixteen = ir.VectorType(_INT32, 16)
        loaded = builder.load(builder.bitcast(arguments[0], sixteen.as_pointer()), align=4)
        zeros = ir.Constant(sixteen, None)
        first = builder.insert_element(zeros, arguments[2], _INT32(0))
        smaller = builder.icmp_signed("<", loaded, builder.shuffle_vector(first, zeros, zeros))
        bits = builder.zext(builder.bitcast(smaller, ir.IntType(16)), _INT64)
        wanted = builder.sub(builder.shl(_INT64(1), arguments[1]), _INT64(1))
        return builder.ctpop(builder.and_(bits, wanted))

    return types.int64(values, types.int64, types.int32), generate
