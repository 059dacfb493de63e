"""Credible intervals for a query: its quantiles over the posterior's draws."""

from functools import partial

import torch
from torch import Tensor

from causalrec.encode import Rows
from causalrec.layers.posterior import DRAWS, substituted
from causalrec.plan.ir import layers_of
from causalrec.plan.plan import Served
from causalrec.serve.running import Runnable
from causalrec.serve.scoring import CELLS, NETWORK_COST, distinct_rows

Draw = dict[str, Tensor]

ROWS_AT_ONCE = 2**15
MAPPABLE = ("MLP", "Linear", "Bias", "Intercept", "Levels", "Population", "Statistic")
"""The layers that are known to run under `torch.vmap`."""


@torch.no_grad()
def bounds(runnable: Runnable, served: Served, rows: Rows, interval: float) -> Tensor:
    """The lower ends, and the upper. Every row meets the same draws, whatever is scored with it."""
    if not len(rows):
        return torch.zeros(2, 0)
    runnable.model.eval()
    rows, places = distinct_rows(rows, served.method)
    # The k-th of n draws has, on average, k / (n + 1) of the distribution below it.
    tail = max(0.0, ((1 - interval) / 2 * (DRAWS + 1) - 1) / (DRAWS - 1))
    shares = torch.tensor([tail, 1 - tail], device=rows.device)
    ends = [
        _scores(runnable, served, chunk).float().nanquantile(shares, dim=0)
        for chunk in _chunks(rows, ROWS_AT_ONCE)
    ]
    return torch.cat(ends, 1)[:, places]


def _scores(runnable: Runnable, served: Served, rows: Rows) -> Tensor:
    """Each draw's score for each row."""
    model, posterior = runnable.model, runnable.model.posterior
    assert posterior
    layers = layers_of(served.method.body)
    names = {layer.name for layer in layers}
    fitted = {k: v for k, v in model.state_dict().items() if k.partition(".")[0] in names}
    draws = (posterior.draw(fitted, number) for number in range(DRAWS))
    uncertain = sum(value.numel() for value in posterior.draw(fitted, 0).values())
    if 0 < DRAWS * uncertain <= CELLS and all(layer.part.kind in MAPPABLE for layer in layers):
        return _mapped(runnable, served, rows, list(draws))
    chunks = _chunks(rows, CELLS // (NETWORK_COST * served.fan_out))
    return torch.stack(
        [torch.cat([_under(runnable, served, each, draw) for each in chunks]) for draw in draws]
    )


def _mapped(runnable: Runnable, served: Served, rows: Rows, draws: list[Draw]) -> Tensor:
    """Draws taken together share a network's hidden layers, which are most of its work."""
    stacked = {name: torch.stack([draw[name] for draw in draws]) for name in draws[0]}
    scores = []
    for chunk in _chunks(rows, CELLS // (4 * DRAWS * served.fan_out)):
        together = max(1, 4 * CELLS // (NETWORK_COST * served.fan_out * len(chunk)))
        score = partial(_under, runnable, served, chunk)
        scores.append(torch.vmap(score, chunk_size=together)(stacked))
    return torch.cat(scores, 1)


def _under(runnable: Runnable, served: Served, rows: Rows, draw: Draw) -> Tensor:
    with substituted(runnable.model, draw):
        return runnable.on(served.method, rows)


def _chunks(rows: Rows, size: int) -> list[Rows]:
    size = max(1, size)
    return [rows.take(slice(start, start + size)) for start in range(0, len(rows), size)]
