"""Ridge regression of each item on the user's other items, solved in closed form."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from causalrec.layers.interactions import Interactions
from causalrec.layers.population import Stored

MOST_DENSE_ITEMS = 6000
NEIGHBOURS = 64
BLOCK_CELLS = 2**24


class ItemRegression(Stored):
    """A pair's own event never counts towards its score, so it is safe to train on top of.

    Past `MOST_DENSE_ITEMS`, each item is regressed only on the `NEIGHBOURS` most like it.
    """

    pairs: Tensor
    weights: Tensor
    neighbours: Tensor
    cold: Tensor
    scale: Tensor

    def __init__(self, n_users: int, n_items: int, l2: float, damping: float = 0.0) -> None:
        """Each user counts by their number of events to the power of minus `damping`."""
        super().__init__()
        self.damping = damping
        self.n_users, self.n_items, self.l2 = n_users, n_items, max(l2, 1e-3)
        for name in ("pairs", "neighbours"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.long))
        for name in ("weights", "cold"):
            self.register_buffer(name, torch.zeros(0))
        self.register_buffer("scale", torch.ones(n_items))
        self._log: Interactions | None = None

    def learn(self, users: Tensor, items: Tensor, liked: Tensor) -> None:
        from scipy import sparse

        kept = liked.expand(len(users)) > 0
        log = Interactions.of_pairs(users[kept], items[kept], self.n_users, self.n_items)
        counts = log.starts.diff()[log.users].float() ** -self.damping
        entries = (counts / counts.mean()).sqrt().cpu().numpy()
        arrays = entries, log.items.cpu().numpy(), log.starts.cpu().numpy()
        matrix = sparse.csr_array(arrays, shape=(self.n_users, self.n_items))
        gram = (matrix.T @ matrix).tocsr()
        average = log.items.bincount(minlength=self.n_items) / (self.n_users - 1)
        self.pairs = log.keys
        if self.n_items <= MOST_DENSE_ITEMS:
            self.weights = self._solve_all(torch.from_numpy(gram.toarray())).to(average)
            self.cold = average @ self.weights
        else:
            neighbours, weights = self._solve_nearest(gram)
            self.neighbours, self.weights = neighbours.to(users), weights.to(average)
            self.cold = (average[self.neighbours] * self.weights).sum(1)

    def divide(self, items: Tensor, factor: Tensor) -> None:
        """Solve for a model in which each item's score is multiplied by `factor`."""
        self.scale[items] = torch.where(factor != 0, 1 / factor, 0)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        if self._log is None or self._log.keys is not self.pairs:
            self._log = Interactions(self.pairs, self.n_users, self.n_items)
        if users.ndim == 2 and items.ndim == 1:
            scores = self._of_catalogue(self._log, users[:, 0])[:, items]
        else:
            every_user, every_item = torch.broadcast_tensors(users, items)
            scores = self._of_pairs(self._log, every_user.flatten(), every_item.flatten())
            scores = scores.view_as(every_user)
        return torch.where(users == 0, self.cold[items], scores) * self.scale[items]

    def _of_catalogue(self, log: Interactions, users: Tensor) -> Tensor:
        places, met = log.of(users)
        if not len(self.neighbours):
            starts = torch.searchsorted(places, torch.arange(len(users), device=users.device))
            return functional.embedding_bag(met, self.weights, starts, mode="sum")
        history = self.weights.new_zeros(self.n_items, len(users)).index_put(
            (met, places), self.weights.new_ones(())
        )
        return functional.embedding_bag(
            self.neighbours, history, mode="sum", per_sample_weights=self.weights
        ).T

    def _of_pairs(self, log: Interactions, users: Tensor, items: Tensor) -> Tensor:
        if len(self.neighbours):
            return (log.contains(users[:, None], self.neighbours[items]) * self.weights[items]).sum(
                1
            )
        places, met = log.of(users)
        return self.weights.new_zeros(len(users)).index_add(
            0, places, self.weights[met, items[places]]
        )

    def _solve_all(self, gram: Tensor) -> Tensor:
        """B = -P / diag(P) off the diagonal, where P is the inverse of X'X + l2 I."""
        gram = gram.double()
        gram.diagonal().add_(self.l2)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        return (-inverse / inverse.diagonal()).fill_diagonal_(0)

    def _solve_nearest(self, gram: Any) -> tuple[Tensor, Tensor]:
        gram.sort_indices()
        lengths = torch.from_numpy(gram.diagonal()).add(self.l2).sqrt()
        chosen, weights = [], []
        for block in torch.arange(self.n_items).split(max(1, BLOCK_CELLS // self.n_items)):
            shared = torch.from_numpy(gram[block.numpy()].toarray())
            shared[torch.arange(len(block)), block] = 0
            likeness, nearest = (shared / lengths).topk(NEIGHBOURS)
            nearest = (nearest * (likeness > 0)).sort().values  # code 0 has no events
            first, second = (
                each.flatten().numpy().copy()  # scipy wants indices that own their memory
                for each in torch.broadcast_tensors(nearest[..., None], nearest[:, None])
            )
            among = torch.from_numpy(gram[first, second]).view(-1, NEIGHBOURS, NEIGHBOURS)
            chosen.append(nearest)
            weights.append(
                torch.linalg.solve(
                    among + self.l2 * torch.eye(NEIGHBOURS), shared.gather(1, nearest)
                )
            )
        return torch.cat(chosen), torch.cat(weights)
