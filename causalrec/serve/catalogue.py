"""The items that may be recommended, prepared once for any number of requests."""

from collections.abc import Collection

import torch
from torch import Tensor

from causalrec.encode import Rows
from causalrec.layers import Interactions
from causalrec.plan.ir import Free, Input
from causalrec.plan.ordering import PRODUCT
from causalrec.plan.plan import Served
from causalrec.serve.best import PROBED_ITEMS, SAMPLE, InnerProducts, SeenPlaces, best_of
from causalrec.serve.running import Runnable, inputs_of
from causalrec.serve.scoring import CELLS, as_column, score_catalogue, score_rows

WIDEST_ROUNDED = 1024
"""Wider vectors lose too much when their length is rounded to fit 16-bit sums."""
LARGEST = 1e12
"""Larger components could overflow a length. They, like missing ones, are scored the plain way."""


class Catalogue:
    """It keeps what it computes from the weights, so make a new one when they change.

    `items` holds no known item twice, and pairs in `seen` are never listed.
    """

    def __init__(
        self,
        runnable: Runnable,
        served: Served,
        items: Rows,
        seen: Interactions | None,
        supplied: Collection[str] = (),
    ) -> None:
        """`supplied` names inputs that `paired` takes from `items`, though no item decides them."""
        self._supplied = supplied
        self.runnable, self.served, self.items, self.seen = runnable, served, items, seen
        self.splits = served.vectors is not None and len(items) > 2 * PROBED_ITEMS
        self._index: InnerProducts | None = None
        self._sampled = 0

    @torch.no_grad()
    def best(self, requests: Rows, k: int) -> tuple[Tensor, Tensor]:
        """Each request's best items, as places among `items` from 1, and their scores.

        Where the items run out, the place is 0.
        """
        k = min(k, len(self.items))
        if self.runnable.model.training:
            self.runnable.model.eval()
        found = self._by_vectors(requests, k) if self.splits and len(requests) else None
        scores, places = found or self._by_scores(requests, k)
        return (places + 1).masked_fill_(scores == -torch.inf, 0), scores

    def index(self, users: Tensor) -> InnerProducts | None:
        """The search over the items' vectors, unless one of them or of `users` is not finite."""
        assert self.served.vectors and self.items.items is not None
        if not _is_tame(users):
            return None
        # The search is scaled to the users that it first met, so many more of them improve it.
        if 2 * self._sampled <= min(len(users), SAMPLE):
            vectors = self.runnable.matrix(self.served.vectors.items, self.items)
            if _is_tame(vectors):
                self._index = _search_for(vectors)(vectors, self.items.items, users)
            self._sampled = len(users)
        return self._index

    def paired(self, requests: Rows, asking: Tensor, places: Tensor, inputs: list[str]) -> Rows:
        """A row for each of these requests with the item at that place, from 0."""
        items = self.items.take(places)
        values = {name: items[name] for name in inputs if self.supplies(name)}
        return requests.take(asking).with_values(values)

    def supplies(self, name: str) -> bool:
        return self.runnable.plan.schema.owners.get(name) == "item" or name in self._supplied

    def _by_scores(self, requests: Rows, k: int) -> tuple[Tensor, Tensor]:
        assert self.items.items is not None
        places = torch.zeros(len(requests), k, dtype=torch.long, device=self.items.device)
        best = torch.zeros(len(requests), k, device=self.items.device)
        leave_out, users = SeenPlaces(self.items.items, self.seen), requests.users
        for block, scores in score_catalogue(self.runnable, self.served, requests, self.items):
            leave_out(scores, None if users is None else users[block])
            best[block], places[block] = best_of(scores, k)
        return best, places

    def _by_vectors(self, requests: Rows, k: int) -> tuple[Tensor, Tensor] | None:
        vectors = self.served.vectors
        assert vectors
        users = self.runnable.matrix(vectors.users, requests)
        if (index := self.index(users)) is None:
            return None
        products, places = index.best(users, k, requests.users, self.seen)
        if vectors.is_score:
            return products, places
        scores = torch.empty_like(products)
        size = max(1, CELLS // (k * self.served.fan_out))
        for start in range(0, len(requests), size):
            block = slice(start, start + size)
            scores[block] = self._scored(requests.take(block), products[block], places[block])
        # Rounding must not lift a score above the one before it.
        return scores.masked_fill_(products == -torch.inf, -torch.inf).cummin(1).values, places

    def _scored(self, requests: Rows, products: Tensor, places: Tensor) -> Tensor:
        assert self.served.vectors

        def read(each: Free | Input) -> object:
            return products if each == PRODUCT else as_column(requests[each.name])

        if method := self.served.vectors.score:
            return self.runnable.call(method, read)
        asking = torch.arange(len(requests), device=places.device).repeat_interleave(
            places.shape[1]
        )
        pairs = self.paired(requests, asking, places.flatten(), inputs_of(self.served.method))
        return score_rows(self.runnable, self.served, pairs).view_as(products)


def top_items(
    runnable: Runnable,
    served: Served,
    requests: Rows,
    items: Rows,
    k: int,
    seen: Interactions | None,
) -> tuple[Tensor, Tensor]:
    """The codes and scores of each request's best unseen items, with code 0 where they run out.

    `items` lists every item in the order of its code.
    """
    return Catalogue(runnable, served, items, seen).best(requests, k)


def _is_tame(vectors: Tensor) -> bool:
    low, high = vectors.aminmax()
    return float(low) > -LARGEST and float(high) < LARGEST


def _search_for(vectors: Tensor) -> type[InnerProducts]:
    if not vectors.is_cpu or vectors.dtype != torch.float32 or vectors.shape[1] > WIDEST_ROUNDED:
        return InnerProducts
    from causalrec.serve.rounded import RoundedProducts

    return RoundedProducts
