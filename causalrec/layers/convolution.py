"""Embeddings smoothed over the graph of logged pairs."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from causalrec.layers.functions import dot
from causalrec.layers.interactions import Interactions
from causalrec.layers.lookups import Embedding
from causalrec.layers.population import Stored
from causalrec.layers.ragged import by_entries
from causalrec.layers.threads import in_parts, together

Hop = Callable[[Tensor, Tensor, Tensor], Tensor]
"""The first plus the product of the other two."""


class GraphConvolution(Stored):
    """Each vector is the mean of its own and of its neighbourhoods, out to `layers` steps.

    An item's vector grows with its events. `unit` keeps only its direction.
    """

    pairs: Tensor

    def __init__(
        self, n_users: int, n_items: int, dim: int, layers: int = 2, unit: bool = False
    ) -> None:
        super().__init__()
        self.users, self.items = Embedding(n_users, dim), Embedding(n_items, dim)
        self.layers, self.unit = layers, unit
        self.register_buffer("pairs", torch.zeros(0, dtype=torch.long))
        self._cache: dict[str, Any] = {}

    def learn(self, users: Tensor, items: Tensor, liked: Tensor) -> None:
        kept = liked.expand(len(users)) > 0
        pairs = Interactions.of_pairs(users[kept], items[kept], *self._sizes).keys
        if not torch.equal(pairs, self.pairs):
            self.pairs = pairs

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        tables = self._tables()
        is_training = tables[0].requires_grad and not self.users.twice_differentiable
        if is_training and users.is_cpu and users.shape == items.shape:
            codes = (each.flatten().contiguous() for each in (users, items))
            return _RowProducts.apply(*tables, *codes).view(users.shape)
        return dot(tables[0][users], tables[1][items])

    def vector(self, codes: Tensor, *, place: int) -> Tensor:
        """The users' final vectors at place 0, or the items' at 1. A score is their product."""
        return self._tables()[place][codes]

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_cache": {}}

    @property
    def _sizes(self) -> tuple[int, int]:
        return len(self.users.weight), len(self.items.weight)

    def _cached(self, name: str, sources: Sequence[Tensor], make: Callable[[], Any]) -> Any:
        state = [(each.data_ptr(), each._version, each.requires_grad) for each in sources]
        if self._cache.get(name, (None,))[0] != state:
            # Holding the sources keeps any other tensor from taking their addresses.
            self._cache[name] = state, make(), [each.detach() for each in sources]
        return self._cache[name][1]

    def _tables(self) -> list[Tensor]:
        """The calls of one training step share one propagation, and one pass back through it."""
        sources = self.users.weight, self.items.weight, self.pairs
        if torch.is_grad_enabled():
            return self._finished(self._cached("trained", sources, self._propagated))
        return self._cached("served", sources, lambda: self._finished(self._propagated()))

    def _propagated(self) -> Tensor:
        adjacency = self._cached("adjacency", [self.pairs], self._adjacency)
        own = torch.cat([self.users.weight, self.items.weight])
        # Serving needs one propagation, which is not worth loading the kernel for.
        hop = _compiled_hop if own.requires_grad and own.is_cpu else torch.addmm
        mean = _MeanOfHops.apply(hop, adjacency, self.layers, own)
        if mean.requires_grad:  # an update through `.data` would leave no other sign
            mean.register_hook(self._end_step)
        return mean

    def _end_step(self, _: Tensor) -> None:
        self._cache.pop("trained", None)

    def _finished(self, propagated: Tensor) -> list[Tensor]:
        users, items = propagated.split(self._sizes)
        tables = users, functional.normalize(items) if self.unit else items
        return [torch.cat([table[1:].mean(0, keepdim=True), table[1:]]) for table in tables]

    def _adjacency(self) -> Tensor:
        log, size = Interactions(self.pairs, *self._sizes), sum(self._sizes)
        back = Interactions.of_pairs(log.items, log.users, log.n_items, log.n_users)
        starts = torch.cat([log.starts[:-1], back.starts + len(log)])
        columns, degrees = torch.cat([log.items + log.n_users, back.items]), starts.diff()
        values = (degrees.float().repeat_interleave(degrees) * degrees[columns]).rsqrt()
        with warnings.catch_warnings(action="ignore"):  # torch calls its sparse layouts beta
            return torch.sparse_csr_tensor(starts.int(), columns.int(), values, (size, size))


def _compiled_hop(base: Tensor, adjacency: Tensor, vectors: Tensor) -> Tensor:
    from causalrec.layers.graph_kernels import hop

    out = torch.empty_like(base)
    entries = adjacency.col_indices(), adjacency.values()
    by_entries(hop, adjacency.crow_indices(), (out, base), *entries, vectors)
    return out


class _MeanOfHops(torch.autograd.Function):
    """The mean of x, Ax, ..., each power up to `hops`. A is symmetric, so the gradient is the same
    function, where autograd would transpose A at each step.
    """

    @staticmethod
    def forward(context: Any, hop: Hop, adjacency: Tensor, hops: int, vectors: Tensor) -> Tensor:
        context.graph = hop, adjacency, hops
        total = share = vectors / (hops + 1)
        for _ in range(hops):
            total = hop(share, adjacency, total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, _MeanOfHops.apply(*context.graph, gradients[0].contiguous())


class _RowProducts(torch.autograd.Function):
    """Inner products of rows of two tables on the CPU, with no vector held for each pair."""

    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor, lefts: Tensor, rights: Tensor) -> Tensor:
        from causalrec.layers.row_kernels import dots

        context.save_for_backward(left, right, lefts, rights)
        products = left.new_empty(len(lefts))
        in_parts(dots, (products, lefts, rights), left, right)
        return products

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        from causalrec.layers.row_kernels import add_scaled

        left, right, lefts, rights = context.saved_tensors

        def summed(table: Tensor, codes: Tensor, source: Tensor, origins: Tensor) -> Tensor:
            sums, places = torch.zeros_like(table), torch.arange(len(table), dtype=torch.int32)
            arrays = sums, places, codes, gradients[0].contiguous(), source, origins
            add_scaled(*(each.detach().numpy() for each in arrays))
            return sums

        sides = (left, lefts, right, rights), (right, rights, left, lefts)
        return *together([partial(summed, *side) for side in sides]), None, None
