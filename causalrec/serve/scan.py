"""Exact top-k inner products on a CPU. Import this late: Numba is slow to load.

Vectors are rounded to bytes, whose products cost a quarter of a float's. The rounding's error has
a known bound, so the bytes rule most items out, and the few that are left are scored in floats.
"""

from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from causalrec.layers.kernels import Floats, Indices
from causalrec.serve.tiles import PANEL, USERS, tile

STRETCH = 8 * PANEL
"""Items that share a scale, and stay in the nearest cache while a block of users meets them."""
BLOCK = 256
LONGEST = 181
"""Two rounded vectors no longer than this have a product that fits in 16 bits."""
ITEM_PEAK, USER_PEAK, SHIFT = 127, 64, 128
"""Items are stored unsigned, as SHIFT more. Two products, 2 * 255 * 64, fit in 16 bits too."""
SLACK = 1e-4
"""Covers the rounding of floats, as a share of the product of two lengths."""
_lowest_bit: Any = trailing_zeros


class Packed(NamedTuple):
    """Items from the longest down, as `(vector - centre) * scales`, with their codes and places.

    `stretches` holds each one's greatest length, a byte's worth, and its longest rounding error.
    """

    vectors: Floats
    codes: Indices
    places: Indices
    centre: Floats
    scales: Floats
    panels: NDArray[np.uint8]
    stretches: Floats


