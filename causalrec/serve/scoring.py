"""Scores in chunks whose size does not depend on how many rows there are."""

from collections.abc import Iterator

import torch
from torch import Tensor

from causalrec.encode import Rows
from causalrec.layers import Features
from causalrec.plan.ir import Free, Input, Method, layers_of
from causalrec.plan.plan import Served
from causalrec.serve.running import Runnable

CELLS = 2**22
NETWORK_COST = 64
"""A network holds this many hidden numbers for each score, where a factorisation holds none."""


@torch.no_grad()
def score_rows(runnable: Runnable, served: Served, rows: Rows) -> Tensor:
    runnable.model.eval()
    places = None
    if served.fan_out > 1:
        rows, places = distinct_rows(rows, served.method)
    size = max(1, CELLS // (NETWORK_COST * served.fan_out))
    chunks = (rows.take(slice(start, start + size)) for start in range(0, len(rows), size))
    scores = torch.cat([runnable.on(served.method, chunk) for chunk in chunks] or [torch.zeros(0)])
    return scores if places is None else scores[places]


def score_catalogue(
    runnable: Runnable, served: Served, requests: Rows, items: Rows
) -> Iterator[tuple[slice, Tensor]]:
    """Blocks of requests, each with its scores for all items. Requests supply every input that
    does not follow from the item.
    """
    runnable.model.eval()
    owners = runnable.plan.schema.owners
    is_deep = any(layer.is_network for layer in layers_of(served.method.body))
    cells = max(1, CELLS // (served.fan_out * (NETWORK_COST if is_deep else 1)))
    item_chunks = [items.take(slice(n, n + cells)) for n in range(0, len(items), cells)]
    size = max(1, cells // len(items))

    @torch.no_grad()
    def scores(block: Rows, chunk: Rows) -> Tensor:
        def read(each: Free | Input) -> object:
            is_item = owners.get(each.name) == "item"
            return chunk[each.name] if is_item else as_column(block[each.name])

        return runnable.call(served.method, read).expand(len(block), len(chunk))

    for start in range(0, len(requests), size):
        block = requests.take(slice(start, start + size))
        parts = [scores(block, chunk) for chunk in item_chunks]
        yield (
            slice(start, start + len(block)),
            parts[0].contiguous() if len(parts) == 1 else torch.cat(parts, 1),
        )


def as_column(value: Tensor | Features) -> Tensor | Features:
    if isinstance(value, Features):
        return Features(value.slots[:, None], value.weights[:, None])
    return value[:, None]


def distinct_rows(rows: Rows, method: Method) -> tuple[Rows, Tensor]:
    """Rows that differ in what the method reads, and each row's place among them."""
    key = torch.zeros(len(rows), dtype=torch.long, device=rows.device)
    for each in method.parameters:
        value = rows[each.name]
        for part in value if isinstance(value, Features) else (value,):
            bits = part.view(torch.int32) if part.is_floating_point() else part
            for column in bits.reshape(len(rows), -1).unbind(1):
                codes = column.unique(return_inverse=True)[1]
                key = (key * len(rows) + codes).unique(return_inverse=True)[1]
    first = key.new_zeros(int(key.max()) + 1).scatter_(0, key, torch.arange(len(key)).to(key))
    return rows.take(first), key
