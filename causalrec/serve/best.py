"""Exact top-k, without sorting every score and, where it can, without computing most of them."""

import torch
from torch import Tensor

from causalrec.layers import Interactions

GROUP = 64
PROBED_ITEMS = 1024
BLOCK_CELLS = 2**21
SAMPLE = 1024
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

    def __init__(self, items: Tensor, codes: Tensor, users: Tensor) -> None:
        """`codes` are the items' own, and `users` is a sample of the vectors that will ask."""
        # Neither a shift of all items nor a trade of scale between the sides changes an order, but
        # both tighten the bounds. Powers of two round nothing.
        sample = items[:: len(items) // SAMPLE + 1]
        self.centre = sample.median(0).values
        ratios = users[:: len(users) // SAMPLE + 1].norm(dim=0) / (sample - self.centre).norm(dim=0)
        self.scales = (ratios.log2() / 2).round().nan_to_num(0, 0, 0).clamp(-20, 20).exp2()
        items = (items - self.centre).mul_(self.scales)
        self.lengths, self.order = items.norm(dim=1).sort(descending=True, stable=True)
        self.items, self.codes = items[self.order], codes[self.order]

    def best(
        self, users: Tensor, k: int, codes: Tensor | None, seen: Interactions | None
    ) -> tuple[Tensor, Tensor]:
        """Each user's best inner products and those items' places, leaving out what `codes` saw.

        Where the items run out, the product is minus infinity.
        """
        best = users.new_empty(len(users), k)
        found = torch.empty_like(best, dtype=torch.long)
        scaled, leave_out = users / self.scales, SeenPlaces(self.codes, seen)

        def search(rows: Tensor, width: int) -> None:
            for block in rows.split(max(128, BLOCK_CELLS // width)):
                scores = scaled[block] @ self.items[:width].T
                leave_out(scores, None if codes is None else codes[block])
                best[block], found[block] = best_of(scores, k)

        width = min(len(self.items), max(PROBED_ITEMS, 4 * k))
        search(torch.arange(len(users), device=users.device), width)
        shortest = best[:, -1] / (scaled.norm(dim=1) * SAFETY).clamp_min(1e-30)
        needed = torch.searchsorted(-self.lengths, -shortest.contiguous(), right=True)
        while width < len(self.items):
            wider = min(len(self.items), width * 3 // 2)
            search(((needed > width) & (needed <= wider)).nonzero()[:, 0], wider)
            width = wider
        return best + (users @ self.centre)[:, None], self.order[found]


class SeenPlaces:
    """Strikes logged pairs from scores whose columns are the first of the items with `codes`."""

    def __init__(self, codes: Tensor, seen: Interactions | None) -> None:
        self.seen = seen
        if seen is not None:
            self.places = codes.new_full((seen.n_items,), len(codes))
            self.places[codes] = torch.arange(len(codes), device=codes.device)

    def __call__(self, scores: Tensor, users: Tensor | None) -> None:
        if self.seen is not None and users is not None:
            row, met = self.seen.of(users)
            place = self.places[met]
            is_there = place < scores.shape[1]
            scores[row[is_there], place[is_there]] = -torch.inf
