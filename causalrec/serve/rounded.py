"""The search for inner products on a CPU. Import this late: Numba is slow to load."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from causalrec.layers import Interactions
from causalrec.layers.kernels import Floats, Indices
from causalrec.layers.threads import together
from causalrec.serve.best import InnerProducts
from causalrec.serve.scan import BLOCK, packed, scan

Log = tuple[Indices, Indices, int]


class RoundedProducts(InnerProducts):
    """The same lists, from a first pass over bytes."""

    def __init__(self, items: Tensor, codes: Tensor, users: Tensor) -> None:
        super().__init__(items, codes, users)
        parts = self.items, self.codes, self.order, self.centre, self.scales
        self._packed = packed(*(each.numpy() for each in parts))

    def best(
        self, users: Tensor, k: int, codes: Tensor | None, seen: Interactions | None
    ) -> tuple[Tensor, Tensor]:
        if seen is None or codes is None:
            codes = torch.zeros(len(users), dtype=torch.long)
            seen = Interactions(codes[:0], 1, 1)
        count = min(torch.get_num_threads(), len(users) // BLOCK + 1)
        vectors, askers = (np.array_split(x.contiguous().numpy(), count) for x in (users, codes))
        task = partial(self.scanned, log=self.log_of(seen), k=k)
        found = together([partial(task, *part) for part in zip(vectors, askers, strict=True)])
        best, places = (torch.from_numpy(np.concatenate(each)) for each in zip(*found, strict=True))
        return best, places

    def scanned(self, users: Floats, codes: Indices, log: Log, k: int) -> tuple[Floats, Indices]:
        """As `best`, on one thread and in NumPy's arrays."""
        best, found = np.empty((len(users), k), np.float32), np.empty((len(users), k), np.int64)
        scan(*self._packed, users, codes, *log, best, found)
        return best, found

    @staticmethod
    def log_of(seen: Interactions) -> Log:
        return seen.keys.numpy(), seen.starts.numpy(), seen.n_items
