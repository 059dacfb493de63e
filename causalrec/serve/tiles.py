"""The inner loop of the byte scan, in LLVM's vector types, which Numba has no syntax for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

USERS, LANES, VECTORS = 4, 16, 2
PANEL = LANES * VECTORS
"""A tile is `USERS` by `PANEL` items. Its sums fill eight of AVX2's sixteen registers."""

_SHORT, _WORD, _LONG = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_SUMS, _BYTES = ir.VectorType(_SHORT, LANES), ir.VectorType(ir.IntType(8), 2 * LANES)


def _tile(_: Any, panels: Any, panel: Any, users: Any, rows: Any, starts: Any, bars: Any) -> Any:
    """For each of `USERS` rows, a bit for each item of the panel whose sum is above the row's bar.

    `panels[panel, pair, item]` holds two unsigned bytes, and `users[row, pair]` two signed bytes,
    twice over. Sums begin at `starts` and wrap at 16 bits, so only the final one has to fit.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, given: Any) -> Any:
        items, askers = (
            context.make_array(signature.args[n])(context, builder, given[n]) for n in (0, 2)
        )
        rows, starts, bars = (cgutils.unpack_tuple(builder, each) for each in given[3:])
        pairs = cgutils.unpack_tuple(builder, askers.shape)[1]
        vectors = builder.bitcast(items.data, _BYTES.as_pointer())
        has_avx2 = "+avx2" in context.codegen().magic_tuple()[2]
        multiply = _one_instruction if has_avx2 else _any_processor
        sums = [
            [
                cgutils.alloca_once_value(builder, _spread(builder, start, LANES))
                for _ in range(VECTORS)
            ]
            for start in starts
        ]

        def at(pointer: Any, row: Any, width: Any, column: Any) -> Any:
            return builder.gep(pointer, [builder.add(builder.mul(row, width), column)])

        with cgutils.for_range(builder, pairs) as loop:
            line = builder.add(builder.mul(given[1], pairs), loop.index)
            loaded = [
                builder.load(at(vectors, line, _LONG(VECTORS), _LONG(n)), align=1)
                for n in range(VECTORS)
            ]
            for row, totals in zip(rows, sums, strict=True):
                word = builder.load(at(askers.data, row, pairs, loop.index))
                signed = builder.bitcast(_spread(builder, word, LANES // 2), _BYTES)
                for total, unsigned in zip(totals, loaded, strict=True):
                    products = multiply(builder, unsigned, signed)
                    builder.store(builder.add(builder.load(total), products), total)
        masks = [_above(builder, totals, bar) for totals, bar in zip(sums, bars, strict=True)]
        return context.make_tuple(builder, signature.return_type, masks)

    shorts = types.UniTuple(types.int16, USERS)
    arguments = panels, types.int64, users, types.UniTuple(types.int64, USERS), shorts, shorts
    return types.UniTuple(types.int64, USERS)(*arguments), generate


tile: Any = intrinsic(_tile)


def _one_instruction(builder: ir.IRBuilder, unsigned: Any, signed: Any) -> Any:
    kind = ir.FunctionType(_SUMS, [_BYTES, _BYTES])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.ub.sw")
    return builder.call(function, [unsigned, signed])


def _any_processor(builder: ir.IRBuilder, unsigned: Any, signed: Any) -> Any:
    """The low bytes' product plus the high bytes', in each lane."""
    left, right = builder.bitcast(unsigned, _SUMS), builder.bitcast(signed, _SUMS)
    eight = _SUMS([8] * LANES)
    low = builder.mul(
        builder.lshr(builder.shl(left, eight), eight),
        builder.ashr(builder.shl(right, eight), eight),
    )
    return builder.add(low, builder.mul(builder.lshr(left, eight), builder.ashr(right, eight)))


def _spread(builder: ir.IRBuilder, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, lanes)(None))


def _above(builder: ir.IRBuilder, totals: list[Any], bar: Any) -> Any:
    every_lane = ir.VectorType(_WORD, PANEL)(list(range(PANEL)))
    sums = builder.shuffle_vector(*map(builder.load, totals), every_lane)
    above = builder.icmp_signed(">", sums, _spread(builder, bar, PANEL))
    return builder.zext(builder.bitcast(above, ir.IntType(PANEL)), _LONG)
