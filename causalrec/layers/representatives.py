"""Choosing a few weighted rows whose average is close to that of many.

A plain sample of 1,024 rows is off by 3% of a standard deviation, which is as large as many
effects. Splitting the rows into cells of similar ones, then matching their moments, does better.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from causalrec.layers.features import Features

MOST_STORED_ROWS = 2**18
ROWS_PER_STRATUM = 1000
MOST_COORDINATES = 48


def strata_edges(columns: Sequence[Tensor]) -> list[Tensor]:
    """Bin edges for each condition: between its values if they are few, else at quantiles."""
    distinct = [c[~c.isnan()].unique() if c.is_floating_point() else c[:0] for c in columns]
    continuous = sum(len(values) > 32 for values in distinct)
    edges = []
    for column, values in zip(columns, distinct, strict=True):
        if len(values) > 32:
            bins = max(4, int((len(column) / ROWS_PER_STRATUM) ** (1 / continuous)))
            ordered = column[~column.isnan()].sort().values
            edges.append(ordered[torch.arange(1, bins) * len(ordered) // bins].unique())
        else:
            edges.append((values[1:] + values[:-1]) / 2)
    return edges


def representatives(
    values: Sequence[Tensor | Features], strata: Tensor | None, weights: Tensor | None, draws: int
) -> tuple[Tensor, Tensor]:
    """Row numbers and weights, shaped (strata + 1, draws). The last line stands for all rows."""
    points = _coordinates(values)
    weights = points.new_ones(len(points)) if weights is None else weights.double()
    everyone = torch.zeros(len(points), dtype=torch.long, device=points.device)
    groupings = [everyone] if strata is None else [strata, everyone]
    draws = max(8, min(draws, MOST_STORED_ROWS // (int(groupings[0].max()) + 1)))
    parts = [_choose(points, weights, groups, draws) for groups in groupings]
    chosen, mass = (torch.cat(each) for each in zip(*parts, strict=True))
    # Discrete nodes fill few cells, and the empty ones would only cost time.
    order = (mass == 0).to(torch.int8).argsort(dim=1, stable=True)
    used = order[:, : int((mass != 0).sum(1).max())]
    return chosen.gather(1, used), mass.gather(1, used).float()


def effective_rows(
    values: Sequence[Tensor | Features], strata: Tensor | None, weights: Tensor | None
) -> Tensor:
    """How many unweighted rows each line of `representatives` is worth, as a column."""
    rows = values[0].slots if isinstance(values[0], Features) else values[0]
    weights = torch.ones(len(rows), device=rows.device) if weights is None else weights
    powers = torch.stack([weights, weights.square()], 1).double()
    sums = powers.sum(0, keepdim=True)
    if strata is not None:
        by_stratum = sums.new_zeros(int(strata.max()) + 1, 2).index_add_(0, strata, powers)
        sums = torch.cat([by_stratum, sums])
    return (sums[:, :1].square() / sums[:, 1:]).float()


def _choose(points: Tensor, weights: Tensor, groups: Tensor, draws: int) -> tuple[Tensor, Tensor]:
    count, splits = int(groups.max()) + 1, draws.bit_length() - 1
    if (kinds := _few_kinds(points, draws)) is not None:
        return _one_of_each(kinds, weights, groups)
    cells = groups
    for split in range(splits):
        cells = _split(points, cells, count << split)
    mass = weights.new_zeros(count << splits).index_add(0, cells, weights)
    # Any row of a cell is a fair draw from it, whereas the central one would shrink the spread.
    lottery = torch.randperm(len(points), generator=torch.Generator().manual_seed(0)).to(
        cells.device
    )
    winners = cells.new_zeros(len(mass)).scatter_reduce(0, cells, lottery, "amax")
    chosen = lottery.argsort()[winners].view(count, -1)
    mass = mass.view(count, -1)
    totals = mass.sum(1, keepdim=True).clamp_min(1e-30)
    if count > 256:
        return chosen, mass / totals
    moments = torch.cat([torch.ones_like(points[:, :1]), points, _products(points)], 1)
    moments = moments[:, : max(1, draws // 4)]
    wanted = moments.new_zeros(count, moments.shape[1])
    wanted.index_add_(0, groups, moments * weights[:, None])
    return chosen, _calibrated(mass / totals, moments[chosen], wanted / totals)


def _few_kinds(points: Tensor, most: int) -> Tensor | None:
    """A number for each distinct row, if there are at most this many."""
    kinds = torch.zeros(len(points), dtype=torch.long, device=points.device)
    for column in points.unbind(1):
        codes = column.unique(return_inverse=True)[1]
        distinct, kinds = (kinds * len(points) + codes).unique(return_inverse=True)
        if len(distinct) > most:
            return None
    return kinds


def _one_of_each(kinds: Tensor, weights: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    rows = torch.arange(len(kinds), device=kinds.device)
    examples = kinds.new_zeros(int(kinds.max()) + 1).scatter_reduce(0, kinds, rows, "amax")
    mass = weights.new_zeros(int(groups.max()) + 1, len(examples))
    mass.index_put_((groups, kinds), weights, accumulate=True)
    return examples.expand_as(mass), mass / mass.sum(1, keepdim=True).clamp_min(1e-30)


def _split(points: Tensor, cells: Tensor, count: int) -> Tensor:
    """Cut each cell in two at the mean of its widest coordinate."""
    sizes = cells.bincount(minlength=count).clamp_min(1)[:, None]
    zeros = points.new_zeros(count, points.shape[1])
    deviations = points - (zeros.index_add(0, cells, points) / sizes)[cells]
    widest = zeros.index_add(0, cells, deviations.square()).argmax(1)
    return 2 * cells + (deviations.gather(1, widest[cells, None])[:, 0] > 1e-9)


def _calibrated(mass: Tensor, moments: Tensor, wanted: Tensor) -> Tensor:
    """The least change to the weights that gives the sample the moments of all rows."""
    weighted = moments * mass.unsqueeze(-1)
    ridge = 1e-4 * torch.eye(moments.shape[-1], dtype=mass.dtype, device=mass.device)
    tilt = torch.linalg.solve(weighted.mT @ moments + ridge, wanted - weighted.sum(1))
    mass = (mass + (weighted @ tilt.unsqueeze(-1)).squeeze(-1)).clamp_min(0)
    return mass / mass.sum(1, keepdim=True).clamp_min(1e-30)


def _products(points: Tensor) -> Tensor:
    columns = points.shape[1]
    if columns > 12:
        return points.square()
    first, second = torch.triu_indices(columns, columns)
    return points[:, first] * points[:, second]


def _coordinates(values: Sequence[Tensor | Features]) -> Tensor:
    """Standardised numbers for each row, such that different categories lie apart."""
    generator = torch.Generator().manual_seed(0)
    blocks = []
    for value in values:
        if isinstance(value, Tensor) and value.is_floating_point():
            block = value.reshape(len(value), -1).double()
            gaps = block.isnan()
            blocks += [(block - block.nanmean(0)).nan_to_num(), gaps[:, gaps.any(0)].double()]
            continue
        if isinstance(value, Tensor):
            value = Features(value[:, None], torch.ones(len(value), 1, device=value.device))
        size = int(value.slots.max()) + 1
        places = torch.eye(size) if size <= 24 else torch.randn(size, 12, generator=generator)
        blocks.append(
            torch.nn.functional.embedding_bag(
                value.slots,
                places.to(value.slots.device),
                mode="sum",
                per_sample_weights=value.weights,
            ).double()
        )
    points = torch.cat(blocks, 1)
    points = (points - points.mean(0)) / points.std(0, correction=0).clamp_min(1e-12)
    if points.shape[1] > MOST_COORDINATES:
        mix = torch.randn(points.shape[1], MOST_COORDINATES, generator=generator).to(points)
        return points @ mix / points.shape[1] ** 0.5
    return points
