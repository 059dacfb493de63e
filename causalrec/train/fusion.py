"""Routes a step's lookups and updates through the fused kernels."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from causalrec.layers.threads import together
from causalrec.train.optimiser import Slot


class Fusion:
    def __init__(self, slots: Sequence[Slot]) -> None:
        """Fuses those of the slots that are tables. With none, every step is torch's own."""
        self.tables = {}
        for slot in slots:
            if slot.table:
                from causalrec.layers.fused import FusedTable

                self.tables[slot] = FusedTable(slot.parameter, whole=not slot.table.sparse)

    @contextmanager
    def reading(self) -> Iterator[None]:
        readers = {slot.table: fused.read for slot, fused in self.tables.items() if slot.table}
        try:
            for table, reader in readers.items():
                table.reader = reader
            yield
        finally:
            for table in readers:
                table.reader = None

    def step(self, gradients: Mapping[Slot, Tensor], pace: float) -> None:
        """`gradients` are what autograd gave. The fused tables have gathered the rest."""
        for slot, gradient in gradients.items():
            if slot not in self.tables:
                slot.step(gradient, pace)
        for slot, (rows, sums) in self._collected(gradients).items():
            slot.step_fused(rows, sums, pace)

    def _collected(self, gradients: Mapping[Slot, Tensor]) -> dict[Slot, tuple[Tensor, Tensor]]:
        for slot in (each for each in gradients if each in self.tables):
            if (gradient := gradients[slot]).is_sparse:
                self.tables[slot].add(gradient._indices()[0], gradient._values())
            else:
                self.tables[slot].add(torch.arange(len(gradient)), gradient)
        read = [slot for slot, fused in self.tables.items() if fused.terms]
        read.sort(key=lambda slot: -slot.parameter.shape[1])  # the widest go to separate threads
        # One table's gradient is made of another's rows, so none moves until all are summed.
        summed = together([self.tables[slot].collect for slot in read])
        return dict(zip(read, summed, strict=True))
