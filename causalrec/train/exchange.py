"""Adds up a step's gradients across processes. Of a table, only the rows that were read travel."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from causalrec.stream.team import Team
from causalrec.train.fusion import Fusion
from causalrec.train.optimiser import Slot

Rows = tuple[Tensor, Tensor]
"""Row numbers and their gradients. Any other parameter than a table is one row."""
_UNREAD = -1


class SharedFusion(Fusion):
    """Every process adds the same numbers in the same order, so their weights stay identical."""

    def __init__(self, fused: Sequence[Slot], slots: Sequence[Slot], team: Team) -> None:
        super().__init__(fused)
        self._slots, self._team = slots, team

    def step(self, gradients: Mapping[Slot, Tensor], pace: float) -> None:
        own = {slot: _rows(slot, g) for slot, g in gradients.items() if slot not in self.tables}
        collected = self._collected(gradients)
        for slot, (rows, sums) in collected.items():
            own[slot] = _rows(slot, sums) if self.tables[slot].whole else (rows, sums)
        message = self._packed(own)
        for _, sums in collected.values():
            sums.zero_()
        received = [self._unpacked(each) for each in self._team.tensors(message)]
        parts = {slot: [each[slot] for each in received if slot in each] for slot in self._slots}
        super().step({slot: _gradient(slot, found) for slot, found in parts.items() if found}, pace)

    def _packed(self, own: Mapping[Slot, Rows]) -> Tensor:
        """Each slot's count of rows, and then their numbers and gradients, all as 32-bit words."""
        counts = [len(own[slot][0]) if slot in own else _UNREAD for slot in self._slots]
        words = [self._slots[0].parameter.new_tensor(counts, dtype=torch.int32)]
        for rows, values in (own[slot] for slot in self._slots if slot in own):
            words += [rows.int(), values.float().flatten().contiguous().view(torch.int32)]
        return torch.cat(words)

    def _unpacked(self, words: Tensor) -> dict[Slot, Rows]:
        counts, words = words.tensor_split([len(self._slots)])
        found = {}
        for slot, count in zip(self._slots, counts.tolist(), strict=True):
            if count != _UNREAD:
                width = slot.parameter.shape[1] if slot.table else slot.parameter.numel()
                rows, values, words = words.tensor_split([count, count * (1 + width)])
                found[slot] = rows.long(), values.view(torch.float32).view(count, width)
        return found


def _rows(slot: Slot, gradient: Tensor) -> Rows:
    if not slot.table:
        return gradient.new_zeros(1, dtype=torch.int64), gradient
    if gradient.is_sparse:
        gradient = gradient.coalesce()
        return gradient.indices()[0], gradient.values()
    rows = gradient.any(1).nonzero()[:, 0]
    return rows, gradient[rows]


def _gradient(slot: Slot, parts: Sequence[Rows]) -> Tensor:
    rows, values = (torch.cat(each) for each in zip(*parts, strict=True))
    if not slot.table:
        return values.sum(0).view_as(slot.parameter).to(slot.parameter.dtype)
    if slot.table.sparse:
        shape = slot.parameter.shape
        return torch.sparse_coo_tensor(rows[None], values, shape, check_invariants=False)
    return torch.zeros_like(slot.parameter).index_put_((rows,), values, accumulate=True)
