"""A matrix product in vector registers that reads and writes through tables of offsets.

The left factor is read one number at a time and broadcast, so its axes may lie in any order at no
cost: a tensor is permuted and multiplied in one go. Everything here is called from other kernels,
on float32 or float64 pointers, which unlike array views are not reference-counted.
"""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils

from .jit import intrinsic, kernel

# Where the user names the features, hosts of any kind share a cache.
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
REGISTER = 64 if "+avx512f" in _FEATURES else 32
"""The bytes in a vector register."""


@intrinsic
def at(_: Any, memory: Any, offset: Any) -> Any:
    """A pointer to element `offset` of a contiguous array, or `offset` elements past a pointer.

    It does not keep the array alive: numba frees a local one after the last use of its name.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(memory, types.Array):
            start = context.make_array(memory)(context, builder, start).data
        return builder.gep(start, [arguments[1]])

    return types.CPointer(memory.dtype)(memory, types.intp), generate


@intrinsic
def from_address(_: Any, address: Any, like: Any) -> Any:
    """A pointer to an address, with the element type of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(like.dtype)(types.intp, like), generate


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    """Start to bring a cache line into L2."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(
            function, [builder.bitcast(arguments[0], cgutils.voidptr_t), flag(0), flag(2), flag(1)]
        )

    return types.void(pointer), generate


@intrinsic
def _itemsize(_: Any, pointer: Any) -> Any:
    def generate(context: Any, *unused: Any) -> Any:
        return context.get_constant(types.intp, pointer.dtype.bitwidth // 8)

    return types.intp(pointer), generate


def _block(height: int, width: int) -> Any:
    """Computes `height` rows from `row` by `width` bytes from `column`, for `multiply`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, column = arguments[:2]
        c, c_rows, a, a_rows, rows, a_terms, terms, b, b_stride, add, streams = (
            cgutils.unpack_tuple(builder, arguments[2])
        )
        real = signature.args[2][0].dtype
        lanes = max(1, 8 * width // real.bitwidth)
        vector = ir.VectorType(context.get_value_type(real), lanes)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)

        def lookup(table: Any, position: Any) -> Any:
            return builder.load(builder.gep(table, [position]))

        def vector_at(pointer: Any, offset: Any) -> Any:
            start = builder.gep(pointer, [builder.add(offset, column)])
            return builder.bitcast(start, vector.as_pointer())

        # Rows past the end repeat the last one, and so store the same values again.
        last = builder.sub(rows, rows.type(1))
        wanted = [builder.add(row, row.type(step)) for step in range(height)]
        members = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in wanted]
        sources = [builder.gep(a, [lookup(a_rows, i)]) for i in members]
        sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in members]
        with builder.if_then(add):
            for i, total in zip(members, sums, strict=True):
                builder.store(builder.load(vector_at(c, lookup(c_rows, i)), align=4), total)
        with cgutils.for_range(builder, terms) as loop:
            offset = lookup(a_terms, loop.index)
            factors = builder.load(vector_at(b, builder.mul(loop.index, b_stride)), align=4)
            for source, total in zip(sources, sums, strict=True):
                first = builder.insert_element(
                    vector(None), lookup(source, offset), ir.IntType(32)(0)
                )
                spread = builder.shuffle_vector(first, first, zeros)
                product = builder.fmul(spread, factors, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        targets = [vector_at(c, lookup(c_rows, i)) for i in members]
        nontemporal = builder.module.add_metadata([ir.IntType(32)(1)])
        with builder.if_else(streams if width >= 64 else cgutils.false_bit) as (streamed, cached):
            with streamed:
                for total, target in zip(sums, targets, strict=True):
                    store = builder.store(builder.load(total), target, align=64)
                    store.set_metadata("nontemporal", nontemporal)
            with cached:
                for total, target in zip(sums, targets, strict=True):
                    builder.store(builder.load(total), target, align=4)

    @intrinsic
    def block(_: Any, row: Any, column: Any, operands: Any) -> Any:
        return types.void(types.intp, types.intp, operands), generate

    return block


# Twelve sums and three operands fill sixteen registers; eight sums hide the latency of a product.
_double = _block(6, 2 * REGISTER)
_bytes64, _bytes32, _bytes16, _bytes8, _bytes4 = (_block(8, width) for width in (64, 32, 16, 8, 4))


@kernel
def multiply(
    c: Any, c_rows: Any, a: Any, a_rows: Any, rows: int, a_terms: Any, terms: int,
    b: Any, b_stride: int, columns: int, add: bool, streams: bool,
) -> None:  # fmt: skip
    """c[c_rows[i] + j] = Σₖ a[a_rows[i] + a_terms[k]] · b[k · b_stride + j], added to c if `add`.

    Here i < rows, k < terms and j < columns. The tables are pointers to int64. With `streams`, c
    is written past the caches, which saves reading it first; its rows must be whole cache lines.
    """
    operands = (c, c_rows, a, a_rows, rows, a_terms, terms, b, b_stride, add, streams)
    itemsize = _itemsize(c)
    step = 2 * REGISTER // itemsize
    done = columns - columns % step
    if done:
        for row in range(0, rows, 6):
            for column in range(0, done, step):
                _double(row, column, operands)
    width = REGISTER
    while done < columns:
        if width <= (columns - done) * itemsize:
            for row in range(0, rows, 8):
                if width == 64:
                    _bytes64(row, done, operands)
                elif width == 32:
                    _bytes32(row, done, operands)
                elif width == 16:
                    _bytes16(row, done, operands)
                elif width == 8:
                    _bytes8(row, done, operands)
                else:
                    _bytes4(row, done, operands)
            done += width // itemsize
        width //= 2
