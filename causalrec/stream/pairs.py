"""The logged pairs, sorted on disk by user or by item."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import torch

from causalrec.encode.values import Array
from causalrec.layers import Interactions
from causalrec.stream.scratch import Buckets, Scratch
from causalrec.stream.team import Team


class SortedPairs:
    """Blocks of neighbouring codes on the one side, each with all that they met on the other."""

    def __init__(
        self,
        pairs: Iterable[tuple[Array, Array]],
        counts: Array,
        others: int,
        block_rows: int,
        shared_with: Team,
    ) -> None:
        """`counts` has the rows of each code. This process keeps its share of the blocks."""
        block_rows = min(block_rows, -(-int(counts.sum()) // shared_with.size))
        blocks = (np.cumsum(counts) - counts) // block_rows
        self._firsts = np.searchsorted(blocks, np.arange(blocks[-1] + 2)).clip(min=1)
        self._sizes, self._buckets = (len(counts), others), Buckets()
        mine = range(shared_with.rank, len(self._firsts), shared_with.size)
        for own, met in pairs:
            rows = pa.table({"own": own.astype(np.int32), "met": met.astype(np.int32)})
            self._buckets.deal(rows, blocks[own], mine)

    def __iter__(self) -> Iterator[tuple[int, Interactions]]:
        """Each block, and what to add to its codes, which count from 1."""
        for number in sorted(self._buckets.rows):
            first, end = self._firsts[number : number + 2].tolist()
            columns = self._buckets.read(number).columns
            own, met = (torch.from_numpy(each.to_numpy().astype(np.int64)) for each in columns)
            shift = first - 1
            yield shift, Interactions.of_pairs(own - shift, met, end - shift, self._sizes[1])

    def whole(self, device: torch.device) -> Interactions:
        """All the blocks as one, which stays on disk."""
        keys, counts, has_repeats = Scratch(), Scratch(), False
        for shift, block in self:
            keys.append((block.keys + shift * block.n_items).numpy().data)
            counts.append(block.counts.contiguous().numpy().data)
            has_repeats |= bool(block.counts.max() > 1)
        repeats = torch.from_numpy(counts.mapped(np.float32)).to(device) if has_repeats else None
        return Interactions(
            torch.from_numpy(keys.mapped(np.int64)).to(device), *self._sizes, repeats
        )
