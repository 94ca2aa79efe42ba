"""Operations that Numba lacks, written in LLVM's portable instructions. None changes a rounding."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Any = _intrinsic

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_TRUE = ir.IntType(1)(1)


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
def prefetch(typing: Any, address: Any) -> Any:
    """`prefetch(address)`: start to bring it into the cache. Any address is allowed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read_soon = [_INT32(0), _INT32(3), _INT32(1)]
        builder.call(function, [builder.bitcast(arguments[0], cgutils.voidptr_t), *to_read_soon])

    return types.void(address), generate


def _adding(sums: Any, lanes: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), lanes)
        row = ir.Constant(vector, [0.0, 0.0, 1.0, 0.0][:lanes])
        for lane in range(2):
            row = builder.insert_element(row, arguments[lane + 1], _INT32(lane))
        address = builder.bitcast(arguments[0], vector.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=8), row), address, align=8)

    return types.void(sums, types.float64, types.float64), generate


@intrinsic
def add_pair(typing: Any, sums: Any, first: Any, second: Any) -> Any:
    """`add_pair(sums, first, second)`: add to two doubles at once."""
    return _adding(sums, 2)


@intrinsic
def add_and_count(typing: Any, sums: Any, first: Any, second: Any) -> Any:
    """`add_and_count(sums, first, second)`: add (first, second, 1, 0) to four doubles at once."""
    return _adding(sums, 4)


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """`lowest_bit(word)`: the place of the lowest bit that is set. One must be."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], _TRUE)

    return types.int64(types.int64), generate


@intrinsic
def highest_bit(typing: Any, word: Any) -> Any:
    """`highest_bit(word)`: the place of the highest bit that is set. One must be."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.xor(builder.ctlz(arguments[0], _TRUE), _INT64(63))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """`count_bits(word)`: how many bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


def _sixteen_of(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 16)(None), value, _INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, 16)(None))


@intrinsic
def sixteen_above(typing: Any, keys: Any, limit: Any) -> Any:
    """`sixteen_above(keys, limit)`: a bit for each of sixteen int64 keys, set if it is larger."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(arguments[0], ir.VectorType(_INT64, 16).as_pointer())
        loaded = builder.load(address, align=8)
        above = builder.icmp_signed(">", loaded, _sixteen_of(builder, arguments[1]))
        return builder.zext(builder.bitcast(above, ir.IntType(16)), _INT64)

    return types.int64(keys, types.int64), generate


@intrinsic
def order_sixteen(typing: Any, keys: Any, count: Any, out: Any) -> Any:
    """`order_sixteen(keys, count, out)`: copy sixteen int64 keys to `out`, and after them write the
    stable order of the first `count` by their high halves, which must be below 2**27.

    It is Batcher's bitonic network, on a vector of each high half joined with its position.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        wide, narrow, lanes = ir.VectorType(_INT64, 16), ir.VectorType(_INT32, 16), range(16)
        source, target = (builder.bitcast(arguments[at], wide.as_pointer()) for at in (0, 2))
        loaded, positions = builder.load(source, align=8), narrow(list(lanes))
        builder.store(loaded, target, align=8)
        high = builder.trunc(builder.lshr(loaded, wide([32] * 16)), narrow)
        limit = _sixteen_of(builder, builder.trunc(arguments[1], _INT32))
        values = builder.select(
            builder.icmp_signed("<", positions, limit),
            builder.or_(builder.shl(high, narrow([4] * 16)), positions),
            narrow([2**31 - 1] * 16),
        )
        for size, gap in ((2**a, 2**b) for a in range(1, 5) for b in reversed(range(a))):
            other = builder.shuffle_vector(values, values, narrow([at ^ gap for at in lanes]))
            less = builder.icmp_signed("<", values, other)
            pairs = builder.select(less, values, other), builder.select(less, other, values)
            larger = [at + 16 * (bool(at & gap) != bool(at & size)) for at in lanes]
            values = builder.shuffle_vector(*pairs, narrow(larger))
        order = builder.zext(builder.and_(values, narrow([15] * 16)), wide)
        builder.store(order, builder.gep(target, [_INT64(1)]), align=8)

    return types.void(keys, types.int64, out), generate
