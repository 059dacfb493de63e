"""Embeddings smoothed over the graph of logged pairs."""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from causalrec.layers.functions import dot
from causalrec.layers.interactions import Interactions
from causalrec.layers.lookups import Embedding
from causalrec.layers.population import Stored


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
        if torch.is_grad_enabled():
            tables = self._propagated()
        else:
            weights = (self.users.weight, self.items.weight, self.pairs)
            state = tuple((each.data_ptr(), each._version) for each in weights)
            tables = self._cached("tables", state, self._propagated)
        return dot(*(table[codes] for table, codes in zip(tables, (users, items), strict=True)))

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_cache": {}}

    @property
    def _sizes(self) -> tuple[int, int]:
        return len(self.users.weight), len(self.items.weight)

    def _cached(self, name: str, state: object, make: Any) -> Any:
        if self._cache.get(name, (None,))[0] != state:
            self._cache[name] = state, make()
        return self._cache[name][1]

    def _propagated(self) -> list[Tensor]:
        adjacency = self._cached(
            "adjacency", (self.pairs.data_ptr(), len(self.pairs)), self._adjacency
        )
        total = step = torch.cat([self.users.weight, self.items.weight])
        for _ in range(self.layers):
            step = _Symmetric.apply(adjacency, step)
            total = total + step
        users, items = (total / (self.layers + 1)).split(self._sizes)
        tables = users, functional.normalize(items) if self.unit else items
        return [torch.cat([table[1:].mean(0, keepdim=True), table[1:]]) for table in tables]

    def _adjacency(self) -> Tensor:
        log, size = Interactions(self.pairs, *self._sizes), sum(self._sizes)
        rows = torch.cat([log.users, log.items + log.n_users])
        columns = rows.roll(len(log))
        degrees = rows.bincount(minlength=size).float()
        values = (degrees[rows] * degrees[columns]).rsqrt()
        with warnings.catch_warnings(action="ignore"):  # torch calls its sparse layouts beta
            return torch.sparse_coo_tensor(
                torch.stack([rows, columns]), values, (size, size)
            ).to_sparse_csr()


class _Symmetric(torch.autograd.Function):
    """A symmetric matrix is its own transpose, which autograd would build at each step."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, vectors: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix @ vectors

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, _Symmetric.apply(context.matrix, gradients[0].contiguous())