def packed(
    vectors: Floats, codes: Indices, places: Indices, centre: Floats, scales: Floats
) -> Packed:
    count, width = vectors.shape
    panels = np.full((-(-count // PANEL), -(-width // 2), PANEL, 2), SHIFT, np.uint8)
    stretches = np.empty((-(-count // STRETCH), 3), np.float64)
    _round_items(vectors, panels, stretches)
    return Packed(vectors, codes, places, centre, scales, panels, stretches)


@numba.njit(cache=True)
def _round_items(vectors: Floats, panels: NDArray[np.uint8], stretches: Floats) -> None:
    for stretch in range(len(stretches)):
        items = range(stretch * STRETCH, min(len(vectors), (stretch + 1) * STRETCH))
        longest = peak = worst = 0.0
        for item in items:
            length, highest = _extent(vectors, item)
            longest, peak = max(longest, length), max(peak, highest)
        step = _step(longest, peak / ITEM_PEAK, vectors.shape[1])
        for item in items:
            error = 0.0
            for place in range(vectors.shape[1]):
                byte = np.rint(vectors[item, place] / step)
                error += (vectors[item, place] - byte * step) ** 2
                panels[item // PANEL, place // 2, item % PANEL, place % 2] = byte + SHIFT
            worst = max(worst, error)
        stretches[stretch, 0], stretches[stretch, 1], stretches[stretch, 2] = (
            longest,
            step,
            worst**0.5,
        )


@numba.njit(nogil=True, cache=True)
def scan(
    vectors: Floats,
    item_codes: Indices,
    places: Indices,
    centre: Floats,
    scales: Floats,
    panels: NDArray[np.uint8],
    stretches: Floats,
    users: Floats,
    codes: Indices,
    keys: Indices,
    starts: Indices,
    n_items: int,
    best: Floats,
    found: Indices,
) -> None:
    """Fills `best` and `found` with each user's products and places. It takes a `Packed` first.

    `keys` and `starts` are those of the `Interactions` to leave out, and `codes` the users' there.
    """
    scaled = np.empty((min(BLOCK, len(users)), users.shape[1]), np.float32)
    words = np.empty((len(scaled), panels.shape[1]), np.uint32)
    facts = np.empty((len(scaled), 3), np.float64)
    origins, bars = np.empty(BLOCK, np.int16), np.empty(BLOCK, np.int16)
    waiting = np.empty(BLOCK + USERS, np.int64)
    for first in range(0, len(users), BLOCK):
        count = min(BLOCK, len(users) - first)
        for row in range(count):
            for place in range(len(scales)):
                scaled[row, place] = users[first + row, place] / scales[place]
            for place in range(best.shape[1]):
                best[first + row, place], found[first + row, place] = -np.inf, 0
            origins[row], waiting[row] = _round_user(scaled, row, words, facts), row
        for stretch in range(len(stretches)):
            kept = 0
            for place in range(count):
                row = waiting[place]
                worst = best[first + row, 0]
                # By Cauchy-Schwarz, no shorter item can enter a list that is good enough.
                if facts[row, 0] * stretches[stretch, 0] * (1 + SLACK) > worst:
                    bars[row], waiting[kept] = _bar(worst, facts, row, stretches, stretch), row
                    kept += 1
            count, last = kept, min(len(vectors), (stretch + 1) * STRETCH)
            for place in range(count, count + USERS):
                waiting[place] = waiting[0]
            for place in range(0, count, USERS):
                a, b, c, d = (
                    waiting[place],
                    waiting[place + 1],
                    waiting[place + 2],
                    waiting[place + 3],
                )
                begun = origins[a], origins[b], origins[c], origins[d]
                for start in range(stretch * STRETCH, last, PANEL):
                    heights = bars[a], bars[b], bars[c], bars[d]
                    masks = tile(panels, start // PANEL, words, (a, b, c, d), begun, heights)
                    if not masks[0] | masks[1] | masks[2] | masks[3]:
                        continue
                    for member in range(min(USERS, count - place)):
                        mask = masks[member] & (1 << min(PANEL, last - start)) - 1
                        row = waiting[place + member]
                        user = first + row
                        while mask:
                            item, mask = start + _lowest_bit(mask), mask & mask - 1
                            score = _product(scaled, row, vectors, item)
                            if score > best[user, 0] and not _is_logged(
                                keys, starts, codes[user], n_items, item_codes[item]
                            ):
                                _replace_worst(best, found, user, best.shape[1], score, item)
                                bars[row] = _bar(best[user, 0], facts, row, stretches, stretch)
    for user in range(len(users)):
        shift = 0.0
        for place in range(len(centre)):
            shift += np.float64(users[user, place]) * centre[place]
        for size in range(best.shape[1] - 1, -1, -1):
            worst, item = best[user, 0], found[user, 0]
            _replace_worst(best, found, user, size, best[user, size], found[user, size])
            best[user, size], found[user, size] = worst + shift, places[item]


_uncounted: Any = partial(numba.njit, _nrt=False, error_model="numpy")
"""These allocate nothing, so they need not count references to their arrays."""


@_uncounted
def _extent(vectors: Floats, row: int) -> tuple[float, float]:
    squares = peak = 0.0
    for place in range(vectors.shape[1]):
        value = np.float64(vectors[row, place])
        squares, peak = squares + value * value, max(peak, abs(value))
    return squares**0.5, peak


@_uncounted
def _step(length: float, least: float, width: int) -> float:
    """Rounding moves a vector by at most half a step in each component."""
    return max(length / (LONGEST - width**0.5 / 2), least, 1e-100)


@_uncounted
def _round_user(users: Floats, row: int, words: Any, facts: Floats) -> int:
    """Notes the bytes, and their length, step and error. Gives the sum that undoes SHIFT."""
    length, peak = _extent(users, row)
    step, total, error = _step(length, peak / USER_PEAK, users.shape[1]), 0, 0.0
    for place in range(users.shape[1]):
        byte = int(np.rint(users[row, place] / step))
        error, total = error + (users[row, place] - byte * step) ** 2, total + byte
        other = words[row, place // 2] if place % 2 else 0
        words[row, place // 2] = other | (byte & 255) * 0x10001 << 8 * (place % 2)
    facts[row, 0], facts[row, 1], facts[row, 2] = length, step, error**0.5
    return -SHIFT * total


@_uncounted
def _bar(worst: float, facts: Floats, row: int, stretches: Floats, stretch: int) -> int:
    """An item whose sum of bytes is no higher than this scores below `worst`."""
    longest, step, error = stretches[stretch, 0], stretches[stretch, 1], stretches[stretch, 2]
    length, own_step, own_error = facts[row, 0], facts[row, 1], facts[row, 2]
    margin = length * (error + SLACK * longest) + own_error * (longest + error)
    return int(min(max((worst - margin) / (own_step * step) - 1, -32768.0), 32767.0))


@_uncounted(fastmath={"reassoc", "contract"})
def _product(users: Floats, user: int, items: Floats, item: int) -> Any:
    total = np.float32(0)
    for place in range(users.shape[1]):
        total += users[user, place] * items[item, place]
    return total


@_uncounted
def _is_logged(keys: Indices, starts: Indices, user: int, n_items: int, item: int) -> bool:
    key, low, size = user * n_items + item, starts[user], starts[user + 1] - starts[user]
    while size > 1:
        half = size // 2
        low, size = low + half * (keys[low + half] <= key), size - half
    return size > 0 and keys[low] == key


@_uncounted
def _replace_worst(
    best: Floats, found: Indices, user: int, size: int, score: float, code: int
) -> None:
    """A user's first `size` entries are a heap, with the worst in front."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += best[user, min(child + 1, size - 1)] < best[user, child]
        if best[user, child] >= score:
            break
        best[user, place], found[user, place] = best[user, child], found[user, child]
        place = child
    best[user, place], found[user, place] = score, code
