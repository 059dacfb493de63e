"""Cuts a log into rows to train on and rows to test on."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from causalrec import metrics
from causalrec.api.fitting import check_seed
from causalrec.api.notes import announce
from causalrec.api.reading import read
from causalrec.diagnostics import DataError, Diagnostic, UsageError
from causalrec.metrics.arrays import Indices
from causalrec.tables import Table, TableSource

_NOTHING_TO_HOLD = {
    "temporal": "all its rows have the same time",
    "user": "its users have too few items",
    "balanced": "its users and items have too few rows",
}


class Split(NamedTuple):
    log: Any
    test: Any


def split(
    log: TableSource,
    by: str = "user",
    *,
    share: float = 0.2,
    seed: int = 0,
    user: str = "user_id",
    item: str = "item_id",
    time: str = "timestamp",
) -> Split:
    """Holds back the latest rows ("temporal"), a share of each user's items ("user"), or about
    equally many rows of each item ("balanced"). Both sides keep the log's order and kind of frame.
    """
    if by not in _NOTHING_TO_HOLD:
        raise UsageError(f"cannot split by {by}", f"use one of {', '.join(_NOTHING_TO_HOLD)}")
    if not 0 < share < 1:
        raise UsageError(f"the share must lie between 0 and 1, not {share}")
    check_seed(seed)
    table = read(log, "the log")
    kept, held = split_rows(table, by, share, seed, user=user, item=item, time=time)
    if not len(held):
        raise DataError(f"no row of {table.name} can be held back: {_NOTHING_TO_HOLD[by]}")
    if not 0.8 < (found := len(held) / len(table)) / share < 1.25:
        announce([Diagnostic("warning", f"{found:.1%} of the rows were held, not {share:.1%}")])
    return Split(*(side.like_rows(side.arrow) for side in map(table.take, (kept, held))))


def split_rows(
    log: Table, by: str, share: float, seed: int, *, user: str, item: str, time: str
) -> tuple[Indices, Indices]:
    if by == "temporal":
        times = log.times(time)
        _refuse_gaps(log, time, np.isnan(times))
        return metrics.temporal_split(times, share)
    users, items = _codes(log, user), _codes(log, item)
    if by == "user":
        return metrics.per_user_split(users, share, seed, items=items)
    return metrics.balanced_split(users, items, share, seed)


def _codes(log: Table, column: str) -> Indices:
    texts = log.texts(column)
    _refuse_gaps(log, column, texts.is_null().to_numpy(zero_copy_only=False))
    return pc.rank(texts, tiebreaker="dense").to_numpy().astype(np.intp)


def _refuse_gaps(log: Table, column: str, empty: np.ndarray) -> None:
    if empty.any():
        place = log.where(int(empty.argmax()), column)
        raise DataError(f"{place}: the cell is empty", "fill it in or drop the row")
