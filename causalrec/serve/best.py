"""Exact top-k, without sorting every score and, where it can, without computing most of them."""

import torch
from torch import Tensor

from causalrec.layers import Interactions

GROUP = 64
PROBED_ITEMS = 1024
BLOCK_CELLS = 2**21
SAFETY = 1 + 1e-4
"""Rounding must never make the bound cut off an item that belongs in the list."""


def best_of(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `scores.topk(k)`. The best k lie in the k groups with the highest maxima."""
    rows, count = scores.shape
    whole = count // GROUP * GROUP
    if whole < 4 * k * GROUP:
        return scores.topk(k)
    # A group is every (whole / GROUP)-th column, so that its maximum is taken across long vectors.
    groups = scores[:, :whole].unflatten(1, (GROUP, -1)).amax(1).topk(k, sorted=False).indices
    members = (
        groups.unsqueeze(1) + torch.arange(0, whole, whole // GROUP, device=scores.device)[:, None]
    )
    rest = torch.arange(whole, count, device=scores.device).expand(rows, -1)
    candidates = torch.cat([members.flatten(1), rest], 1)
    best, places = scores.gather(1, candidates).topk(k)
    return best, candidates.gather(1, places)


class InnerProducts:
    """Items in order of length. By Cauchy-Schwarz, a short one cannot beat a list that is good."""

    def __init__(self, items: Tensor) -> None:
        """Row n of `items` is the vector of the item with code n + 1."""
        self.lengths, self.order = items.norm(dim=1).sort(descending=True, stable=True)
        self.items = items[self.order]
        self.places = self.order.argsort()

    def best(
        self, users: Tensor, k: int, codes: Tensor | None, seen: Interactions | None
    ) -> tuple[Tensor, Tensor]:
        """Each user's best inner products and those items' codes, leaving out what `codes` saw."""
        best = users.new_empty(len(users), k)
        found = torch.empty_like(best, dtype=torch.long)

        def search(rows: Tensor, width: int) -> None:
            for block in rows.split(max(128, BLOCK_CELLS // width)):
                scores = users[block] @ self.items[:width].T
                if seen is not None and codes is not None:
                    row, met = seen.of(codes[block])
                    place = self.places[met - 1]
                    scores[row[place < width], place[place < width]] = -torch.inf
                best[block], found[block] = best_of(scores, k)

        width = min(len(self.items), max(PROBED_ITEMS, 4 * k))
        search(torch.arange(len(users), device=users.device), width)
        shortest = best[:, -1] / (users.norm(dim=1) * SAFETY).clamp_min(1e-30)
        needed = torch.searchsorted(-self.lengths, -shortest.contiguous(), right=True)
        while width < len(self.items):
            wider = min(len(self.items), width * 3 // 2)
            search(((needed > width) & (needed <= wider)).nonzero()[:, 0], wider)
            width = wider
        return best, self.order[found] + 1
