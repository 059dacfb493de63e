"""Batches of each row set, scaled so that their loss is an unbiased estimate of the whole sum."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import torch
from torch import Tensor

from causalrec.encode import Rows
from causalrec.plan import RowSet
from causalrec.plan.ir import ONCE, SHARE, Free, Input
from causalrec.train.data import TrainingData

MOST_OBSERVED_PAIRS = 2**22
CHUNK = 2**16
LONGEST_RUN, RUNS_OF_A_USER = 8, 8


@dataclass(frozen=True)
class Batch:
    """`share` is how many rows of its set each row stands for. `items` is for factored losses."""

    rows: Rows
    share: Tensor | float = 1.0
    rivals: Rows | None = None
    items: Rows | None = None
    once: Callable[[], Tensor] | None = None

    def read(self, parameter: Free | Input) -> object:
        name = parameter.name
        if name == SHARE:
            return torch.as_tensor(self.share, device=self.rows.device).expand(len(self.rows))
        if name == ONCE and self.once:
            return self.once()
        if isinstance(parameter, Input) and parameter.rival and self.rivals is not None:
            return self.rivals[name]
        if self.items is not None and self.items.has(name) and not self.rows.has(name):
            return self.items[name]
        return self.rows[name]


def stream(data: TrainingData, rows: RowSet, size: int, in_runs: bool = False) -> Iterator[Batch]:
    """Batches without end. Negatives are added to those of the log afterwards.

    `in_runs` keeps a few of each user's logged rows together, to fetch the user once for them all.
    """
    if rows is RowSet.FACTORED:
        sides = zip(stream(data, RowSet.USERS, size), stream(data, RowSet.ITEMS, size), strict=True)
        return (Batch(u.rows, u.share * i.share, items=i.rows) for u, i in sides)
    if rows in (RowSet.PAIRS, RowSet.UNLOGGED):
        return (_some_pairs(data, rows, size) for _ in count())
    listed = data.listed(rows)
    if in_runs and listed is data.log and listed.users is not None:
        return _in_runs(data, size)
    return _shuffled(data, listed, size)


def whole_set(data: TrainingData, rows: RowSet, size: int = CHUNK) -> Iterator[Batch]:
    """Every row once. If pairs are too many, each user meets a random sample of the items."""
    if rows not in (RowSet.PAIRS, RowSet.UNLOGGED):
        listed = data.listed(rows)
        for start in range(0, len(listed), size):
            yield _part(data, listed, slice(start, start + size), 1.0)
        return
    schema = data.encoder.schema
    width = min(schema.items, max(16, MOST_OBSERVED_PAIRS // schema.users))
    for block in data.user_codes.split(max(1, size // width)):
        users = block.repeat_interleave(width)
        if width == schema.items:
            items = data.codes(width).repeat(len(block))
        else:
            items = data.random_codes(schema.items, len(users))
        yield _pairs(data, rows, users, items, schema.items / width)


def _shuffled(data: TrainingData, listed: Rows, size: int) -> Iterator[Batch]:
    parts = -(-len(listed) // size)
    everything = _part(data, listed, slice(None), 1.0)
    while parts == 1:
        yield everything
    while True:
        for index in torch.randperm(len(listed), device=listed.device).tensor_split(parts):
            yield _part(data, listed, index, len(listed) / len(index))


def _in_runs(data: TrainingData, size: int) -> Iterator[Batch]:
    rows, total, device = data.sorted_log, len(data.log), data.log.device
    length = max(1, min(LONGEST_RUN, total // (RUNS_OF_A_USER * len(data.user_codes))))
    runs, parts = -(-total // length), -(-total // size)
    while True:
        for part in torch.randperm(runs, device=device).tensor_split(min(runs, parts)):
            places = part.mul(length).unsqueeze(1) + torch.arange(length, device=device)
            index = places.view(-1).clamp_max_(total - 1)  # the last row fills up the last run
            once = partial(_once_of_sorted, data, index)
            yield Batch(rows.take(index), total / len(index), once=once)


def _once_of_sorted(data: TrainingData, index: Tensor) -> Tensor:
    return data.once[data.by_user[index]]


def _part(data: TrainingData, listed: Rows, index: Tensor | slice, share: float) -> Batch:
    batch = Batch(listed.take(index), share)
    return replace(batch, once=lambda: data.once[index]) if listed is data.log else batch


def _some_pairs(data: TrainingData, rows: RowSet, size: int) -> Batch:
    if data.pair_count <= size:
        return next(whole_set(data, rows, size))
    users = data.user_codes[data.random_codes(len(data.user_codes), size) - 1]
    items = data.random_codes(data.encoder.schema.items, size)
    return _pairs(data, rows, users, items, data.pair_count / size)


def _pairs(data: TrainingData, rows: RowSet, users: Tensor, items: Tensor, share: float) -> Batch:
    pairs = data.encoder.pairs(users, items)
    if rows is RowSet.PAIRS:
        return Batch(pairs, share)
    return Batch(pairs, share * ~data.interactions.contains(users, items))
