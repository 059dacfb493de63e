"""Loops over the rows of a table, which Numba compiles once. Import this late: Numba loads slowly.

They wait on memory more than on arithmetic, so each asks for its rows some turns ahead.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
Places = NDArray[np.int32]
AHEAD, FLOATS_IN_A_LINE = 8, 16

kernel = numba.njit(nogil=True, fastmath={"reassoc", "contract", "arcp", "nsz"}, cache=True)


def _prefetch_of(_: Any, array: Any, offset: Any) -> Any:
    """Start to load the entry at this offset of a contiguous array. It never faults."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.void(array, numba.int64), generate


_prefetch: Any = intrinsic(_prefetch_of)


@numba.njit(inline="always")
def _expect(table: Floats, row: int) -> None:
    dim = table.shape[1]
    for k in range(0, dim, FLOATS_IN_A_LINE):
        _prefetch(table, row * dim + k)


@kernel
def dots(out: Floats, lefts: Indices, rights: Indices, left: Floats, right: Floats) -> None:
    for n in range(len(out)):
        if n + AHEAD < len(out):
            if lefts[n + AHEAD] != lefts[n + AHEAD - 1]:
                _expect(left, lefts[n + AHEAD])
            _expect(right, rights[n + AHEAD])
        a, b, total = lefts[n], rights[n], np.float32(0)
        for k in range(left.shape[1]):
            total += left[a, k] * right[b, k]
        out[n] = total


@kernel
def bags(out: Floats, slots: Indices, weights: Floats, table: Floats) -> None:
    for n in range(len(out)):
        for s in range(slots.shape[1]):
            row, weight = slots[n, s], weights[n, s]
            if weight != 0:
                for k in range(table.shape[1]):
                    out[n, k] += weight * table[row, k]


@kernel
def claim(places: Places, rows: Indices, count: int, codes: Indices) -> int:
    """Give each code that has none the next place, and say how many are taken."""
    for code in codes:
        if places[code] < 0:
            places[code], rows[count] = count, code
            count += 1
    return count


@kernel
def add_scaled(
    sums: Floats, places: Places, codes: Indices, scales: Floats, source: Floats, origins: Indices
) -> None:
    """Add each scale times a row of the source to its code's sum."""
    if sums.shape[1] == 1:
        for n in range(len(codes)):
            sums[places[codes[n]], 0] += scales[n] * source[origins[n], 0]
        return
    for n in range(len(codes)):
        if n + AHEAD < len(codes):
            if codes[n + AHEAD] != codes[n + AHEAD - 1]:
                _expect(sums, places[codes[n + AHEAD]])
            if origins[n + AHEAD] != origins[n + AHEAD - 1]:
                _expect(source, origins[n + AHEAD])
        place, origin, scale = places[codes[n]], origins[n], scales[n]
        if scale != 0:
            for k in range(sums.shape[1]):
                sums[place, k] += scale * source[origin, k]


@kernel
def adam(
    rows: Indices,
    sums: Floats,
    weight: Floats,
    mean: Floats,
    memory: Floats,
    reached: NDArray[np.bool_],
    l2: Floats,
    step: float,
    rates: Floats,
) -> None:
    """`train.optimiser`'s step for these rows, which empties their sums."""
    lr, fresh, recent, epsilon = rates[0], rates[1], rates[2], rates[3]
    dim, one = weight.shape[1], np.float32(1)
    for n in range(len(rows)):
        if n + AHEAD < len(rows):
            _expect(weight, rows[n + AHEAD])
            _expect(mean, rows[n + AHEAD])
            _expect(memory, rows[n + AHEAD])
        row = rows[n]
        pull = l2[row if len(l2) > 1 else 0] * (np.float32(step) - memory[row, 3])
        size, square = np.float32(0), np.float32(0)
        for k in range(dim):
            size += abs(sums[n, k])
            gradient = sums[n, k] + pull * weight[row, k]
            square += gradient * gradient
            mean[row, k] += fresh * (gradient - mean[row, k])
            sums[n, k] = 0
        reached[row] |= size != 0
        memory[row, 0] += recent * (square / np.float32(dim) - memory[row, 0])
        memory[row, 1] += fresh * (one - memory[row, 1])
        memory[row, 2] += recent * (one - memory[row, 2])
        memory[row, 3] = step
        rate = lr / memory[row, 1] / (np.sqrt(memory[row, 0] / memory[row, 2]) + epsilon)
        for k in range(dim):
            weight[row, k] -= rate * mean[row, k]


@kernel
def mark(sieve: NDArray[np.uint8], starts: Indices, keys: Indices) -> None:
    for user in range(len(starts) - 1):
        for pair in range(starts[user], starts[user + 1]):
            byte, bits = _hashed(keys[pair], starts[user], starts[user + 1])
            sieve[byte] |= bits


@kernel
def contains(
    out: NDArray[np.bool_],
    users: Indices,
    items: Indices,
    n_items: int,
    sieve: NDArray[np.uint8],
    starts: Indices,
    keys: Indices,
) -> None:
    for n in range(len(out)):
        if n + 16 * AHEAD < len(out):
            _prefetch(starts, users[n + 16 * AHEAD])
            later = users[n + 8 * AHEAD]
            key = later * n_items + items[n + 8 * AHEAD]
            _prefetch(sieve, _hashed(key, starts[later], starts[later + 1])[0])
        user = users[n]
        key, low, high = user * n_items + items[n], starts[user], starts[user + 1]
        byte, bits = _hashed(key, low, high)
        out[n] = False
        if sieve[byte] & bits == bits:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if keys[middle] <= key else (low, middle)
            out[n] = low < high and keys[low] == key


@numba.njit(inline="always")
def _hashed(key: int, first: int, last: int) -> tuple[int, int]:
    """A pair's byte and bits in the sieve, where a user has four bytes for each of their pairs."""
    mixed = key * 0x1E3779B97F4A7C15
    byte = 4 * first + ((mixed >> 32 & 0xFFFFFFFF) * (last - first) >> 30)
    return byte, 1 << (mixed >> 29 & 7) | 1 << (mixed >> 26 & 7)
